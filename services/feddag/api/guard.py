"""What every request passes first: limits on its body, and headers for its response."""

import json
import re
from typing import Any

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from feddag.api.problems import Problem, problem_response

MOST_NESTING = 16  # a run spec needs 4
UNSTORABLE = re.compile("[\0\ud800-\udfff]")  # Postgres refuses these in text
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Guard:
    """Checks the JSON of every POST. The uploads, which are PUTs, have a limit of their own."""

    def __init__(self, app: ASGIApp, most_bytes: int) -> None:
        self._app = app
        self._most_bytes = most_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        if scope.get("method") != "POST":
            return await self._app(scope, receive, send_with_headers)
        request = Request(scope, receive)
        try:
            if body := await read_body(request, self._most_bytes):
                _check_json(body, request.headers.get("Content-Type", ""))
        except Problem as problem:
            refusal = problem_response(problem.status_code, problem.detail)
            return await refusal(scope, receive, send_with_headers)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send_with_headers)


async def read_body(request: Request, most: int) -> bytes:
    too_large = Problem(413, f"the body is larger than {most} bytes")
    if int(request.headers.get("Content-Length", 0)) > most:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > most:
                raise too_large
    except ClientDisconnect:
        raise Problem(400, "the body was cut off") from None
    return bytes(body)


def _check_json(body: bytes, content_type: str) -> None:
    if content_type.partition(";")[0].strip().lower() != "application/json":
        raise Problem(415, "send the body with the header 'Content-Type: application/json'")
    too_deep = Problem(422, f"the body is nested more than {MOST_NESTING} deep")
    try:
        level: list[Any] = [json.loads(body)]
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise Problem(400, f"the body is not JSON: {error}") from None
    for _ in range(MOST_NESTING + 1):
        below: list[Any] = []
        for value in level:
            if isinstance(value, str) and UNSTORABLE.search(value):
                raise Problem(422, "text cannot hold NUL or half of a surrogate pair")
            if isinstance(value, dict):
                below += [*value, *value.values()]
            elif isinstance(value, list):
                below += value
        level = below
    if level:
        raise too_deep
