"""Prometheus metrics. Those of runs and sites come from the database, so replicas agree."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from prometheus_client import CollectorRegistry, Histogram
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric
from prometheus_client.registry import Collector
from sqlalchemy import bindparam, func, select
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from feddag.api.database import OUTAGES, Database
from feddag.api.schemas import ACTIVE, FINISHED, Status
from feddag.api.sites.store import LIVE, ONLINE
from feddag.api.tables import RunRow, SiteRow, now
from feddag.errors import InputError
from feddag.server.certificates import expiry

JUST_FINISHED = timedelta(minutes=15)
MOST_FINISHED_RUNS = 20
FIGURES = {
    "round": ("round", "The latest round."),
    "h": ("h", "The latest value of the acyclicity constraint."),
    "rho": ("rho", "The latest penalty weight."),
    "alpha": ("alpha", "The latest Lagrange multiplier."),
    "loss": ("loss", "The latest loss."),
    "score": ("score", "The latest score of the search."),
    "edges": ("edges", "The latest number of edges."),
    "seconds": ("round_seconds", "How long the latest round took."),
    "bytes": ("round_bytes", "What all sites uploaded in the latest round."),
}
METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "DELETE"})

RECENT = RunRow.finished_at > bindparam("since", callable_=lambda: now() - JUST_FINISHED)
COUNTS = select(RunRow.status, func.count().label("runs")).group_by(RunRow.status)
RECENT_COUNTS = COUNTS.where(RECENT)
_SHOWN = select(
    *RunRow.__table__.c["id", "name", "strategy", "status", "latest", "bytes", "progressed_at"]
)
_LATEST = _SHOWN.where(RECENT).order_by(RunRow.finished_at.desc()).limit(MOST_FINISHED_RUNS)
CURRENT_RUNS = _SHOWN.where(RunRow.status.in_(ACTIVE)).union_all(select(_LATEST.subquery()))
PRESENCE = select(SiteRow.name, ONLINE.label("online")).where(LIVE)


@dataclass(frozen=True, eq=False)
class DatabaseCollector(Collector):
    database: Database

    def collect(self) -> Iterator[Metric]:
        try:
            found = [*_counts(self.database), *_runs(self.database), *_sites(self.database)]
        except OUTAGES:
            found = []
        yield Gauge("feddag_database_up", "Whether the database answers.", value=bool(found))
        yield from found


def _counts(database: Database) -> Iterator[Metric]:
    for name, text, query, statuses in (
        ("feddag_runs", "Runs by status.", COUNTS, tuple(Status)),
        ("feddag_runs_just_finished", "Ended in the last 15 minutes.", RECENT_COUNTS, FINISHED),
    ):
        gauge = Gauge(name, text, labels=["status"])
        counts = {row.status: row.runs for row in database.rows(query)}
        for status in statuses:
            gauge.add_metric([status], counts.get(status, 0))
        yield gauge


def _runs(database: Database) -> Iterator[Metric]:
    runs = database.rows(CURRENT_RUNS)

    def gauge(name: str, text: str, values: Sequence[float | None]) -> Gauge:
        family = Gauge(f"feddag_run_{name}", text, labels=["run", "strategy"])
        for run, value in zip(runs, values, strict=True):
            if value is not None:
                family.add_metric([run.id, run.strategy], value)
        return family

    for key, (name, text) in FIGURES.items():
        yield gauge(name, text, [run.latest.get(key) for run in runs])
    yield gauge("bytes", "What all sites have uploaded.", [run.bytes for run in runs])
    yield gauge("active", "1 until the run has ended.", [run.status in ACTIVE for run in runs])
    yield gauge(
        "progress_timestamp_seconds",
        "When the run last gave a round or changed its status.",
        [run.progressed_at.timestamp() if run.progressed_at else None for run in runs],
    )
    info = Gauge("feddag_run_info", "A run's name and status.", labels=["run", "name", "status"])
    for run in runs:
        info.add_metric([run.id, run.name or "", run.status], 1)
    yield info


def _sites(database: Database) -> Iterator[Metric]:
    sites = {row.name: row.online for row in database.rows(PRESENCE)}
    each = Gauge("feddag_site_online", "Whether a registered site is online.", labels=["site"])
    for name, online in sites.items():
        each.add_metric([name], online)
    yield each
    yield Gauge("feddag_sites_online", "Sites that are online.", value=sum(sites.values()))


@dataclass(frozen=True, eq=False)
class Certificates(Collector):
    """The authority, and those of its certificates that lie beside it."""

    ca_file: Path | None

    def collect(self) -> Iterator[Metric]:
        gauge = Gauge(
            "feddag_certificate_expiry_timestamp_seconds",
            "When a certificate ends; 0 if it cannot be read.",
            labels=["certificate"],
        )
        if self.ca_file:
            issued = {n: self.ca_file.with_name(f"{n}.pem") for n in ("gateway", "superlink")}
            present = {name: path for name, path in issued.items() if path.exists()}
            for name, path in {"authority": self.ca_file, **present}.items():
                try:
                    gauge.add_metric([name], expiry(path).timestamp())
                except InputError:
                    gauge.add_metric([name], 0)
        yield gauge


class Latency:
    """Times each request up to its headers, so that a long event stream is not a slow answer."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._seconds = Histogram(
            "feddag_http_request_seconds",
            "Time to the response's headers, at this replica.",
            ["method", "route", "status"],
            buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                # Labels never come from the caller, who could otherwise add series without end.
                method = scope["method"] if scope["method"] in METHODS else "other"
                route = getattr(scope.get("route"), "path", "other")
                series = self._seconds.labels(method, route, message["status"])
                series.observe(time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, timed)
