"""Reading the small text files that describe a graph."""

from pathlib import Path

from feddag.errors import InputError


def read_text(path: Path) -> str:
    """Return the file's text, or an error that names it."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
