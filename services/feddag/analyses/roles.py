"""What a variable must be like to play its part in a question."""

from collections.abc import Collection

from feddag.errors import InputError
from feddag.names import listing
from feddag.tables.labels import label_key, label_number
from feddag.tables.schema import Variable

MOST_GROUPS = 20


def require_groups(name: str, levels: Collection[str]) -> None:
    if not levels:
        raise InputError(
            f"key 'by': {name!r} is continuous, and groups need a discrete column. Divide it into "
            "classes with `cuts`."
        )
    if len(levels) > MOST_GROUPS:
        raise InputError(
            f"key 'by': {name!r} has {len(levels)} levels ({listing(levels)}), and a result at "
            f"most {MOST_GROUPS} groups. Merge some with `map`."
        )


def require_outcome(variable: Variable) -> None:
    if len(variable.levels) > 2:
        remedy = "Use `map` to make two levels of them."
        if any(label_number(label_key(level)) is not None for level in variable.levels):
            remedy += " If they are amounts, declare its `kind` as count or continuous."
        raise InputError(
            f"the outcome {variable.name!r} has the levels {listing(variable.levels)}. {remedy}"
        )


def require_cause(variable: Variable) -> None:
    """For an exposure or a covariate."""
    if variable.event:
        raise InputError(f"{variable.name!r} is a time to event, which only the outcome may be.")
