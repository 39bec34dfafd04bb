"""Private files that survive a crash whole, and locks that hold across processes."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Self

from filelock import FileLock, Timeout
from pydantic import BaseModel

from feddag.errors import InputError

FORMAT_VERSION = 1
LOCK_POLL_SECONDS = 0.01


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, readable by its owner alone, that takes `path`'s place once it is on disk."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    if hasattr(os, "O_DIRECTORY"):  # Windows can neither open nor flush a folder
        folder = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_private(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Hold the lock file `path`, alone. Without `wait`, raise `BlockingIOError` if it is taken."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        held = FileLock(path, mode=0o600).acquire(-1 if wait else 0, LOCK_POLL_SECONDS)
    except Timeout:
        raise BlockingIOError(f"{path} is locked") from None
    with held:
        yield


@contextmanager
def occupying(lock: Path, program: str) -> Iterator[None]:
    """Keep the folder of `lock` to this process, or say who has it."""
    with ExitStack() as held:
        try:
            held.enter_context(locked(lock, wait=False))
        except BlockingIOError:
            raise InputError(f"another {program} is using {lock.parent}") from None
        except OSError as error:
            raise InputError(f"cannot write {lock.parent}: {error.strerror}") from None
        yield


class Stored(BaseModel):
    """A JSON file of a site's state."""

    format_version: int = FORMAT_VERSION

    @classmethod
    def load(cls, path: Path) -> Self:
        content = path.read_bytes()
        if Stored.model_validate_json(content).format_version > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer feddag; upgrade this one")
        return cls.model_validate_json(content)

    def save(self, path: Path) -> None:
        write_private(path, self.model_dump_json(indent=1).encode())
