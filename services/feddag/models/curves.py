"""The curves that a continuous cause may act through: waves, and a square."""

from statistics import NormalDist

import numpy as np

from feddag.cohort.marginals import QUANTILE_SCORES
from feddag.kernels import entry

# Cosines over a variable's range, as in Hilbert-space Gaussian processes (Solin and Sarkka
# 2020), most useful first. Unlike splines they have no knot that few rows could stand behind.
WAVES = (2, 3, 4, 5, 1, 6, 7, 8)
# Waves follow the ranks, so they cannot follow a long tail. The square, which comes last, can.
MAX_WIDTH = 2 + len(WAVES)
MAX_REACH = 3.0  # normal scores beyond which the waves are flat
MAX_POWER_REACH = 8.0  # with more, a sum of fourth powers could leave its field
FLAT_ROWS = 10
SQUARE_REACH = 0.6  # times the fourth root of the rows: a normal square's leverage is then a tenth
LONG_TAIL = 1.6  # times the bounds: so far out, a long tail still has rows beside the last
MOST_GROWTH = 3.0  # of the steps between quantiles: a log-normal's with a CV of 150%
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


def wave_reach(rows: int) -> float:
    """The normal score beyond which curves are flat, so that each end holds about ten rows."""
    return min(MAX_REACH, NormalDist().inv_cdf(1 - min(FLAT_ROWS / rows, 0.2)))


def value_bounds(knots: np.ndarray, rows: int) -> np.ndarray:
    """[variable, end]: the values beyond which about ten rows lie, also in a long tail."""
    beyond, bounds = wave_reach(rows) - 2, []
    for inner, middle, outer in (knots[:, [5, 3, 1]].T, knots[:, [5, 7, 9]].T):
        growth = np.abs(outer - middle) / np.abs(middle - inner).clip(1e-9)
        bounds.append(
            outer + (outer - middle) * beyond * growth.clip(1, MOST_GROWTH) ** max(beyond, 0)
        )
    return np.column_stack(bounds).clip(-power_reach(rows), power_reach(rows))


def flat_tails(knots: np.ndarray, rows: int) -> np.ndarray:
    """[variable]: the two `value_bounds`, where the square turns flat, and room for slopes."""
    bounds = value_bounds(knots, rows)
    cap = np.maximum(LONG_TAIL * np.abs(bounds).max(axis=1), SQUARE_REACH * rows**0.25)
    return np.column_stack(
        [bounds, cap.clip(max=MAX_POWER_REACH), np.zeros((len(knots), 2 * len(WAVES)))]
    )


def tails(knots: np.ndarray, sample: np.ndarray, held: np.ndarray, rows: int) -> np.ndarray:
    """The same with each wave's slopes beyond the bounds: on the line, and on the square.

    Within the bounds the waves can add up to either. If they were flat beyond, the difference would
    be 0 but for the most extreme rows, and give those away. So each wave goes on along its
    regression on the two, in a `sample` of the values that a site has `held`.
    """
    found, full = flat_tails(knots, rows), np.full(len(knots), MAX_WIDTH)
    usual = np.nan_to_num(sample).clip(found[:, :1], found[:, 1:2])
    columns = smooth_blocks(usual, knots, full, full > 0, rows, found)
    columns = columns.reshape(len(knots), MAX_WIDTH, -1)
    columns -= columns.mean(axis=2, keepdims=True)
    powers = columns[:, [0, -1]]
    ridge = (sample.shape[1] / held.clip(1))[:, None, None] * np.eye(2)  # worth one row
    slopes = np.linalg.solve(powers @ powers.mT + ridge, powers @ columns[:, 1:-1].mT)
    found[:, 3:] = slopes.mT.reshape(len(knots), -1)
    return found


def smooth_blocks(
    values: np.ndarray,
    knots: np.ndarray,
    widths: np.ndarray,
    smooth: np.ndarray,
    rows: int,
    tails: np.ndarray | None = None,
) -> np.ndarray:
    """Each variable and its first curves, `widths` in all, for a sum over `rows` rows.

    The block of a variable that is not `smooth` is left for the caller to fill. Without `tails`,
    the curves are flat at their ends.
    """
    if (widths == 1).all():
        return values.copy()
    reach = wave_reach(rows)
    angles = (warp(values, knots).clip(-reach, reach) + reach) * (np.pi / 2 / reach)
    first = np.cos(angles, dtype=np.float32)  # many times quicker than in double precision
    columns, work = np.empty((widths.sum(), values.shape[1])), np.empty((2, values.shape[1]))
    starts = np.cumsum(widths) - widths
    tails = flat_tails(knots, rows) if tails is None else tails
    _fill(np.ascontiguousarray(values), first, starts, widths * smooth, tails, work, columns)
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
    tails: np.ndarray,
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
        low, high, cap = tails[variable, 0], tails[variable, 1], tails[variable, 2]
        for row in range(rows if width == MAX_WIDTH else 0):
            columns[start + width - 1, row] = 0 * own[row] + min(cap, abs(own[row])) ** 2
        for row in range(rows if width > 1 else 0):
            if own[row] < low or own[row] > high:
                edge = min(high, max(low, own[row]))
                bend = min(cap, abs(own[row])) ** 2 - edge**2
                for slot in range(1, min(width, MAX_WIDTH - 1)):
                    line, square = tails[variable, 1 + 2 * slot], tails[variable, 2 + 2 * slot]
                    columns[start + slot, row] += line * (own[row] - edge) + square * bend
