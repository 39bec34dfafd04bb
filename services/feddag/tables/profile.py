"""What a site tells the coordinator about its columns."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from feddag.errors import InputError, LimitError
from feddag.names import name_key
from feddag.tables import identifiers
from feddag.tables.columns import UNDECLARED, ColumnSpec, specs_by_key
from feddag.tables.labels import label_text, sorted_labels
from feddag.tables.limits import MAX_LEVELS
from feddag.tables.notation import AMBIGUOUS
from feddag.tables.table import Column, Table
from feddag.tables.times import looks_like_date
from feddag.tables.values import label_counts, numbers_of, refuse_infinity, without_missing

Look = Literal[
    "continuous",  # numbers with many distinct values
    "codes",  # a few numbers, well repeated
    "unclear",  # too few numbers to tell codes from measurements
    "labels",  # words
    "identifier",
    "text",
    "date",
    "empty",
    "mixed",  # cells that do not fit the column, such as text among numbers
    "excluded",  # it exists; of its labels, only those that `where` names are confirmed
]

MAX_CODES = 10  # A number column with more distinct values is continuous unless declared.
_MOST_UNDECLARED_LABELS = 50  # With more, repeated words are more likely people than categories.
_LONGEST_LABEL = 80
_WITH_UNIT = re.compile(r"(\W{0,3}|[A-Z]{3} -?)\d[\d.,]* ?\D{0,8}")


class ColumnProfile(BaseModel):
    """All that leaves a site about a column: no counts, and only labels that many rows share."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    look: Look
    labels: tuple[str, ...] = Field(default=(), max_length=MAX_LEVELS)
    edition: int = Field(default=0, ge=0, lt=2**40)
    """Changes with the rows that hold the column, under a key of the site's own."""


def profile(
    table: Table,
    declared: Mapping[str, ColumnSpec],
    exclude: Collection[str],
    min_count: int = 5,
    lenient: bool = False,
) -> tuple[ColumnProfile, ...]:
    """Describe each column, naming only labels with at least `min_count` rows behind them.

    If `lenient`, a column that cannot be read looks `mixed`, and is no error.
    """
    specs = specs_by_key(declared)
    excluded = {name_key(name) for name in exclude}

    def described(column: Column) -> ColumnProfile:
        if (key := name_key(column.name)) in excluded:
            return ColumnProfile(name=column.name, look="excluded")
        try:
            return _profile_column(table, column, specs.get(key, UNDECLARED), min_count)
        except InputError:
            if not lenient:
                raise
            return ColumnProfile(name=column.name, look="mixed")

    return tuple(map(described, table.data))


def identifies(table: Table, column: Column) -> bool:
    """Whether a column seems to hold identifiers or free text, whatever a run declares."""
    (seen,) = profile(replace(table, data=(column,)), {}, (), lenient=True)
    return seen.look in ("identifier", "text")


def _profile_column(
    table: Table, column: Column, spec: ColumnSpec, min_count: int
) -> ColumnProfile:
    column = without_missing(column, spec)
    if spec.numeric:
        empty = np.isnan(numbers_of(table, column)).all()
        return ColumnProfile(name=column.name, look="empty" if empty else "continuous")
    refuse_infinity(table, column)
    numbers = np.empty(0) if column.numbers is None else column.numbers
    words = label_counts(column)
    if not (words or spec.discrete) and _many_fractions(numbers[: 4 * MAX_LEVELS]):
        return ColumnProfile(name=column.name, look="continuous")  # the usual case, decided quickly
    distinct, repeats = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    counts = words.copy()
    for number, count in zip(distinct[: MAX_LEVELS + 1], repeats.tolist(), strict=False):
        counts[label_text(float(number))] += count

    # By the name in the file: a new one cannot make a column of surnames one of labels.
    header = column.stored_name or column.name
    look = _private_look(header, distinct, int(repeats.sum()), words, counts)
    if look and spec.levels:
        # The declared levels are used, but a declaration never draws such values out of a site.
        return ColumnProfile(name=column.name, look="labels")
    if not counts:
        look = "empty"
    elif look is None and spec.discrete:
        if len(counts) > MAX_LEVELS:
            raise LimitError(
                f"{table.source}, column {column.name!r}: more than {MAX_LEVELS} levels, the limit "
                "for a discrete column. Merge levels, or declare the column continuous."
            )
        look = "labels" if words else "codes"
    elif look is None and identifiers.named_as_code(header):
        look = _word_look(counts, min_count)  # However many, and though they look like numbers.
    elif look is None and not words:
        look = _number_look(counts, min_count)
    elif look is None:
        if _meant_as_numbers(repeats, words, min_count):
            numbers_of(table, column)
        look = _word_look(counts, min_count)
    common = (label for label, count in counts.items() if count >= min_count)
    labels = sorted_labels(common) if look in ("codes", "labels") else ()
    return ColumnProfile(name=column.name, look=look, labels=labels)


