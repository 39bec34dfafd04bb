"""The site's own policy. No message from the hub can read or change it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError, model_validator

from feddag.errors import InputError
from feddag.federation.interface import Floors
from feddag.names import with_nearest
from feddag.spec.keys import ANALYSES, STRATEGIES, AnalysisName, Keys, Strategy, kebab
from feddag.spec.load import read_toml
from feddag.spec.mistakes import explain

VARIANT_DAYS = 30
# An operator who listed `strategies` chose from what release 0.2.0 could do, and from no more.
UNLESS_LISTED = {
    "analyses": ["discover"],
    **dict.fromkeys(("allow-where", "allow-derive", "allow-recode"), False),
}

Fingerprint = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


def _rule(default: Any, description: str, example: Any = None, **limits: Any) -> Any:
    shown = default if example is None else example
    return Field(default, description=description, examples=[shown], **limits)


class Policy(Keys):
    paused: bool = _rule(False, "Refuse everything, also runs that have begun.")
    analyses: tuple[AnalysisName, ...] = _rule(
        ANALYSES, "The analyses that may run. If `strategies` is set, only `discover` by default."
    )
    strategies: tuple[Strategy, ...] = _rule(STRATEGIES, "The strategies that may run.")
    columns: tuple[str, ...] | None = _rule(
        None, "Use only these columns. By default, all.", ["age", "sex", "cholesterol"]
    )
    exclude: tuple[str, ...] = _rule((), "Never use or name these columns.", ["postcode"])
    subject_column: str | None = _rule(
        None, "If a patient can have several rows, the column that runs must count by.", "patient"
    )
    min_rows: int = _rule(20, "Take part only with this many rows, or subjects.", ge=20)
    min_count: int = _rule(
        5,
        "Rows behind a named label. At 5, a level counts the patients of all sites together; "
        "if raised, a level needs this many rows at each of `min-partners` sites.",
        ge=5,
    )
    min_partners: int = _rule(
        2, "Sites in a run, this one included. At 1, a sum may be this site's alone.", ge=1
    )
    rows_per_column: int = _rule(3, "Rows for each model column of a summed matrix.", ge=3)
    min_changed_rows: int = _rule(
        20, "A change to fewer rows, or subjects, waits for `feddag site approve`.", ge=20
    )
    max_variants: int = _rule(
        100,
        f"Variants of the table, `exclude` and `columns` that may run within {VARIANT_DAYS} days. "
        "One more waits for approval.",
        ge=1,
        le=100,
    )
    max_definitions: int = _rule(
        20,
        f"Definitions of a cohort, by `where`, `derive` and recodes, that may run within "
        f"{VARIANT_DAYS} days. One more waits for approval.",
        ge=1,
        le=20,
    )
    partners: tuple[Fingerprint, ...] | None = _rule(
        None,
        "Sum only with these sites, by the fingerprints that their `feddag site check` prints.",
        ["0123456789abcdef0123456789abcdef"],
    )
    approve_changes: bool = _rule(
        False,
        "Approve unasked all that would wait for approval. Only if one person owns all sites.",
    )
    allow_fraction_train: bool = _rule(
        False, "Allow `fraction-train` below 1, where a round sums only some of the sites."
    )
    allow_unmasked: bool = _rule(
        False, "Allow `secure-aggregation = false`, where the hub sees this site's own statistics."
    )
    allow_exact: bool = _rule(
        False, "Allow `exact = true`, where totals have no noise and can single out a patient."
    )
    allow_where: bool = _rule(True, "Allow `where`. If `strategies` is set, false by default.")
    allow_derive: bool = _rule(True, "Allow `derive`. If `strategies` is set, false by default.")
    allow_recode: bool = _rule(
        True, "Allow `from`, `map`, `cuts` and `factor`. If `strategies` is set, false by default."
    )
    require_privacy: bool = _rule(False, "Take part only in runs that set `epsilon`.")
    epsilon_budget: float | None = _rule(
        None, "The epsilon of all runs together. It implies `require-privacy`.", 8, ge=1e-3, le=1e6
    )
    budget_delta: float = _rule(1e-6, "The delta of that budget.", ge=1e-30, le=0.01)
    max_reply_megabytes: int = _rule(1024, "Refuse a query whose reply is larger.", ge=1)

    @model_validator(mode="before")
    @classmethod
    def _keep_consent_narrow(cls, given: Any) -> Any:
        if not isinstance(given, Mapping) or "strategies" not in given:
            return given
        named = set(map(kebab, given))
        return {**{k: v for k, v in UNLESS_LISTED.items() if k not in named}, **given}

    @property
    def floors(self) -> Floors:
        return Floors(**self.model_dump(include=set(Floors.model_fields)))


def read_policy(path: Path | None) -> Policy:
    """Read a policy file; without one, the defaults hold."""
    if path is None:
        return Policy()
    keys = read_toml(path)
    known = [kebab(name) for name in Policy.model_fields]
    for name in keys:
        if kebab(name) not in known:
            raise InputError(f"{path}: unknown key {with_nearest(name, known)}")
    try:
        return Policy.model_validate(keys)
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from None


TEMPLATE = "# A FedDAG site policy. An empty file gives the defaults, which are safe.\n" + "".join(
    f"\n# {field.description}\n# {kebab(name)} = {json.dumps((field.examples or [])[0])}\n"
    for name, field in Policy.model_fields.items()
)
