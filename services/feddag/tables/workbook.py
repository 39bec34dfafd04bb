"""Read the table in an Excel workbook."""

from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from feddag.errors import InputError
from feddag.tables.layout import Contents, find_layout, read_rows
from feddag.tables.limits import check_size

# A sheet with under a fifth of the largest one's cells is taken for a cover or a code book.
_RIVAL_SHARE = 0.2


def read_workbook(path: Path) -> Contents:
    """Read the one visible sheet that holds data."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = [
                book.get_sheet_by_name(sheet.name, load_merged_cells=True)
                for sheet in book.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible
            ]
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from error
    largest = max((sheet.height * sheet.width for sheet in sheets), default=0)
    if not largest:
        raise InputError(f"{path} is empty.")
    tables = [sheet for sheet in sheets if sheet.height * sheet.width >= _RIVAL_SHARE * largest]
    if len(tables) > 1:
        names = ", ".join(repr(sheet.name) for sheet in tables)
        raise InputError(
            f"{path} has tables on several sheets ({names}). "
            "Hide the others, or save the right one as a file of its own."
        )
    check_size(str(path), tables[0].height, tables[0].width)
    rows = tables[0].to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in tables[0].merged_cell_ranges:
        # A cell merged down a column, such as a patient's number, belongs to each of its rows.
        if left == right < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return read_rows(str(path), find_layout(str(path), rows, "plain"), rows)
