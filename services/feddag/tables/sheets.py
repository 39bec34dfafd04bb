"""Measure a workbook's sheets without loading them.

The size that a sheet states will not do: it counts cells that only have a format, or is absent.
"""

import posixpath
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple
from xml.etree import ElementTree
from xml.parsers import expat

from feddag.errors import InputError
from feddag.tables.limits import check_unpacked
from feddag.tables.packed import UNPACKING_ERRORS

_DAMAGE = (*UNPACKING_ERRORS, KeyError, ValueError, ElementTree.ParseError, expat.ExpatError)


class Cell(NamedTuple):
    """A place on a sheet, counted from 1."""

    row: int
    column: int

    def __str__(self) -> str:
        letters, rest = "", self.column
        while rest:
            rest, letter = divmod(rest - 1, 26)
            letters = chr(ord("A") + letter) + letters
        return f"{letters}{self.row}"


@dataclass(frozen=True)
class Sheet:
    """How many cells and rows hold a value, and how far they reach."""

    name: str
    cells: int
    rows: int
    lowest: Cell
    rightmost: Cell


def survey(path: Path) -> list[Sheet]:
    """Measure each visible sheet."""
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            check_unpacked(str(path), path.stat().st_size, unpacked)
            return [_measure(name, archive.open(part)) for name, part in _visible(archive).items()]
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from error


def _visible(archive: zipfile.ZipFile) -> dict[str, str]:
    """Return the archive's member for each visible sheet. Writers differ in case and slashes."""
    members = {name.replace("\\", "/").lower(): name for name in archive.namelist()}

    def member(target: str) -> str:
        return members[posixpath.normpath(posixpath.join("/xl", target.lower()))[1:]]

    links = ElementTree.fromstring(archive.read(member("_rels/workbook.xml.rels")))
    targets = {link.get("Id"): link.attrib["Target"] for link in links}
    book = ElementTree.fromstring(archive.read(member("workbook.xml")))
    return {
        sheet.attrib["name"]: member(targets[link])
        for sheet in book.iterfind("{*}sheets/{*}sheet")
        for key, link in sheet.attrib.items()
        if key.endswith("}id") and link and sheet.get("state", "visible") == "visible"
    }


def _measure(name: str, part: IO[bytes]) -> Sheet:
    row = column = cells = rows = 0
    lowest = rightmost = Cell(0, 0)

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, cells, rows, lowest, rightmost
        tag = tag.rpartition(":")[2]
        if tag == "c" and (place := attributes.get("r")):
            letters = place.rstrip("0123456789")
            row, column = int(place[len(letters) :]), _column_number(letters)
        elif tag == "c":  # A row or a cell that states no place follows the one before it.
            column += 1
        elif tag == "row":
            row, column = int(attributes.get("r", row + 1)), 0
        elif tag in ("v", "is"):
            cells += 1
            if row > lowest.row:
                rows, lowest = rows + 1, Cell(row, column)
            if column > rightmost.column:
                rightmost = Cell(row, column)

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    with part:
        parser.ParseFile(part)
    return Sheet(name, cells, rows, lowest, rightmost)


@lru_cache(maxsize=1 << 14)  # as many columns as a sheet can have
def _column_number(letters: str) -> int:
    digits = (ord(letter) - ord("A") + 1 for letter in reversed(letters.upper()))
    return sum(digit * 26**place for place, digit in enumerate(digits))
