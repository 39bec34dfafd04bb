"""Storing a ServerApp's reports. Each can be repeated, since its reply may get lost."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from feddag.api.access.callers import unauthorized
from feddag.api.access.store import digest_of
from feddag.api.plane import ControlPlane
from feddag.api.problems import Problem
from feddag.api.runs.lifecycle import announce, find, move, next_event
from feddag.api.runs.reading import NOTICES, passing_states
from feddag.api.schemas import ACTIVE, Status
from feddag.api.sites.store import LIVE
from feddag.api.tables import ClaimRow, FileRow, JournalRow, RoundRow, RunRow, SiteRow, now
from feddag.federation.rounds import Round
from feddag.findings import RunSummary, Summary
from feddag.results.folder import analysis_in
from feddag.server.reports import Approvals, Claim, Claimed, Ending, Notice, Standing


def claim(plane: ControlPlane, run_id: str, request: Claim) -> Claimed:
    """Give the run's current attempt to the first ServerApp that asks, and to no other."""
    digest = digest_of(request.credential)
    with plane.database.write() as session:
        run = find(session, run_id, lock=True)
        if run.status not in ACTIVE or run.attempt != request.attempt:
            raise Problem(409, f"attempt {request.attempt} of run {run_id} is over")
        if (held := session.get(ClaimRow, run_id)) is None:
            session.add(ClaimRow(run_id=run_id, digest=digest))
            run.flower_run_id = request.flower_run
        elif held.digest != digest:
            raise Problem(409, f"another ServerApp has claimed run {run_id}")
        run.heard_at = now()
        stored = session.scalars(select(JournalRow.number).where(JournalRow.run_id == run_id))
        return Claimed(journal=frozenset(stored), rounds=run.rounds)


@dataclass(frozen=True)
class Reporter:
    """What the holder of a credential may do to one run."""

    plane: ControlPlane
    run_id: str
    credential: str

    def check(self, session: Session) -> None:
        held = session.get(ClaimRow, self.run_id)
        if held is None or held.digest != digest_of(self.credential):
            raise unauthorized("this is not the credential of the run's current attempt")

    @contextmanager
    def _active(self, alone: bool = False) -> Iterator[tuple[Session, RunRow]]:
        with self.plane.database.write(alone=alone) as session:
            run = find(session, self.run_id, lock=True)
            self.check(session)  # again, now that no new attempt can begin
            if run.status not in ACTIVE:
                raise Problem(409, f"run {self.run_id} is {run.status}")
            run.heard_at = now()
            yield session, run

    def heartbeat(self) -> Standing:
        with self._active() as (session, run):
            revoked = session.scalars(select(SiteRow.node_id).where(~LIVE))
            return Standing(
                wanted=run.status == Status.RUNNING, revoked=frozenset(map(int, revoked))
            )

    def add_round(self, row: Round) -> None:
        with self._active() as (session, run):
            if row.round <= run.rounds:
                return
            if row.round != run.rounds + 1:
                raise Problem(409, f"round {run.rounds + 1} is due, not {row.round}")
            if row.round > (most := self.plane.settings.max_rounds):
                raise Problem(413, f"this server allows a run at most {most} rounds")
            session.add(RoundRow(run_id=run.id, event=next_event(run), **row.model_dump()))
            run.rounds = row.round
            run.bytes += row.bytes
            run.latest = run.latest | row.model_dump(exclude_none=True)

    def add_notice(self, notice: Notice) -> None:
        with self._active() as (session, run):
            data = notice.model_dump(exclude_none=True)
            told = session.execute(NOTICES, {"run": run.id}).all()
            if notice.passing:
                is_new = passing_states(told, run.last_event).get(notice.passing) != notice.text
            else:
                is_new = data not in (earlier.data for earlier in told)
            if is_new:
                announce(session, run, "notice", data)

    def note_approvals(self, approvals: Approvals) -> None:
        with self._active(alone=True) as (session, _):  # as are all who write the sites' rows
            for site in session.scalars(select(SiteRow).where(LIVE)):
                judged = approvals.only in (None, site.approval_rule) or not site.approval_rule
                if (node := int(site.node_id)) in approvals.rules and judged:
                    site.approval_rule = approvals.rules[node]
                    site.approval_asked_at = now() if site.approval_rule else None

    def read_sum(self, number: int) -> tuple[str, bytes]:
        with self._active() as (session, run):
            if (entry := session.get(JournalRow, (run.id, number))) is None:
                raise Problem(404, f"the journal has no entry {number}")
            return entry.digest, entry.total

    def write_sum(self, number: int, digest: str, total: bytes) -> None:
        with self._active() as (session, run):
            if earlier := session.get(JournalRow, (run.id, number)):
                run.journal_bytes -= len(earlier.total)
            run.journal_bytes += len(total)
            if run.journal_bytes > (most := self.plane.settings.max_journal_bytes):
                raise Problem(413, f"this server allows a run's journal at most {most} bytes")
            entry = earlier or JournalRow(run_id=run.id, number=number)
            entry.digest, entry.total = digest, total
            session.add(entry)

    def write_file(self, name: str, content: bytes) -> None:
        with self._active() as (session, run):
            session.merge(FileRow(run_id=run.id, name=name, content=content))

    def finish(self, outcome: Ending) -> None:
        with self.plane.database.read() as session:
            if find(session, self.run_id).status == outcome.status:
                return
        with self._active() as (session, run):
            strays = FileRow.run_id == run.id, FileRow.name.not_in(outcome.files)
            session.execute(delete(FileRow).where(*strays))
            if outcome.status == Status.SUCCEEDED:
                _adopt_result(session, run)
            move(session, run, Status(outcome.status), outcome.error)


def _adopt_result(session: Session, run: RunRow) -> None:
    if (file := session.get(FileRow, (run.id, "result.json"))) is None:
        raise Problem(409, "a run cannot succeed without result.json")
    run.spec = run.spec | RunSummary.model_validate_json(file.content).spec
    if analysis_in(file.content) != "discover":
        return
    summary = Summary.model_validate_json(file.content)
    run.edges = len(summary.edges)
    run.latest = run.latest | {"edges": run.edges}  # the last round's were not yet pruned
    run.stop_reason = summary.stop_reason
    if summary.metrics:
        run.metrics = summary.metrics.model_dump()
