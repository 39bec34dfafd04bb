"""What a column's cells mean, once the run's declarations are known."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from feddag.errors import InputError
from feddag.tables.columns import ColumnSpec
from feddag.tables.labels import label_key, label_number
from feddag.tables.markers import is_marker, missing_labels
from feddag.tables.notation import AMBIGUOUS
from feddag.tables.table import NO_LABEL, Column, Table

_INFINITY = re.compile(r"[+-]?(inf|infinity|\u221e)", re.IGNORECASE)


def without_missing(column: Column, spec: ColumnSpec, levels: Iterable[str] = ()) -> Column:
    """Empty the cells that hold a missing code, or a marker that is not one of the levels."""
    if column.codes is None and not spec.missing:
        return column
    codes = {label_key(code) for code in spec.missing}
    numeric_codes = [number for code in codes if (number := label_number(code)) is not None]
    numeric_codes += [float(code) for code in codes if code in ("inf", "-inf")]
    if numeric_codes and column.numbers is not None:
        # A column that was stored in single precision holds -99.9 slightly changed.
        coded = np.isin(column.numbers, [*numeric_codes, *np.array(numeric_codes, np.float32)])
        column = replace(column, numbers=np.where(coded, np.nan, column.numbers))
    if column.codes is None:
        return column
    declared = {label for label in column.labels if codes and label_key(label) in codes}
    others = [label for label in column.labels if label not in declared]
    has_numbers = column.numbers is not None and not np.isnan(column.numbers).all()
    real = {label_key(level) for level in (*levels, *(spec.levels or ()))}
    markers = {m for m in missing_labels(others, has_numbers) if label_key(m) not in real}
    return _without_labels(column, declared | markers)


def numbers_of(table: Table, column: Column) -> NDArray[np.float64]:
    """Return a column as finite numbers and NaN, or refuse the first cell that is neither."""
    words = np.array([not is_marker(label) for label in column.labels], dtype=bool)
    if words.any():
        raise not_a_number(table, column, int(column.per_row(words, False).argmax()))
    refuse_infinity(table, column)
    return np.full(table.rows, np.nan) if column.numbers is None else column.numbers


def refuse_infinity(table: Table, column: Column) -> None:
    """Refuse the column's first infinite number."""
    if column.numbers is not None and (infinite := np.isinf(column.numbers)).any():
        raise _infinite(table.place(column, int(infinite.argmax())))


def not_a_number(table: Table, column: Column, row: int) -> InputError:
    """Explain why the text in `row` cannot stand in a column of numbers."""
    assert column.codes is not None
    text, place = column.labels[column.codes[row]], table.place(column, row)
    if _INFINITY.fullmatch(text):
        return _infinite(place)
    if AMBIGUOUS.fullmatch(text):
        return InputError(
            f"{place}: {text!r} may have a decimal mark or a thousands separator. "
            "Save the file with commas between cells, decimal points and no thousands separators."
        )
    units = " If this row holds units or a second header, delete it." if row == 0 else ""
    return InputError(
        f"{place}: {text[:40]!r} is text in a column of numbers.{units} Correct the cell, list it "
        "under the column's `missing` codes, declare the column categorical, or exclude it."
    )


def label_counts(column: Column) -> Counter[str]:
    """Count the rows of each text label, under its commonest spelling."""
    counts: Counter[str] = Counter()
    if column.codes is not None:
        rows = np.bincount(column.codes[column.codes != NO_LABEL], minlength=len(column.labels))
        spellings: dict[str, str] = {}
        for count, label in sorted(zip((-rows).tolist(), column.labels, strict=True)):
            counts[spellings.setdefault(label_key(label), label)] -= count
    return counts


def _infinite(place: str) -> InputError:
    return InputError(f"{place}: the value is infinite. Correct the cell or leave it empty.")


def _without_labels(column: Column, dropped: Collection[str]) -> Column:
    if not dropped:
        return column
    kept = np.array([label not in dropped for label in column.labels])
    codes = column.per_row(np.where(kept, np.cumsum(kept) - 1, NO_LABEL), NO_LABEL)
    labels = tuple(label for label in column.labels if label not in dropped)
    return Column(column.name, column.numbers, codes, labels)
