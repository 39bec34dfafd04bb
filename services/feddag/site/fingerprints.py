"""What a site keeps of a table, so that it can later count the rows that changed."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from feddag.names import name_key
from feddag.tables.schema import Variable
from feddag.tables.table import Table

BUCKETS = 1024  # changes that share a bucket count as one, which errs towards asking for approval
MANY_VALUES = 20  # with fewer, unrelated patients can give a column nearly the same histogram


@dataclass(frozen=True, eq=False)
class TablePrint:
    rows: np.ndarray
    """A hash of each row."""
    columns: np.ndarray
    histograms: np.ndarray
    """For each column, how many of its cells hash to each bucket."""

    @classmethod
    def of(cls, table: Table) -> "TablePrint":
        cells = (replace(table, data=(column,)).row_hashes() for column in table.data)
        histograms = [np.bincount(_buckets(hashes), minlength=BUCKETS) for hashes in cells]
        names = [name_key(name) for name in table.columns]
        return cls(table.row_hashes(), np.array(names), np.array(histograms, np.int32))

    @cached_property
    def digest(self) -> str:
        """The same for the same rows in any order."""
        return hashlib.sha256(np.sort(self.rows).tobytes()).hexdigest()

    @cached_property
    def ordered_digest(self) -> str:
        return hashlib.sha256(self.rows.tobytes()).hexdigest()

    def changed_rows(self, other: "TablePrint") -> int:
        """Count the rows that were added, removed or edited.

        A new column or another unit changes every row, yet a sum over the other columns may
        still differ by one patient. So the smallest change that a shared column shows counts.
        """
        codes = np.unique(np.concatenate([self.rows, other.rows]), return_inverse=True)[1]
        signs = np.repeat([1, -1], [len(self.rows), len(other.rows)])
        whole = _distance(np.bincount(codes, signs))
        _, mine, theirs = np.intersect1d(self.columns, other.columns, return_indices=True)
        counts = [whole]
        for own, earlier in zip(self.histograms[mine], other.histograms[theirs], strict=True):
            cells = _distance(own - earlier)
            only_appended = cells == abs(len(self.rows) - len(other.rows))
            if cells and (only_appended or np.count_nonzero(own) >= MANY_VALUES):
                counts.append(cells)
        return min(counts)


@dataclass(frozen=True, eq=False)
class Reading:
    """The values that a run sums, after its missing codes, levels and filled gaps.

    A column may appear several times, once for each way in which it was read.
    """

    columns: np.ndarray
    checksums: np.ndarray
    """For each column, a checksum of the values of the rows in each bucket."""

    @classmethod
    def of(cls, rows: np.ndarray, variables: Sequence[Variable], values: np.ndarray) -> "Reading":
        checksums = np.zeros((len(variables), BUCKETS), np.uint64)
        buckets, weights = _buckets(rows), (rows >> np.uint64(10)) | np.uint64(1)
        for total, variable, column in zip(checksums, variables, values, strict=True):
            np.add.at(total, buckets, _cell_bits(variable, column) * weights)
        return cls(np.array([name_key(variable.name) for variable in variables]), checksums)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.columns.tobytes() + self.checksums.tobytes()).hexdigest()

    def changed_rows(self, earlier: "Reading") -> np.ndarray:
        """For each column, the rows that differ from its nearest earlier reading; -1 if none."""
        distances = (
            (earlier.checksums[earlier.columns == name] != own).sum(axis=1)
            for name, own in zip(self.columns, self.checksums, strict=True)
        )
        return np.array([each.min() if each.size else -1 for each in distances])

    def joined(self, earlier: "Reading") -> "Reading":
        new = self.changed_rows(earlier) != 0
        return Reading(
            np.concatenate([earlier.columns, self.columns[new]]),
            np.concatenate([earlier.checksums, self.checksums[new]]),
        )


def _buckets(hashes: np.ndarray) -> np.ndarray:
    return (hashes % np.uint64(BUCKETS)).astype(np.intp)


def _distance(difference: np.ndarray) -> int:
    """Rows behind a difference of counts. An edit is one removal and one addition."""
    return int(max(difference[difference > 0].sum(), -difference[difference < 0].sum()))


def _cell_bits(variable: Variable, column: np.ndarray) -> np.ndarray:
    """Equal bits for equal cells, whether a code is read as a level or as a number."""
    missing = np.isnan(column)
    if variable.levels:
        numbers = np.array([_number(level) for level in variable.levels])
        column = numbers[np.where(missing, 0, column).astype(np.intp)]
    # The last bits of a filled value depend on the machine's linear algebra.
    bits = ((column + 0.0).view(np.uint64) >> np.uint64(24)) + np.uint64(1)
    return np.where(missing, np.uint64(0), bits)


def _number(level: str) -> float:
    try:
        return float(level)
    except ValueError:
        return float(zlib.crc32(name_key(level).encode()) % 2**28)
