"""The messages between a ServerApp and the control plane."""

from typing import Literal

import httpx
from pydantic import BaseModel, Field

DIGEST_HEADER = "Query-Digest"
LONGEST_TEXT = 4000


class Claim(BaseModel):
    attempt: int
    flower_run: str = Field(pattern="^[0-9]{1,20}$")
    credential: str = Field(min_length=32)
    """Chosen by the ServerApp, so that it can repeat a claim whose reply was lost."""


class Claimed(BaseModel):
    """What earlier attempts stored."""

    journal: frozenset[int]
    rounds: int


class Standing(BaseModel):
    """The answer to a heartbeat."""

    wanted: bool
    revoked: frozenset[int]
    """The node ids of the sites that have been shut out."""


class Notice(BaseModel):
    text: str
    passing: str | None = None
    """The subject of a state that will pass, and is no part of the result."""


class Approvals(BaseModel):
    rules: dict[int, str | None]
    """By node id, the rule under which a site awaits its operator; None where it agreed."""
    only: str | None = None
    """The one rule that the sites judged, unless they judged all."""


class Ending(BaseModel):
    status: Literal["succeeded", "failed", "cancelled"]
    error: str | None = None
    files: tuple[str, ...] = ()


def unexpected(error: Exception, process: str, run: str) -> str:
    """A run's error for a fault of the hub. The exception's text is for the operator alone."""
    return (
        f"the hub failed unexpectedly ({type(error).__name__}); "
        f"the {process}'s log has the traceback, under run {run}"
    )


def storable(text: str) -> str:
    """Messages quote column names, which may hold the NUL that Postgres refuses."""
    return text[:LONGEST_TEXT].replace("\0", "\\0")


def refusal_text(response: httpx.Response) -> str:
    """The `detail` of a problem document; a proxy's own error page has none."""
    if response.headers.get("Content-Type") == "application/problem+json":
        return str(response.json()["detail"])
    return f"HTTP {response.status_code}"
