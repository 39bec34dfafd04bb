"""How far residuals are from normal noise of one spread, on the scale of the score."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from feddag.kernels import entry, inlined

CUTS = tuple(NormalDist().cdf(z) for z in (-2.4, -1.7, -1, -0.45, 0, 0.45, 1, 1.7, 2.4))
DEGREES = len(CUTS) - 2  # of freedom, with the mean and the spread fitted
FEWEST_ROWS = 20
BANDS = DEGREES + 1  # so that both gains vary alike by chance


class Shape(NamedTuple):
    rows: int
    variance: float
    departure: float
    """What a histogram gains over a normal density in 2 log likelihood, less its gain by chance."""


def shape_of(sample: np.ndarray) -> Shape:
    """Describe the values of `sample` that are not NaN."""
    return Shape(*_shape(np.sort(sample)))


def uneven_gain(residual: np.ndarray, fitted: np.ndarray, rows: int) -> float:
    """What the `rows` residuals that are not NaN gain by a spread per band of fitted values.

    This is 2 log likelihood for Laplace noise, which heavy tails inflate little, less chance.
    """
    ordered = residual[np.argsort(fitted)[:rows]]
    sizes, bands = np.abs(ordered - ordered.mean()), min(BANDS, rows // FEWEST_ROWS)
    if bands < 2 or not sizes.any():
        return 0.0
    ends = np.arange(bands + 1) * rows // bands
    counts = ends[1:] - ends[:-1]
    spreads = np.add.reduceat(sizes, ends[:-1]) / counts / sizes.mean()
    return float(-2 * counts @ np.log(spreads.clip(0.01)) - (bands - 1))


@inlined
def _bin_gain(seen: float, normal: float) -> float:
    return seen * math.log(seen / max(normal, seen / 1e3))


@entry
def _shape(ordered: np.ndarray) -> tuple[int, float, float]:
    rows, mean, variance = 0, 0.0, 0.0
    while rows < len(ordered) and not math.isnan(ordered[rows]):
        mean += ordered[rows]
        rows += 1
    mean /= rows
    for row in range(rows):
        variance += (ordered[row] - mean) ** 2 / rows
    if rows < FEWEST_ROWS or variance == 0:
        return rows, variance, 0.0
    gain, chance, last_cut, last_normal = 0.0, -2.0, 0.0, 0.0
    end, share, value, lower_share, lower_value = 0, 0.0, ordered[0], 0.0, ordered[0]
    for cut in CUTS:
        if min(cut, 1 - cut) * rows < 2:
            continue
        while share < cut and end < rows:
            lower_share, lower_value, start, value = share, value, end, ordered[end]
            while end < rows and ordered[end] == value:
                end += 1
            # A value stands mid-way through its ties, so rounding does not pass for shape.
            share = (start + end) / 2 / rows
        edge = value - max(share - cut, 0.0) / (share - lower_share) * (value - lower_value)
        normal = math.erfc((mean - edge) / math.sqrt(2 * variance)) / 2
        gain += _bin_gain(cut - last_cut, normal - last_normal)
        chance, last_cut, last_normal = chance + 1, cut, normal
    return rows, variance, 2 * rows * (gain + _bin_gain(1 - last_cut, 1 - last_normal)) - chance
