"""`/runs`: submitting, listing and steering."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, Response

from feddag.api.access.callers import Researcher, Viewer
from feddag.api.paging import Page, Paging, as_json
from feddag.api.plane import Id, Plane
from feddag.api.problems import documented
from feddag.api.runs import commands, reading
from feddag.api.runs.search import Search
from feddag.api.runs.submission import EXAMPLES, read_submission
from feddag.api.schemas import Run, RunBrief
from feddag.federation.rounds import Round

router = APIRouter(prefix="/v1/runs", tags=["runs"], responses=documented(404))

IdempotencyKey = Annotated[
    str | None,
    Header(
        pattern="^[ -~]{1,255}$",
        description="A repeat with the same key and spec returns the first run.",
    ),
]


@router.post("", status_code=201, responses=documented(409, 429))
def submit_run(
    caller: Researcher,
    plane: Plane,
    response: Response,
    keys: Annotated[dict[str, Any], Body(openapi_examples=EXAMPLES)],
    idempotency_key: IdempotencyKey = None,
) -> Run:
    """Queue a run. The body is the run spec; `{}` asks all sites with the default strategy."""
    spec = read_submission(keys, plane)
    run_id, repeated = commands.submit(plane, caller, spec, idempotency_key)
    response.headers["Location"] = f"/v1/runs/{run_id}"
    if repeated:
        response.headers["Idempotent-Replayed"] = "true"
    return reading.get_run(plane.database, run_id)


@router.get("", response_model=Page[RunBrief])
def list_runs(search: Search, plane: Plane, window: Paging) -> Response:
    """Newest first."""
    return as_json(reading.RUNS.read(plane.database, window, *search))


@router.get("/{run_id}", response_model=Run)
def show_run(_: Viewer, plane: Plane, run_id: Id) -> Response:
    return as_json(reading.get_run(plane.database, run_id))


@router.get("/{run_id}/rounds", response_model=Page[Round])
def list_rounds(_: Viewer, plane: Plane, run_id: Id, window: Paging) -> Response:
    return as_json(reading.list_rounds(plane.database, run_id, window))


@router.post("/{run_id}/cancel", responses=documented(409))
def cancel_run(caller: Researcher, plane: Plane, run_id: Id) -> Run:
    """A running run is `cancelling` until its sites are free."""
    commands.cancel(plane, caller, run_id)
    return reading.get_run(plane.database, run_id)


@router.post("/{run_id}/resume", responses=documented(409, 429))
def resume_run(caller: Researcher, plane: Plane, run_id: Id) -> Run:
    """Queue a failed or cancelled run again. It goes on from its last stored sum."""
    commands.resume(plane, caller, run_id)
    return reading.get_run(plane.database, run_id)


@router.delete("/{run_id}", status_code=204, responses=documented(409))
def delete_run(caller: Researcher, plane: Plane, run_id: Id) -> None:
    """Delete a finished run with its rounds, files and journal."""
    commands.remove(plane, caller, run_id)
