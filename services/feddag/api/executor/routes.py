"""`/internal`: the ServerApp's routes. No user's token opens them."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response

from feddag.api.access.callers import Bearer, is_secret, unauthorized
from feddag.api.executor import store
from feddag.api.executor.store import Reporter
from feddag.api.guard import read_body
from feddag.api.plane import Id, Plane
from feddag.api.problems import Problem
from feddag.federation.rounds import Round
from feddag.results.folder import FILES
from feddag.server.reports import (
    DIGEST_HEADER,
    Approvals,
    Claim,
    Claimed,
    Ending,
    Notice,
    Standing,
)

router = APIRouter(prefix="/internal/runs/{run_id}", include_in_schema=False)


def _executor(plane: Plane, secret: Bearer) -> None:
    if not is_secret(secret, plane.settings.executor_secret):
        raise unauthorized("this is not the API's FEDDAG_EXECUTOR_SECRET")


def _reporter(plane: Plane, credential: Bearer, run_id: Id) -> Reporter:
    reporter = Reporter(plane, run_id, credential)
    with plane.database.read() as session:
        reporter.check(session)
    return reporter


Holder = Annotated[Reporter, Depends(_reporter)]


async def _upload(_: Holder, plane: Plane, request: Request) -> bytes:
    """A large body is read only after its sender is known."""
    return await read_body(request, plane.settings.max_upload_bytes)


Upload = Annotated[bytes, Depends(_upload)]
Number = Annotated[int, Path(ge=0, lt=2**31)]


@router.post("/claim", dependencies=[Depends(_executor)])
def claim(plane: Plane, run_id: Id, request: Claim) -> Claimed:
    return store.claim(plane, run_id, request)


@router.post("/heartbeat")
def heartbeat(reporter: Holder) -> Standing:
    return reporter.heartbeat()


@router.post("/rounds", status_code=204)
def add_round(reporter: Holder, row: Round) -> None:
    reporter.add_round(row)


@router.post("/notices", status_code=204)
def add_notice(reporter: Holder, notice: Notice) -> None:
    reporter.add_notice(notice)


@router.post("/approvals", status_code=204)
def note_approvals(reporter: Holder, approvals: Approvals) -> None:
    reporter.note_approvals(approvals)


@router.get("/journal/{number}")
def read_sum(reporter: Holder, number: Number) -> Response:
    digest, total = reporter.read_sum(number)
    return Response(total, headers={DIGEST_HEADER: digest}, media_type="application/octet-stream")


@router.put("/journal/{number}", status_code=204)
def write_sum(
    reporter: Holder, number: Number, total: Upload, digest: Annotated[str, Query(max_length=128)]
) -> None:
    reporter.write_sum(number, digest, total)


@router.put("/files/{name}", status_code=204)
def write_file(reporter: Holder, name: str, content: Upload) -> None:
    if name not in FILES:
        raise Problem(404, f"a result has no file {name!r}")
    reporter.write_file(name, content)


@router.post("/finish", status_code=204)
def finish(reporter: Holder, plane: Plane, outcome: Ending) -> None:
    reporter.finish(outcome)
    plane.wake.set()
