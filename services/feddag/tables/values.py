"""What a column's cells mean, once the run's declarations are known."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import filterfalse

import numpy as np
from numpy.typing import NDArray

from feddag.errors import InputError
from feddag.tables.columns import ColumnSpec
from feddag.tables.durations import duration_days, is_duration
from feddag.tables.labels import BLANK, label_code, label_key, label_number
from feddag.tables.markers import is_marker, is_no_answer, missing_labels
from feddag.tables.notation import AMBIGUOUS
from feddag.tables.table import NO_LABEL, Column, Table

_INFINITY = re.compile(r"[+-]?(inf|infinity|\u221e)", re.IGNORECASE)


def without_missing(column: Column, spec: ColumnSpec, levels: Iterable[str] = ()) -> Column:
    """Return a column as the run reads it.

    Missing codes, and markers that are not among the levels, are emptied. Labels that stand for
    numbers, as durations do, become those numbers.
    """
    if column.fault:
        raise InputError(column.fault)
    declared_levels = {label_key(level) for level in spec.levels or ()}
    if BLANK in declared_levels:
        column = _with_blanks_named(column)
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
    declared |= {label for label, code in column.label_numbers.items() if code in numeric_codes}
    others = [label for label in column.labels if label not in declared]
    has_numbers = column.numbers is not None and not np.isnan(column.numbers).all()
    markers = missing_labels(others, has_numbers)
    numbers = _stand_ins(column, others, spec, declared_levels)
    if numbers and not spec.discrete:
        markers = set(filter(is_marker, others))
    markers -= {label for label in numbers if not is_no_answer(label)}
    real = declared_levels | set(map(label_key, levels))
    missing = declared | {marker for marker in markers if label_key(marker) not in real}
    if numbers := {label: number for label, number in numbers.items() if label not in missing}:
        given = column.per_row([numbers.get(label, np.nan) for label in column.labels], np.nan)
        held = given if column.numbers is None else np.fmax(given, column.numbers)
        column = replace(column, numbers=held)
    return without_labels(column, missing | set(numbers))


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


def _stand_ins(
    column: Column, labels: Sequence[str], spec: ColumnSpec, levels: Collection[str]
) -> dict[str, float]:
    """Return the labels that are to be read as numbers, each with its number."""
    if spec.discrete:  # Levels may be declared by their codes or by their value labels.
        return {
            label: code
            for label, code in column.label_numbers.items()
            if label_key(code) in levels and label_key(label) not in levels
        }
    if spec.kind or spec.bounds:
        # Cell by cell, so that under `epsilon` no patient changes how another is read.
        found = {label: _number_in(label, column) for label in labels}
        return {label: number for label, number in found.items() if number is not None}
    days = {}
    for label in filterfalse(is_marker, labels):
        if (length := duration_days(label)) is None:
            return {}
        days[label] = length
    return days if any(map(is_duration, days)) else {}


def _number_in(label: str, column: Column) -> float | None:
    readings = column.label_numbers.get(label), duration_days(label), label_code(label)
    return next((number for number in readings if number is not None), None)


def _with_blanks_named(column: Column) -> Column:
    empty = np.True_ if column.numbers is None else np.isnan(column.numbers)
    codes = NO_LABEL if column.codes is None else column.codes.astype(np.int32)
    named = np.where(empty & (codes == NO_LABEL), len(column.labels), codes)
    return replace(column, codes=named, labels=(*column.labels, BLANK))


def without_labels(column: Column, dropped: Collection[str]) -> Column:
    if not dropped:
        return column
    kept = np.array([label not in dropped for label in column.labels])
    codes = column.per_row(np.where(kept, np.cumsum(kept) - 1, NO_LABEL), NO_LABEL)
    labels = tuple(label for label in column.labels if label not in dropped)
    return replace(column, codes=codes, labels=labels)
