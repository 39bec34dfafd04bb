"""Read the table in an Excel workbook."""

from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from feddag.errors import InputError, LimitError
from feddag.tables.layout import Contents, find_layout, read_rows
from feddag.tables.limits import MAX_COLUMNS, MAX_EMPTY_CELLS, check_size
from feddag.tables.sheets import Sheet, survey

# A sheet with under a fifth of the largest one's cells is taken for a cover or a code book.
_RIVAL_SHARE = 0.2
_LEAST_FILLED = 0.02  # of a large sheet's cells; the sparsest exports of forms hold more


def read_workbook(path: Path) -> Contents:
    """Read the one visible sheet that holds data."""
    sheet = _data_sheet(path, survey(path))
    _check_extent(f"{path}, sheet {sheet.name!r}", sheet)
    try:
        with CalamineWorkbook.from_path(path) as book:
            table = book.get_sheet_by_name(sheet.name, load_merged_cells=True)
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from error
    rows = table.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in table.merged_cell_ranges:
        # A cell merged down a column, such as a patient's number, belongs to each of its rows.
        if rows and left == right < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return read_rows(str(path), find_layout(str(path), rows, "plain"), rows)


def _data_sheet(path: Path, sheets: list[Sheet]) -> Sheet:
    largest = max((sheet.cells for sheet in sheets), default=0)
    if not largest:
        raise InputError(f"{path} is empty.")
    tables = [sheet for sheet in sheets if sheet.cells >= _RIVAL_SHARE * largest]
    if len(tables) > 1:
        names = ", ".join(repr(sheet.name) for sheet in tables)
        raise InputError(
            f"{path} has tables on several sheets ({names}). "
            "Hide the others, or save the right one as a file of its own."
        )
    return tables[0]


def _check_extent(source: str, sheet: Sheet) -> None:
    """Refuse a stray cell, since loading takes memory for every empty cell on the way to it."""
    height, width = sheet.lowest.row, sheet.rightmost.column
    if height * width - sheet.cells > max(MAX_EMPTY_CELLS, sheet.cells / _LEAST_FILLED):
        far = sheet.lowest if height > 2 * sheet.rows else sheet.rightmost
        raise LimitError(
            f"{source}: cell {far} lies far from the others, with more than "
            f"{MAX_EMPTY_CELLS:,} empty cells between. Delete it, or save the table as CSV."
        )
    if width > MAX_COLUMNS:
        check_size(f"{source}, up to cell {sheet.rightmost},", height, width)
