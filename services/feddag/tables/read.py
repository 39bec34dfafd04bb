"""Turn a file, a data frame or an array into a `Table`."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from feddag.errors import InputError
from feddag.names import name_key
from feddag.tables.builder import LONG_NUMBER, ColumnBuilder, cell_text
from feddag.tables.layout import Contents, array_names, refuse_total_row
from feddag.tables.limits import check_size
from feddag.tables.table import Column, Table

if TYPE_CHECKING:
    import pandas

Source: TypeAlias = "str | os.PathLike[str] | pandas.DataFrame | np.ndarray"

_PANDAS_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")
_TEXT_SUFFIXES = ("", ".csv", ".tsv", ".tab", ".txt", ".dat", ".data")


def read_table(source: Source, name: str | None = None) -> Table:
    """Read one site's table. Its name is the file's stem unless `name` is given.

    The table may share memory with a frame or an array, and never writes to it.
    """
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        try:
            return _tidy(name or path.stem, str(path), *_read_file(path))
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error
    name = name or "table"
    if isinstance(source, np.ndarray):
        return _tidy(name, name, *_read_array(name, source))
    return _tidy(name, name, *_read_frame(name, source))


def _read_file(path: Path) -> Contents:
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty.")
    suffix = path.suffix.lower()
    if suffix in _TEXT_SUFFIXES:
        from feddag.tables.delimited import read_delimited

        return read_delimited(path)
    if suffix in (".parquet", ".pq"):
        from feddag.tables.arrow import read_parquet

        return read_parquet(path)
    if suffix in (".xlsx", ".xlsm"):
        from feddag.tables.workbook import read_workbook

        return read_workbook(path)
    if suffix == ".npy":
        return _read_array(str(path), _load_array(path))
    raise InputError(f"{path}: cannot read {suffix} files. Use CSV, TSV, Parquet, xlsx or .npy.")


def _load_array(path: Path) -> np.ndarray:
    try:
        # Mapping checks the stated shape against the file before any memory is taken.
        _check_shape(str(path), np.lib.format.open_memmap(path, mode="r"))
        return np.load(path, allow_pickle=False)
    except InputError:
        raise
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not a whole .npy array of numbers: {error}") from error


def _check_shape(source: str, array: np.ndarray) -> None:
    fields = array.dtype.names
    if array.ndim != (1 if fields else 2):
        raise InputError(f"{source} has the shape {array.shape}, and should be rows by columns.")
    check_size(source, len(array), len(fields) if fields else array.shape[1])


def _read_array(source: str, array: np.ndarray) -> Contents:
    _check_shape(source, array)
    if np.ma.is_masked(array):
        array = np.ma.filled(array.astype(float), np.nan)
    array = np.asarray(array)
    if array.dtype.names:
        columns = [_column(source, field, array[field]) for field in array.dtype.names]
    else:
        names = array_names(array.shape[1])
        columns = [_column(source, name, array[:, j]) for j, name in enumerate(names)]
    return columns, np.arange(1, len(array) + 1, dtype=np.int32)


def _read_frame(source: str, frame: object) -> Contents:
    import pandas

    if not isinstance(frame, pandas.DataFrame):
        raise InputError(
            f"{source} is a {type(frame).__name__}. Give a path, a pandas DataFrame or an array."
        )
    check_size(source, *frame.shape)
    # A named index holds data, such as the subject, and `to_csv` would write it as a column.
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    series = [(name, frame.index.get_level_values(name)) for name in levels]
    named = [(name, _cells(cells)) for name, cells in series]
    if (frame.dtypes == np.float64).all():  # A wide frame is slow to take apart column by column.
        named += zip(frame.columns, frame.to_numpy().T, strict=True)
    else:
        named += [(name, _cells(cells)) for name, cells in frame.items()]
    columns = [_column(source, cell_text(name), cells) for name, cells in named]
    return columns, np.arange(1, len(frame) + 1, dtype=np.int32)


def _cells(series: "pandas.Series | pandas.Index") -> np.ndarray:
    if series.dtype.kind == "f":
        return series.to_numpy(dtype=np.float64, na_value=np.nan)
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuc":
        return series.to_numpy()
    cells = np.array(series.astype(object), object)
    cells[np.asarray(series.isna())] = None
    return cells


def _column(source: str, name: str, cells: np.ndarray) -> Column:
    kind = cells.dtype.kind
    if kind == "c":
        raise InputError(f"{source}, column {name!r}: complex numbers cannot be modelled.")
    if kind in "fb" or (kind in "iu" and not (np.abs(cells) >= LONG_NUMBER).any()):
        return Column(name, cells.astype(np.float64, copy=False))
    builder = ColumnBuilder()
    builder.add(*builder.parse(cells.tolist()))
    return builder.finish(name)


def _tidy(name: str, source: str, columns: list[Column], row_numbers: np.ndarray) -> Table:
    """Drop empty rows and the columns that hold no variable, and check what is left."""
    columns[:] = _named_columns(source, columns, row_numbers)
    filled = np.zeros(len(row_numbers), dtype=bool)
    for column in columns:
        if (filled := filled | column.filled()).all():
            break
    if not filled.any():
        raise InputError(f"{source} has no rows of data.")
    rows = np.flatnonzero(filled)
    refuse_total_row(source, columns, rows[-1], row_numbers[rows[-1]])
    if not filled.all():
        for position, column in enumerate(columns):  # One at a time, to keep the peak low.
            columns[position] = column.take(rows)
    return Table(name, source, tuple(columns), row_numbers[rows])


def _named_columns(source: str, columns: Sequence[Column], row_numbers: np.ndarray) -> list[Column]:
    kept: list[Column] = []
    positions: dict[str, int] = {}
    for position, column in enumerate(columns, start=1):
        name = cell_text(column.name)
        if _PANDAS_INDEX.fullmatch(name) or (position == 1 and not name and _is_index(column)):
            continue
        if not name:
            if (filled := column.filled()).any():
                raise InputError(
                    f"{source}, column {position}: row {row_numbers[filled.argmax()]} has a value, "
                    "but the header gives the column no name."
                )
        elif (first := positions.setdefault(name_key(name), position)) != position:
            raise InputError(
                f"{source}: the header repeats {name!r}, in columns {first} and {position}. "
                "Names must differ in more than letter case or spacing."
            )
        else:
            kept.append(replace(column, name=name))
    return kept


def _is_index(column: Column) -> bool:
    """Whether a column could hold the row labels that pandas and R write without a name."""
    return column.numbers is None or not (np.modf(column.numbers)[0] > 0).any()
