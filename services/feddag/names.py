"""Names of columns, labels and sites: matching them, and writing them safely."""

import csv
import difflib
import io
import unicodedata
from collections.abc import Iterable, Sequence

LONGEST_SLIP = 200  # characters; comparing more would let one request keep a server busy


def name_key(name: str) -> str:
    """Return `name` without its letter case, surrounding spaces or repeated spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def nearest(name: str, known: Iterable[str], likeness: float = 0.5) -> str | None:
    """Return the known name closest to a mistyped one, if any is close."""
    spellings = {name_key(spelling): spelling for spelling in known}
    found = difflib.get_close_matches(name_key(name[:LONGEST_SLIP]), spellings, 1, likeness)
    return spellings[found[0]] if found else None


def nearest_hint(name: str, known: Iterable[str]) -> str:
    """The same as a sentence, to follow another."""
    return f" Did you mean {near!r}?" if (near := nearest(name, known)) else ""


def with_nearest(name: str, known: Iterable[str]) -> str:
    """Quote an unknown name at the end of a message, and offer the closest known one."""
    return repr(name) + (f"; did you mean {near!r}?" if (near := nearest(name, known)) else "")


def spreadsheet_text(text: str) -> str:
    """Return `text` for a CSV cell, marked as text where a spreadsheet would run it."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """A CSV in which no user's text can run as a spreadsheet's formula."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def in_prose(names: Sequence[str], most: int = 12) -> str:
    """Name a few things in a paragraph: a, b and c."""
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def listing(names: Iterable[str], most: int = 8) -> str:
    """Name a few things in a message."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
