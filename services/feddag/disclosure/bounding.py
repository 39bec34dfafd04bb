"""Outliers, which no noise of ordinary size would hide, and which would invent edges.

A cell is replaced alike in every run. A row's weight goes by the numbers that the run has judged,
which are all of the table's unless it models only a few, and by their relations with any others.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from statistics import NormalDist

import numpy as np

from feddag.disclosure.slips import MOST_LEVERAGE, mend_slips, visible, weigh_slips
from feddag.names import name_key
from feddag.tables.columns import UNDECLARED, ColumnSpec, specs_by_key
from feddag.tables.durations import is_duration
from feddag.tables.parts import at_ranks, chunks, sorted_batches
from feddag.tables.table import Column, Table
from feddag.tables.values import without_missing

BULK_TAIL = 0.01  # the bulk of a column leaves out this share of rows at each end
FENCE = 11.5  # standard deviations, judged by the bulk's width, beyond which a value is an outlier
MOST_CODES = 5  # with more distinct values, a column may be read as a count
LONE_LEVERAGE = 0.025  # of one value: a flag that 5% have is then read with an AUC of 0.7
TAIL_RATIO = 1.15  # of a site's most extreme value to its third, up to which it is not alone
LONE_WEIGHT = 0.3  # its curves give such a value ten times that leverage
LEAST_REACH = 4.0  # standard deviations that a normal column of a small study never exceeds
OUTLIER_DISTANCE = 25.0  # squared, by which an outlier's row may be off the others' lines


@dataclass(frozen=True)
class Bounds:
    cells: dict[Column, tuple[np.ndarray, np.ndarray]]
    """The rows of a column whose values are replaced, and what replaces them."""
    weights: np.ndarray
    """Below 1 for a row that breaks a relation which all others obey, as a slip in a total does."""
    damping: np.ndarray
    """Below 1 for a row with a value far out. Clipping the value would bias its slopes."""
    names: tuple[str, ...]
    """The keys of the numbers."""
    slipped: frozenset[str]
    """Those of them in the relations that rows break."""
    gram: np.ndarray | None
    """Their correlations, if they are wanted."""
    trimmed: dict[str, float]
    """For the judged numbers of a narrow run: what bounding their own far values takes from their
    sum, in standard deviations. A gross outlier counts as if it lay at the fence."""

    @classmethod
    def none(cls, rows: int) -> "Bounds":
        return cls({}, np.ones(rows), np.ones(rows), (), frozenset(), np.zeros((0, 0)), {})

    @cached_property
    def place(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}

    @cached_property
    def root(self) -> np.ndarray:
        assert self.gram is not None
        return symmetric_root(self.gram)


def symmetric_root(matrix: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.sqrt(np.abs(values)) @ vectors.T)


def bound(
    table: Table,
    declared: Mapping[str, ColumnSpec],
    min_count: int,
    rows: float,
    judged: Collection[str] | None = None,
) -> Bounds:
    """`rows` are the consortium's; with infinitely many, only gross outliers are bounded."""
    columns, scores = _numbers(table, declared, min_count)
    if not columns:
        return Bounds.none(table.rows)
    names = tuple(name_key(column.name) for column in columns)
    chosen = np.array([judged is None or name in judged for name in names])
    own = slice(None) if chosen.all() else np.flatnonzero(chosen)
    centre, spread, beyond = _standardise(scores, min_count)
    damping = _damping(scores[own], rows)
    held = ~np.isnan(scores)
    np.nan_to_num(scores, copy=False)
    fenced = scores.sum(axis=1)
    for part in visible(scores):
        mend_slips(scores[part], held[part], beyond[part])
    trimmed = {
        name: float(fenced[at] - scores[at] @ _damping(scores[[at]], rows))
        for at, name in enumerate(names)
        if name in (judged or ())
    }
    allowed = np.where(
        beyond[own].any(axis=0), OUTLIER_DISTANCE, max(MOST_LEVERAGE * rows, OUTLIER_DISTANCE)
    )
    slipped = np.zeros(len(columns), bool)
    weights, slipped[own] = weigh_slips(scores[own], held[own], allowed)
    if rows < math.inf and not chosen.all():
        # Else the parts of a relation, summed in separate runs, would leave the row that breaks it.
        weights = np.minimum(weights, weigh_slips(scores, held, allowed, chosen)[0])
    cells = {}
    for at in np.flatnonzero(beyond.any(axis=1)).tolist():
        where = np.flatnonzero(beyond[at])
        cells[columns[at]] = where, centre[at] + spread[at] * scores[at, where]
    plain = len(columns) == len(table.data) and held.all()
    wanted = rows < math.inf and not (plain and len(columns) > table.rows)
    return Bounds(
        cells,
        weights,
        damping,
        names,
        frozenset(compress(names, slipped)),
        _correlations(scores, held, weights) if wanted else None,
        trimmed,
    )


