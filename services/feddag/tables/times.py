"""Read the time and subject columns of longitudinal data."""

import datetime
import re

import numpy as np
from numpy.typing import NDArray

from feddag.errors import InputError
from feddag.tables.columns import UNDECLARED
from feddag.tables.labels import label_key
from feddag.tables.table import NO_LABEL, Column, Table
from feddag.tables.values import numbers_of, without_missing

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)?"
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)(?!\d)")
_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:{_YEAR_LAST.pattern}|\d{{4}}[-/.]\d\d?[-/.]\d\d?"
    rf"|(?:19|20)\d\d[-/](?:0\d|1[012])|(?:{_DAY}\.?[- ]?)?{_MONTH}[-, ]*\d{{2,4}}"
    rf"|{_MONTH} {_DAY},? \d{{4}})(?:(?:t|,? ){_CLOCK})?|{_CLOCK}",
    re.IGNORECASE,
)
_EPOCH = datetime.datetime(1970, 1, 1)


def looks_like_date(label: str) -> bool:
    """Whether `label` is a date or a time of day in one of the usual spellings."""
    return bool(_DATE.fullmatch(label))


def column_times(table: Table, name: str) -> NDArray[np.float64]:
    """Return each row's time: a number as it is, a date as days since 1970, NaN if missing."""
    column = without_missing(table.column(name), UNDECLARED)
    if not any(map(looks_like_date, column.labels)):
        return numbers_of(table, column).copy()
    if column.numbers is not None and (numbers := ~np.isnan(column.numbers)).any():
        raise InputError(f"{table.place(column, int(numbers.argmax()))}: a number among dates.")
    day_first = _day_first(table, column)
    days = [_days(table, column, code, day_first) for code in range(len(column.labels))]
    return column.per_row(days, np.nan)


def column_codes(table: Table, name: str) -> NDArray[np.int64]:
    """Number a column's distinct values from 0, in sorted order. A missing cell gets -1."""
    return cell_codes(without_missing(table.column(name), UNDECLARED), table.rows)


def cell_codes(column: Column, rows: int) -> NDArray[np.int64]:
    """The same, where only an empty cell is missing."""
    codes = np.full(rows, NO_LABEL, dtype=np.int64)
    if column.numbers is not None:
        present = ~np.isnan(column.numbers)
        codes[present] = np.unique(column.numbers[present], return_inverse=True)[1]
    if column.labels:
        ranks = np.unique([label_key(label) for label in column.labels], return_inverse=True)[1]
        codes = np.maximum(codes, column.per_row(ranks + codes.max() + 1, NO_LABEL))
    return codes


def _cell(table: Table, column: Column, code: int) -> str:
    return f"{table.place(column, int(np.argmax(column.codes == code)))}: {column.labels[code]!r}"


def _day_first(table: Table, column: Column) -> bool:
    """Settle from the whole column whether 01/02/2024 is in February."""
    pairs = {
        code: (int(match[1]), int(match[3]), match[2])
        for code, label in enumerate(column.labels)
        if (match := _year_last(label)) and int(match[1]) != int(match[3])
    }
    # No country writes the month first with dots.
    day_first = [code for code, (first, _, mark) in pairs.items() if first > 12 or mark == "."]
    month_first = [code for code, (_, second, _) in pairs.items() if second > 12]
    if day_first and month_first:
        problem = "has the month first, unlike other dates in the column"
        raise InputError(f"{_cell(table, column, month_first[0])} {problem}. Write YYYY-MM-DD.")
    if pairs and not day_first and not month_first:
        problem = "may have the day or the month first, and no date in the column tells which"
        raise InputError(f"{_cell(table, column, min(pairs))} {problem}. Write YYYY-MM-DD.")
    return bool(day_first)


def _year_last(label: str) -> re.Match[str] | None:
    return _YEAR_LAST.match(re.sub(r"^[A-Za-z]+,? ", "", label))


def _days(table: Table, column: Column, code: int, day_first: bool) -> float:
    from dateutil import parser

    label = column.labels[code]
    try:
        if not looks_like_date(label):
            raise ValueError(label)
        # Given `dayfirst`, dateutil would also swap the day and month of 2024-02-01.
        swap = day_first and bool(_year_last(label))
        moment = parser.parse(label, default=_EPOCH, dayfirst=swap)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{_cell(table, column, code)} is not a date.") from error
    elapsed = moment.replace(tzinfo=None) - _EPOCH - (moment.utcoffset() or datetime.timedelta())
    return elapsed / datetime.timedelta(days=1)
