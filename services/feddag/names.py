"""Names of columns, labels and sites: matching them, and writing them safely."""

import unicodedata
from collections.abc import Iterable


def name_key(name: str) -> str:
    """Return `name` without its letter case, surrounding spaces or repeated spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def spreadsheet_text(text: str) -> str:
    """Return `text` for a CSV cell, marked as text where a spreadsheet would run it."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def listing(names: Iterable[str], most: int = 8) -> str:
    """Name a few things in a message."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
