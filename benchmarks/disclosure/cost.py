"""How far the noise moves an edge's weight, in standard errors of the pooled least-squares fit."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.disclosure.plants import SITES
from feddag import discover

LEVEL = 25  # patients in the consortium
CAUSES = {"pressure": ("age", "smoker", "lupus"), "stroke": ("smoker", "lupus")}
EDGES = {
    "continuous cause": ("age", "pressure"),
    "binary cause": ("smoker", "pressure"),
    "binary cause, binary effect": ("smoker", "stroke"),
    f"level of {LEVEL}": ("lupus", "pressure"),
    f"level of {LEVEL}, binary effect": ("lupus", "stroke"),
}


class Cost(NamedTuple):
    root_mean_square: float
    bias: float
    bias_error: float
    """The standard error of `bias` over the seeds."""
    seeds: int
    """Those in which both runs gave the edge a slope, and not the strength of a curve."""


def costs(patients: int, seeds: Iterable[int]) -> dict[str, Cost]:
    shifts = np.array([_shifts(patients, seed) for seed in seeds])
    return {
        name: Cost(np.sqrt(np.mean(x**2)), x.mean(), x.std(ddof=1) / np.sqrt(len(x)), len(x))
        for name, x in zip(EDGES, (each[~np.isnan(each)] for each in shifts.T), strict=True)
    }


def _table(patients: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    age, smoker = random.normal(size=patients), 1 * (random.random(patients) < 0.35)
    lupus = 1 * (random.permutation(patients) < LEVEL)
    pressure = 0.4 * age + 0.5 * smoker + 0.8 * lupus + random.normal(size=patients)
    stroke = 1 * (random.random(patients) < expit(-1.2 + 0.8 * smoker + 1.2 * lupus))
    columns = {"age": 60 + 10 * age, "pressure": 130 + 15 * pressure}
    return pd.DataFrame(columns | {"smoker": smoker, "lupus": lupus, "stroke": stroke})


def _shifts(patients: int, seed: int) -> list[float]:
    table = _table(patients, seed)
    frames = [table[site::SITES] for site in range(SITES)]
    required = [(cause, effect) for effect, causes in CAUSES.items() for cause in causes]
    # The same parents in both runs, so that a weight moves by the noise and not by a chance edge.
    forbidden = [(a, b) for a in table for b in CAUSES if a != b and (a, b) not in required]
    results = (
        discover(frames, required=required, forbidden=forbidden, seed=seed, exact=exact)
        for exact in (False, True)
    )
    noised, exact = ({e[:2]: e.weight for e in each.edges if e.is_signed} for each in results)
    return [
        (noised.get(edge, np.nan) - exact.get(edge, np.nan)) / _standard_error(table, *edge)
        for edge in EDGES.values()
    ]


def _standard_error(table: pd.DataFrame, cause: str, effect: str) -> float:
    """With an intercept for each site."""
    sites = np.eye(SITES)[np.arange(len(table)) % SITES]
    design = np.hstack([table[list(CAUSES[effect])], sites])
    variance = np.linalg.lstsq(design, table[effect])[1][0] / (len(table) - design.shape[1])
    at = CAUSES[effect].index(cause)
    return float(np.sqrt(variance * np.linalg.inv(design.T @ design)[at, at]))
