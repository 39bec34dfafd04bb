"""The curves that a continuous cause may act through: waves, and a square."""

import math
from statistics import NormalDist

import numpy as np

from feddag.strategies.marginals import QUANTILE_SCORES
from feddag.strategies.search.kernel_scores import entry, inlined

# Cosines over a variable's range, as in Hilbert-space Gaussian processes (Solin and Sarkka
# 2020), most useful first. Unlike splines they have no knot that few rows could stand behind.
WAVES = (2, 3, 4, 5, 1, 6, 7, 8)
# Waves follow the ranks, so they cannot follow a long tail. The square, which comes last, can.
MAX_WIDTH = 2 + len(WAVES)
MAX_REACH = 3.0  # normal scores beyond which the waves are flat
POWER_REACH = 5.0  # standard deviations beyond which squares and products of values are flat
_SCORES = np.array([-MAX_REACH, *QUANTILE_SCORES, MAX_REACH])
_SLOTS = tuple(1 + WAVES.index(wave) for wave in sorted(WAVES))


def warp(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Approximate normal scores, from the outline of the distribution."""
    return np.interp(values, knots, _SCORES)


def knots(quantiles: np.ndarray) -> np.ndarray:
    """The outline along the last axis, carried on in a straight line to `MAX_REACH`."""
    low, high = (2 * quantiles[..., [end]] - quantiles[..., [at]] for end, at in ((0, 2), (-1, -3)))
    return np.ascontiguousarray(np.concatenate([low, quantiles, high], axis=-1))


def smooth_blocks(
    values: np.ndarray, knots: np.ndarray, widths: np.ndarray, smooth: np.ndarray, rows: int
) -> np.ndarray:
    """Each variable and its first curves, `widths` in all, for a sum over `rows` rows.

    The block of a variable that is not `smooth` is left for the caller to fill.
    """
    # The flat ends hold about ten rows each, so that no wave can pick out the most extreme one.
    reach = min(MAX_REACH, NormalDist().inv_cdf(1 - min(10 / rows, 0.2)))
    columns, work = np.empty((widths.sum(), values.shape[1])), np.empty((3, values.shape[1]))
    starts = np.cumsum(widths) - widths
    _fill(np.ascontiguousarray(values), knots, starts, widths * smooth, reach, work, columns)
    return columns


@inlined
def _first_wave(values: np.ndarray, knots: np.ndarray, reach: float, into: np.ndarray) -> None:
    """`warp` as a sum of ramps, which the processor can work out for several rows at once."""
    for row in range(len(values)):
        into[row] = _SCORES[0] + 0 * values[row]  # NaN stays NaN
    for knot in range(1, len(knots)):
        start, step = knots[knot - 1], _SCORES[knot] - _SCORES[knot - 1]
        slope = step / max(knots[knot] - start, 1e-9)
        for row in range(len(values)):
            into[row] += min(step, max(0.0, (values[row] - start) * slope))
    for row in range(len(values)):
        into[row] = 0 * into[row] - math.sin(min(1.0, max(-1.0, into[row] / reach)) * math.pi / 2)


@entry
def _fill(
    values: np.ndarray,
    knots: np.ndarray,
    starts: np.ndarray,
    widths: np.ndarray,
    reach: float,
    work: np.ndarray,
    columns: np.ndarray,
) -> None:
    rows, first, wave, earlier = values.shape[1], work[0], work[1], work[2]
    for variable in range(len(widths)):
        own, start, width = values[variable], starts[variable], widths[variable]
        for row in range(rows if width else 0):
            columns[start, row], wave[row], earlier[row] = own[row], 1.0, 0.0
        if width > 1:
            _first_wave(own, knots[variable], reach, first)
            twice = 1.0
            for slot in _SLOTS:
                for row in range(rows):  # Chebyshev's recurrence
                    wave[row], earlier[row] = (
                        twice * first[row] * wave[row] - earlier[row],
                        wave[row],
                    )
                twice = 2.0
                for row in range(rows if slot < width else 0):
                    columns[start + slot, row] = wave[row]
        for row in range(rows if width == MAX_WIDTH else 0):
            columns[start + width - 1, row] = 0 * own[row] + min(POWER_REACH, abs(own[row])) ** 2
