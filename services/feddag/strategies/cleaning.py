"""The rules that shape a site's rows before any sum, so that no sum singles out a patient."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from feddag.federation.interface import SiteData
from feddag.tables.encode import encode
from feddag.tables.schema import Variable

BULK_TAIL = 0.01  # the bulk of a column leaves out this share of rows at each end
FENCE = 11.5  # a value this many standard deviations out, judged by the bulk's width, is wild
ORDINARY = 2.5  # standard deviations
CHUNK_ROWS = 16384  # rows handled at a time, which keeps copies small beside the table

WildCells = dict[int, dict[int, float]]  # row, then variable


@dataclass(frozen=True)
class Cleaned:
    values: np.ndarray
    """Variables x rows, in the data's units. NaN where a cell stays missing."""
    observed: np.ndarray
    """Per variable, the rows that held a usable value before rare gaps were filled."""
    tamed: np.ndarray
    """Per variable, whether a wild value was tamed."""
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
    observed = np.zeros(len(variables), np.int64)
    level_counts: list[int] = []
    wild: WildCells = {}
    for index, column in enumerate(values):
        present = column[~np.isnan(column)]
        if continuous[index] and len(present) >= min_count:
            low, high = _fences(present, min_count)
            constant[index] = low == high
            for row in [] if constant[index] else np.flatnonzero((column < low) | (column > high)):
                wild.setdefault(int(row), {})[index] = column[row]
                column[row], tamed[index] = np.nan, True
        if len(present) < min_count or constant[index]:
            column[:], present = np.nan, present[:0]
        observed[index] = len(present)
        if levels := len(variables[index].levels):
            level_counts.extend(np.bincount(present.astype(np.int64), minlength=levels))
    # Sums with and without a handful of rows differ by those rows. So rare gaps are filled
    # here, once, and no later query can tell that they were gaps.
    gaps = values.shape[1] - observed
    rare = (gaps > 0) & (gaps < 2 * min_count) & (observed > 0)
    for index in np.flatnonzero(rare & ~continuous).tolist():
        column = values[index]
        missing = np.isnan(column)
        column[missing] = np.bincount(column[~missing].astype(np.int64)).argmax()
    if wild or (rare & continuous).any():
        _mend_rows(values, np.flatnonzero(continuous & (observed > 0)), rare, wild)
    return Cleaned(values, observed, tamed, constant, np.array(level_counts, np.int64))


def _fences(column: np.ndarray, min_count: int) -> tuple[float, float]:
    """The range of ordinary values; a point where the column is constant but for a few rows."""
    rows = len(column)
    least = max(1, min(min_count, rows // 4))
    for rank in (max(least, int(BULK_TAIL * rows)), least):
        low, high = np.partition(column, [rank - 1, rows - rank])[[rank - 1, rows - rank]]
        if low < high:
            break
    edge = NormalDist().inv_cdf(1 - max(rank / (rows + 1), BULK_TAIL))
    beyond = (FENCE - edge) * (high - low) / (2 * edge)
    return low - beyond, high + beyond


def _mend_rows(values: np.ndarray, usable: np.ndarray, rare: np.ndarray, wild: WildCells) -> None:
    """Fill rare gaps and slips of the pen with what the row's other values predict.

    A mean in their place would act as measurement error, and invent edges around a variable that
    its causes determine closely. So would clipping a patient who really is extreme: that row is
    drawn towards the centre as a whole, which keeps every straight line that it lies on.
    """
    summaries = (np.nanmean, np.nanstd, np.nanmin, np.nanmax)
    mean, spread, low, high = np.array([[f(values[v]) for f in summaries] for v in usable]).T
    flawed = np.zeros(values.shape[1], bool)
    flawed[list(wild)] = True
    for index in usable[rare[usable]]:
        flawed |= np.isnan(values[index])
    precision = _precision(values, usable, mean, spread, ~flawed)
    for row in np.flatnonzero(flawed).tolist():
        cells = values[usable, row]
        slips = wild.get(row, {})
        slipped, gap = np.searchsorted(usable, list(slips)), np.isnan(cells)
        scores = _predicted((cells - mean) / spread, precision)
        filled = np.clip(mean + spread * scores, low, high)
        if len(slips) > 1 or (np.abs(scores[slipped]) > ORDINARY).any():
            cells[slipped] = list(slips.values())
            scores = _predicted((cells - mean) / spread, precision)
            cells = filled = mean + spread * scores * (ORDINARY / np.abs(scores).max())
        stays_missing = gap & ~rare[usable]
        stays_missing[slipped] = False
        values[usable, row] = np.where(stays_missing, np.nan, np.where(gap, filled, cells))


def _precision(
    values: np.ndarray, usable: np.ndarray, mean: np.ndarray, spread: np.ndarray, sound: np.ndarray
) -> np.ndarray:
    gram = np.zeros((len(usable), len(usable)))
    for chunk in (slice(at, at + CHUNK_ROWS) for at in range(0, len(sound), CHUNK_ROWS)):
        scores = np.nan_to_num((values[usable, chunk].T - mean) / spread)[sound[chunk]]
        gram += scores.T @ scores
    # The ridge vanishes when rows far outnumber columns, and takes over when they do not.
    crowding = min(len(usable) / max(sound.sum(), 1), 3)
    return np.linalg.inv(gram + np.eye(len(usable)) * len(sound) * (1e-9 + 0.05 * crowding**3))


def _predicted(scores: np.ndarray, precision: np.ndarray) -> np.ndarray:
    gap = np.isnan(scores)
    scores[gap] = -np.linalg.solve(precision[gap][:, gap], precision[gap][:, ~gap] @ scores[~gap])
    return scores
