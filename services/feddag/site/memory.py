"""The rules that refuse because of earlier runs.

Two sums that differ by one site, or by one patient, reveal the difference. So a site remembers
each set of partners, each table and each reading of a table that it has released sums for, and a
small change waits for its operator.
"""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import BaseModel, Field

from feddag.errors import InputError, Refusal
from feddag.names import listing
from feddag.site.audit import AuditLog, Entry
from feddag.site.fingerprints import Reading, TablePrint
from feddag.site.policy import Policy
from feddag.site.storage import Stored, locked, replacing

Print = TypeVar("Print", TablePrint, Reading)
Partners = Mapping[str, str]
"""Names by fingerprint. Only the fingerprints count, since the hub chooses the names."""


class Change(BaseModel):
    id: str
    rule: str
    run: str
    text: str


class Remembered(Stored):
    partners: list[dict[str, str]] = Field(default_factory=list)
    approved: list[str] = Field(default_factory=list)
    waiting: list[Change] = Field(default_factory=list)
    """What held up the last run that was refused. A hub cannot pile up requests."""


class Memory:
    def __init__(self, folder: Path, audit: AuditLog) -> None:
        self._folder = folder / "memory"
        self._audit = audit

    def admit(
        self, policy: Policy, run: str, partners: Partners, table: TablePrint, remember: bool
    ) -> None:
        """Refuse other partners or a slightly changed table, unless approved.

        Checking and remembering share a lock, or two first runs at once could both pass.
        """
        with self._open() as state:
            changes = [*_other_partners(state, run, partners), *self._near(policy, run, table)]
            self._require_approval(policy, state, changes)
            if remember and not _knows(state, partners):
                state.partners.append(dict(partners))
            if remember and not self._table_file(table).exists():
                _save(self._table_file(table), table)

    def admit_reading(self, policy: Policy, run: str, table: TablePrint, reading: Reading) -> None:
        """Refuse a run whose spec makes a few rows read otherwise than in an earlier run."""
        path = self._folder / "readings" / f"{table.digest}.npz"
        with self._open() as state:
            if not path.exists():
                return _save(path, reading)
            earlier = _load(path, Reading)
            rows = reading.changed_rows(earlier)
            near = reading.columns[(rows > 0) & (rows < policy.min_changed_rows)].tolist()
            if near:
                text = (
                    f"The run reads fewer than {policy.min_changed_rows} rows of {listing(near)} "
                    "otherwise than an earlier run did. Comparing the two can reveal those rows."
                )
                change = _change("reading-changed", reading.digest, run, text)
                self._require_approval(policy, state, [change])
            if rows.any():
                _save(path, reading.joined(earlier))
        return None

    def waiting(self) -> list[Change]:
        with self._open() as state:
            return state.waiting

    def approve(self, ids: list[str]) -> None:
        """Approve waiting changes. They go by id, as another may have come since one was shown."""
        with self._open() as state:
            waiting = {change.id: change for change in state.waiting}
            if unknown := [name for name in ids if name not in waiting]:
                raise InputError(f"no change {listing(unknown)} is waiting for approval")
            self._approve(state, [waiting[name] for name in ids], "operator")

    @contextmanager
    def _open(self) -> Iterator[Remembered]:
        path = self._folder / "memory.json"
        with locked(self._folder / "lock"):
            state = Remembered.load(path) if path.exists() else Remembered()
            before = state.model_copy(deep=True)
            try:
                yield state
            finally:
                if state != before:
                    state.save(path)

    def _table_file(self, table: TablePrint) -> Path:
        return self._folder / "tables" / f"{table.digest}.npz"

    def _near(self, policy: Policy, run: str, table: TablePrint) -> Iterator[Change]:
        if self._table_file(table).exists():
            return
        earlier = (_load(path, TablePrint) for path in self._folder.glob("tables/*.npz"))
        rows = min(map(table.changed_rows, earlier), default=policy.min_changed_rows)
        if rows < policy.min_changed_rows:
            text = (
                f"The table differs by {rows} row{'s' * (rows != 1)} from one that was used "
                "before. Comparing the two runs can reveal the difference."
            )
            yield _change("rows-changed", table.digest, run, text)

    def _require_approval(self, policy: Policy, state: Remembered, changes: list[Change]) -> None:
        changes = [change for change in changes if change.id not in state.approved]
        if policy.approve_changes:
            self._approve(state, changes, "policy")
        elif changes:
            state.waiting = changes
            advice = f"To allow it, run `feddag site approve --site-dir {self._folder.parent}`."
            raise Refusal(changes[0].rule, " ".join([*(c.text for c in changes), advice]))

    def _approve(self, state: Remembered, changes: list[Change], by: str) -> None:
        for change in changes:
            note = f"By the {by}. {change.text}"
            self._audit.append(Entry(event="approval", run=change.run, rule=change.rule, note=note))
            state.approved.append(change.id)
        state.waiting = [change for change in state.waiting if change.id not in state.approved]


def _knows(state: Remembered, partners: Partners) -> bool:
    return any(known.keys() == partners.keys() for known in state.partners)


def _other_partners(state: Remembered, run: str, partners: Partners) -> Iterator[Change]:
    if not state.partners or _knows(state, partners):
        return
    nearest = min(state.partners, key=lambda known: len(known.keys() ^ partners.keys()))
    differences = [
        *(f"without {name!r} ({key})" for key, name in nearest.items() if key not in partners),
        *(f"with {name!r} ({key})" for key, name in partners.items() if key not in nearest),
    ]
    text = (
        f"The partners differ from an earlier run's: {', '.join(differences)}. "
        "Comparing the two runs can reveal those sites' own statistics."
    )
    yield _change("partners-changed", " ".join(sorted(partners)), run, text)


def _change(rule: str, subject: str, run: str, text: str) -> Change:
    name = hashlib.sha256(f"{rule} {subject}".encode()).hexdigest()[:32]
    return Change(id=name, rule=rule, run=run, text=text)


def _save(path: Path, arrays: TablePrint | Reading) -> None:
    with replacing(path) as file:
        np.savez(file, **{field.name: getattr(arrays, field.name) for field in fields(arrays)})


def _load(path: Path, kind: type[Print]) -> Print:
    with np.load(path) as arrays:
        return kind(**arrays)
