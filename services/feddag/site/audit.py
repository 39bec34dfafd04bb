"""The site's audit log: a line of JSON for all that it sends, on disk before it is sent."""

import hashlib
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Literal

from pydantic import BaseModel, ValidationError

from feddag.errors import InputError
from feddag.site.storage import FORMAT_VERSION, locked

Event = Literal["acceptance", "release", "repeat", "refusal", "approval", "close"]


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
    """The SHA-256 of the line before, so that an edit or a gap shows."""


class AuditLog:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "audit.jsonl"

    def append(self, entry: Entry) -> None:
        with locked(self.path) as file:
            last = _last_line(file)
            stamp = {"time": datetime.now(UTC), "previous": _digest(last)}
            line = entry.model_copy(update=stamp).model_dump_json(exclude_none=True).encode()
            # A full disk can cut a line short, and the next must not run into it.
            file.write(b"\n" * (last[-1:] not in (b"", b"\n")) + line + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def verify(self) -> int:
        """Return the number of entries, or raise at the first break in their chain."""
        if not self.path.exists():
            return 0
        last, number = b"", 0
        with self.path.open("rb") as file:
            for number, line in enumerate(file, start=1):
                try:
                    intact = Entry.model_validate_json(line).previous == _digest(last)
                except ValidationError:
                    intact = False
                if not intact:
                    raise InputError(
                        f"{self.path} was edited or damaged at or just before line {number}. "
                        "Find out why, then move it to your archive; a new log will begin."
                    )
                last = line
        return number


def _digest(line: bytes) -> str:
    return hashlib.sha256(line.rstrip(b"\n")).hexdigest()


def _last_line(file: IO[bytes]) -> bytes:
    size, span = file.seek(0, os.SEEK_END), 4096
    while True:
        file.seek(max(size - span, 0))
        tail = file.read()
        start = tail.rfind(b"\n", 0, -1) + 1
        if start or span >= size:
            return tail[start:]
        span *= 4