def _numbers(
    table: Table, declared: Mapping[str, ColumnSpec], min_count: int
) -> tuple[list[Column], np.ndarray]:
    """The columns that a run could take for numbers, by name, and a fresh array of their values."""
    specs, found = specs_by_key(declared), {}
    for column in sorted(table.data, key=lambda column: name_key(column.name)):
        spec = specs.get(name_key(column.name), UNDECLARED)
        numeric = spec.numeric or column.numbers is not None
        if (
            column.fault
            or spec.discrete
            or not (numeric or any(map(is_duration, column.labels[:9])))
        ):
            continue
        if (numbers := without_missing(column, spec).numbers) is None:
            continue
        held = numbers if (finite := np.isfinite(numbers)).all() else numbers[finite]
        if len(held) < min_count or held.min() == held.max():
            continue
        if spec.numeric or not _are_codes(held):
            found[column] = numbers if held is numbers else np.where(finite, numbers, np.nan)
    return list(found), np.array(list(found.values())).reshape(len(found), table.rows)


def _are_codes(values: np.ndarray) -> bool:
    """Levels have noise of their own. A measurement shows in its first rows that it is none."""
    most = min(MOST_CODES, max(len(values) // 4, 2))
    return all(len(np.unique(part)) <= most for part in (values[:50], values))


def _standardise(values: np.ndarray, min_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In place, with outliers at the fence. Returns the means, the SDs and the outliers' marks."""
    fences = [_fences(*batch, min_count) for batch in sorted_batches(values)]
    low, high = (np.concatenate(each)[:, None] for each in zip(*fences, strict=True))
    beyond = (values < low) | (values > high)
    # In units of the range, so that squares can neither overflow nor vanish.
    values.clip(low, high, out=values)
    values -= low
    values /= high - low
    sound = ~(beyond | np.isnan(values))
    rows = sound.sum(axis=1, keepdims=True)
    values -= (mean := values.sum(axis=1, where=sound, keepdims=True) / rows)
    squares = sum(
        np.square(values[:, part]).sum(axis=1, where=sound[:, part], keepdims=True)
        for part in chunks(values.shape[1])
    )
    values /= (spread := np.sqrt(squares / rows))
    return np.ravel(low + mean * (high - low)), np.ravel(spread * (high - low)), beyond


def _fences(ordered: np.ndarray, rows: np.ndarray, min_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each column's range of ordinary values."""
    least = np.maximum(2, np.minimum(min_count, rows // 3))
    rank = np.maximum(least, (BULK_TAIL * rows).astype(np.int64))
    for nearer in (least, 1):  # where nearly all values are one
        rank = np.where(at_ranks(ordered, rank - 1) < at_ranks(ordered, rows - rank), rank, nearer)
    low, high = at_ranks(ordered, rank - 1), at_ranks(ordered, rows - rank)
    tails = np.clip(rank / (rows + 1), BULK_TAIL, 0.4)
    edge = np.array([NormalDist().inv_cdf(1 - tail) for tail in tails.tolist()])
    beyond = (FENCE - edge) * (high - low) / (2 * edge)
    return low - beyond, high + beyond


def _damping(scores: np.ndarray, rows: float) -> np.ndarray:
    """A weight per row, with which none of its values stands out from `rows` rows."""
    weights, reach = np.ones(scores.shape[1]), max(math.sqrt(LONE_LEVERAGE * rows), LEAST_REACH)
    if rows == math.inf:
        return weights
    far = np.fmax(np.fmax.reduce(scores, axis=1), -np.fmin.reduce(scores, axis=1)) > LEAST_REACH
    for sizes in (np.nan_to_num(np.abs(scores[at])) for at in np.flatnonzero(far)):
        # In a long tail other rows lie near the last and hide it, the more so at more sites.
        company = TAIL_RATIO * (rows / len(sizes)) ** 0.25 * np.partition(sizes, -3)[-3]
        alone = sizes > max(company, LEAST_REACH)
        own = np.where(alone, LONE_WEIGHT, 1) / (sizes / reach / np.where(alone, 1, 2**0.5)).clip(1)
        weights = np.minimum(weights, own)
    return weights


def _correlations(scores: np.ndarray, held: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each from the rows that hold both columns. This overwrites `scores`."""
    scores *= np.sqrt(weights)
    gram = scores @ scores.T
    if held.all():
        squares = gram.diagonal()[:, None]
    else:
        squares = sum(np.square(scores[:, p]) @ held[:, p].T for p in chunks(held.shape[1]))
    return np.asarray(gram / np.sqrt(squares * squares.T).clip(1))
