"""The FastAPI application, and the process that serves it."""

import logging
import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from socket import socket
from threading import Thread
from types import FrameType
from typing import Any

import uvicorn
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from prometheus_client import CollectorRegistry

from feddag.api import pages, probes
from feddag.api.access import routes as access
from feddag.api.access.store import install_first_admin
from feddag.api.executor import routes as executor
from feddag.api.guard import Guard
from feddag.api.metrics import Certificates, DatabaseCollector, Latency
from feddag.api.migration import open_database
from feddag.api.plane import ControlPlane
from feddag.api.problems import ProblemDetails, answer_with_problems, documented
from feddag.api.runs import events, files
from feddag.api.runs import routes as runs
from feddag.api.runs.submission import submission_schemas
from feddag.api.scheduler import Scheduler
from feddag.api.settings import Settings
from feddag.api.sites import routes as sites
from feddag.api.specs import routes as specs
from feddag.errors import InputError
from feddag.server.control import Control
from feddag.version import __version__


def create_app(plane: ControlPlane) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="FedDAG",
        summary="Learn one causal graph from hospitals that cannot pool their data.",
        version=__version__,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.plane = plane
    app.state.registry = CollectorRegistry()
    app.state.registry.register(DatabaseCollector(plane.database))
    app.state.registry.register(Certificates(plane.settings.ca_file))
    refusals = documented(400, 401, 403, 413, 415, 422, 503)
    for resource in (runs, events, files, sites, access, specs):
        app.include_router(resource.router, responses=refusals)
    for part in (executor, probes, pages):
        app.include_router(part.router)
    answer_with_problems(app)
    app.add_middleware(Guard, most_bytes=plane.settings.max_body_bytes)
    app.add_middleware(Latency, registry=app.state.registry)
    _describe_run_spec(app)
    return app


def _describe_run_spec(app: FastAPI) -> None:
    """The route takes plain JSON, so that its refusals are worded as on the command line."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        schemas = document["components"]["schemas"]
        problem = ProblemDetails.model_json_schema(ref_template="#/components/schemas/{model}")
        schemas |= submission_schemas() | problem.pop("$defs") | {"ProblemDetails": problem}
        body = document["paths"]["/v1/runs"]["post"]["requestBody"]["content"]["application/json"]
        body["schema"] = {"$ref": "#/components/schemas/RunSpec"}
        return document

    app.openapi = openapi  # type: ignore[method-assign]


@contextmanager
def scheduling(plane: ControlPlane) -> Iterator[None]:
    thread = Thread(target=Scheduler(plane).run, name="scheduler", daemon=True)
    thread.start()
    try:
        yield
    finally:
        plane.stopping.set()
        plane.wake.set()
        thread.join()


class Server(uvicorn.Server):
    def __init__(self, plane: ControlPlane) -> None:
        config = uvicorn.Config(
            create_app(plane),
            host=plane.settings.host,
            port=plane.settings.port,
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=10,
        )
        super().__init__(config)
        self._plane = plane

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Stop, without uvicorn's raising the signal again before the scheduler has ended."""
        self._plane.stopping.set()
        self.force_exit, self.should_exit = self.should_exit, True

    @contextmanager
    def in_thread(self, listener: socket) -> Iterator[None]:
        """Serve beside the caller. Early requests wait in the listener's backlog."""
        thread = Thread(target=self.run, args=([listener],), name="api", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self.handle_exit(0, None)
            thread.join()


def serve(settings: Settings) -> None:
    """Run one replica until it is interrupted."""
    if settings.ca_file is None or not settings.ca_file.is_file():
        raise InputError("set FEDDAG_CA_FILE to the hub's ca.crt, or try `feddag up`")
    if settings.executor_secret is None:
        raise InputError("set FEDDAG_EXECUTOR_SECRET, to the same value as for the executor")
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    for chatty in ("httpx", "alembic", "uvicorn"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    with (
        closing(open_database(settings, wait=math.inf)) as database,
        Control(settings.superlink, settings.ca_file) as control,
    ):
        if settings.admin_token:
            install_first_admin(database, settings.admin_token.get_secret_value())
        plane = ControlPlane(settings, database, control)
        logging.info("serving on port %d", settings.port)
        with scheduling(plane):
            Server(plane).run()
