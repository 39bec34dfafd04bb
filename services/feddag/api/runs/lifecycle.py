"""The one place where a run's status changes. Each change is an event."""

from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from feddag.api.problems import Problem
from feddag.api.schemas import FINISHED, Status
from feddag.api.tables import ClaimRow, EventRow, FileRow, JournalRow, RunRow, now


def no_such_run(run_id: str) -> Problem:
    return Problem(404, f"there is no run {run_id}")


def find(session: Session, run_id: str, *, lock: bool = False) -> RunRow:
    """With `lock`, others who would change the run wait for this transaction."""
    query = select(RunRow).where(RunRow.id == run_id)
    if (run := session.scalar(query.with_for_update() if lock else query)) is None:
        raise no_such_run(run_id)
    return run


def next_event(run: RunRow) -> int:
    run.last_event += 1
    run.progressed_at = now()
    return run.last_event


def announce(session: Session, run: RunRow, kind: str, data: dict[str, Any]) -> None:
    session.add(EventRow(run_id=run.id, event=next_event(run), kind=kind, data=data))


def move(session: Session, run: RunRow, status: Status, error: str | None = None) -> None:
    """Give a locked run a new status, with all that follows from it."""
    run.status = status
    run.error = error
    run.finished_at = now() if status in FINISHED else None
    if status is Status.QUEUED:
        run.queued_at = now()
        session.execute(delete(FileRow).where(FileRow.run_id == run.id))
    elif status is Status.RUNNING:
        begin_attempt(session, run)
    elif status is Status.SUCCEEDED:
        run.journal_bytes = 0
        session.execute(delete(JournalRow).where(JournalRow.run_id == run.id))
    announce(session, run, "status", {"status": status, "error": run.error})


def restart(session: Session, run: RunRow, reason: str, most: int) -> None:
    """Queue a locked run again, in its old place, to go on from its last stored sum."""
    run.restarts += 1
    text = f"The run goes on by itself (restart {run.restarts} of {most}), since {reason}."
    announce(session, run, "notice", {"text": text})
    place = run.queued_at
    move(session, run, Status.QUEUED)
    run.queued_at = place


def begin_attempt(session: Session, run: RunRow) -> None:
    """From here on, no ServerApp of an earlier attempt can claim the run or report on it."""
    run.attempt += 1
    run.started_at = now()
    run.flower_run_id = run.heard_at = None
    session.execute(delete(ClaimRow).where(ClaimRow.run_id == run.id))
