"""What a site keeps of each run, so that the run survives a restart of either side."""

import hashlib
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from feddag.errors import Refusal
from feddag.federation.codec import Arrays
from feddag.federation.interface import SiteDescription
from feddag.site.protocol import Member
from feddag.site.storage import Stored, replacing

KEEP_DAYS = 30  # for how long a failed or cancelled run can be resumed
KEEP_RUNS = 100
_STATE = "state."


class RunRecord(Stored):
    spec: dict[str, Any]
    table: str
    """The digest of the rows, in their order."""
    description: SiteDescription
    private_key: str
    members: tuple[Member, ...] = ()
    """Empty until the site has described itself."""

    @property
    def site(self) -> str:
        """The name under which the site took the keys of `at`."""
        return self.description.name


@dataclass(frozen=True)
class Answered:
    """The last query that was answered. The hub's journal holds the sums of all before it."""

    number: int = 0
    request: str = ""
    """The digest of the request."""


class RunFolder:
    def __init__(self, site_folder: Path, run: str) -> None:
        # The hub chooses the run's name, so it never becomes part of a path.
        self.path = site_folder / "runs" / hashlib.sha256(run.encode()).hexdigest()[:32]
        self.lock = self.path / "lock"
        self._record = self.path / "run.json"
        self._last = self.path / "last.npz"

    @property
    def exists(self) -> bool:
        return self._record.exists()

    def require(self) -> None:
        if not self.exists:
            raise Refusal("unknown-run", "this site holds no state of the run")

    def record(self) -> RunRecord:
        self.require()
        return RunRecord.load(self._record)

    def start(self, record: RunRecord) -> None:
        self._record.unlink(missing_ok=True)
        self._last.unlink(missing_ok=True)
        self.update(record)

    def update(self, record: RunRecord) -> None:
        record.save(self._record)

    def answered(self) -> Answered:
        if not self._last.exists():
            return Answered()
        with np.load(self._last) as last:
            return Answered(int(last["number"]), str(last["request"]))

    def reply(self) -> bytes:
        with np.load(self._last) as last:
            return bytes(last["reply"].tobytes())

    def state(self) -> Arrays:
        if not self._last.exists():
            return {}
        with np.load(self._last) as last:
            return {k.removeprefix(_STATE): last[k] for k in last.files if k.startswith(_STATE)}

    def store(self, answered: Answered, reply: bytes, state: Arrays) -> None:
        """Put the reply and the state that it left into one file, so neither is ever ahead."""
        arrays: dict[str, Any] = {_STATE + name: array for name, array in state.items()}
        arrays |= vars(answered) | {"reply": np.frombuffer(reply, np.uint8)}
        with replacing(self._last) as file:
            np.savez(file, **arrays)

    def delete(self) -> None:
        _delete(self.path)


def prune(site_folder: Path) -> None:
    """Delete the state of runs that have been still for too long, or that are too many."""
    ages = []
    for path in site_folder.glob("runs/*"):
        with suppress(FileNotFoundError):  # closed meanwhile
            ages.append((time.time() - path.stat().st_mtime, path))
    for rank, (age, path) in enumerate(sorted(ages)):
        if rank >= KEEP_RUNS or age > KEEP_DAYS * 24 * 3600:
            _delete(path)


def _delete(path: Path) -> None:
    # The key goes first. Left without the last reply, it could mask a second answer to a query.
    (path / "run.json").unlink(missing_ok=True)
    shutil.rmtree(path, ignore_errors=True)
