"""The part of the run spec that may be sent over REST."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from sqlalchemy import select

from feddag.api.plane import ControlPlane
from feddag.api.runs.rehearsal import rehearse
from feddag.api.settings import Settings
from feddag.api.tables import SiteRow
from feddag.names import name_key, with_nearest
from feddag.spec.core import key_usage
from feddag.spec.data import DataKeys
from feddag.spec.keys import kebab
from feddag.spec.mistakes import Mistake, SpecError, mistake
from feddag.spec.network import too_few_sites
from feddag.spec.run import RunSpec, parse_spec

SITE_NAMES = select(SiteRow.name).where(SiteRow.revoked_at.is_(None))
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


def read_submission(body: Mapping[str, Any], plane: ControlPlane) -> RunSpec:
    """Raise `SpecError` with all mistakes.

    The names of sites alone are left to the caller, since the repeat of a request must find its
    run even if a site has gone since.
    """
    sent = {kebab(key): value for key, value in body.items() if value is not None}
    refused = {
        kebab(name): reason
        for name in RunSpec.model_fields
        if kebab(name) in sent and (reason := why_refused(name))
    }
    found = [mistake(key, f"key {key!r} is refused: it {why}") for key, why in refused.items()]
    allowed = {key: value for key, value in body.items() if kebab(key) not in refused}
    try:
        spec = parse_spec(allowed, rehearse)
    except SpecError as error:
        found += (each for each in error.mistakes if refused.keys().isdisjoint(each.rests_on))
        found += _beyond_limits(sent, plane.settings)
    else:
        found += _beyond_limits(spec.given(), plane.settings)
    if found:
        raise SpecError(chain(found, site_mistakes(sent, site_names(plane))))
    return spec


def _beyond_limits(keys: Mapping[str, Any], settings: Settings) -> Iterator[Mistake]:
    for key, most in (("num-rounds", settings.max_rounds), ("stability", settings.max_resamples)):
        if isinstance(value := keys.get(key), int) and value > most:
            yield mistake(key, f"key {key!r}: this server allows at most {most}")


def site_names(plane: ControlPlane) -> list[str]:
    return [row.name for row in plane.database.rows(SITE_NAMES)]


def site_mistakes(keys: Mapping[str, Any], names: Sequence[str]) -> Iterator[Mistake]:
    """The keys against the registered sites. A value of the wrong type is passed over."""
    asked, own, least = keys.get("sites"), keys.get("at"), keys.get("min-sites")
    if asked == []:
        yield mistake("sites", "key 'sites' is empty; leave it out to ask all sites")
    for name in asked if isinstance(asked, list) else ():
        if isinstance(name, str) and name not in names:
            yield mistake("sites", f"key 'sites': there is no site {with_nearest(name, names)}")
    for name in own if isinstance(own, dict) else ():
        if name_key(name) not in map(name_key, names):
            yield Mistake(("at", name), f"key 'at': there is no site {with_nearest(name, names)}")
    if asked is None and isinstance(least, int) and least > len(names):
        yield too_few_sites(least, len(names))


def submission_schemas() -> dict[str, Any]:
    """The OpenAPI schema `RunSpec`, and those that it refers to."""
    schema = RunSpec.model_json_schema(ref_template="#/components/schemas/{model}")
    for name in filter(why_refused, RunSpec.model_fields):
        del schema["properties"][kebab(name)]
    nested: dict[str, Any] = schema.pop("$defs", {})
    return nested | {"RunSpec": schema}
