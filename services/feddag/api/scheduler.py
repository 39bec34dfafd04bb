"""Starts queued runs on the SuperLink, and starts again those that lose their ServerApp.

Every replica runs one, and none is the leader. A run changes only under its row's lock, and only
if it is still in the attempt that the replica looked at.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from feddag.api.database import OUTAGES
from feddag.api.plane import ControlPlane
from feddag.api.runs.lifecycle import begin_attempt, move, restart
from feddag.api.schemas import ACTIVE, Status
from feddag.api.sites.store import mirror
from feddag.api.tables import RunRow, now
from feddag.errors import InputError
from feddag.names import count
from feddag.server.control import HubRefusal, HubUnavailable
from feddag.server.reports import storable, unexpected
from feddag.spec.run import parse_spec

TICK_SECONDS = 1.0
HANDOVER = timedelta(seconds=15)
"""Longer than a call to the SuperLink can take, so a start this old was lost with its replica."""
CANCEL_GRACE = timedelta(seconds=10)
"""For the ServerApp to hear of a cancellation and free the sites, before it is stopped."""
RECENT_FLOWER_RUNS = 200

logger = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._listening_since = now()
        """No ServerApp could be heard while the API or its database was down."""

    def run(self) -> None:
        trouble = ""
        while not self._plane.stopping.is_set():
            self._plane.wake.clear()
            try:
                self.tick()
                if trouble:
                    logger.info("the scheduler works again")
                trouble = ""
            except Exception as error:
                if trouble != (trouble := type(error).__name__):
                    expected = isinstance(error, (HubUnavailable, *OUTAGES))
                    logger.warning("the scheduler waits: %s", error, exc_info=not expected)
            self._plane.wake.wait(TICK_SECONDS)

    def tick(self) -> None:
        try:
            # Deadlines come first, since they must hold while the SuperLink is down.
            alive = [run for run in self._active() if not self._end_if_overdue(run)]
            mirror(self._plane)
            for run in alive:
                self._supervise(run)
            while admitted := self._admit():
                self._start(admitted)
        except OUTAGES:
            self._listening_since = now()
            raise

    def interrupt_all(self, reason: str) -> None:
        """Queue the active runs again, when it is known that no ServerApp is left."""
        for run in self._active():
            self._end(run, reason, interrupted=True)

    def _active(self) -> Sequence[RunRow]:
        with self._plane.database.read() as session:
            return session.scalars(select(RunRow).where(RunRow.status.in_(ACTIVE))).all()

    def _admit(self) -> RunRow | None:
        with self._plane.database.write(alone=True) as session:
            active = session.execute(select(func.count()).where(RunRow.status.in_(ACTIVE)))
            if active.scalar_one() >= self._plane.settings.max_running:
                return None
            queue = select(RunRow).where(RunRow.status == Status.QUEUED)
            first = queue.order_by(RunRow.queued_at, RunRow.number).limit(1).with_for_update()
            if run := session.scalar(first):
                move(session, run, Status.RUNNING)
            return run

    def _start(self, run: RunRow) -> None:
        with self._plane.database.read() as session:
            keys = session.scalar(select(RunRow.request).where(RunRow.id == run.id)) or {}
        try:
            flower_run = self._plane.control.start_run(parse_spec(keys), run.id, run.attempt)
        except (HubRefusal, InputError) as error:
            self._end(run, f"the run could not be started: {error}")
        except HubUnavailable:
            raise
        except Exception as error:
            logger.exception("run %s could not be started", run.id)
            self._end(run, unexpected(error, "API", run.id))
        else:
            self._note_start(run, flower_run)

    def _note_start(self, run: RunRow, flower_run: str) -> None:
        with self._unchanged(run) as (_, current):
            if current:
                current.flower_run_id = flower_run

    def _supervise(self, run: RunRow) -> None:
        if run.flower_run_id is None:
            if run.started_at and now() - run.started_at > HANDOVER:
                self._recover_start(run)
        elif (state := self._plane.control.run(run.flower_run_id)) is None:
            self._end(run, "the SuperLink has lost the run", interrupted=True)
        elif state.finished:
            reason = (
                f"the ServerApp ended without a result ({state.details or state.status}); "
                f"see the executor's log, under run {run.id}"
            )
            self._end(run, reason, interrupted=state.status != "stopped")

    def _recover_start(self, run: RunRow) -> None:
        """Take over from a replica that died between admitting a run and noting its start."""
        for started in self._plane.control.runs(RECENT_FLOWER_RUNS):
            if (started.control_run, started.attempt) == (run.id, run.attempt):
                return self._note_start(run, started.id)
        with self._unchanged(run) as (session, current):
            if current is None or current.flower_run_id:
                return None
            begin_attempt(session, current)
        return self._start(current)

    def _end_if_overdue(self, run: RunRow) -> bool:
        patience = self._plane.settings.silence_seconds
        progressed = run.progressed_at or run.queued_at
        last_sign = max(run.heard_at or progressed, self._listening_since)
        if run.status == Status.CANCELLING:
            if run.heard_at and now() - progressed < CANCEL_GRACE:
                return False
        elif (now() - last_sign).total_seconds() <= patience:
            return False
        reason = (
            f"the ServerApp has been silent for {patience:g} s"
            if run.heard_at
            else f"the run did not start within {patience:g} s. Is the executor running, with "
            "FEDDAG_API_URL and this API's FEDDAG_EXECUTOR_SECRET?"
        )
        if self._end(run, reason, interrupted=run.heard_at is not None) and run.flower_run_id:
            # If this fails, the ServerApp still stops when its next report is refused.
            with suppress(HubUnavailable, HubRefusal):
                self._plane.control.stop_run(run.flower_run_id)
        return True

    def _end(self, run: RunRow, reason: str, interrupted: bool = False) -> bool:
        """End an attempt. One that was `interrupted` through no fault of the run gets another."""
        most = self._plane.settings.max_restarts
        with self._unchanged(run) as (session, current):
            if current and current.status == Status.CANCELLING:
                move(session, current, Status.CANCELLED)
            elif current and interrupted and current.restarts < most:
                logger.warning("run %s starts again: %s", run.id, reason)
                restart(session, current, storable(reason), most)
            elif current:
                if interrupted:
                    reason += f". After {count(most, 'restart')}, it goes on only if it is resumed"
                logger.warning("run %s failed: %s", run.id, reason)
                move(session, current, Status.FAILED, storable(reason))
        return current is not None

    @contextmanager
    def _unchanged(self, seen: RunRow) -> Iterator[tuple[Session, RunRow | None]]:
        """Lock the run, unless the attempt that was `seen` has ended since."""
        same = RunRow.id == seen.id, RunRow.attempt == seen.attempt, RunRow.status.in_(ACTIVE)
        with self._plane.database.write() as session:
            yield session, session.scalar(select(RunRow).where(*same).with_for_update())
