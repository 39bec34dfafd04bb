"""Which column of the drawing each variable stands in: by lag, then tier, then depth."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from feddag.graph.dag import topological_order
from feddag.names import name_key

_LAGGED = re.compile(r"(?P<name>.*)@-(?P<lag>[0-9]{1,6})", re.DOTALL)


@dataclass(frozen=True)
class Band:
    """The columns, `first` to `last`, of one tier at one lag."""

    label: str
    first: int
    last: int


@dataclass(frozen=True)
class Columns:
    of: dict[int, int]
    """By variable. One that has no edge, tier or lag to place it by is left out."""
    bands: list[Band]
    untiered: set[int]
    """Variables that stand in a tier's band without being in the tier."""


def assign_columns(
    dag: np.ndarray,
    variables: Sequence[str],
    tiers: Sequence[Sequence[str]],
    unexamined: Collection[str] = (),
) -> Columns:
    """Place variables so that no edge stays in its column, and edges in a band run rightwards."""
    tier_of = {name_key(name): number for number, tier in enumerate(tiers, 1) for name in tier}
    stamps = [_lag_and_tier(name, tier_of) for name in variables]
    lagged = any(lag for lag, _ in stamps)
    first_tier = min((tier for _, tier in stamps if tier), default=0)

    keys: dict[int, tuple[int, int]] = {}
    for node in topological_order(dag):
        lag, tier = stamps[node]
        banded = (tier or lagged) and variables[node] not in unexamined
        if banded or dag[node].any() or dag[:, node].any():
            before = [
                keys[p][1] for p in np.flatnonzero(dag[:, node]).tolist() if keys[p][0] == lag
            ]
            keys[node] = (lag, tier or max(before, default=first_tier))

    columns: dict[int, int] = {}
    bands: list[Band] = []
    for lag, tier in sorted(set(keys.values())):
        members = [node for node, key in keys.items() if key == (lag, tier)]
        first = bands[-1].last + 1 if bands else 0
        placed = first + _depths(dag[np.ix_(members, members)])
        columns.update(zip(members, placed.tolist(), strict=True))
        time = f"t \N{MINUS SIGN} {-lag}" if lag else "t"
        words = [f"Time {time}"] * lagged + [f"Tier {tier}"] * bool(tier)
        bands.append(Band(" · ".join(words), first, int(placed.max())))
    return Columns(columns, bands, {node for node in keys if first_tier and not stamps[node][1]})


def _lag_and_tier(name: str, tier_of: dict[str, int]) -> tuple[int, int]:
    """Return minus the lag, and the tier's number or 0. A lagged copy takes its source's tier."""
    match = _LAGGED.fullmatch(name)
    source, lag = (match["name"], -int(match["lag"])) if match else (name, 0)
    return lag, tier_of.get(name_key(name), tier_of.get(name_key(source), 0))


def _depths(dag: np.ndarray) -> np.ndarray:
    """Return longest-path depths of a DAG whose indices are in topological order."""
    depths = np.zeros(len(dag), dtype=int)
    for node in range(len(dag)):
        depths[node] = depths[dag[:, node]].max(initial=-1) + 1
    # A variable with more edges out than in moves up to its effects, which shortens the drawing's
    # edges in total.
    for node in reversed(range(len(dag))):
        if dag[node].sum() > dag[:, node].sum():
            depths[node] = depths[dag[node]].min() - 1
    return depths
