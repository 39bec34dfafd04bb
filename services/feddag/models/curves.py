"""The curves that a continuous cause may act through: waves, and a square."""

from statistics import NormalDist

import numpy as np

from feddag.cohort.marginals import QUANTILE_SCORES
from feddag.models.kernel_scores import entry

# Cosines over a variable's range, as in Hilbert-space Gaussian processes (Solin and Sarkka
# 2020), most useful first. Unlike splines they have no knot that few rows could stand behind.
WAVES = (2, 3, 4, 5, 1, 6, 7, 8)
# Waves follow the ranks, so they cannot follow a long tail. The square, which comes last, can.
MAX_WIDTH = 2 + len(WAVES)
MAX_REACH = 3.0  # normal scores beyond which the waves are flat
MAX_POWER_REACH = 8.0  # with more, a sum of fourth powers could leave its field
_SCORES = np.array([-MAX_REACH, *QUANTILE_SCORES, MAX_REACH])
_SLOTS = tuple(1 + WAVES.index(wave) for wave in sorted(WAVES))


def knots(quantiles: np.ndarray) -> np.ndarray:
    """The quantiles along the last axis, carried on linearly to `MAX_REACH`."""
    low, high = (2 * quantiles[..., [end]] - quantiles[..., [at]] for end, at in ((0, 2), (-1, -3)))
    return np.ascontiguousarray(np.concatenate([low, quantiles, high], axis=-1))


def power_reach(rows: int) -> float:
    """The standard deviations beyond which squares and products of values are flat.

    No patient's term is then larger than what a sum over `rows` rows varies by chance.
    """
    return min(MAX_POWER_REACH, rows**0.25)


def warp(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Approximate normal scores of each variable's values, from its knots. NaN stays NaN."""
    scores = np.empty(values.shape)
    _interpolate(np.ascontiguousarray(values), knots, scores)
    return scores


def smooth_blocks(
    values: np.ndarray, knots: np.ndarray, widths: np.ndarray, smooth: np.ndarray, rows: int
) -> np.ndarray:
    """Each variable and its first curves, `widths` in all, for a sum over `rows` rows.

    The block of a variable that is not `smooth` is left for the caller to fill.
    """
    if (widths == 1).all():
        return values.copy()
    # The flat ends hold about ten rows each, so that no wave can pick out the most extreme one.
    reach = min(MAX_REACH, NormalDist().inv_cdf(1 - min(10 / rows, 0.2)))
    angles = (warp(values, knots).clip(-reach, reach) + reach) * (np.pi / 2 / reach)
    first = np.cos(angles, dtype=np.float32)  # many times quicker than in double precision
    columns, work = np.empty((widths.sum(), values.shape[1])), np.empty((2, values.shape[1]))
    starts = np.cumsum(widths) - widths
    _fill(
        np.ascontiguousarray(values),
        first,
        starts,
        widths * smooth,
        power_reach(rows),
        work,
        columns,
    )
    return columns


@entry
def _interpolate(values: np.ndarray, knots: np.ndarray, into: np.ndarray) -> None:
    """A sum of ramps, which unlike a search of the knots runs on several rows at once."""
    for variable in range(len(values)):
        own, total = values[variable], into[variable]
        for row in range(len(own)):
            total[row] = _SCORES[0] + 0 * own[row]
        for knot in range(1, len(_SCORES)):
            start, step = knots[variable, knot - 1], _SCORES[knot] - _SCORES[knot - 1]
            slope = step / max(knots[variable, knot] - start, 1e-9)
            for row in range(len(own)):
                total[row] += min(step, max(0.0, (own[row] - start) * slope))


@entry
def _fill(
    values: np.ndarray,
    first: np.ndarray,
    starts: np.ndarray,
    widths: np.ndarray,
    cap: float,
    work: np.ndarray,
    columns: np.ndarray,
) -> None:
    """Each wave follows from the two before it, by Chebyshev's recurrence."""
    rows, wave, earlier = values.shape[1], work[0], work[1]
    for variable in range(len(widths)):
        own, cosine = values[variable], first[variable]
        start, width = starts[variable], widths[variable]
        for row in range(rows if width else 0):
            columns[start, row], wave[row], earlier[row] = own[row], 1.0, cosine[row]
        for slot in _SLOTS:
            for row in range(rows if width > 1 else 0):
                wave[row], earlier[row] = 2 * cosine[row] * wave[row] - earlier[row], wave[row]
            for row in range(rows if slot < width else 0):
                columns[start + slot, row] = wave[row]
        for row in range(rows if width == MAX_WIDTH else 0):
            columns[start + width - 1, row] = 0 * own[row] + min(cap, abs(own[row])) ** 2
