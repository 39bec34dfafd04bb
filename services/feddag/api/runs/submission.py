"""The part of the run spec that may be sent over REST."""

from collections.abc import Mapping
from typing import Any

from feddag.api.settings import Settings
from feddag.errors import InputError
from feddag.spec.data import DataKeys
from feddag.spec.keys import kebab
from feddag.spec.run import RunSpec, key_usage, parse_spec

INSTEAD = {
    "true_dag_path": "; send 'true-edges' instead",
    "knowledge_path": "; send 'tiers', 'forbidden' and 'required' instead",
    "dag_path": "; send the pairs or dagitty's text as 'dag' instead",
    "output_dir": "; download the result instead",
}
EXAMPLES = {
    "defaults": {"summary": "All sites, the default strategy", "value": {}},
    "knowledge": {
        "summary": "Two sites, and what is known of the order",
        "value": {
            "name": "sepsis cohort",
            "sites": ["north", "south"],
            "tiers": [["age", "sex"], ["lactate"], ["died"]],
            "exclude": ["ward"],
        },
    },
    "feddag": {
        "summary": "GS_FedDAG, scored against a true graph",
        "value": {"strategy": "GS_FedDAG", "seed": 1, "true-edges": [["X0", "X1"]]},
    },
}


def why_refused(name: str) -> str | None:
    """Say why the key with this Python name cannot be sent; None if it can."""
    if name in DataKeys.model_fields:
        return "generates or splits data, and a run here learns from the sites' own"
    if key_usage(name)["x-path"]:
        return "names a path on the server" + INSTEAD.get(name, "")
    return None


def read_submission(body: Mapping[str, Any], settings: Settings) -> RunSpec:
    sent = {kebab(key) for key, value in body.items() if value is not None}
    for name in RunSpec.model_fields:
        if kebab(name) in sent and (reason := why_refused(name)):
            raise InputError(f"key {kebab(name)!r} is refused: it {reason}")
    spec = parse_spec(body)
    keys = spec.given()
    for key, most in (("num-rounds", settings.max_rounds), ("stability", settings.max_resamples)):
        if keys.get(key, 0) > most:
            raise InputError(f"key {key!r}: this server allows at most {most}")
    return spec


def submission_schemas() -> dict[str, Any]:
    """The OpenAPI schema `RunSpec`, and those that it refers to."""
    schema = RunSpec.model_json_schema(ref_template="#/components/schemas/{model}")
    for name in filter(why_refused, RunSpec.model_fields):
        del schema["properties"][kebab(name)]
    nested: dict[str, Any] = schema.pop("$defs", {})
    return nested | {"RunSpec": schema}
