"""The site's audit log: a line of JSON for all that it sends, on disk before it is sent."""

import hashlib
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Literal

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from feddag.errors import InputError
from feddag.site.storage import FORMAT_VERSION, locked

Event = Literal["acceptance", "release", "repeat", "refusal", "approval", "close"]
_OPENING = b'{"format_version":'


class Entry(BaseModel):
    format_version: int = FORMAT_VERSION
    time: datetime | None = None
    event: Event
    run: str | None = None
    query: str | None = None
    round: int | None = None
    rule: str | None = None
    note: str | None = None
    request_bytes: int | None = None
    request_sha256: str | None = None
    reply_bytes: int | None = None
    reply_sha256: str | None = None
    previous: str | None = None
    """The SHA-256 of the last whole line before, so that an edit or a gap shows."""


class AuditLog:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "audit.jsonl"

    def append(self, entry: Entry) -> None:
        with (
            locked(self.path.with_suffix(".lock")),
            open(self.path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file,
        ):
            last = next((line for line in _last_lines(file) if not _is_cut_short(line)), b"")
            stamp = {"time": datetime.now(UTC), "previous": _digest(last)}
            line = entry.model_copy(update=stamp).model_dump_json(exclude_none=True).encode()
            # A full disk can cut a line short, and the next must not run into it.
            is_open = not next(_last_lines(file), b"\n").endswith(b"\n")
            file.seek(0, os.SEEK_END)
            file.write(b"\n" * is_open + line + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def verify(self) -> int:
        """Return the number of whole entries, or raise at the first break in their chain."""
        whole = before = b""
        entries = 0
        for number, line in self._lines():
            if not _is_cut_short(line):
                # Up to release 0.2.0, an entry was chained to the line before, whole or not.
                links = _digest(whole), _digest(before)
                try:
                    intact = Entry.model_validate_json(line).previous in links
                except ValidationError:
                    intact = False
                if not intact:
                    raise InputError(
                        f"{self.path} was edited or damaged at or just before line {number}. "
                        "Find out why, then move it to your archive; a new log will begin."
                    )
                whole, entries = line, entries + 1
            before = line
        return entries

    def cut_short(self) -> list[int]:
        """The numbers of the lines whose writing broke off."""
        return [number for number, line in self._lines() if _is_cut_short(line)]

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        if self.path.exists():
            with self.path.open("rb") as file:
                yield from enumerate(file, start=1)


def _digest(line: bytes) -> str:
    return hashlib.sha256(line.rstrip(b"\n")).hexdigest()


def _is_cut_short(line: bytes) -> bool:
    """Whether this is the beginning of an entry, and no more."""
    text = line.rstrip(b"\n")
    try:
        from_json(text)
    except ValueError as error:
        return bool(text) and _OPENING.startswith(text[: len(_OPENING)]) and "EOF" in str(error)
    return False


def _last_lines(file: IO[bytes]) -> Iterator[bytes]:
    """The lines from the last to the first, reading no more than are asked for."""
    end, span = file.seek(0, os.SEEK_END), 4096
    while end:
        offset = file.seek(max(end - span, 0))
        tail = file.read(end - offset)
        start = tail.rfind(b"\n", 0, -1) + 1
        if start or not offset:
            yield tail[start:]
            end = offset + start
        else:
            span *= 4
