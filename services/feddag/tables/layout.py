"""Find the table in a grid of cells: below any title, and with or without a header."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from feddag.errors import InputError
from feddag.tables.builder import ColumnBuilder, cell_text
from feddag.tables.limits import check_size
from feddag.tables.markers import is_marker
from feddag.tables.notation import Notation, column_notations, parse_number
from feddag.tables.table import Column

Row = Sequence[object]
Contents = tuple[list[Column], NDArray[np.integer]]  # Columns, and each row's number in the file.

HEAD_ROWS = 60  # Room for a title block, and enough data below it to show the table's shape.
_BATCH_CELLS = 200_000
# A first row's number is no value if it lies this many ranges from the middle of the rest.
_FAR = 4
_FEWEST_TO_JUDGE = 5
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


@dataclass(frozen=True)
class FileLayout:
    """Where the data starts (an index into the rows), and how to read each column."""

    start: int
    names: list[str]
    notations: list[Notation]

    def builders(self) -> list[ColumnBuilder]:
        return [ColumnBuilder(notation) for notation in self.notations]

    def columns(self, builders: Sequence[ColumnBuilder]) -> list[Column]:
        return [builder.finish(name) for builder, name in zip(builders, self.names, strict=True)]


def array_names(count: int) -> list[str]:
    """Name the columns of a table that has no header."""
    return [f"x{index}" for index in range(count)]


def find_layout(source: str, head: Sequence[Row], notation: Notation) -> FileLayout:
    """Work out the layout from a file's first rows."""
    texts = ([cell_text(cell) for cell in row] for row in head)
    rows = dict(islice(((i, row) for i, row in enumerate(texts) if any(row)), HEAD_ROWS))
    if not rows:
        raise InputError(f"{source} is empty.")
    lower_half = list(rows.values())[len(rows) // 2 :]
    width = Counter(map(len, lower_half)).most_common(1)[0][0]
    check_size(source, 0, width)
    body = [row for row in lower_half if len(row) == width]
    used = [j for j in range(width) if any(row[j] for row in body)]
    top = _top_row(rows, used, body)
    first, below = rows[top], [row for i, row in rows.items() if i > top and len(row) == width]
    if _is_data(source, top, first, below):
        start, names = top, array_names(used[-1] + 1)
    else:
        # R's write.table gives the row names no cell in the header.
        row_names = len(first) == width - 1 and width - 1 in used and _has_row_names(below)
        start, names = top + 1, [""] * row_names + first
    names += [""] * (width - len(names))
    sample = [row for row in head[start:] if len(row) >= width]
    cells = [[row[j] for row in sample if j < len(row)] for j in range(len(names))]
    return FileLayout(start, names, column_notations(cells, notation))


def read_rows(source: str, layout: FileLayout, rows: Iterable[Row]) -> Contents:
    """Read a grid, given from its very first row, into columns."""
    builders, width = layout.builders(), len(layout.names)
    named = max((j + 1 for j, name in enumerate(layout.names) if name), default=width)
    numbered = islice(enumerate(rows, start=1), layout.start, None)
    row_numbers = [np.empty(0, dtype=np.int32)]
    while batch := list(islice(numbered, _BATCH_CELLS // width)):
        check_size(source, batch[-1][0] - layout.start, width)
        kept = {}
        for number, row in batch:
            if len(row) == width:
                kept[number] = row
            elif any(map(cell_text, row)) and not _is_comment(row):
                if len(row) < named or any(map(cell_text, row[width:])):
                    raise InputError(
                        f"{source}, row {number}: {len(row)} cells where the header has {named}. "
                        "Look for a note, a row cut short, or a separator outside quotes."
                    )
                kept[number] = [*row, *[""] * width][:width]
        for builder, cells in zip(builders, zip(*kept.values(), strict=True), strict=False):
            builder.add(*builder.parse(cells))
        row_numbers.append(np.fromiter(kept, dtype=np.int32))
    return layout.columns(builders), np.concatenate(row_numbers)


def refuse_total_row(source: str, columns: Sequence[Column], last: int, number: int) -> None:
    """Refuse a last row of totals, which would otherwise pass for a patient."""
    for column in columns:
        if column.codes is not None and (code := column.codes[last]) >= 0:
            label = column.labels[code]
            if _TOTAL.fullmatch(label) and np.count_nonzero(column.codes == code) == 1:
                raise InputError(
                    f"{source}, row {number}: {label!r} marks a summary row. Delete that row."
                )
        if column.numbers is None or not np.isnan(column.numbers[last]):
            return


def _is_comment(row: Row) -> bool:
    return cell_text(row[0]).startswith(("#", "```"))


def _number(text: str) -> float | None:
    return parse_number(text, "point")


def _is_number(text: str) -> bool:
    return _number(text) is not None


def _has_row_names(rows: Sequence[Sequence[str]]) -> bool:
    names = [row[0] for row in rows]
    fractions = any(_is_number(name) and not name.isdigit() for name in names)
    return len(set(names)) == len(names) and not fractions


def _top_row(rows: dict[int, list[str]], used: list[int], body: list[list[str]]) -> int:
    """Return the table's first row, passing over titles, export details and group headings."""

    def filled(row: list[str]) -> int:
        return sum(bool(row[j]) for j in used if j < len(row))

    def is_heading(row: list[str]) -> bool:
        words = [cell for cell in row if cell and not is_marker(cell)]
        return 2 * len(words) > len(used) and not any(map(_is_number, words))

    wide = [
        i
        for i, row in rows.items()
        if (2 * filled(row) > len(used) or all(_is_number(cell) for cell in row if cell))
        and len(row) > used[-1] - 1
        and not (_is_comment(row) and len(row) != len(body[0]))
    ] or list(rows)
    if not any(_is_number(cell) for row in body for cell in row):
        # Among words a header looks like any row, except that it has no gaps.
        return next((i for i in wide[:10] if filled(rows[i]) >= len(used) - 1), wide[0])
    top = wide[0]
    for i in wide[1:10]:
        after_gap = i - 1 not in rows
        above = rows[top]
        if is_heading(rows[i]) and (after_gap or filled(rows[i]) > filled(above)):
            # A data row of labels alone is told from a header by its labels coming again.
            repeated = any(rows[i][j] == row[j] != "" for row in body for j in used[:-1])
            top = top if repeated or rows[i] == above else i
    return top


def _is_data(source: str, index: int, first: list[str], below: list[list[str]]) -> bool:
    """Whether the table's first row holds values rather than names."""
    cells = {j: cell for j, cell in enumerate(first) if cell and not is_marker(cell)}
    words = {j: cell for j, cell in cells.items() if not _is_number(cell)}
    if len(words) == len(cells):
        return False
    if words:
        if all(any(row[j : j + 1] == [word] for row in below) for j, word in words.items()):
            raise InputError(f"{source}, row {index + 1}: values where the column names should be.")
        return False
    # Columns may be named by numbers: years, genes, clinical concepts, or pandas's 0, 1, 2.
    numbers = {j: number for j, cell in cells.items() if (number := _number(cell)) is not None}
    if len(set(numbers.values())) < len(numbers):
        return True
    columns = {j: [row[j] for row in below if j < len(row)] for j in numbers}
    distances = np.array([_distance(first[j], columns[j]) for j in numbers])
    counting = len(numbers) > 1 and (np.diff(list(numbers.values())) == 1).all()
    if (distances > _FAR).mean() > 0.5 or (counting and (len(numbers) > 3 or distances.max() > 1)):
        return False
    if (distances > 1).sum() >= max(len(numbers) / 2, 2) and all(map(str.isdigit, cells.values())):
        raise InputError(
            f"{source}, row {index + 1}: these numbers may be a header or a patient's values. "
            "Give the file a header whose names have a letter."
        )
    return True


def _distance(cell: str, below: list[str]) -> float:
    """How far a number lies from the middle of the column below it, in that column's ranges."""
    filled = [text for text in below if text and not is_marker(text)]
    values = np.array([number for text in filled if (number := _number(text)) is not None])
    whole = sum(text.lstrip("-").isdigit() for text in filled)
    # A program that writes 0.5 writes a whole value as 3.0, or seldom has one.
    if filled and (not len(values) or (cell.isdigit() and 10 * whole <= len(filled))):
        return np.inf
    if len(values) < _FEWEST_TO_JUDGE:
        return 0
    return float(abs((_number(cell) or 0) - np.median(values)) / (np.ptp(values) or 1))
