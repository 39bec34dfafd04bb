"""Users' files: reading small ones, and writing so that all appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Mapping, Sequence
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


def check_destination(folder: Path, names: Sequence[str]) -> None:
    """Refuse a folder that cannot be written, or where `names` would replace a user's files.

    The last of `names` marks a folder that an earlier call wrote.
    """
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {folder}: {nearest} is not a writable folder")
    clashes = [name for name in names if (folder / name).exists()]
    if clashes and not _marks_own_folder(folder / names[-1]):
        raise InputError(f"{folder / clashes[0]} would be overwritten; choose another folder")


def _marks_own_folder(marker: Path) -> bool:
    if marker.name == "result.json" and marker.is_file():  # a name that other programs use too
        return b'"format_version"' in marker.read_bytes()
    return marker.exists()


def publish(folder: Path, files: Mapping[str, bytes], names: Sequence[str]) -> Path:
    """Write `files`, and remove those of `names` that are left from an earlier call."""
    check_destination(folder, names)
    # A folder that exists may be a mount point or hold other files, so it is never renamed.
    existing = folder.is_dir()
    staging = (folder if existing else folder.parent) / f".feddag-{uuid.uuid4().hex}"
    try:
        staging.mkdir(parents=True)
        for name, content in files.items():
            (staging / name).write_bytes(content)
        if not existing:
            return staging.rename(folder)
        for name in names:
            if name in files:
                (staging / name).replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)
        return folder
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}") from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def replace_file(path: Path, content: bytes) -> None:
    """Write a file so that a reader sees all of the old one or all of the new."""
    publish(path.parent, {path.name: content}, [path.name])
