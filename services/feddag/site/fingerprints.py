"""What a site keeps of a table, so that it can later count the patients that changed."""

import hashlib
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from feddag.names import name_key
from feddag.site.storage import replacing
from feddag.tables.table import Column, Table

BUCKETS = 1024  # changes that share a bucket count as one, which errs towards asking for approval
EMPTY = 0  # the bucket of cells that hold nothing


@dataclass(frozen=True, eq=False)
class TablePrint:
    """It outlives the table, so it never links one cell of a row with another."""

    rows: np.ndarray
    """A hash of each row, in the file's order."""
    columns: np.ndarray
    histograms: np.ndarray
    """For each column, how many of its cells hash to each bucket."""

    @classmethod
    def of(cls, table: Table) -> "TablePrint":
        cells = (cell_buckets(table, column) for column in table.data)
        histograms = [np.bincount(buckets, minlength=BUCKETS) for buckets in cells]
        names = [name_key(name) for name in table.columns]
        return cls(table.row_hashes(), np.array(names), np.array(histograms, np.int32))

    @classmethod
    def load(cls, path: Path) -> "TablePrint":
        with np.load(path) as arrays:
            return cls(**arrays)

    def save(self, path: Path) -> None:
        with replacing(path) as file:
            np.savez(file, **{field.name: getattr(self, field.name) for field in fields(self)})

    @cached_property
    def digest(self) -> str:
        """The same for the same rows in any order."""
        return hashlib.sha256(np.sort(self.rows).tobytes()).hexdigest()

    @cached_property
    def ordered_digest(self) -> str:
        return hashlib.sha256(self.rows.tobytes()).hexdigest()

    @cached_property
    def by_column(self) -> dict[str, np.ndarray]:
        return dict(zip(self.columns.tolist(), self.histograms, strict=True))


def cell_buckets(table: Table, column: Column) -> np.ndarray:
    return (replace(table, data=(column,)).row_hashes() % np.uint64(BUCKETS)).astype(np.intp)
