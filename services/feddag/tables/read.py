"""Turn a file, a data frame, an Arrow table or an array into a `Table`."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeAlias, runtime_checkable

import numpy as np

from feddag.errors import InputError
from feddag.names import name_key
from feddag.tables.builder import LONG_NUMBER, ColumnBuilder, cell_text
from feddag.tables.layout import Contents, array_names, refuse_total_row
from feddag.tables.limits import check_size
from feddag.tables.packed import PACKED_SUFFIXES, TEXT_SUFFIXES, table_name, text_file
from feddag.tables.table import Column, Table

if TYPE_CHECKING:
    import pandas


@runtime_checkable
class ArrowTable(Protocol):
    """A table of polars, pyarrow or any other library that can hand its rows to Arrow."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Source: TypeAlias = "str | os.PathLike[str] | pandas.DataFrame | ArrowTable | np.ndarray"

_PANDAS_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")
_STATISTICAL_SUFFIXES = (".dta", ".sas7bdat", ".xpt", ".sav", ".zsav")


def read_table(source: Source, name: str | None = None) -> Table:
    """Read one site's table. Its name is the file's stem unless `name` is given.

    The table may share memory with a frame or an array, and never writes to it.
    """
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        try:
            return _tidy(name or table_name(path), str(path), *_read_file(path))
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error
    name = name or "table"
    if isinstance(source, np.ndarray):
        return _tidy(name, name, *_read_array(name, source))
    # A frame of pandas is an Arrow table too, but would lose its index that way.
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        return _tidy(name, name, *_read_frame(name, source))
    if isinstance(source, ArrowTable):
        from feddag.tables.arrow import read_stream

        return _tidy(name, name, *read_stream(name, source))
    raise InputError(
        f"{name} is a {type(source).__name__}. Give a path, an array, or a pandas DataFrame, "
        "polars DataFrame or Arrow table."
    )


def _read_file(path: Path) -> Contents:
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty.")
    suffix = path.suffix.lower()
    packed = Path(path.stem).suffix.lower() if suffix == ".gz" else ""
    if suffix in (*TEXT_SUFFIXES, *PACKED_SUFFIXES) and packed in TEXT_SUFFIXES:
        from feddag.tables.delimited import read_delimited

        return read_delimited(text_file(path))
    if suffix in (".parquet", ".pq"):
        from feddag.tables.arrow import read_parquet

        return read_parquet(path)
    if suffix in (".xlsx", ".xlsm"):
        from feddag.tables.workbook import read_workbook

        return read_workbook(path)
    if suffix in _STATISTICAL_SUFFIXES:
        from feddag.tables.statistical import read_statistical

        return read_statistical(path)
    if suffix == ".npy":
        return _read_array(str(path), _load_array(path))
    raise InputError(
        f"{path}: cannot read {packed}{suffix} files. Use CSV or TSV (plain, .gz or .zip), "
        f"Parquet, xlsx, {', '.join(_STATISTICAL_SUFFIXES)} or .npy."
    )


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


def _read_frame(source: str, frame: "pandas.DataFrame") -> Contents:
    check_size(source, *frame.shape)
    # A named index holds data, such as the subject, and `to_csv` would write it as a column.
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    series = [(name, frame.index.get_level_values(name)) for name in levels]
    columns = [_series(source, name, cells) for name, cells in series]
    if (frame.dtypes == np.float64).all():  # A wide frame is slow to take apart column by column.
        named = zip(frame.columns, frame.to_numpy().T, strict=True)
        columns += [_column(source, cell_text(name), cells) for name, cells in named]
    else:
        columns += [_series(source, name, cells) for name, cells in frame.items()]
    return columns, np.arange(1, len(frame) + 1, dtype=np.int32)


def _series(source: str, name: object, series: "pandas.Series | pandas.Index") -> Column:
    if series.dtype.name not in ("category", "str", "string"):
        return _column(source, cell_text(name), _cells(series))
    codes, distinct = series.factorize(use_na_sentinel=False)  # each label is then read once
    return _column(source, cell_text(name), _cells(distinct)).take(codes)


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
    if kind in "mM":  # NumPy gives nanoseconds to Python as bare numbers.
        cells = cells.astype(f"{kind}8[us]")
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
        faults = (column.fault for column in columns if column.fault)
        raise InputError(next(faults, f"{source} has no rows of data."))
    rows = np.flatnonzero(filled)
    refuse_total_row(source, columns, rows[-1], row_numbers[rows[-1]])
    if not filled.all():
        for position, column in enumerate(columns):  # One at a time, to keep the peak low.
            columns[position] = column.take(rows)
    return Table(name, source, tuple(columns), row_numbers[rows])


def _named_columns(source: str, columns: Sequence[Column], row_numbers: np.ndarray) -> list[Column]:
    kept: dict[str, Column] = {}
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
        elif (first := positions.setdefault(key := name_key(name), position)) == position:
            kept[key] = replace(column, name=name)
        elif not kept[key].fault and not _same_cells(kept[key], column):  # A join repeats its key.
            kept[key] = Column.unusable(
                kept[key].name,
                len(row_numbers),
                f"{source}: the header repeats {name!r}, in columns {first} and {position}. Give "
                "them names that differ in more than letter case or spacing, or exclude the name.",
            )
    return list(kept.values())


def _same_cells(first: Column, second: Column) -> bool:
    pairs = (first.numbers, second.numbers), (first.codes, second.codes)
    return first.labels == second.labels and all(
        one is other if one is None or other is None else np.array_equal(one, other, equal_nan=True)
        for one, other in pairs
    )


def _is_index(column: Column) -> bool:
    """Whether a column could hold the row labels that pandas and R write without a name."""
    return column.numbers is None or not (np.modf(column.numbers)[0] > 0).any()
