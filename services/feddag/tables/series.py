"""Longitudinal tables: each row beside the same subject's earlier rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from feddag.errors import InputError, LimitError
from feddag.names import name_key
from feddag.tables.columns import ColumnSpec
from feddag.tables.labels import label_key
from feddag.tables.limits import MAX_COLUMNS
from feddag.tables.split import Scheme, split_table
from feddag.tables.table import Column, Table
from feddag.tables.times import column_codes, column_times

SLACK = 0.25  # of a step: months differ in length, and visits come a little early or late


class SeriesKeys(Protocol):
    """The part of a run spec that says whose row it is, and when."""

    @property
    def lags(self) -> int: ...
    @property
    def subject_column(self) -> str | None: ...
    @property
    def time_column(self) -> str | None: ...
    @property
    def time_step(self) -> float | None: ...
    @property
    def index_columns(self) -> tuple[str, ...]: ...


SHORT_SHARE = 0.1  # of the intervals may be extra visits, which do not set the step
NONE = -1


def lagged_name(name: str, lag: int) -> str:
    return f"{name}@-{lag}" if lag else name


def at_all_lags(names: Iterable[str], lags: int) -> list[str]:
    """Return the names of the present step, then those of each earlier one."""
    return [lagged_name(name, lag) for lag, name in product(range(lags + 1), names)]


@dataclass(frozen=True, eq=False)
class Series(Table):
    """Rows in order of subject and time, each with a full set of earlier steps."""

    subjects: NDArray[np.int64]
    """Each row's subject, numbered from 0."""
    step: float
    """The length of one lag."""
    rows_read: int
    """The rows of the file, with those that lack a subject, a time or an earlier step."""

    def count_subjects(self, rows: NDArray[np.bool_] | slice = slice(None)) -> int:
        return len(np.unique(self.subjects[rows]))

    def of_rows(self, rows: NDArray[np.intp], subjects: NDArray[np.integer]) -> "Series":
        """Return these rows, with the subject of each. The subjects must be in order."""
        taken = Table.take(self, rows, self.name)
        numbered = np.unique(subjects, return_inverse=True)[1]
        return replace(self, data=taken.data, row_numbers=taken.row_numbers, subjects=numbered)

    def row_hashes(self) -> NDArray[np.uint64]:
        """Return one hash for all rows of a subject, so that changes are counted in subjects."""
        return self._by_subject(super().row_hashes())

    def unit_free_hashes(self) -> NDArray[np.uint64]:
        """Return one hash for all rows of a subject, who gets one weight and one fold."""
        return self._by_subject(super().unit_free_hashes())

    def _by_subject(self, hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
        totals = np.zeros(self.rows, np.uint64)
        np.add.at(totals, self.subjects, hashes)
        return totals[self.subjects]


def subject_codes(table: Table, keys: SeriesKeys) -> NDArray[np.int64]:
    """Number the subjects, with -1 for a row that names none. Unnamed, all rows are one series."""
    if keys.subject_column is None:
        return np.zeros(table.rows, np.int64)
    return column_codes(table, keys.subject_column)


def measured(table: Table, keys: SeriesKeys) -> tuple[Column, ...]:
    """Return the columns other than subject and time."""
    placing = [table.column(name) for name in keys.index_columns]
    return tuple(column for column in table.data if column not in placing)


def with_lags(table: Table, keys: SeriesKeys) -> Series:
    """Add `NAME@-1` and so on. Without a subject column, each row counts as its own subject."""
    subjects, times = subject_codes(table, keys), _times(table, keys)
    rows = np.flatnonzero((subjects != NONE) & ~np.isnan(times))
    rows = rows[np.lexsort((times[rows], subjects[rows]))]
    steps, step = np.arange(len(rows))[None], 1.0
    if keys.lags:
        intervals = _intervals(table, rows, subjects, times)
        usual = _usual_step(intervals[np.isfinite(intervals)])
        step = keys.time_step or usual
        steps = earlier_steps(intervals / step, keys.lags, SLACK * min(usual / step, 1))
    windows = rows[steps]
    owners = subjects[windows[0]] if keys.subject_column else np.arange(windows.shape[1])
    return Series(
        name=table.name,
        source=table.source,
        data=lagged_columns(table, keys, windows),
        row_numbers=table.row_numbers[windows[0]],
        subjects=np.unique(owners, return_inverse=True)[1],
        step=step,
        rows_read=table.rows,
    )


def lagged_columns(table: Table, keys: SeriesKeys, windows: NDArray[np.intp]) -> tuple[Column, ...]:
    """Copy the columns once per lag. `windows[lag]` are the rows to take."""
    if (size := len(windows) * len(measured(table, keys))) > MAX_COLUMNS:
        raise LimitError(
            f"{table.source} has {size:,} columns with its lags, and the limit is "
            f"{MAX_COLUMNS:,}. Lower 'lags'."
        )
    columns = []
    for lag, rows in enumerate(windows):
        for column in measured(table, keys):
            name = lagged_name(column.name, lag)
            if lag and table.has_column(name):
                raise InputError(
                    f"{table.source}: column {name!r} has the name of a lag. Rename it."
                )
            columns.append(replace(column.take(rows), name=name))
    return tuple(columns)


def lagged_declarations(declared: Mapping[str, ColumnSpec], lags: int) -> dict[str, ColumnSpec]:
    """What is declared of a column holds for its earlier values too."""
    return {
        lagged_name(name_key(name), lag): spec
        for name, spec in declared.items()
        for lag in range(lags + 1)
    }


def earlier_steps(intervals: NDArray[np.float64], lags: int, slack: float) -> NDArray[np.intp]:
    """Return [lag, window]: the places of the sorted rows that have all their earlier steps.

    `intervals` are the steps since the row before; infinite where a subject begins.
    """
    # Any gap of over two steps is as good as another, so subjects can share one time line.
    line = np.cumsum(np.minimum(intervals, 2))
    after = np.searchsorted(line, line - 1)
    candidates = np.array([np.maximum(after - 1, 0), after])
    misses = np.abs(line[candidates] - (line - 1))
    nearest = np.where(misses[0] < misses[1], *candidates)
    before = np.append(np.where(misses.min(axis=0) <= slack, nearest, NONE), NONE)
    steps = [np.arange(len(line))]
    for _ in range(lags):
        steps.append(before[steps[-1]])
    return np.array(steps)[:, steps[-1] != NONE]


def label_holders(series: Series, column: Column, labels: tuple[str, ...]) -> list[int]:
    """Count the subjects that hold each label, as text or as a number."""
    holders: dict[str, set[int]] = {label_key(label): set() for label in labels}
    for cells, spelling in ((column.numbers, None), (column.codes, column.labels)):
        if cells is None:
            continue
        for cell in np.unique(cells[cells != NONE] if spelling is not None else cells).tolist():
            held = holders.get(label_key(cell if spelling is None else spelling[cell]))
            if held is not None:
                held.update(series.subjects[cells == cell].tolist())
    return [len(holders[label_key(label)]) for label in labels]


def split_subjects(
    table: Table, keys: SeriesKeys, count: int, scheme: Scheme, seed: int
) -> list[Table]:
    """Deal whole subjects to sites, as `split_table` deals rows."""
    if keys.subject_column is None:
        if keys.lags and count > 1:
            raise InputError("one series cannot be split into sites; set 'subject-column'")
        return [table] if keys.lags else split_table(table, count, scheme, seed)
    subjects = np.unique(subject_codes(table, keys), return_inverse=True)[1]
    numbers = np.arange(subjects.max() + 1)
    roster = Table(table.name, table.source, (Column("subject", numbers.astype(float)),), numbers)
    return [
        table.take(np.flatnonzero(np.isin(subjects, part.row_numbers)), part.name)
        for part in split_table(roster, count, scheme, seed)
    ]


def _times(table: Table, keys: SeriesKeys) -> NDArray[np.float64]:
    if keys.time_column is not None:
        return column_times(table, keys.time_column)
    order = np.argsort(subject_codes(table, keys), kind="stable")
    return np.argsort(order).astype(float)


def _intervals(
    table: Table, rows: NDArray[np.intp], subjects: NDArray[np.int64], times: NDArray[np.float64]
) -> NDArray[np.float64]:
    same = np.diff(subjects[rows], prepend=NONE) == 0
    intervals = np.where(same, np.diff(times[rows], prepend=0), np.inf)
    if (intervals == 0).any():
        second = int((intervals == 0).argmax())
        first, again = table.row_numbers[rows[second - 1 : second + 1]]
        raise InputError(
            f"{table.source}, rows {first} and {again}: one subject has two rows at one time. "
            "Merge them, or check 'subject-column' and 'time-column'."
        )
    return intervals


def _usual_step(intervals: NDArray[np.float64]) -> float:
    """The shortest interval that is common, since longer ones are missed visits."""
    if not len(intervals):
        return 1.0
    shortest = np.quantile(intervals, SHORT_SHARE, method="lower")
    return float(np.median(intervals[intervals <= 1.5 * shortest]))
