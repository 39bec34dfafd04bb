"""Counting the patients behind some rows, which is what every disclosure floor is about."""

from dataclasses import dataclass

import numpy as np

from feddag.tables.parts import chunks
from feddag.tables.series import Series
from feddag.tables.table import Table

CHUNK_ROWS = 1 << 14  # single precision counts exactly up to 2**24


@dataclass(frozen=True, eq=False)
class Patients:
    """Whose each row is. Marks are boolean, and their last axis runs over the rows."""

    subjects: np.ndarray | None = None
    """None where each row is a patient."""

    @classmethod
    def of(cls, table: Table) -> "Patients":
        if isinstance(table, Series) and table.count_subjects() < table.rows:
            return cls(table.subjects)
        return cls()

    def take(self, rows: np.ndarray) -> "Patients":
        return self if self.subjects is None else Patients(self.subjects[rows])

    def count(self, marks: np.ndarray) -> np.ndarray:
        """The patients that have a marked row."""
        if self.subjects is not None and len(self.subjects):
            order = np.argsort(self.subjects, kind="stable")
            starts = np.flatnonzero(np.diff(self.subjects[order], prepend=-1))
            marks = np.logical_or.reduceat(marks[..., order], starts, axis=-1)
        return np.asarray(marks.sum(axis=-1))

    def together(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """[i, j]: the patients that have a row marked in both `first[i]` and `second[j]`."""
        counts = np.zeros((len(first), len(second)))
        if self.subjects is None:
            for rows in chunks(first.shape[1]):
                counts += first[:, rows].astype(np.float32) @ second[:, rows].T.astype(np.float32)
        else:
            for index, rows in enumerate(first):
                counts[index] = self.take(rows).count(second[:, rows])
        return counts
