"""The hub's address, its runs and its sites, as callers see them."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from feddag.graph.metrics import Metrics

CONNECTION_FILE = "connection.json"


class Connection(BaseModel):
    """The content of the connection.json that `feddag up` writes."""

    url: str
    token: str


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    CANCELLING = "cancelling"
    CANCELLED = "cancelled"
    FAILED = "failed"
    SUCCEEDED = "succeeded"


ACTIVE = (Status.RUNNING, Status.CANCELLING)
FINISHED = (Status.CANCELLED, Status.FAILED, Status.SUCCEEDED)


class RunBrief(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str = Field(examples=["9f2c41d07be3a655"])
    name: str | None = Field(examples=["sepsis cohort"])
    status: Status
    strategy: str = Field(
        description="Of `discover`; for any other analysis, its name.", examples=["search"]
    )
    owner: str = Field(description="The name of the token that submitted the run.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    rounds: int = Field(description="Exchanges with the sites so far.")
    edges: int | None = Field(description="Edges of the final graph.")
    error: str | None = Field(description="Why the run failed.")


class Run(RunBrief):
    spec: dict[str, Any] = Field(
        description="Every key that bears on the run, with defaults filled in.",
        examples=[{"strategy": "search", "mechanisms": "auto", "form": "auto", "seed": 0}],
    )
    owner_id: str | None = Field(description="The id of the token that submitted the run.")
    attempt: int = Field(description="How often the run was started; a resume adds one.")
    flower_run_id: str | None
    bytes: int = Field(description="What all sites have uploaded so far.")
    stop_reason: str | None
    metrics: Metrics | None = Field(description="Present when the spec has `true-edges`.")
    notices: list[str] = []
    passing: list[str] = Field([], description="What it waits for now, such as an absent site.")
    files: list[str] = Field([], description="What can be fetched under `/v1/runs/{id}/`.")


class NewSite(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(min_length=1, max_length=100, examples=["north"])
    public_key: str = Field(
        max_length=2000,
        description="The OpenSSH line that `feddag site key` prints.",
        examples=["ecdsa-sha2-nistp384 AAAAE2VjZHNhLXNoYTItbmlzdHAzODQ..."],
    )


class Site(BaseModel):
    id: str
    name: str
    online: bool
    last_seen_at: datetime | None
    created_at: datetime
    node_id: str
    public_key: str
    revoked_at: datetime | None = None
    approval_rule: str | None = Field(
        None,
        description="Set if it refused the last run that it judged, until its operator approves.",
        examples=["partners-changed"],
    )
    approval_asked_at: datetime | None = None


class Kit(BaseModel):
    address: str = Field(description="The hub, as sites reach it.", examples=["hub.example:8443"])
    fingerprint: str = Field(description="SHA-256 of the authority's certificate.")
