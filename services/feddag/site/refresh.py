"""By how many patients a table differs from an earlier one, of which only the print is left.

Whole rows are compared, since one column alone understates a change: among 30 patients who leave
and 30 who come, most ages cancel. But a new unit changes every row, while the sums over the other
columns may still differ by one patient. So those columns overrule the rows where they have moved
far less than that many patients would have moved them.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from feddag.names import name_key
from feddag.site.fingerprints import EMPTY, TablePrint, cell_buckets
from feddag.site.holdings import Holdings
from feddag.site.turnover import among_lookalikes, by_chance, distance, window
from feddag.spec.run import RunSpec
from feddag.tables.series import subject_codes

# Columns are too still if they moved under this share of what chance gives, and this many of its
# standard deviations less. The share allows for columns that depend on each other.
STILL_SHARE, STILL_DEVIATIONS = 0.4, 4.0
UNLIKELY = 1e-4  # once in years of monthly tables, each compared with all before it


@dataclass(frozen=True, eq=False)
class Refresh:
    """The site's present table, as `spec` counts its patients, against an earlier one."""

    holdings: Holdings
    spec: RunSpec
    earlier: TablePrint

    def few_patients(self) -> int | None:
        """Return the patients that were added, removed or edited, if they are too few to hide."""
        if not self._shifts:
            return None
        patients = self._changed_patients()
        if patients >= self.holdings.policy.min_changed_rows:
            patients = self._behind_rewritten_columns()
        return patients if self._is_few(patients) else None

    def few_values(self) -> dict[str, int]:
        """Return, by column, the changed patients who have a value in it, where they are few."""
        found = {}
        for column in self.holdings.table.data:
            shift = self._shifts.get(name_key(column.name))
            if shift is not None and shift.any():
                come = self._new & (cell_buckets(self.holdings.table, column) != EMPTY)
                gone = int(come.sum() - shift.sum() + shift[EMPTY])
                found[column.name] = max(self._holders(come), self._fewest_holders(gone))
        return {name: patients for name, patients in found.items() if self._is_few(patients)}

    def _is_few(self, patients: int) -> bool:
        return 0 < patients < self.holdings.policy.min_changed_rows

    @cached_property
    def _shifts(self) -> dict[str, np.ndarray]:
        """For each column that both tables have, the change of its histogram."""
        now, then = self.holdings.print.by_column, self.earlier.by_column
        return {name: now[name] - then[name] for name in now if name in then}

    @cached_property
    def _rows(self) -> np.ndarray:
        """The hashes of the present rows, without the columns that are new."""
        table = self.holdings.table
        if len(self._shifts) == len(table.data):
            return self.holdings.print.rows
        shared = tuple(column for column in table.data if name_key(column.name) in self._shifts)
        return replace(table, data=shared).row_hashes()

    @cached_property
    def _new(self) -> np.ndarray:
        """Mark the rows that the earlier table lacks. Of equal rows, the first are the old."""
        order, then = np.argsort(self._rows, kind="stable"), np.sort(self.earlier.rows)
        now = self._rows[order]
        known = np.searchsorted(then, now, "right") - np.searchsorted(then, now, "left")
        new = np.empty(len(now), bool)
        new[order] = np.arange(len(now)) - np.searchsorted(now, now, "left") >= known
        return new

    @property
    def _exchanged(self) -> tuple[int, int]:
        """The rows that came, and those that went. An edit is one of each."""
        come = int(self._new.sum())
        return come, come + len(self.earlier.rows) - len(self._rows)

    def _changed_patients(self) -> int:
        if self.spec.subject_column is None:
            rows, now, then = max(self._exchanged), self._rows, self.earlier.rows
            if not self._is_few(rows):
                return rows
            return len(now) if among_lookalikes(now, then, rows) else max(rows, window(now, then))
        # Those who lost rows show only in the histogram of the subject column.
        table, patients = self.holdings.table, self._holders(self._new)
        shift = self._shifts.get(name_key(self.spec.subject_column))
        if shift is not None:
            others = shift != 0
            others[cell_buckets(table, table.column(self.spec.subject_column))[self._new]] = False
            patients += int(others.sum())
        return patients or self._fewest_holders(max(self._exchanged))

    def _behind_rewritten_columns(self) -> int:
        """Count the few patients by which the other columns differ; 0 if nothing shows so few."""
        floor, (come, gone) = self.holdings.policy.min_changed_rows, self._exchanged
        # A column that accounts for most of the changed rows by itself may have been rewritten.
        rewritten = max(floor, come / 2, gone / 2)
        placing = set(map(name_key, self.spec.index_columns))  # as regular as a study's schedule
        distances = {name: distance(shift) for name, shift in self._shifts.items()}
        kept = [name for name, n in distances.items() if 0 < n < rewritten and name not in placing]
        moved = np.array([distances[name] for name in kept], int)
        if not self._is_few(patients := self._fewest_holders(int(moved.max(initial=0)))):
            return 0
        pools = [self.holdings.print.by_column[k] + self.earlier.by_column[k] for k in kept]
        growth = abs(come - gone)
        if not _too_still(moved, by_chance(pools, come, gone), growth):
            return 0
        # Each column understates the change, so together they may show that it was large enough.
        rows = min(int(self._holdable[: floor - 1][-1]), max(come, gone))
        few = by_chance(pools, rows, max(rows - growth, 0)).sum(axis=0)
        return patients if moved.sum() <= few.max() else 0

    @cached_property
    def _subjects(self) -> np.ndarray:
        if self.spec.subject_column is None:
            return np.arange(self.holdings.table.rows)
        return subject_codes(self.holdings.table, self.spec) + 1

    @cached_property
    def _holdable(self) -> np.ndarray:
        """The most rows that one patient has, that two have, and so on."""
        return np.cumsum(np.sort(np.bincount(self._subjects))[::-1])

    def _holders(self, marks: np.ndarray) -> int:
        return len(np.unique(self._subjects[marks]))

    def _fewest_holders(self, rows: int) -> int:
        return int(np.searchsorted(self._holdable, rows)) + 1 if rows else 0


def _too_still(moved: np.ndarray, chance: np.ndarray, growth: int) -> bool:
    """Whether columns moved too little for the changed rows to be other patients."""
    if (moved == growth).all():  # the least that is possible, as when rows were only appended
        odds = ((chance <= growth).sum(axis=1) + 1) / (chance.shape[1] + 1)
        if odds.prod() < UNLIKELY:
            return True
    total = chance.sum(axis=0)
    least = min(STILL_SHARE * total.mean(), total.mean() - STILL_DEVIATIONS * total.std())
    return bool(moved.sum() < least)
