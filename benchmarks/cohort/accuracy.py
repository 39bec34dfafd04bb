"""Table 1 against pandas on the pooled rows, and how often its stated errors hold."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import feddag
from benchmarks.cohort.hospitals import DATA, hospitals
from feddag.results.description import Description

REAL = {"rhc": "rhc", "stroke": "DIED", "nhefs": "qsmk"}  # with the column that divides each
REAL_SEEDS = 10


class Miss(NamedTuple):
    figure: str
    size: float
    """In patients for a count, and else in the pooled SD."""
    within: bool
    """Of the error that the table states."""


def misses(result: Description, pooled: pd.DataFrame) -> Iterator[Miss]:
    by = result.output.by

    def spelt(cells: pd.Series) -> pd.Series:
        return cells.map(lambda cell: f"{cell:g}" if isinstance(cell, float) else str(cell))

    groups = {"all": pooled} | (dict(list(pooled.groupby(spelt(pooled[by])))) if by else {})
    for row in result.table:
        cells = groups[row.group][row.variable].dropna()
        if row.level is not None and row.count is not None:
            if row.level != "(other)":
                off = abs(row.count - spelt(cells).isin(row.level.split(" or ")).sum())
                yield Miss("count", off, off <= (row.error or 0))
            continue
        truths = {"mean": cells.mean(), "sd": cells.std()}
        truths |= dict(zip(("q1", "median", "q3"), cells.quantile([0.25, 0.5, 0.75]), strict=True))
        spread = pooled[row.variable].std()
        for name, truth in truths.items():
            if row.bounded and name in ("mean", "sd"):
                yield Miss(f"bounded {name}", abs(getattr(row, name) - truth) / spread, True)
            elif (shown := getattr(row, name)) is not None:
                error = {"mean": row.error, "sd": row.sd_error}.get(name, row.quartile_error)
                off, figure = abs(shown - truth), name if name in ("mean", "sd") else "quartile"
                yield Miss(figure, off / spread, off <= (error or 0) + 1e-6 * spread)


def _row(name: str, runs: Iterable[tuple[Sequence[pd.DataFrame], dict[str, Any]]]) -> str:
    found = defaultdict(list)
    for frames, keys in runs:
        # A site of under five rows takes no part.
        pooled = pd.concat([frame for frame in frames if len(frame) >= 5], ignore_index=True)
        for miss in misses(feddag.describe(frames, **keys), pooled):
            found[miss.figure].append(miss[1:])
    cells = (np.array(found[figure]).T for figure in ("count", "mean", "sd", "quartile"))
    bounded = (max(found[f"bounded {figure}"], default=[0])[0] for figure in ("mean", "sd"))
    shown = (f"{np.quantile(sizes, 0.95):.2g} ({within.mean():.0%})" for sizes, within in cells)
    return f"| {name} | {' | '.join(shown)} | {', '.join(f'{x:.2g}' for x in bounded)} |"


def report(seeds: Iterable[int]) -> None:
    seeds = list(seeds)
    print("The 95th percentile of the error, and the share of figures within their stated one.\n")
    print("| Data | Count | Mean | SD | Quartile | Bounded, at most |\n|---|---|---|---|---|---|")
    for exact in (False, True):
        keys, suffix = {"exact": exact}, ", exact" * exact
        simulated = (
            (hospitals(np.random.default_rng(seed)), keys | {"seed": seed, "by": "diabetes"})
            for seed in seeds
        )
        print(_row(f"Simulated hospitals{suffix}", simulated), flush=True)
        for name, by in REAL.items() if DATA.is_dir() else ():
            frames = [pd.read_csv(path) for path in sorted((DATA / name).glob("*.csv"))]
            chosen = seeds[: 1 if exact else REAL_SEEDS]
            runs = ((frames, keys | {"seed": seed, "by": by}) for seed in chosen)
            print(_row(f"`{name}`{suffix}", runs), flush=True)
