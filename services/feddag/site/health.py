"""A file that the node touches, so that a probe needs no port and no heavy import."""

import time
from pathlib import Path

from feddag.errors import RunError

STALE_SECONDS = 90  # longer than one request to the hub may hang


def report(folder: Path, connected: bool) -> None:
    (folder / "alive").touch()
    if connected:
        (folder / "connected").touch()
    else:
        (folder / "connected").unlink(missing_ok=True)


def clear(folder: Path) -> None:
    for name in ("alive", "connected"):
        (folder / name).unlink(missing_ok=True)


def check_health(folder: Path, need_hub: bool) -> None:
    if not _fresh(folder / "alive"):
        raise RunError(f"no node is running in {folder}")
    if need_hub and not _fresh(folder / "connected"):
        raise RunError("the node runs, but has not joined the hub; try `feddag site check`")


def _fresh(path: Path) -> bool:
    try:
        return time.time() - path.stat().st_mtime < STALE_SECONDS
    except OSError:
        return False
