"""The rules that refuse because of earlier runs.

Two sums that differ by one site, or by one patient, tell of the difference, and noise wears off
when many draws of it are averaged. So a site remembers the partners, tables and variants that it
has released sums for, and what the noise cannot hide waits for its operator.
"""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel, Field

from feddag.cohort.private.noise import epsilon_of
from feddag.errors import InputError, Refusal
from feddag.names import count, listing
from feddag.site import variants
from feddag.site.audit import AuditLog, Entry
from feddag.site.fingerprints import TablePrint
from feddag.site.holdings import Holdings
from feddag.site.ledger import allowances
from feddag.site.policy import VARIANT_DAYS, Policy
from feddag.site.refresh import Refresh
from feddag.site.storage import Stored, locked
from feddag.site.variants import Parts
from feddag.spec.privacy import WEAK_EPSILON
from feddag.spec.run import RunSpec

MOST_WAITING = 100  # beyond this the oldest are dropped, so a hub cannot fill the disk

Partners = Mapping[str, str]
"""Names by fingerprint. Only the fingerprints count, since the hub chooses the names."""


class Change(BaseModel):
    id: str
    rule: str
    run: str
    text: str


class Remembered(Stored):
    partners: list[dict[str, str]] = Field(default_factory=list)
    noised_tables: list[str] = Field(default_factory=list)
    """The tables that no exact run has used. In release 0.2.0, all runs were exact."""
    exact_readings: list[Parts] = Field(default_factory=list)
    variants: list[str] = Field(default_factory=list)
    last_variant: Parts = Field(default_factory=dict)
    counted: list[datetime] = Field(default_factory=list)
    """When each variant of the present allowance first ran."""
    definitions: list[str] = Field(default_factory=list)
    counted_definitions: list[datetime] = Field(default_factory=list)
    approved: list[str] = Field(default_factory=list)
    waiting: list[Change] = Field(default_factory=list)


class Memory:
    def __init__(self, folder: Path, audit: AuditLog) -> None:
        self._folder = folder / "memory"
        self._audit = audit

    def admit(
        self,
        run: str,
        holdings: Holdings,
        spec: RunSpec,
        partners: Partners,
        remember: bool,
        site: str,
        rho: float,
    ) -> None:
        """Refuse a run unless all that it changes is harmless or approved.

        `rho` is what the site will have spent after a run with `epsilon`, and 0 for another.
        Checking and remembering share a lock, or two first runs at once could both pass.
        """
        spending = list(_much_epsilon(run, holdings.policy, rho))
        if spec.is_protected:
            with self._open() as state:
                self._require_approval(holdings.policy, state, spending)
            return
        variant, reading = (
            variants.variant(holdings, spec, site),
            variants.reading(holdings, spec, site),
        )
        definition = variants.definition(spec, site)
        with self._open() as state:
            if not state.exact_readings and (self._folder / "readings").exists():
                state.exact_readings.append({})  # release 0.2.0 did not record its runs' keys
            changes = [
                *_other_partners(state, run, partners),
                *self._few_rows(state, run, holdings, spec),
                *(_other_reading(state, run, reading) if spec.exact else ()),
                *_many_variants(state, run, holdings.policy, variant),
                *_many_definitions(state, run, holdings.policy, definition),
                *spending,
            ]
            self._require_approval(holdings.policy, state, changes)
            if not remember:
                return
            if not _knows(state, partners):
                state.partners.append(dict(partners))
            if spec.exact and reading not in state.exact_readings:
                state.exact_readings.append(reading)
            if (name := variants.digest(variant)) not in state.variants:
                state.variants.append(name)
                state.counted = [*_recent(state.counted), datetime.now(UTC)]
            if definition and (name := variants.digest(definition)) not in state.definitions:
                state.definitions.append(name)
                state.counted_definitions = [*_recent(state.counted_definitions), datetime.now(UTC)]
            state.last_variant = variant
            self._remember_table(state, holdings.print, spec.exact)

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

    def _remember_table(self, state: Remembered, table: TablePrint, exact: bool) -> None:
        if not self._table_file(table).exists():
            table.save(self._table_file(table))
            state.noised_tables.append(table.digest)
        if exact and table.digest in state.noised_tables:
            state.noised_tables.remove(table.digest)

    def _few_rows(
        self, state: Remembered, run: str, holdings: Holdings, spec: RunSpec
    ) -> Iterator[Change]:
        digest, known = holdings.print.digest, self._table_file(holdings.print).exists()
        if known and not (spec.exact and digest in state.noised_tables):
            return
        noun, found = "subject" if spec.subject_column else "row", []
        for path in self._folder.glob("tables/*.npz"):
            # What was let through with noise is judged anew where both runs have none.
            both_exact = spec.exact and path.stem not in state.noised_tables
            if known and not both_exact:
                continue
            refresh = Refresh(holdings, spec, TablePrint.load(path))
            if patients := refresh.few_patients():
                found.append((patients, "The table"))
            elif both_exact:
                found += [(n, f"Column {name!r}") for name, n in refresh.few_values().items()]
        if found:
            patients, what = min(found)
            text = (
                f"{what} differs by {count(patients, noun)} from one that was used before"
                f"{', and the run is exact' * spec.exact}. "
                "Comparing the two runs can reveal the difference."
            )
            yield _change("rows-changed", digest + " exact" * spec.exact, run, text)

    def _require_approval(self, policy: Policy, state: Remembered, changes: list[Change]) -> None:
        changes = [change for change in changes if change.id not in state.approved]
        if policy.approve_changes:
            self._approve(state, changes, "policy")
        elif changes:
            again = {change.id for change in changes}
            earlier = [change for change in state.waiting if change.id not in again]
            state.waiting = [*earlier, *changes][-MOST_WAITING:]
            advice = f"To allow it, run `feddag site approve --site-dir {self._folder.parent}`."
            raise Refusal(changes[0].rule, " ".join([*(c.text for c in changes), advice]))

    def _approve(self, state: Remembered, changes: list[Change], by: str) -> None:
        for change in changes:
            note = f"By the {by}. {change.text}"
            self._audit.append(Entry(event="approval", run=change.run, rule=change.rule, note=note))
            state.approved.append(change.id)
            if change.rule == "max-variants":
                state.counted = []
            if change.rule == "max-definitions":
                state.counted_definitions = []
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


