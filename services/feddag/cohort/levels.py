"""Which levels of a discrete variable are modelled, and where the others' patients go."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from feddag.tables.labels import is_code, label_code, sorted_labels
from feddag.tables.schema import Variable

OTHER = "(other)"
# A count has noise with an SD of 3, so a level of 15 patients falls below this once in 700 runs.
FEWEST_PATIENTS = 6
# For levels that count only together: twice the floor, or stray codes would often pass by noise.
FEWEST_OTHERS = 2 * FEWEST_PATIENTS
WIDEST_STEP = 3  # times the narrowest: so the 9 of 1, 2, 3, 4, 5, 9 is no part of their scale

_UNNAMED = "the unnamed rare labels"


def with_other(variable: Variable) -> Variable:
    """With a last level for the labels that no site could name."""
    if not variable.levels:
        return variable
    levels = (*variable.levels, OTHER)
    return variable.model_copy(update={"levels": levels, "rest": len(levels) - 1})


class Backing(NamedTuple):
    """What stands behind each level of `with_other(variable)`. The counts have noise."""

    rows: np.ndarray
    patients: np.ndarray
    sites: np.ndarray
    held: np.ndarray
    """Marks the levels that are known to have a patient."""


class Merged(NamedTuple):
    variable: Variable
    rows: np.ndarray
    """At each of its levels."""
    moves: list[str]
    """In words, each level that went to another."""
    absorbed: dict[str, list[str]]
    """By level, the rare ones that it has taken in. `OTHER` stands for those without a name."""


def merge(variable: Variable, backing: Backing, min_partners: int) -> Merged:
    """Give every label a level with enough patients and sites, so that none becomes missing."""
    names, other = (*variable.levels, OTHER), len(variable.levels)
    strong = (backing.sites >= min_partners) & (backing.patients >= FEWEST_PATIENTS)
    strong[other] = False
    scale = _scale(variable, strong)
    homes = _homes(backing, strong, scale, min_partners)
    kept, places = np.unique(homes, return_inverse=True)
    moved = [at for at in range(other) if homes[at] != at]
    nearest = bool(scale) and all(is_code(names[at]) for at in scale)
    merged = {
        "levels": tuple(names[at] for at in kept),
        "merged": tuple((names[at], int(places[at])) for at in moved),
        "rest": int(places[other]),
        "nearest": nearest,
    }
    if variable.kind != "ordinal" or not scale:
        merged["kind"] = "binary" if len(kept) == 2 else "categorical"
    moves = [f"{variable.name}={names[k]} into {names[homes[k]]}" for k in moved if backing.held[k]]
    if backing.held[other]:
        into = "the nearest code" if nearest else names[homes[other]]
        moves.append(f"{_UNNAMED} of {variable.name} into {into}")
    absorbed: dict[str, list[str]] = {}
    for at in np.flatnonzero(backing.held & (homes != np.arange(len(homes)))):
        if at != other or not nearest:
            absorbed.setdefault(names[homes[at]], []).append(names[at])
    rows = np.bincount(places, backing.rows * backing.held)
    return Merged(variable.model_copy(update=merged), rows, moves, absorbed)


def joint_name(levels: Sequence[str]) -> str:
    """Of levels that count as one, so that none of their patients goes under another's name."""
    named = sorted_labels(level for level in levels if level != OTHER)
    return " or ".join([*named, *[OTHER] * (OTHER in levels)])


def _scale(variable: Variable, strong: np.ndarray) -> list[int]:
    """The levels that are known to have an order, if two of them are strong.

    Undeclared, these are three or more codes in even steps. Two may be a flag, whose stray 9 is no
    nearer to yes than to no.
    """
    steps = list(range(len(variable.levels)))
    if variable.kind != "ordinal":
        codes = {at: code for at in steps if (code := label_code(variable.levels[at])) is not None}
        if len(codes) < 3:
            return []
        steps = sorted(codes, key=codes.__getitem__)
        gaps = np.diff(sorted(codes.values()))
        runs = np.split(steps, np.flatnonzero(gaps > WIDEST_STEP * gaps.min()) + 1)
        if len(steps := max(runs, key=len).tolist()) < 3:
            return []
    return steps if strong[steps].sum() > 1 else []


def _homes(backing: Backing, strong: np.ndarray, scale: list[int], min_partners: int) -> np.ndarray:
    """For each level, the one that it counts as. The last is `OTHER`."""
    rows, other, homes = backing.rows, len(strong) - 1, np.arange(len(strong))
    if not (kept := np.flatnonzero(strong).tolist()):
        return np.full_like(homes, other)
    rarest, commonest = min(kept, key=rows.__getitem__), max(kept, key=rows.__getitem__)
    homes[~strong] = commonest
    strays = backing.held & ~strong
    if scale:
        steps = [(place, at) for place, at in enumerate(scale) if strong[at]]
        for place, at in enumerate(scale):
            homes[at] = min((abs(step - place), rows[k], k) for step, k in steps)[-1]
        strays[[*scale, other]] = False
    patients = backing.patients[strays].sum()
    # Votes do not tell whether two levels are held by one site or by two.
    if patients >= FEWEST_OTHERS and backing.sites[strays].max() >= min_partners:
        homes[strays] = other
    elif patients >= FEWEST_OTHERS and len(kept) > 2 and not scale:
        homes[strays | (homes == rarest)] = other
    return homes


def merging_notice(moves: Sequence[str], rule: str) -> Iterator[str]:
    if moves:
        remedy = "To merge them in another way, recode the column with `map`."
        if any(move.startswith(_UNNAMED) for move in moves):
            remedy = (
                "To protect its patients, a site does not name a label that very few of them "
                "have. To count such a label over all sites, list it in the column's `levels`."
            )
        yield f"Rare levels were merged, since a level needs {rule}: {'; '.join(moves)}. {remedy}"
