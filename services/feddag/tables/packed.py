"""A text table's bytes, whether it lies plain on disk or in a gzip or zip file."""

import gzip
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, cast

from feddag.errors import InputError
from feddag.names import listing
from feddag.tables.limits import check_unpacked

TEXT_SUFFIXES = ("", ".csv", ".tsv", ".tab", ".txt", ".dat", ".data")
PACKED_SUFFIXES = (".gz", ".zip")
# zipfile raises RuntimeError for a password, and its subclass for a method that it lacks.
UNPACKING_ERRORS = (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class TextFile:
    """Bytes that can be read from their start again. Unpacked rows never touch the disk."""

    source: str
    size: int
    open: Callable[[], IO[bytes]]


def table_name(path: Path) -> str:
    """Return the file's name without its suffixes: "ward" for ward.csv and for ward.csv.gz."""
    inner = Path(path.stem)
    packed = path.suffix.lower() in PACKED_SUFFIXES and inner.suffix.lower() in TEXT_SUFFIXES
    return inner.stem if packed else path.stem


def text_file(path: Path) -> TextFile:
    """Find the text in `path`. A packed one is checked to be whole, and within the limit."""
    packed_size, suffix = path.stat().st_size, path.suffix.lower()
    if suffix not in PACKED_SUFFIXES:
        return TextFile(str(path), packed_size, lambda: path.open("rb"))
    try:
        opener = partial(_open_gzip if suffix == ".gz" else _open_member, path)
        size = 0
        with opener() as file:  # gzip states its size only modulo 4 GB, so it is measured
            while block := file.read(_BLOCK_BYTES):
                size += len(block)
                check_unpacked(str(path), packed_size, size)
    except UNPACKING_ERRORS as error:
        raise InputError(f"{path} cannot be unpacked: {error}") from error
    return TextFile(str(path), size, opener)


def _open_gzip(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path))


def _open_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        # macOS adds a hidden file for the folder, and one beside each member.
        files = [
            name
            for name in archive.namelist()
            if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")
        ]
        tables = [name for name in files if PurePosixPath(name).suffix.lower() in TEXT_SUFFIXES]
        if len(tables) != 1:
            raise InputError(
                f"{path} holds {listing(files) or 'no file'}, and should hold one text table. "
                "Unpack it, and give the table's own file."
            )
        return archive.open(tables[0])  # which keeps the archive's file open
