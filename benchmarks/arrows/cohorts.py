"""Real cohorts, judged by their order in time. Each function yields the lines of its table."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import feddag
from benchmarks.arrows.markdown import header, row

PREFIX = "v_"  # so that no name, such as age, says anything
COLLIDERS, EFFECT, NOISE = 3, 0.5, 0.8


class Cohort(NamedTuple):
    name: str
    sites: list[pd.DataFrame]
    tiers: list[list[str]]

    @property
    def main(self) -> list[pd.DataFrame]:
        """Only the columns whose order in time is known."""
        return [site[[name for tier in self.tiers for name in tier]] for site in self.sites]


def _cohorts(folder: Path) -> Iterator[Cohort]:
    for file in sorted(folder.glob("*/time-order.toml")):
        sites = [pd.read_csv(path).add_prefix(PREFIX) for path in sorted(file.parent.glob("*.csv"))]
        tiers = [
            [PREFIX + name for name in tier] for tier in tomllib.loads(file.read_text())["tiers"]
        ]
        yield Cohort(file.parent.name, sites, tiers)


def backward(folder: Path) -> Iterator[str]:
    yield header("Cohort", "Columns", "Misfit", "Edges", "Oriented", "Forward", "Backward")
    for cohort in _cohorts(folder):
        time = {name: place for place, tier in enumerate(cohort.tiers) for name in tier}
        for sites in (cohort.main, cohort.sites):
            result = feddag.discover(sites)
            arrows = [edge[:2] for edge in result.edges if edge.oriented]
            steps = np.array([time[b] - time[a] for a, b in arrows if {a, b} <= time.keys()])
            misfit = result.summary.fit and result.summary.fit.misfit
            counts = len(result.edges), len(arrows), (steps > 0).sum(), (steps < 0).sum()
            yield row(
                cohort.name, len(result.variables), f"{misfit:.1f}" if misfit else "", *counts
            )


def colliders(folder: Path, seeds: range) -> Iterator[str]:
    """Each new column is the effect of two real numbers."""
    yield header("Cohort", "Added edges", "Oriented", "Reversed")
    for cohort in _cohorts(folder):
        pooled = pd.concat(cohort.main).select_dtypes("number")
        commonest = pooled.apply(lambda column: column.value_counts(normalize=True).max())
        usable = pooled.columns[(pooled.notna().mean() > 0.95) & (commonest < 0.9)]
        if len(usable) < 2 * COLLIDERS:
            continue
        added = right = wrong = 0
        for seed in seeds:
            random, sites = np.random.default_rng(seed), [site.copy() for site in cohort.main]
            true = set()
            for number, causes in enumerate(random.choice(usable, (COLLIDERS, 2), replace=False)):
                true |= {(str(cause), f"new{number}") for cause in causes}
                for site in sites:
                    scores = (site[causes] - pooled[causes].mean()) / pooled[causes].std()
                    noise = NOISE * random.normal(size=len(site))
                    site[f"new{number}"] = EFFECT * scores.sum(axis=1) + noise
            arrows = {edge[:2] for edge in feddag.discover(sites).edges if edge.oriented}
            added, right = added + len(true), right + len(true & arrows)
            wrong += sum(pair[::-1] in arrows for pair in true)
        yield f"| {cohort.name} | {added} | {right} | {wrong} |"


def dealing(folder: Path, seeds: range) -> Iterator[str]:
    """The same patients, dealt at random to five sites, with the order in time as tiers."""
    yield header("Cohort", "Oriented edges", "Within a tier", "Reversed in another deal")
    for cohort in _cohorts(folder):
        pooled, arrows = pd.concat(cohort.main), set()
        time = {name: place for place, tier in enumerate(cohort.tiers) for name in tier}
        for seed in seeds:
            shuffled = pooled.sample(frac=1, random_state=seed)
            result = feddag.discover([shuffled[site::5] for site in range(5)], tiers=cohort.tiers)
            arrows |= {edge[:2] for edge in result.edges if edge.oriented}
        within = sum(time[a] == time[b] for a, b in arrows)
        turned = sum(pair[::-1] in arrows for pair in arrows) // 2
        yield f"| {cohort.name} | {len(arrows)} | {within} | {turned} |"
