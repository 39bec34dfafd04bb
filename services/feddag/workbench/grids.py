"""Rows of values as CSV, Excel and Markdown, in which users' text stays text."""

import io
import json
from collections.abc import Iterable, Mapping
from typing import Any

from feddag.graph.export import xml_safe
from feddag.names import csv_text

Rows = Iterable[Mapping[str, Any]]
MARKDOWN_SIGNS = str.maketrans({sign: f"\\{sign}" for sign in "\\|<[`"})


def grid(rows: Rows) -> list[list[Any]]:
    """Return a header of all the rows' keys, and the rows below it; a list becomes its JSON."""
    rows = list(rows)
    header = list(dict.fromkeys(name for row in rows for name in row))
    lines: list[list[Any]] = [header, *([row.get(name) for name in header] for row in rows)]
    return [
        [json.dumps(c, ensure_ascii=False) if isinstance(c, list | dict) else c for c in row]
        for row in lines
    ]


def csv_bytes(rows: Rows) -> bytes:
    return csv_text(grid(rows)).encode()


def xlsx_bytes(sheets: Mapping[str, Rows]) -> bytes:
    from openpyxl import Workbook

    book = Workbook()
    book.remove(book.worksheets[0])
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "A2"
        for down, row in enumerate(grid(rows), start=1):
            for across, value in enumerate(row, start=1):
                if isinstance(value, str):
                    # openpyxl takes text that starts with = for a formula.
                    sheet.cell(down, across, xml_safe(value)).data_type = "s"
                else:
                    sheet.cell(down, across, value)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def markdown(rows: Rows) -> str:
    """Return a table whose columns also line up on a terminal."""
    header, *body = [[shown(cell).translate(MARKDOWN_SIGNS) for cell in row] for row in grid(rows)]
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    lines = [header, ["-" * width for width in widths], *body]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def shown(cell: Any) -> str:
    """Spell a value for people, on one line and with nothing that a terminal would obey."""
    if isinstance(cell, float):
        return f"{cell:.4g}"
    text = "" if cell is None else str(cell).lower() if isinstance(cell, bool) else str(cell)
    return "".join(character if character.isprintable() else " " for character in text)
