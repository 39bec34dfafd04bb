"""Which column of the drawing each variable stands in: by lag, then tier, then depth."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from feddag.graph.dag import topological_order
from feddag.names import name_key

_LAGGED = re.compile(r"(?P<name>.*)@-(?P<lag>[0-9]{1,6})", re.DOTALL)


@dataclass(frozen=True, order=True)
class Stage:
    """One tier at one lag, or the variables in no tier that stand between two."""

    lag: int
    """0 or less."""
    place: float
    """A tier's number, or half-way to the next."""
    label: str
    is_tier: bool

    @property
    def is_shaded(self) -> bool:
        """Those in no tier are no group."""
        return self.is_tier or (bool(self.label) and not self.place)


@dataclass(frozen=True)
class Band:
    """The columns, `first` to `last`, of one stage."""

    stage: Stage
    first: int
    last: int


@dataclass(frozen=True)
class Columns:
    of: dict[int, int]
    """By variable. One that has no edge, tier or lag to place it by is left out."""
    bands: list[Band]


def assign_stages(
    dag: np.ndarray, variables: Sequence[str], tiers: Sequence[Sequence[str]]
) -> dict[int, Stage]:
    """Give each variable its stage, causes first.

    One in no tier stands just after its latest cause, or else just before its earliest effect.
    """
    tier_of = {name_key(name): number for number, tier in enumerate(tiers, 1) for name in tier}
    stamps = [_lag_and_tier(name, tier_of) for name in variables]
    lagged = any(lag for lag, _ in stamps)
    first_tier = min((tier for _, tier in stamps if tier), default=0)
    stages: dict[int, Stage] = {}
    for node in topological_order(dag):
        lag, tier = stamps[node]
        place = float(tier)
        if first_tier and not tier:
            causes = (stages[cause] for cause in np.flatnonzero(dag[:, node]).tolist())
            effects = (stamps[effect] for effect in np.flatnonzero(dag[node]).tolist())
            after = [int(cause.place) for cause in causes if cause.lag == lag]
            before = [own - 1 for when, own in effects if own and when == lag]
            place = max(after, default=min(before, default=first_tier)) + 0.5
        time = f"t \N{MINUS SIGN} {-lag}" if lag else "t"
        words = [f"Time {time}"] * lagged
        words += [f"Tier {tier}" if tier else "In no tier"] * bool(first_tier)
        stages[node] = Stage(lag, place, " · ".join(words), bool(tier))
    return stages


def assign_columns(
    dag: np.ndarray,
    variables: Sequence[str],
    tiers: Sequence[Sequence[str]],
    unexamined: Collection[str] = (),
) -> Columns:
    """Place variables so that no edge stays in its column, and edges in a band run rightwards."""
    stages = assign_stages(dag, variables, tiers)
    lagged = any(stage.lag for stage in stages.values())
    linked = set(np.argwhere(dag).ravel().tolist())
    stages = {
        node: stage
        for node, stage in stages.items()
        if node in linked or ((stage.is_tier or lagged) and variables[node] not in unexamined)
    }
    columns: dict[int, int] = {}
    bands: list[Band] = []
    for stage in sorted(set(stages.values())):
        members = [node for node, own in stages.items() if own == stage]
        first = bands[-1].last + 1 if bands else 0
        placed = first + _depths(dag[np.ix_(members, members)])
        columns.update(zip(members, placed.tolist(), strict=True))
        bands.append(Band(stage, first, int(placed.max())))
    return Columns(columns, bands)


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
