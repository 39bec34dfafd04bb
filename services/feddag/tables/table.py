"""One site's rows, held column by column."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from feddag.errors import InputError
from feddag.names import name_key, nearest_hint
from feddag.tables.durations import NO_DAYS
from feddag.tables.labels import label_text
from feddag.tables.markers import UNHASHED, missing_labels

NO_LABEL = -1
# A hash ignores a number's last 20 bits, which spreadsheets and CSV parsers do not preserve.
_NOISY_BITS = 20


@dataclass(frozen=True, eq=False)
class Column:
    """Cells that each hold a number, a text label or nothing.

    `numbers` is NaN, and `codes` is NO_LABEL, where a cell holds something else. Either is None
    if no cell needs it. Markers such as "NA" are still labels, as only the run's declarations
    settle what they mean.
    """

    name: str
    numbers: NDArray[np.float64] | None
    codes: NDArray[np.signedinteger] | None = None
    labels: tuple[str, ...] = ()
    label_numbers: Mapping[str, float] = field(default_factory=dict)
    """The code behind each label that came from a file's value labels."""
    fault: str = ""
    """Why the column has no cells. It stops only a run that uses the column."""
    stored_name: str = ""
    """Its name in the file, if a run has given it another."""

    @classmethod
    def unusable(cls, name: str, rows: int, fault: str) -> "Column":
        return cls(name, np.full(rows, np.nan), fault=fault)

    def take(self, indices: NDArray[np.intp]) -> "Column":
        """Return the cells at `indices`, with only the labels that they use."""
        numbers = None if self.numbers is None else self.numbers[indices]
        if self.codes is None:
            return replace(self, numbers=numbers)
        used, codes = np.unique(np.append(self.codes[indices], NO_LABEL), return_inverse=True)
        labels = tuple(self.labels[code] for code in used[1:])
        codes = (codes[:-1] - 1).astype(self.codes.dtype)
        return replace(self, numbers=numbers, codes=codes, labels=labels)

    def per_row(self, per_label: ArrayLike, otherwise: ArrayLike) -> NDArray:
        """Spread one value per label over the rows; a row with no label gets `otherwise`."""
        assert self.codes is not None
        return np.append(per_label, otherwise)[self.codes]

    def filled(self) -> NDArray[np.bool_]:
        """Return which cells hold something other than a marker of a missing value."""
        filled = np.False_ if self.numbers is None else ~np.isnan(self.numbers)
        if self.codes is None:
            return np.asarray(filled)
        missing = missing_labels(self.labels, has_numbers=bool(filled.any()))
        real = np.array([label not in missing for label in self.labels], dtype=bool)
        return filled | self.per_row(real, False)


@dataclass(frozen=True, eq=False)
class Table:
    """A site's table. `source` and `row_numbers` let a message point into the file."""

    name: str
    source: str
    data: tuple[Column, ...]
    row_numbers: NDArray[np.integer]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.data)

    @property
    def rows(self) -> int:
        return len(self.row_numbers)

    @cached_property
    def _by_key(self) -> dict[str, Column]:
        return {name_key(column.name): column for column in self.data}

    def has_column(self, name: str) -> bool:
        return name_key(name) in self._by_key

    def column(self, name: str) -> Column:
        """Return the column called `name`, whatever its case or spacing."""
        if not self.has_column(name):
            hint = nearest_hint(name, self.columns)
            raise InputError(f"{self.source} has no column {name!r}.{hint}")
        return self._by_key[name_key(name)]

    def place(self, column: Column, row: int) -> str:
        """Say where a cell is, as the start of a message."""
        return f"{self.source}, row {self.row_numbers[row]}, column {column.name!r}"

    def take(self, indices: Sequence[int] | NDArray[np.integer], name: str) -> "Table":
        """Return a table of the rows at `indices`."""
        rows = np.asarray(indices, dtype=np.intp)
        data = tuple(column.take(rows) for column in self.data)
        return replace(self, name=name, data=data, row_numbers=self.row_numbers[rows])

    def row_hashes(self) -> NDArray[np.uint64]:
        """Return a hash of each row, whatever the order of rows and columns or the file format."""
        return self._hashes(_value_bits)

    def rank_hashes(self) -> NDArray[np.uint64]:
        """Return row hashes that also ignore units and origin, but depend on the other rows."""
        return self._hashes(_rank_bits)

    def unit_free_hashes(self) -> NDArray[np.uint64]:
        """Return such hashes, which also change with an edit that leaves the ranks as they are."""
        return self._hashes(_standard_bits)

    def _hashes(
        self, bits: Callable[[NDArray[np.float64]], NDArray[np.uint64]]
    ) -> NDArray[np.uint64]:
        total = np.zeros(self.rows, dtype=np.uint64)
        for column in self.data:
            salt = text_hash(name_key(column.name))
            if column.numbers is not None:
                cells = scrambled(bits(column.numbers) ^ salt)
                cells[np.isnan(column.numbers)] = 0
                total += cells
            if column.codes is not None:
                hashes = [text_hash(_hashed_spelling(label)) for label in column.labels]
                cells = scrambled(np.array(hashes, dtype=np.uint64) ^ salt)
                cells[[name_key(label) in UNHASHED for label in column.labels]] = 0
                total += column.per_row(cells, np.uint64(0))
        return scrambled(total)


def _rank_bits(numbers: NDArray[np.float64]) -> NDArray[np.uint64]:
    return np.unique(numbers, return_inverse=True)[1].astype(np.uint64)


def _standard_bits(numbers: NDArray[np.float64]) -> NDArray[np.uint64]:
    with np.errstate(all="ignore"):
        low = np.fmin.reduce(numbers, initial=np.inf)
        shares = (numbers - low) / (np.fmax.reduce(numbers, initial=-np.inf) - low)
        # An irrational step, so that no round share lies on the edge between two.
        return np.rint(np.fmax(shares, 0) * (np.pi * 2**18)).astype(np.uint64)


def _value_bits(numbers: NDArray[np.float64]) -> NDArray[np.uint64]:
    bits = (numbers + 0.0).view(np.uint64)
    return (bits + np.uint64(1 << (_NOISY_BITS - 1))) >> np.uint64(_NOISY_BITS)


def _hashed_spelling(label: str) -> str:
    """Sites store these hashes, so they do not follow changes in which labels mean the same."""
    return name_key(label_text(label.removeprefix(NO_DAYS)))


def text_hash(text: str) -> np.uint64:
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


def scrambled(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scramble 64-bit words with the finaliser of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
