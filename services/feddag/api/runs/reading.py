"""Reading runs, their rounds, events and files. Nothing here reads a journal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Executable, Row, bindparam, select

from feddag.api.database import Database
from feddag.api.paging import MOST_ITEMS, Listing, Page, Window
from feddag.api.problems import Problem
from feddag.api.runs.lifecycle import find, no_such_run
from feddag.api.schemas import FINISHED, Run, RunBrief
from feddag.api.tables import EventRow, FileRow, RoundRow, RunRow
from feddag.federation.rounds import Round

RUNS = Listing(RunBrief, RunRow.number, newest_first=True)
ROUNDS = Listing(Round, RoundRow.round, RoundRow.run_id == bindparam("run"))
RUN = select(
    *(c for c in RunRow.__table__.c if c.name in Run.model_fields), RunRow.last_event
).where(RunRow.id == bindparam("run"))
NOTICES = (
    select(EventRow.data, EventRow.event)
    .where(EventRow.run_id == bindparam("run"), EventRow.kind == "notice")
    .order_by(EventRow.event)
)
PROGRESS = select(RunRow.status, RunRow.last_event).where(RunRow.id == bindparam("run"))
FILE_NAMES = select(FileRow.name).where(FileRow.run_id == bindparam("run"))


@dataclass(frozen=True, order=True)
class StoredEvent:
    id: int
    kind: str
    json: str


def _one(database: Database, query: Executable, run_id: str) -> Row[Any]:
    if not (found := database.rows(query, run=run_id)):
        raise no_such_run(run_id)
    return found[0]


def get_run(database: Database, run_id: str) -> Run:
    row, notices = _one(database, RUN, run_id), database.rows(NOTICES, run=run_id)
    run = Run.model_validate(row._asdict())
    run.notices = [notice.data["text"] for notice in notices if "passing" not in notice.data]
    run.passing = list(passing_states(notices, row.last_event).values())
    if run.status in FINISHED:
        run.files = sorted(row.name for row in database.rows(FILE_NAMES, run=run_id))
    return run


def passing_states(notices: Sequence[Any], last_event: int) -> dict[str, str]:
    """The latest word on each subject. Any round or change of status ends them all."""
    by_event, states = {notice.event: notice.data for notice in notices}, {}
    while data := by_event.get(last_event):
        if "passing" in data and data["passing"] not in states:
            states[data["passing"]] = data["text"]
        last_event -= 1
    return states


def list_rounds(database: Database, run_id: str, window: Window) -> Page[Round]:
    page = ROUNDS.read(database, window, run=run_id)
    if not page.items:
        _one(database, PROGRESS, run_id)
    return page


def read_files(database: Database, run_id: str, *names: str) -> dict[str, bytes]:
    """Files of a finished run. Those of an unfinished one may be only partly uploaded."""
    with database.read() as session:
        if (status := find(session, run_id).status) not in FINISHED:
            raise Problem(409, f"run {run_id} is {status}, so it has no result yet")
        query = select(FileRow).where(FileRow.run_id == run_id, FileRow.name.in_(names))
        files = {file.name: file.content for file in session.scalars(query)}
    if missing := [name for name in names if name not in files]:
        raise Problem(404, f"run {run_id} ({status}) has no {missing[0]}")
    return files


def events_after(database: Database, run_id: str, last: int) -> list[StoredEvent] | None:
    """The next events in order; None once the run has finished and none is left."""
    run = _one(database, PROGRESS, run_id)
    if last >= run.last_event:
        return None if run.status in FINISHED else []
    with database.read() as session:
        # Both tables are read up to the same event, so that none is skipped between the reads.
        span = last + 1, min(run.last_event, last + MOST_ITEMS)
        others = select(EventRow).where(EventRow.run_id == run_id, EventRow.event.between(*span))
        rounds = select(RoundRow).where(RoundRow.run_id == run_id, RoundRow.event.between(*span))
        events = [
            StoredEvent(e.event, e.kind, to_json(e.data).decode()) for e in session.scalars(others)
        ]
        for row in session.scalars(rounds):
            figures = Round.model_validate(row, from_attributes=True)
            events.append(StoredEvent(row.event, "round", figures.model_dump_json()))
    return sorted(events)
