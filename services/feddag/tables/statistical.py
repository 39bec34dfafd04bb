"""Read the files of Stata, SAS and SPSS through ReadStat."""

import datetime
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyreadstat

from feddag.errors import InputError
from feddag.tables.builder import LONG_NUMBER, ColumnBuilder, cell_text
from feddag.tables.layout import Contents
from feddag.tables.limits import check_size
from feddag.tables.markers import is_no_answer
from feddag.tables.table import NO_LABEL, Column

Reader = Callable[..., tuple[dict[str, list[Any]], pyreadstat.metadata_container]]
ValueLabels = Mapping[Any, str]

_READERS: dict[str, Any] = {
    ".dta": pyreadstat.read_dta,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
}
_BATCH_CELLS = 4_000_000  # Each is a Python object of about 32 bytes while its batch is read.


def read_statistical(path: Path) -> Contents:
    """Read a file with its value labels. What it declares missing comes as an empty cell."""
    read: Reader = partial(_READERS[path.suffix.lower()], path, output_format="dict")
    try:
        about = read(metadataonly=True)[1]
        names = about.column_names
        check_size(str(path), about.number_rows or 0, len(names))
        builders, rows = [ColumnBuilder() for _ in names], 0
        for batch in _batches(read, about):
            rows += len(batch[names[0]])
            check_size(str(path), rows, len(names))
            for builder, name in zip(builders, names, strict=True):
                _add(builder, batch.pop(name), about.readstat_variable_types[name])
        labels = about.variable_value_labels or _catalogued_labels(path, about)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise InputError(f"{path} cannot be read as a {path.suffix} file: {error}") from error
    except UnicodeError as error:
        raise InputError(f"{path} holds text that is not UTF-8. Save it as UTF-8.") from error
    columns = [
        _labelled(builder.finish(name), labels.get(name, {}))
        for builder, name in zip(builders, names, strict=True)
    ]
    return columns, np.arange(1, rows + 1, dtype=np.int32)


def _batches(read: Reader, about: pyreadstat.metadata_container) -> Iterator[dict[str, list[Any]]]:
    if not about.column_names:
        return
    # Stata has a format for each way to print a date, and pyreadstat lists only a few.
    formats = [each for each in about.original_variable_types.values() if each]
    dates = [each for each in formats if re.match("%-?t?d", each)]
    moments = [each for each in formats if re.match("%-?t[cC]", each)]
    size = _BATCH_CELLS // len(about.column_names)
    for offset in count(0, size):
        part = partial(read, row_offset=offset, row_limit=size)
        batch = part(extra_date_formats=dates, extra_datetime_formats=moments)[0]
        # SAS and SPSS keep durations as times, which pyreadstat would wrap at 24 hours.
        if clocks := [name for name, cells in batch.items() if _holds_times(cells)]:
            seconds = part(usecols=clocks, disable_datetime_conversion=True)[0]
            batch |= {name: list(map(_clock_text, cells)) for name, cells in seconds.items()}
        rows = len(batch[about.column_names[0]])
        yield batch
        if rows < size or offset + rows == about.number_rows:
            return


def _holds_times(cells: list[Any]) -> bool:
    return isinstance(next((cell for cell in cells if cell is not None), None), datetime.time)


def _clock_text(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    minutes, rest = divmod(round(abs(seconds)), 60)
    return f"{'-' * (seconds < 0)}{minutes // 60:02}:{minutes % 60:02}:{rest:02}"


def _add(builder: ColumnBuilder, cells: list[Any], stored_as: str) -> None:
    if not set(map(type, cells)) <= {int, float, type(None)}:
        builder.add(*builder.parse(cells))
        return
    numbers = np.array(cells, dtype=np.float64)
    if stored_as == "float":
        # Stata's default is single precision, in which a typed 0.1 is not another site's 0.1.
        distinct, places = np.unique(numbers.astype(np.float32), return_inverse=True)
        numbers = distinct.astype(str).astype(np.float64)[places]
    builder.add(numbers)


def _catalogued_labels(path: Path, about: pyreadstat.metadata_container) -> dict[str, ValueLabels]:
    """SAS keeps value labels in a catalogue: the one named as the file, or else `formats`."""
    beside = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    catalogue = next(filter(Path.exists, beside), None)
    if catalogue is None or path.suffix.lower() != ".sas7bdat":
        return {}
    formats = pyreadstat.read_sas7bcat(catalogue, output_format="dict")[1].value_labels
    # A column's format has its width at the end, as in SEXFMT8., and the catalogue's has none.
    return {
        name: formats.get(used.rstrip("0123456789."), {})
        for name, used in about.variable_to_label.items()
    }


def _labelled(column: Column, labels: ValueLabels) -> Column:
    """Put the labels in place of the codes that they stand for."""
    if not labels:
        return column
    rows = len(column.filled())
    numbers = np.full(rows, np.nan) if column.numbers is None else column.numbers.copy()
    codes = np.full(rows, NO_LABEL) if column.codes is None else column.codes.astype(np.intp)
    by_text = {cell_text(code): cell_text(label) for code, label in labels.items()}
    words = [by_text.get(word) or word for word in column.labels]
    stands_for: dict[str, float] = {}
    for number, label in _shown(np.unique(numbers[~np.isnan(numbers)]), by_text).items():
        codes[numbers == number], numbers[numbers == number] = len(words), np.nan
        words.append(label)
        stands_for[label] = number
    if not words:
        return column
    distinct, places = np.unique(words, return_inverse=True)
    return replace(
        column,
        numbers=None if np.isnan(numbers).all() else numbers,
        codes=np.append(places, NO_LABEL).astype(np.int32)[codes],
        labels=tuple(distinct.tolist()),
        label_numbers=stands_for,
    )


def _shown(held: np.ndarray, labels: Mapping[str, str]) -> dict[float, str]:
    """Choose the numbers that give way to their labels.

    Where most have one they are categories. A measurement keeps the labelled ends of its scale,
    but not a code such as 999 = "refused", which would pass for a value.
    """
    whole = held[(held == np.round(held)) & (np.abs(held) < LONG_NUMBER)].tolist()
    named = {number: label for number in whole if (label := labels.get(cell_text(number)))}
    answers = [number for number, label in named.items() if not is_no_answer(label)]
    plain = np.setdiff1d(held, list(named))
    if len(answers) > len(plain) or not len(plain):
        return named
    return {
        number: label
        for number, label in named.items()
        if number not in answers
        or not (plain[0] - 1 <= number <= plain[-1] + 1 or cell_text(number) in label)
    }
