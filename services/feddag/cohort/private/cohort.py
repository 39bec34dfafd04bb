"""A site's rows under `epsilon`.

What becomes of a patient's cells depends on that patient and the run's declarations alone. Nothing
is inferred from other rows, and no cell raises an error: what cannot be read is missing.
"""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feddag.cohort.coding import model_columns
from feddag.errors import Refusal
from feddag.names import name_key
from feddag.spec.run import RunSpec
from feddag.tables.columns import UNDECLARED, ColumnSpec, specs_by_key
from feddag.tables.encode import encode
from feddag.tables.profile import ColumnProfile, Look
from feddag.tables.schema import Variable
from feddag.tables.series import NONE, SLACK, earlier_steps
from feddag.tables.table import Table
from feddag.tables.times import cell_codes
from feddag.tables.values import without_missing

TIME_GRID = 2.0**20  # ticks per step: sums of these are exact, so subjects cannot affect each other


@dataclass(frozen=True, eq=False)
class Cohort:
    """The rows that hold every variable at every lag, sorted by patient."""

    values: np.ndarray
    """[lag, variable, row]: a level's index, or a number with its bounds at -1 and 1."""
    owners: np.ndarray
    """Each row's patient."""

    @classmethod
    def of(cls, table: Table, spec: RunSpec, variables: Sequence[Variable]) -> "Cohort":
        declared = specs_by_key(spec.columns)
        values = np.array([_read(table, v, declared.get(name_key(v.name))) for v in variables])
        owners = patient_codes(table, spec)
        windows = _windows(table, spec, owners)
        windows = windows[:, ~np.isnan(values).any(axis=0)[windows].any(axis=0)]
        return cls(values[:, windows].transpose(1, 0, 2), owners[windows[0]])

    def columns(self, variables: Sequence[Variable]) -> np.ndarray:
        """Model columns x rows: each number, and an indicator for each level but the first."""
        levels = np.array([len(variable.levels) for variable in variables])
        return np.concatenate([model_columns(step, levels) for step in self.values])


def patient_codes(table: Table, spec: RunSpec) -> np.ndarray:
    if spec.subject_column is None:
        return np.arange(table.rows)
    return cell_codes(table.column(spec.subject_column), table.rows)


def count_patients(table: Table, spec: RunSpec) -> int:
    """The one number about the rows that is public."""
    return len(np.setdiff1d(patient_codes(table, spec), [NONE]))


def declared_profile(table: Table, spec: RunSpec) -> tuple[ColumnProfile, ...]:
    """Describe the columns from the header and the declarations."""
    declared = specs_by_key(spec.columns)
    excluded = set(map(name_key, (*spec.exclude, *spec.index_columns)))

    def look(name: str) -> Look:
        column = declared.get(name_key(name), UNDECLARED)
        if name_key(name) in excluded:
            return "excluded"
        return "labels" if column.levels else "continuous" if column.bounds else "unclear"

    return tuple(ColumnProfile(name=name, look=look(name)) for name in table.columns)


def middle_and_reach(bounds: tuple[float, float]) -> tuple[float, float]:
    low, high = bounds
    return low / 2 + high / 2, high / 2 - low / 2


def _read(table: Table, variable: Variable, declared: ColumnSpec | None) -> np.ndarray:
    if declared and declared.levels and variable.levels and variable.kind != "continuous":
        return np.asarray(encode(table, [variable], {variable.name: declared})[0])
    if not declared or not declared.bounds or variable.levels:
        raise Refusal("protocol", f"{variable.name!r} is not declared as the query says")
    numbers = without_missing(table.column(variable.name), declared).numbers
    if numbers is None:
        return np.full(table.rows, np.nan)
    middle, reach = middle_and_reach(declared.bounds)
    return (numbers.clip(*declared.bounds) - middle) / reach


def _windows(table: Table, spec: RunSpec, owners: np.ndarray) -> np.ndarray:
    """[lag, window]: the rows of each run of steps."""
    timed = spec.time_column if spec.lags else None
    times = _times(table, timed) if timed else np.zeros(table.rows)
    rows = np.flatnonzero((owners != NONE) & np.isfinite(times))
    rows = rows[np.lexsort((times[rows], owners[rows]))]
    with np.errstate(over="ignore"):
        steps = np.diff(times[rows], prepend=0) / (spec.time_step or 1) if timed else 1.0
    intervals = np.where(np.diff(owners[rows], prepend=NONE) == 0, np.minimum(steps, 2), 2)
    return rows[earlier_steps(np.rint(intervals * TIME_GRID) / TIME_GRID, spec.lags, SLACK)]


def _times(table: Table, name: str) -> np.ndarray:
    """Numbers, or ISO dates in days. Other spellings would need other rows to be understood."""
    column = table.column(name)
    times = np.full(table.rows, np.nan) if column.numbers is None else column.numbers
    if column.codes is None:
        return times
    return np.fmin(times, column.per_row([_days(label) for label in column.labels], np.nan))


def _days(label: str) -> float:
    try:
        moment = datetime.datetime.fromisoformat(label)
    except ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp() / 86400
