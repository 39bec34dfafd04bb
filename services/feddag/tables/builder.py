"""Gather a column's cells, a batch at a time, without ever holding two copies of it."""

import datetime
import math
import numbers
import unicodedata
from array import array
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from feddag.tables.durations import duration_text
from feddag.tables.notation import Notation, parse_number
from feddag.tables.table import NO_LABEL, Column

# From here on whole numbers have 16 digits, and are kept as text so that none is rounded.
LONG_NUMBER = 1e15
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u00ad\x1a"))

Parsed = tuple[NDArray[np.float64], NDArray[np.int32] | None]


def cell_text(cell: object) -> str:
    """Spell a cell of any type as it would be in a tidy CSV file."""
    if cell is None:
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    if isinstance(cell, datetime.timedelta):
        cell = duration_text(cell)
    text = unicodedata.normalize("NFC", str(cell))
    text = " ".join((text if text.isprintable() else text.translate(_INVISIBLE)).split())
    return text.removesuffix(" 00:00:00")  # Programs differ on writing a date's midnight.


class ColumnBuilder:
    """A column under construction. `array` grows in place, where a list of batches would not."""

    def __init__(self, notation: Notation = "plain") -> None:
        self.notation = notation
        self._numbers = array("d")
        self._codes = array("b")  # Widened when needed: most columns hold only a marker or two.
        self._labels: dict[str, int] = {}

    def parse(self, cells: Sequence[object]) -> Parsed:
        """Return the cells' numbers, and their label codes if any of them is text."""
        if (plain := self._plain_numbers(cells)) is not None:
            return plain, None
        texts = dict.fromkeys(cell for cell in cells if isinstance(cell, str))
        known = {text: self._parse_cell(text) for text in texts}
        pairs = [known[c] if isinstance(c, str) else self._parse_cell(c) for c in cells]
        values, codes = np.array(pairs).reshape(-1, 2).T
        return values, codes.astype(np.int32)

    def add(self, values: NDArray[np.float64], codes: NDArray[np.int32] | None = None) -> None:
        """Append parsed cells."""
        if codes is not None and self._labels:
            if len(self._labels) > np.iinfo(self._codes.typecode).max:
                self._codes = array("i", self._codes)
            self._pad_codes()
            self._codes.frombytes(codes.astype(self._codes.typecode).tobytes())
        self._numbers.frombytes(values.tobytes())

    def finish(self, name: str) -> Column:
        """Return the column."""
        values = np.frombuffer(self._numbers, dtype=np.float64)
        if not self._labels:
            return Column(name, values)
        self._pad_codes()
        codes = np.frombuffer(self._codes, dtype=self._codes.typecode)
        return Column(name, None if np.isnan(values).all() else values, codes, tuple(self._labels))

    def _pad_codes(self) -> None:
        missing = len(self._numbers) - len(self._codes)
        self._codes.extend(array(self._codes.typecode, [NO_LABEL]) * missing)

    def _plain_numbers(self, cells: Sequence[object]) -> NDArray[np.float64] | None:
        """Convert the commonest batch, text that is all plain numbers, in one step."""
        try:
            text = "".join(cells)  # type: ignore[arg-type]
            values = np.array([cell or "nan" for cell in cells], dtype=np.float64)
        except (TypeError, ValueError):
            return None
        # Python reads the label 1_2 as twelve.
        doubtful = "_" in text or ("." in text and self.notation in ("comma", "unknown"))
        return None if doubtful or (np.abs(values) >= LONG_NUMBER).any() else values

    def _parse_cell(self, cell: object) -> tuple[float, int]:
        if isinstance(cell, numbers.Number) and not isinstance(cell, numbers.Integral | complex):
            return float(cell), NO_LABEL  # type: ignore[arg-type]
        text = cell_text(cell)
        if not text or text.lower() == "nan":
            return math.nan, NO_LABEL
        number = parse_number(text, self.notation)
        if number is not None:
            return number, NO_LABEL
        return math.nan, self._labels.setdefault(text, len(self._labels))
