"""What a user may do to a run."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from feddag.api.access.store import Identity, Role, record
from feddag.api.plane import ControlPlane
from feddag.api.problems import Problem
from feddag.api.runs.lifecycle import find, move
from feddag.api.runs.submission import SITE_NAMES, site_mistakes
from feddag.api.schemas import FINISHED, Status
from feddag.api.tables import RunRow
from feddag.names import name_key
from feddag.spec.mistakes import refuse
from feddag.spec.run import RunSpec


def submit(
    plane: ControlPlane, caller: Identity, spec: RunSpec, key: str | None
) -> tuple[str, bool]:
    """Queue a run. Return its id, and whether the caller's `key` had already created it."""
    with plane.database.write(alone=True) as session:
        same_key = select(RunRow).where(RunRow.owner_id == caller.id, RunRow.idempotency_key == key)
        if key and (earlier := session.scalar(same_key)):
            if earlier.request != spec.given():
                raise Problem(422, f"this Idempotency-Key made run {earlier.id}, from other keys")
            return earlier.id, True
        _check_sites(session, spec)
        _check_room(session, plane)
        strategy = spec.strategy if spec.analysis == "discover" else spec.analysis
        run = RunRow(
            name=spec.name,
            strategy=strategy,
            words=name_key(f"{spec.name or ''} {caller.name} {strategy}"),
            status=Status.QUEUED,
            owner=caller.name,
            owner_id=caller.id,
            idempotency_key=key,
            request=spec.given(),
            spec=spec.resolved(),
        )
        session.add(run)
        session.flush()
        move(session, run, Status.QUEUED)
        record(session, caller.name, "run.submit", run.id)
    plane.wake.set()
    return run.id, False


def cancel(plane: ControlPlane, caller: Identity, run_id: str) -> None:
    with plane.database.write() as session:
        run = _owned(session, caller, run_id)
        if run.status in (Status.SUCCEEDED, Status.FAILED):
            raise Problem(409, f"run {run_id} has already {run.status}")
        if run.status in (Status.QUEUED, Status.RUNNING):
            started = run.status == Status.RUNNING
            move(session, run, Status.CANCELLING if started else Status.CANCELLED)
            record(session, caller.name, "run.cancel", run_id)


def resume(plane: ControlPlane, caller: Identity, run_id: str) -> None:
    with plane.database.write(alone=True) as session:
        run = _owned(session, caller, run_id)
        if run.status not in (Status.FAILED, Status.CANCELLED):
            raise Problem(409, f"only a failed or cancelled run resumes; this one is {run.status}")
        _check_room(session, plane)
        run.restarts = 0
        move(session, run, Status.QUEUED)
        record(session, caller.name, "run.resume", run_id)
    plane.wake.set()


def remove(plane: ControlPlane, caller: Identity, run_id: str) -> None:
    with plane.database.write() as session:
        run = _owned(session, caller, run_id)
        if run.status == Status.CANCELLING:
            raise Problem(409, f"run {run_id} is being cancelled; try again in a few seconds")
        if run.status not in FINISHED:
            raise Problem(409, f"run {run_id} is {run.status}; cancel it first")
        session.delete(run)
        record(session, caller.name, "run.delete", run_id)


def _owned(session: Session, caller: Identity, run_id: str) -> RunRow:
    run = find(session, run_id, lock=True)
    if run.owner_id != caller.id and caller.role is not Role.ADMIN:
        earlier = "an earlier token named " if run.owner == caller.name else ""
        raise Problem(
            403, f"run {run_id} belongs to {earlier}{run.owner!r}; only an admin may change it"
        )
    return run


def _check_sites(session: Session, spec: RunSpec) -> None:
    if not (names := session.scalars(SITE_NAMES).all()):
        raise Problem(409, "no site is registered yet")
    refuse(site_mistakes(spec.given(), names))


def _check_room(session: Session, plane: ControlPlane) -> None:
    waiting = session.execute(select(func.count()).where(RunRow.status == Status.QUEUED))
    if waiting.scalar_one() >= (most := plane.settings.max_queued):
        raise Problem(429, f"the queue is full with {most} runs; try later", {"Retry-After": "30"})
