"""Read Parquet, large CSV files, and Arrow and polars tables, a batch at a time."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from feddag.errors import InputError
from feddag.tables.builder import LONG_NUMBER, ColumnBuilder
from feddag.tables.labels import PLAIN_NUMBER
from feddag.tables.layout import Contents, FileLayout
from feddag.tables.limits import check_size
from feddag.tables.notation import Notation
from feddag.tables.packed import TextFile
from feddag.tables.table import NO_LABEL, Column

_BATCH_CELLS = 1_000_000
# Arrow reads dozens of blocks ahead, so blocks are small; a wide table needs longer ones.
_BLOCK_BYTES_PER_COLUMN = 16 << 10
_BLOCK_BYTES = (1 << 20, 16 << 20)
# The cells that can be converted in bulk; `ColumnBuilder` looks at the others one by one.
_BULK_NUMBER: dict[Notation, str] = {
    "point": PLAIN_NUMBER,
    "plain": PLAIN_NUMBER,
    "comma": PLAIN_NUMBER.replace(r"\.", ","),
    "unknown": r"-?\d{1,15}",
}


def read_regular_csv(
    file: TextFile, encoding: str, separator: str, layout: FileLayout
) -> Contents | None:
    """Read a CSV file quickly, or return None if some row needs the row-by-row reader."""
    builders = layout.builders()
    names = [str(index) for index in range(len(builders))]
    block_size = int(np.clip(len(names) * _BLOCK_BYTES_PER_COLUMN, *_BLOCK_BYTES))
    rows = 0
    try:
        with (
            file.open() as stream,
            pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=names,
                    skip_rows_after_names=layout.start,
                    encoding=encoding,
                    block_size=block_size,
                ),
                pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            ) as batches,
        ):
            for batch in batches:
                rows += batch.num_rows
                check_size(file.source, rows, len(names))
                for builder, cells in zip(builders, batch.columns, strict=True):
                    if _misquoted(cells):
                        return None
                    _add_text(builder, cells)
    except pa.ArrowInvalid:
        return None
    pa.default_memory_pool().release_unused()
    return layout.columns(builders), np.arange(rows, dtype=np.int32) + layout.start + 1


def read_parquet(path: Path) -> Contents:
    """Read a Parquet file."""
    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            names = file.schema_arrow.names
            check_size(str(path), file.metadata.num_rows, len(names))
            batches = file.iter_batches(_BATCH_CELLS // max(len(names), 1), use_threads=False)
            return _read_batches(str(path), names, batches)
    except (pa.ArrowException, UnicodeError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from error


def read_stream(source: str, table: object) -> Contents:
    """Read any table that offers Arrow's stream interface, as those of polars and pyarrow do."""
    try:
        with pa.RecordBatchReader.from_stream(table) as batches:
            return _read_batches(source, batches.schema.names, batches)
    except pa.ArrowException as error:
        raise InputError(f"{source} cannot be read as a table: {error}") from error


def _read_batches(source: str, names: list[str], batches: Iterable[pa.RecordBatch]) -> Contents:
    builders = [ColumnBuilder() for _ in names]
    unreadable: set[int] = set()
    rows = 0  # Counted, since some writers of Parquet leave 0 in the footer.
    for batch in batches:
        rows += batch.num_rows
        check_size(source, rows, len(names))
        for position, cells in enumerate(batch.columns):
            try:
                _add_typed(builders[position], cells)
            except (ValueError, OverflowError, pa.ArrowNotImplementedError):
                unreadable.add(position)
    pa.default_memory_pool().release_unused()
    fault = "{}, column {!r}: its values cannot be read as numbers, words or dates. Exclude it."
    columns = [
        Column.unusable(name, rows, fault.format(source, name))
        if position in unreadable
        else builders[position].finish(name)
        for position, name in enumerate(names)
    ]
    return columns, np.arange(1, rows + 1, dtype=np.int32)


def _misquoted(cells: pa.Array) -> bool:
    """Whether a cell holds a line end or a quote after a space, which Arrow takes unchecked."""
    text = cells.buffers()[2]
    raw = text.to_pybytes() if text else b""
    return b"\n" in raw or (b'"' in raw and bool(pc.any(pc.starts_with(cells, ' "')).as_py()))


def _floats(cells: pa.Array) -> np.ndarray:
    """Convert cells to numbers, with NaN for null. `to_numpy` would import pandas."""
    cells = cells.cast(pa.float64(), safe=False)
    if not cells.null_count:
        return np.from_dlpack(cells)
    values = np.full(len(cells), np.nan)
    values[_mask(cells.is_valid())] = np.from_dlpack(cells.drop_null())
    return values


def _mask(flags: pa.Array) -> np.ndarray:
    return np.from_dlpack(flags.cast(pa.uint8())).view(bool)


def _add_typed(builder: ColumnBuilder, cells: pa.Array) -> None:
    if pa.types.is_floating(cells.type):
        builder.add(_floats(cells))
    elif pa.types.is_integer(cells.type) or cells.type in (pa.string(), pa.large_string()):
        _add_text(builder, cells.cast(pa.string()))
    else:
        builder.add(*builder.parse(_objects(cells)))


def _objects(cells: pa.Array) -> list[object]:
    """Return Python's values, though its times have no nanoseconds and end in the year 9999."""
    try:
        return list(cells.to_pylist())
    except (ValueError, OverflowError):
        if pa.types.is_duration(cells.type):
            return list(cells.cast(pa.duration("us"), safe=False).to_pylist())
        return list(cells.cast(pa.string()).to_pylist())


def _add_text(builder: ColumnBuilder, cells: pa.Array) -> None:
    if builder.notation in ("point", "plain"):
        try:
            values = _floats(cells)
            if not (np.abs(values) >= LONG_NUMBER).any():
                builder.add(values)
                return
        except pa.ArrowInvalid:
            pass  # Some cell is not a plain number.
    present = np.flatnonzero(_mask(cells.is_valid()))
    values, codes = np.full(len(cells), np.nan), np.full(len(cells), NO_LABEL, dtype=np.int32)
    cells = pc.ascii_trim_whitespace(cells.drop_null())
    bulk = pc.match_substring_regex(cells, f"^{_BULK_NUMBER[builder.notation]}$")
    values[present[_mask(bulk)]] = _floats(pc.replace_substring(cells.filter(bulk), ",", "."))
    others = cells.filter(pc.invert(bulk)).dictionary_encode()
    other_values, other_codes = builder.parse(others.dictionary.to_pylist())
    rows, indices = present[~_mask(bulk)], np.from_dlpack(others.indices).astype(np.intp)
    values[rows] = other_values[indices]
    if other_codes is not None:
        codes[rows] = other_codes[indices]
    builder.add(values, codes)
