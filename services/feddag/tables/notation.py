"""Numbers as people write them: decimal commas, grouped digits, typographic signs."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal

from feddag.tables.labels import label_number

# What a mark before exactly three digits is: 1.234 and 1,234 each have two readings.
# "point" and "comma" name the decimal mark. "plain" reads 1.234 as programs write it and leaves
# 1,234 unread, and "unknown" leaves both unread.
Notation = Literal["point", "comma", "plain", "unknown"]

AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_NEGATIVE = re.compile(r"\(([\d.,' ]+)\)|([\d.,' ]+)-")
_SPACED = re.compile(r"[+-]?\d{1,3}(?:[ '\u2019]\d{3})+(?:[.,]\d+)?")
_POINT = re.compile(r"[+-]?(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?|\d*\.\d+(?:[eE][+-]?\d+)?)")
_COMMA = re.compile(r"[+-]?(?:[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?|\d*,\d+(?:[eE][+-]?\d+)?)")


def parse_number(text: str, notation: Notation) -> float | None:
    """Return the number in a cell, or None if it holds none or has two readings."""
    text = _tidy(text)
    if AMBIGUOUS.fullmatch(text):
        if notation == "unknown" or (notation == "plain" and "," in text):
            return None
        comma = notation == "comma"
    else:
        comma = bool(_COMMA.fullmatch(text))
    if comma:
        return label_number(text.replace(".", "").replace(",", "."))
    return label_number(text.replace(",", "") if _POINT.fullmatch(text) else text)


def column_notations(columns: Sequence[Sequence[object]], default: Notation) -> list[Notation]:
    """Settle each column's notation from its own cells, or else from the other columns'."""
    shown = [_shown_by(column) for column in columns]
    in_file = {notation for notation in shown if notation}
    fallback = in_file.pop() if len(in_file) == 1 else default
    return [notation or fallback for notation in shown]


def _shown_by(cells: Iterable[object]) -> Notation | None:
    """Return the notation of the first cell that has a mark and only one reading."""
    for cell in cells:
        if isinstance(cell, str) and ("." in cell or "," in cell):
            text = _tidy(cell)
            point, comma = bool(_POINT.fullmatch(text)), bool(_COMMA.fullmatch(text))
            if point != comma:
                return "point" if point else "comma"
    return None


def _tidy(text: str) -> str:
    if not text.isascii():
        # Full normalisation would read a squared ten as 102.
        if any(unicodedata.category(character) == "No" for character in text):
            return text
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2013", "-")
    text = text.strip()
    if negative := _NEGATIVE.fullmatch(text):
        # A grade such as "2-" also lands here, and stays distinct from the other grades.
        text = "-" + (negative[1] or negative[2])
    return re.sub("[ '\u2019]", "", text) if _SPACED.fullmatch(text) else text
