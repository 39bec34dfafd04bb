"""Every refusal is an RFC 9457 problem document."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from feddag.api.database import OUTAGES
from feddag.errors import InputError
from feddag.server.control import HubRefusal, HubUnavailable
from feddag.spec.mistakes import SpecError, worded

MEDIA_TYPE = "application/problem+json"
RETRY_SOON = {"Retry-After": "2"}

logger = logging.getLogger(__name__)


class Fault(BaseModel):
    """A mistake in a run spec."""

    key: str = Field(examples=["columns"])
    path: list[str | int] = Field(
        description="The key, then names and positions within it.",
        examples=[["columns", "weight", "factor"]],
    )
    message: str = Field(examples=["key 'columns.weight.factor': must be greater than 0"])


def faults(error: SpecError) -> list[Fault]:
    return [
        Fault(key=str(each.place[0]), path=list(each.place), message=each.message)
        for each in error.mistakes
    ]


class ProblemDetails(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(examples=["unknown key 'stratgy'; did you mean 'strategy'?"])
    mistakes: list[Fault] | None = Field(None, description="Of a run spec, one by one.")


class Problem(HTTPException):
    """A refusal, whose `detail` tells the caller what to change."""


def problem_response(
    status: int,
    detail: str,
    headers: Mapping[str, str] | None = None,
    mistakes: list[Fault] | None = None,
) -> Response:
    body = ProblemDetails(
        title=HTTPStatus(status).phrase, status=status, detail=detail, mistakes=mistakes
    )
    return Response(body.model_dump_json(exclude_none=True), status, headers, MEDIA_TYPE)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI `responses` of a route's refusals."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}}
    return {s: {"description": HTTPStatus(s).phrase, "content": content} for s in statuses}


def answer_with_problems(app: FastAPI) -> None:
    known = (HTTPException, RequestValidationError, InputError, HubRefusal, HubUnavailable)
    for kind in (*known, *OUTAGES, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return problem_response(error.status_code, error.detail, error.headers)
        case RequestValidationError() if error.errors()[0]["loc"][0] == "path":
            return problem_response(404, "there is nothing with this id")
        case RequestValidationError():
            found = map(worded, error.errors()[:5])
            wrong = (f"{'.'.join(map(str, place))}: {words}" for place, words in found)
            return problem_response(422, "; ".join(wrong))
        case SpecError():
            return problem_response(422, str(error), mistakes=faults(error))
        case InputError():
            return problem_response(422, str(error))
        case HubRefusal():
            return problem_response(409, str(error))
        case HubUnavailable():
            return problem_response(503, "the SuperLink cannot be reached; try again", RETRY_SOON)
        case _ if isinstance(error, OUTAGES):
            logger.warning("the database is unavailable: %s", getattr(error, "orig", error))
            return problem_response(503, "the database is unavailable; try again", RETRY_SOON)
    # The traceback follows from the server, which does not name the request, and so the run.
    logger.error("%s %r failed: %s", request.method, request.url.path, type(error).__name__)
    return problem_response(500, "the server failed; its log has the details")
