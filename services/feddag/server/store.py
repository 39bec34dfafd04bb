"""Where a ServerApp keeps a run: in the control plane, or in a folder."""

import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from feddag.discovery import keep_failure
from feddag.errors import InputError, RunError
from feddag.federation.coordinator import Journal
from feddag.federation.rounds import Round
from feddag.results.folder import write_folder
from feddag.site.storage import write_private
from feddag.terminal import show_notice, show_round

_ENTRY = b"feddag journal 1"


class RunStore(Journal, Protocol):
    """A store does its own retries. Entry 0 of its journal says who takes part.

    A resumed run reports its earlier rounds and notices again.
    """

    key: str
    """The same for all attempts of a run, and unique among runs. The sites know the run by it."""
    revoked: frozenset[int]
    """The nodes that have been shut out, as of the last heartbeat."""

    def round(self, row: Round) -> None: ...

    def notice(self, text: str) -> None: ...

    def passing(self, subject: str, text: str) -> None:
        """Tell whoever watches of a state that lasts until the next round, or word on `subject`."""

    def approvals(self, rules: Mapping[int, str | None], only: str | None = None) -> None:
        """By node, the rule under which a site awaits its operator; None where it agreed.

        If the sites judged `only` one rule, a site that agreed may still wait under another.
        """

    def heartbeat(self) -> bool:
        """Return False once the run is cancelled or superseded. Called from another thread."""

    def succeed(self, files: dict[str, bytes]) -> None:
        """Keep the result, and delete the journal."""

    def fail(self, message: str, files: dict[str, bytes]) -> None: ...

    def cancelled(self) -> None:
        """Called in place of `succeed` or `fail`, once the sites have been told."""


class FolderStore:
    """For `flwr run`: progress goes to the run's log, and `flwr stop` cancels."""

    revoked: frozenset[int] = frozenset()

    def __init__(self, folder: Path, key: str, resuming: bool) -> None:
        if not re.fullmatch(r"\d+", key):
            raise InputError(f"run-config key 'resume' must be a run's id, not {key!r}")
        self.key = key
        self._folder = folder
        self._journal = folder / f".journal-{key}"
        if resuming and not self._journal.is_dir():
            raise InputError(f"cannot resume: {folder} holds no journal of run {key}")

    def read(self, number: int) -> tuple[str, bytes] | None:
        path = self._journal / str(number)
        if not path.exists():
            return None
        version, query_digest, total = path.read_bytes().split(b"\n", 2)
        if version != _ENTRY:
            raise RunError(f"cannot resume: {path} was written by a newer feddag")
        return query_digest.decode(), total

    def write(self, number: int, query_digest: str, total: bytes) -> None:
        entry = b"\n".join([_ENTRY, query_digest.encode(), total])
        write_private(self._journal / str(number), entry)

    def round(self, row: Round) -> None:
        show_round(row)

    def notice(self, text: str) -> None:
        show_notice(text)

    def passing(self, subject: str, text: str) -> None:
        show_notice(text)

    def approvals(self, rules: Mapping[int, str | None], only: str | None = None) -> None:
        """`flwr run` has no list of sites to mark. The run's error names them."""

    def heartbeat(self) -> bool:
        return True

    def succeed(self, files: dict[str, bytes]) -> None:
        write_folder(self._folder, files)
        shutil.rmtree(self._journal)
        print(f"Saved in {self._folder.absolute()}", file=sys.stderr)

    def fail(self, message: str, files: dict[str, bytes]) -> None:
        if files:
            kept = keep_failure(self._folder, RunError(message, files))
            print(f"See {kept.absolute()}", file=sys.stderr)
        self.cancelled()

    def cancelled(self) -> None:
        if self._journal.is_dir():
            advice = f'To go on from here, add resume="{self.key}" to the same run config.'
            print(advice, file=sys.stderr)
