"""Each column of a site's table by itself, summarised many columns at a time."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from feddag.tables.parts import at_ranks, sorted_batches

QUANTILE_SCORES = np.linspace(-2.0, 2.0, 9)
QUANTILE_SHARES = np.array([NormalDist().cdf(score) for score in QUANTILE_SCORES])
SAMPLE_SHARES = (np.arange(64) + 0.5) / 64


class Marginals(NamedTuple):
    """An entry per variable; NaN or 0 for one without two different values."""

    rows: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray
    distinct: np.ndarray
    quantiles: np.ndarray
    """Standardised quantiles. Each is the mean of several rows, so none is a patient's value."""
    ends: np.ndarray
    """[variable, end, 2]: the rows at the lowest value and at the next, then the same from the top.

    An end that fewer than `min_count` rows share has zeros.
    """
    constant: np.ndarray
    """Whether all values are one, but for a few at each end."""
    sample: np.ndarray
    """The values at `SAMPLE_SHARES`, for the site's own use."""


def marginals(values: np.ndarray, min_count: int) -> Marginals:
    with np.errstate(all="ignore"):  # An empty column divides by 0, and a huge one is refused.
        parts = [_summarise(*batch, min_count) for batch in sorted_batches(values)]
    return Marginals(*map(np.concatenate, zip(*parts, strict=True)))


def _summarise(ordered: np.ndarray, rows: np.ndarray, min_count: int) -> Marginals:
    low, high = ordered[:, 0].copy(), at_ranks(ordered, rows - 1)
    heaped = low == at_ranks(ordered, np.array(min_count - 1))
    heaped |= high == at_ranks(ordered, rows - min_count)
    ends = np.zeros((len(rows), 2, 2), np.int64)
    for index in np.flatnonzero(heaped & (low < high)):
        counts = np.unique(ordered[index, : rows[index]], return_counts=True)[1]
        ends[index] = [pair * (pair[0] >= min_count) for pair in (counts[:2], counts[:-3:-1])]
    distinct = 1 + (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1)
    held = np.True_ if (rows == ordered.shape[1]).all() else ~np.isnan(ordered)
    mean = ordered.sum(axis=1, where=held) / rows
    # In units of the range, so that squares can neither overflow nor vanish.
    centred = np.where(held, (ordered - mean[:, None]) / (high - low)[:, None], 0)
    spread = np.sqrt(np.einsum("ij,ij->i", centred, centred) / rows)

    window = np.minimum(rows, np.maximum(min_count, rows // 50))[:, None]
    starts = np.rint(QUANTILE_SHARES * rows[:, None] - window / 2).astype(np.int64)
    starts = starts.clip(0, rows[:, None] - window)
    running = np.zeros((len(rows), ordered.shape[1] + 1))
    np.cumsum(centred, axis=1, out=running[:, 1:])
    before, after = (np.take_along_axis(running, at, axis=1) for at in (starts, starts + window))
    quantiles = (after - before) / window / spread[:, None]
    few = np.maximum(2, np.minimum(min_count, rows // 3))
    constant = at_ranks(ordered, few - 1) == at_ranks(ordered, rows - few)
    spread *= high - low
    sample = np.take_along_axis(ordered, (SAMPLE_SHARES * rows[:, None]).astype(np.intp), axis=1)
    return Marginals(rows, mean, spread, low, high, distinct, quantiles, ends, constant, sample)
