"""Which version of a table a run reads. The fresh part of the noise goes by that."""

import hashlib
import hmac
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from feddag.disclosure.labels import label
from feddag.names import name_key
from feddag.tables.columns import ColumnSpec, specs_by_key
from feddag.tables.labels import label_key
from feddag.tables.parts import chunks
from feddag.tables.patients import Patients
from feddag.tables.table import Column, Table
from feddag.tables.values import without_missing

SKEWNESS_STEPS = np.pi * 2**10  # irrational, so that no round figure lies between two steps


@dataclass(frozen=True, eq=False)
class Reading:
    """A table as a run reads it, whatever its units, its order and the modelled columns."""

    table: Table
    declared: Mapping[str, ColumnSpec]

    @cached_property
    def _read(self) -> Table:
        specs = specs_by_key(self.declared)
        columns = (
            without_missing(column, spec)
            if (spec := specs.get(name_key(column.name))) and not column.fault
            else column
            for column in self.table.data
        )
        return replace(self.table, data=tuple(sorted(columns, key=lambda c: name_key(c.name))))

    @cached_property
    def _hashes(self) -> np.ndarray:
        return self._read.unit_free_hashes()

    @cached_property
    def _coding(self) -> bytes:
        """Declared kinds and levels decide which level a rare label joins."""
        return repr(
            sorted(
                (name_key(name), spec.kind or "", list(map(label_key, spec.levels or ())))
                for name, spec in self.declared.items()
                if spec.kind or spec.levels
            )
        ).encode()

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(np.sort(self._hashes).tobytes() + self._coding).digest()

    @cached_property
    def places(self) -> np.ndarray:
        """Each row's patient, numbered in an order that their values fix."""
        subjects = Patients.of(self.table).subjects
        if subjects is None:
            return np.argsort(np.argsort(self._hashes))
        first = np.unique(subjects, return_index=True)[1]
        return np.asarray(np.argsort(np.argsort(self._hashes[first]))[subjects])

    def edition(self, secret: bytes, column: str = "") -> int:
        """A number that changes with the rows, or with those that hold a column, and says no more.

        New rows without the column leave its noise as it is, so it cannot be averaged away.
        """
        key = name_key(column)
        message = f"edition {key} ".encode() + self._holder_digests.get(key, self.digest)
        return int.from_bytes(hmac.digest(secret, message, "sha256")[:5])

    @cached_property
    def _holder_digests(self) -> dict[str, bytes]:
        """For each column with gaps, from every column's skewness among the rows that hold it."""
        # As stored: else a missing code could turn any level into a gap, to learn who has it.
        columns, rows = sorted(self.table.data, key=lambda c: name_key(c.name)), self.table.rows
        gappy = {name_key(c.name): held for c in columns if not (held := c.filled()).all()}
        if not gappy or Patients.of(self.table).subjects is not None:
            return {}
        holders = np.array([np.broadcast_to(held, rows) for held in gappy.values()])
        sums = np.zeros((4, len(holders), len(columns)))
        for batch in chunks(len(columns), 32):
            scores = np.array([_scores(column, rows) for column in columns[batch]])
            for part in chunks(rows):
                held, values = ~np.isnan(scores[:, part]), np.nan_to_num(scores[:, part])
                powers = np.array([held, values, values**2, values**2 * values])
                sums[:, :, batch] += holders[:, part].astype(np.float64) @ powers.mT
        counts, (mean, square, cube) = sums[0], sums[1:] / sums[0].clip(1)
        variance = square - mean**2
        skewness = (cube - 3 * mean * variance - mean**3) / variance.clip(1e-6) ** 1.5
        figures = np.rint([counts, SKEWNESS_STEPS * skewness * (variance > 1e-6)]).astype(np.int64)
        specs = specs_by_key(self.declared)
        emptied = [
            name_key(read.name) + str(sorted(map(label_key, specs[name_key(read.name)].missing)))
            for read, stored in zip(self._read.data, columns, strict=True)
            if read is not stored and np.any(read.filled() != stored.filled())
        ]
        common = self._coding + repr(emptied).encode()
        return {key: figures[:, at].tobytes() + common for at, key in enumerate(gappy)}


def _scores(column: Column, rows: int) -> np.ndarray:
    """Numbers of size 1 or less for a column's cells, and NaN for its gaps."""
    if column.numbers is not None and (held := np.isfinite(column.numbers)).any():
        centred = np.where(held, column.numbers, np.nan) - column.numbers[held].mean()
        return np.asarray(centred / (np.nanmax(np.abs(centred)) or 1))
    if column.codes is None:
        return np.full(rows, np.nan)
    return column.per_row([label(label_key(each)) / 2**64 for each in column.labels], np.nan)
