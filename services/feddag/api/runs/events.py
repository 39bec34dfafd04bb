"""`/runs/{id}/events`. The stream is read from the database, so any replica can continue it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Header, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from feddag.api.access.callers import Bearer, Viewer
from feddag.api.access.store import identify
from feddag.api.database import OUTAGES
from feddag.api.plane import ControlPlane, Id, Plane
from feddag.api.problems import Problem, documented
from feddag.api.runs.reading import events_after

FASTEST_POLL, SLOWEST_POLL = 0.03, 0.25
CHECK_SECONDS = 5  # a sign of life keeps proxies from closing the stream
MEDIA_TYPE = "text/event-stream"
EXAMPLE = 'id: 3\nevent: round\ndata: {"round":1,"phase":"describe","seconds":0.4,"bytes":912}\n\n'

router = APIRouter(prefix="/v1", tags=["runs"])


@router.get(
    "/runs/{run_id}/events",
    response_class=Response,
    responses={
        200: {"content": {MEDIA_TYPE: {"example": EXAMPLE}}},
        204: {"description": "The run has finished, and no event is left."},
        **documented(404),
    },
)
def follow_run(
    _: Viewer,
    plane: Plane,
    token: Bearer,
    run_id: Id,
    last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0,
) -> Response:
    """Server-sent events `status`, `round` and `notice`, from the start until the run finishes."""
    if events_after(plane.database, run_id, last_event_id) is None:
        return Response(status_code=204)  # tells a browser not to reconnect
    unbuffered = {"X-Accel-Buffering": "no"}
    return StreamingResponse(
        _stream(plane, token, run_id, last_event_id), 200, unbuffered, MEDIA_TYPE
    )


async def _stream(plane: ControlPlane, token: str, run_id: str, last: int) -> AsyncIterator[str]:
    checked = heard = time.monotonic()
    # On an outage or a deleted run the stream ends; the client learns why when it reconnects.
    with suppress(Problem, *OUTAGES):
        while not plane.stopping.is_set():
            events = await run_in_threadpool(events_after, plane.database, run_id, last)
            if events is None:
                return
            if events:
                last, heard = events[-1].id, time.monotonic()
                yield "".join(f"id: {e.id}\nevent: {e.kind}\ndata: {e.json}\n\n" for e in events)
            else:  # the next event is likeliest soon after the last
                lull = time.monotonic() - heard
                await asyncio.sleep(min(max(FASTEST_POLL, lull / 8), SLOWEST_POLL))
            if time.monotonic() - checked > CHECK_SECONDS:
                checked = time.monotonic()
                if not await run_in_threadpool(identify, plane.database, token):
                    return
                yield ": alive\n\n"
