"""Which levels of a discrete variable are modelled, and where the others' patients go."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from feddag.names import listing
from feddag.tables.labels import label_key, label_number
from feddag.tables.schema import Variable

OTHER = "(other)"
# A count has noise with an SD of 3, so a level of 15 patients falls below this once in 700 runs.
FEWEST_PATIENTS = 6
_COUNTERPARTS = {"0": "1", "1": "0", "false": "true", "true": "false"}


def with_both_codes(variable: Variable) -> Variable:
    """0 and 1 are nobody's secret, so the rarer need not be named by a site, or declared."""
    if variable.event:
        return variable.model_copy(update={"event": with_both_codes(variable.event)})
    if len(variable.levels) != 1 or (only := variable.levels[0]).lower() not in _COUNTERPARTS:
        return variable
    levels = sorted((only, _COUNTERPARTS[only.lower()]), key=label_key)
    return variable.model_copy(update={"levels": tuple(levels)})


def with_other(variable: Variable) -> Variable:
    """With a last level for the labels that no site could name."""
    if not variable.levels:
        return variable
    levels = (*variable.levels, OTHER)
    return variable.model_copy(update={"levels": levels, "rest": len(levels) - 1})


class Merged(NamedTuple):
    variable: Variable
    rows: np.ndarray
    """At each of its levels."""
    moves: list[str]
    """In words, each level that went to another."""


def merge(variable: Variable, rows: np.ndarray, held: np.ndarray, strong: np.ndarray) -> Merged:
    """Merge the levels of `with_other(variable)` that some site has `held`, but are not `strong`.

    `strong` has one more entry, for all such levels together.
    """
    names, kept = (*variable.levels, OTHER), np.flatnonzero(strong[:-1]).tolist()
    weak = [at for at in np.flatnonzero(held).tolist() if at not in kept]
    named = [at for at in kept if at < len(variable.levels)]
    numbers = [label_number(label_key(level)) for level in variable.levels]
    numeric = _are_steps(numbers)
    other, target = len(variable.levels), {at: at for at in kept}
    commonest = max(kept, key=rows.__getitem__, default=other)
    stepped = len(named) > 1 and (variable.kind == "ordinal" or (numeric and len(names) > 3))
    if stepped:
        target |= {at: min(named, key=lambda k: (abs(k - at), rows[k])) for at in weak}
        target[other] = max(named, key=rows.__getitem__)
    elif weak and (other in kept or strong[-1]):
        target |= dict.fromkeys(weak, other)
    elif len(kept) > 2 and rows[weak].sum() >= FEWEST_PATIENTS:
        target |= dict.fromkeys([*weak, min(kept, key=rows.__getitem__)], other)
    else:
        target |= dict.fromkeys(weak, commonest)
    places = sorted(set(target.values()))
    totals = np.zeros(len(places))
    np.add.at(totals, [places.index(at) for at in target.values()], rows[list(target)])
    moved = [at for at in range(other) if target.get(at, at) != at]
    levels = tuple(names[at] for at in places)
    merged = {
        "kind": "binary" if len(levels) == 2 and variable.kind == "categorical" else variable.kind,
        "levels": levels,
        "merged": tuple((names[at], places.index(target[at])) for at in moved),
        "rest": places.index(target[other]) if held[other] else None,
        "nearest": bool(stepped and numeric and held[other]),
    }
    if len(levels) > 2 and variable.kind == "binary":
        merged["kind"] = "categorical"
    moves = [f"{variable.name}={names[at]} into {names[target[at]]}" for at in moved]
    if held[other]:
        into = "the nearest code" if merged["nearest"] else names[target[other]]
        moves.append(f"the labels of {variable.name} that no site may name into {into}")
    return Merged(variable.model_copy(update=merged), totals, moves)


def _are_steps(numbers: Sequence[float | None]) -> bool:
    """Whether codes could be those of a scale, unlike a vocabulary's."""
    return None not in numbers and np.ptp(np.array(numbers, float)) <= 10 * len(numbers)


def merging_notice(moves: Sequence[str], rule: str) -> Iterator[str]:
    if moves:
        yield (
            f"Rare levels were merged, since a level needs {rule}: {listing(moves, len(moves))}. "
            "To model a label that is too rare at each site to be named, declare the column's "
            "`levels`."
        )
