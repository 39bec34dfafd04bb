"""The rules that shape a site's rows before any sum, so that no sum singles out a patient."""

from dataclasses import dataclass

import numpy as np

from feddag.federation.interface import SiteData
from feddag.tables.encode import encode
from feddag.tables.schema import Variable

BULK_TAIL = 0.01  # the bulk of a column leaves out this share of rows at each end
FENCE = 2.0  # bulk widths beyond the bulk: 11 SD if normal, one row in a million if exponential
CHUNK_ROWS = 16384  # rows handled at a time, which keeps copies small beside the table


@dataclass(frozen=True)
class Cleaned:
    values: np.ndarray
    """Variables x rows, in the data's units. NaN where a cell stays missing."""
    observed: np.ndarray
    """Per variable, the rows that held a usable value before rare gaps were filled."""
    tamed: np.ndarray
    """Per variable, whether a wild value was set aside."""
    constant: np.ndarray
    """Per variable, whether it was set aside for holding one number throughout."""
    level_counts: np.ndarray
    """The rows at each level of each discrete variable in turn, before gaps were filled."""


def clean(site: SiteData, variables: tuple[Variable, ...]) -> Cleaned:
    return site.remember("cleaned", variables, lambda: _clean(site, variables))


def _clean(site: SiteData, variables: tuple[Variable, ...]) -> Cleaned:
    min_count = site.consortium.floors.min_count
    values = encode(site.table, variables, site.spec.columns)
    continuous = np.array([not variable.levels for variable in variables])
    tamed, constant = np.zeros((2, len(variables)), bool)
    level_counts: list[int] = []
    observed = np.zeros(len(variables), np.int64)
    for index, column in enumerate(values):
        present = ~np.isnan(column)
        if continuous[index] and present.sum() >= min_count:
            low, high = _fences(column[present], min_count)
            inside = (column >= low) & (column <= high) & (low < high)
            constant[index] = low == high
            tamed[index] = low < high and inside.sum() < present.sum()
            present = inside
        if present.sum() < min_count:
            present[:] = False
        column[~present] = np.nan
        observed[index] = present.sum()
        if levels := len(variables[index].levels):
            level_counts.extend(np.bincount(column[present].astype(np.int64), minlength=levels))
    # Sums with and without a handful of rows differ by those rows. So rare gaps are filled
    # here, once, and no later query can tell that they were gaps.
    gaps = values.shape[1] - observed
    rare = (gaps > 0) & (gaps < 2 * min_count) & (observed > 0)
    for index in np.flatnonzero(rare & ~continuous):
        column = values[index]
        missing = np.isnan(column)
        column[missing] = np.bincount(column[~missing].astype(np.int64)).argmax()
    if (rare & continuous).any():
        _fill_by_regression(values, np.flatnonzero(continuous & (observed > 0)), rare)
    return Cleaned(values, observed, tamed, constant, np.array(level_counts, np.int64))


def _fences(column: np.ndarray, min_count: int) -> tuple[float, float]:
    """The range of ordinary values; empty where the column is constant but for a few rows."""
    rows = len(column)
    least = max(1, min(min_count, rows // 4))
    for rank in (max(least, int(BULK_TAIL * rows)), least):
        low, high = np.partition(column, [rank - 1, rows - rank])[[rank - 1, rows - rank]]
        if low < high:
            break
    return low - FENCE * (high - low), high + FENCE * (high - low)


def _fill_by_regression(values: np.ndarray, usable: np.ndarray, rare: np.ndarray) -> None:
    """Fill rare gaps with what the row's other values predict.

    A mean in their place would act as measurement error, and so invent edges around a
    variable that its causes determine closely.
    """
    rows = values.shape[1]
    mean, spread, low, high = np.array(
        [
            [f(values[index]) for f in (np.nanmean, np.nanstd, np.nanmin, np.nanmax)]
            for index in usable
        ]
    ).T[:, :, None]
    gappy = np.isnan(values[usable[rare[usable]]]).any(axis=0)
    gram = np.zeros((len(usable), len(usable)))
    for start in range(0, rows, CHUNK_ROWS):
        chunk = slice(start, start + CHUNK_ROWS)
        scores = np.nan_to_num((values[usable, chunk] - mean) / spread)[:, ~gappy[chunk]]
        gram += scores @ scores.T
    # The ridge vanishes when rows far outnumber columns, and takes over when they do not.
    crowding = len(usable) / max(rows - gappy.sum(), 1)
    precision = np.linalg.inv(gram + np.eye(len(usable)) * rows * (1e-9 + 0.05 * crowding**3))
    for row in np.flatnonzero(gappy):
        scores = (values[usable, row] - mean[:, 0]) / spread[:, 0]
        gap = np.isnan(scores)
        predicted = -np.linalg.solve(precision[gap][:, gap], precision[gap][:, ~gap] @ scores[~gap])
        filled = np.clip(mean[gap, 0] + spread[gap, 0] * predicted, low[gap, 0], high[gap, 0])
        values[usable[gap], row] = np.where(rare[usable[gap]], filled, np.nan)