def _many_fractions(numbers: NDArray[np.float64]) -> bool:
    fractions = np.sort(numbers - np.floor(numbers))
    return int(np.count_nonzero(fractions[1:] > fractions[:-1])) > MAX_LEVELS


def _private_look(
    name: str, distinct: NDArray[np.float64], rows: int, words: Counter[str], counts: Counter[str]
) -> Look | None:
    """Recognise a column whose values must stay at the site, however often they repeat."""
    if not counts:
        return None
    dates = sum(count for word, count in words.items() if looks_like_date(word))
    if 2 * dates > words.total() + rows:
        return "date"
    if any(len(word) > _LONGEST_LABEL for word in words) and words.total() > rows:
        return "text"
    if (distinct != np.round(distinct)).any():
        return None
    if identifiers.named_as_code(name):
        return None
    if identifiers.named_as_identifier(name, counts):
        return "identifier"
    if words:
        serial = words.total() > rows and identifiers.are_serial_labels(words)
        return "identifier" if serial and not identifiers.are_clinical_codes(name, words) else None
    if identifiers.are_date_numbers(name, distinct):
        return "date"
    return "identifier" if identifiers.are_serial_numbers(distinct, rows) else None


def _number_look(counts: Counter[str], min_count: int) -> Look:
    """Tell codes from measurements by how values repeat, which no change of units alters."""
    if len(counts) > MAX_CODES:
        return "continuous"
    rare = [count for count in counts.values() if count < min_count]
    if _tails_off(np.array(list(counts.values())), min_count):
        return "continuous"
    well_repeated = len(rare) <= max(2, len(counts) // 3) and 4 * sum(rare) <= counts.total()
    return "codes" if well_repeated else "unclear"


def _tails_off(rows: NDArray[np.intp], min_count: int) -> bool:
    """Whether values thin out as those of a count do. One rare code does not make a tail."""
    if len(rows) <= 5 or not rows[-1] < min_count <= rows[1]:
        return False
    tail = rows[rows.argmax() :]
    rises = np.diff(tail) > 2 * np.sqrt(tail[1:] + tail[:-1])  # by two SDs of chance
    return bool(2 * rows[-2] <= rows.max() and not rises.any())


def _meant_as_numbers(repeats: NDArray[np.intp], words: Counter[str], min_count: int) -> bool:
    """Whether the text in a column is a fault among numbers, unlike the "3+" of 0, 1, 2, 3+."""
    if any(AMBIGUOUS.fullmatch(word) for word in words):
        return True
    if len(words) > MAX_CODES and all(_WITH_UNIT.fullmatch(word) for word in words):
        return True
    if len(repeats) > MAX_CODES:
        return bool(4 * repeats.sum() > words.total())
    return bool(repeats.sum() >= words.total()) and max(words.values()) < min_count


def _word_look(counts: Counter[str], min_count: int) -> Look:
    common = sum(count >= min_count for count in counts.values())
    once = sum(count == 1 for count in counts.values())
    scattered = len(counts) > MAX_CODES and (2 * once > len(counts) or not common)
    if len(counts) <= _MOST_UNDECLARED_LABELS and not scattered:
        return "labels"
    return "text" if any(" " in label for label in counts) else "identifier"