def _other_reading(state: Remembered, run: str, reading: Parts) -> Iterator[Change]:
    if not state.exact_readings or reading in state.exact_readings:
        return
    keys = min((variants.differences(reading, known) for known in state.exact_readings), key=len)
    text = (
        f"The run is exact, and differs from an earlier exact run in {listing(keys)}. "
        "Comparing the two can reveal the rows that they read differently."
    )
    yield _change("reading-changed", variants.digest(reading), run, text)


def _recent(times: list[datetime]) -> list[datetime]:
    since = datetime.now(UTC) - timedelta(days=VARIANT_DAYS)
    return [time for time in times if time > since]


def _many_variants(state: Remembered, run: str, policy: Policy, variant: Parts) -> Iterator[Change]:
    used = len(_recent(state.counted))
    if used < policy.max_variants or variants.digest(variant) in state.variants:
        return
    changed = variants.differences(variant, state.last_variant)
    keys = [name for name in changed if name != variants.TABLE]
    what = ["the table"] * (variants.TABLE in changed) + [listing(keys)] * bool(keys)
    text = (
        f"{count(used, 'variant')} of the table and its keys ran within {VARIANT_DAYS} days, and "
        f"this run changes {' and '.join(what)} again. Averaging many can wear off their noise. "
        f"Approving allows {policy.max_variants} more."
    )
    # One request stands for all runs that find this allowance spent.
    yield _change("max-variants", str(len(state.variants)), run, text)


def _many_definitions(
    state: Remembered, run: str, policy: Policy, definition: Parts
) -> Iterator[Change]:
    used, known = len(_recent(state.counted_definitions)), state.definitions
    if definition and variants.digest(definition) not in known and used >= policy.max_definitions:
        text = (
            f"{count(used, 'definition')} of a cohort ran within {VARIANT_DAYS} days, and this run "
            f"has another, by {listing(sorted(definition))}. Many that mean nearly the same can "
            "single out a patient; the audit log has each in full. "
            f"Approving allows {policy.max_definitions} more."
        )
        yield _change("max-definitions", str(len(known)), run, text)


def _much_epsilon(run: str, policy: Policy, rho: float) -> Iterator[Change]:
    """A run with `epsilon` has no other noise, and draws it anew each time.

    So a large one, or many small ones averaged, would give exact totals without `allow-exact`.
    """
    if not rho or policy.epsilon_budget or policy.allow_exact:
        return
    if (needed := allowances(policy, rho)) > 1:
        text = (
            f"With this run, those that set `epsilon` come to an epsilon of "
            f"{epsilon_of(rho, policy.budget_delta):,.1f}. Beyond {WEAK_EPSILON:g}, their totals "
            "can single out a patient. `epsilon-budget` in the policy sets a limit of your own."
        )
        yield _change("epsilon-spent", str(needed), run, text)


def _change(rule: str, subject: str, run: str, text: str) -> Change:
    name = hashlib.sha256(f"{rule} {subject}".encode()).hexdigest()[:32]
    return Change(id=name, rule=rule, run=run, text=text)
