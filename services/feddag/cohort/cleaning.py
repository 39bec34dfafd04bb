"""The rules that shape a site's rows before any sum, so that no sum singles out a patient."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from feddag.cohort.filling import RowModel
from feddag.cohort.marginals import Marginals, at_ranks, marginals, sorted_batches
from feddag.federation.interface import SiteData
from feddag.tables.encode import encode
from feddag.tables.patients import Patients
from feddag.tables.schema import Variable

BULK_TAIL = 0.01  # the bulk of a column leaves out this share of rows at each end
FENCE = 11.5  # a value this many standard deviations out, judged by the bulk's width, is wild
RARE_SHARE = 0.02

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
    marginals: Marginals


def clean(site: SiteData, variables: tuple[Variable, ...]) -> Cleaned:
    return site.remember("cleaned", variables, lambda: _clean(site, variables))


def events_seen(site: SiteData, time: Variable) -> np.ndarray:
    """Mark the rows in which a time to event ends in the event, and is not censored."""
    assert time.event
    return np.asarray(encode(site.table, [time.event], site.spec.columns)[0] == 1)


def _clean(site: SiteData, variables: tuple[Variable, ...]) -> Cleaned:
    min_count = site.consortium.floors.min_count
    values = encode(site.table, variables, site.spec.columns)
    continuous = np.array([not variable.levels for variable in variables])
    batches = [(rows, *_fences(each, rows, min_count)) for each, rows in sorted_batches(values)]
    held, low, high, tamed = map(np.concatenate, zip(*batches, strict=True))
    judged = continuous & (held >= min_count)
    constant = judged & (low == high)
    tamed &= judged & (low < high)
    wild: WildCells = {}
    for index in np.flatnonzero(tamed).tolist():
        column = values[index]
        outside = np.flatnonzero((column < low[index]) | (column > high[index]))
        for row in outside.tolist():
            wild.setdefault(row, {})[index] = column[row]
        column[outside] = np.nan
    observed = held * ((held >= min_count) & ~constant)
    values[observed == 0] = np.nan
    level_counts = [
        count
        for column, variable in zip(values, variables, strict=True)
        if variable.levels
        for count in np.bincount(
            column[column >= 0].astype(np.int64), minlength=len(variable.levels)
        )
    ]
    gaps = _telling_gaps(values, observed, wild, site.patients, min_count)
    if flawed := sorted({*gaps, *wild}):
        sound = np.ones(values.shape[1], bool)
        sound[flawed] = False
        model = RowModel(values, variables, sound)
        for row in flawed:
            slips = wild.get(row, {})
            tamed_whole = bool(slips) and model.tame(values[:, row], slips)
            model.fill(values[:, row], [*gaps.get(row, ()), *(() if tamed_whole else slips)])
    counts = np.array(level_counts, np.int64)
    return Cleaned(values, observed, tamed, constant, counts, marginals(values, min_count))


def _fences(
    ordered: np.ndarray, rows: np.ndarray, min_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's range of ordinary values, and whether any value lies outside it.

    The range is a point where the column is constant but for a few rows.
    """
    least = np.maximum(2, np.minimum(min_count, rows // 3))
    rank = np.maximum(least, (BULK_TAIL * rows).astype(np.int64))
    rank = np.where(at_ranks(ordered, rank - 1) < at_ranks(ordered, rows - rank), rank, least)
    low, high = at_ranks(ordered, rank - 1), at_ranks(ordered, rows - rank)
    tails = np.clip(rank / (rows + 1), BULK_TAIL, 0.4)
    edge = np.array([NormalDist().inv_cdf(1 - tail) for tail in tails.tolist()])
    beyond = (FENCE - edge) * (high - low) / (2 * edge)
    low, high = low - beyond, high + beyond
    return low, high, (ordered[:, 0] < low) | (at_ranks(ordered, rows - 1) > high)


def _telling_gaps(
    values: np.ndarray, observed: np.ndarray, wild: WildCells, patients: Patients, min_count: int
) -> dict[int, list[int]]:
    """Return, by row, the gaps that set a handful of patients apart.

    Sums with and without those rows would differ by just them. So the gaps are filled here, once,
    and no later query can tell that they were gaps.
    """
    rows = values.shape[1]
    gappy = np.flatnonzero((observed > 0) & (observed < rows))
    missing = np.array([np.isnan(values[v]) for v in gappy], bool).reshape(len(gappy), rows)
    for row, cells in wild.items():
        missing[np.isin(gappy, list(cells)), row] = False
    everyone = patients.count(np.ones(rows, bool))
    rare = patients.count(missing) < np.clip(RARE_SHARE * everyone, min_count, 2 * min_count)
    left = missing & ~rare[:, None]
    for _ in range(len(gappy)):
        both = patients.together(left, left)
        alone = patients.together(left, ~left)  # [j, i]: patients that lack j but hold i
        kept = left.copy()
        for own, others in enumerate(alone):
            # Columns that go missing together: a panel, or a value and what it is computed from.
            sources = (alone[:, own] < min_count) & (both[own] > 0) & (np.arange(len(left)) != own)
            covers = [*left[(others > 0) & (others < min_count)], left[sources].any(axis=0)]
            for cover in covers:
                if patients.count(left[own] & ~cover) < min_count:
                    kept[own] &= cover
        if np.array_equal(kept, left):
            break
        left = kept
    gaps: dict[int, list[int]] = {}
    for index, row in np.argwhere(missing & ~left).tolist():
        gaps.setdefault(row, []).append(int(gappy[index]))
    return gaps
