"""One API replica in a thread, with a SuperLink that only keeps lists and a hand-turned queue."""

import itertools
import socket
import time
from contextlib import ExitStack, closing
from dataclasses import replace

import httpx
import numpy as np
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from feddag.api.access.store import OPERATOR, Caller, Role, issue
from feddag.api.app import Server
from feddag.api.migration import open_database
from feddag.api.plane import ControlPlane
from feddag.api.scheduler import Scheduler
from feddag.api.settings import Settings
from feddag.federation.rounds import Round
from feddag.findings import Participant
from feddag.result import Edge, Result, Summary
from feddag.server.api_store import ApiStore, ExecutorSettings
from feddag.server.certificates import create_authority
from feddag.server.control import FlowerRun, HubUnavailable, RegisteredNode

EXECUTOR_SECRET = "an-executor-secret-for-tests"
HOSTILE = '<img src=x onerror="window.hacked=1">\'"\\\r\nX-Injected: 1\u2028{{7*7}}'


def public_key():
    key = ec.generate_private_key(ec.SECP256R1()).public_key()
    form = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    return key.public_bytes(*form).decode()


def kit_settings(folder):
    return {"hub": "hub.example.org:8443", "ca_file": create_authority(folder)}


def training_round(number):
    return Round(
        round=number, phase="train", h=2.0**-number, rho=3.0**number, alpha=0.5, loss=1 / number,
        edges=number, seconds=0.25, bytes=100,
    )  # fmt: skip


def small_result(names=("age", "dose", "died")):
    summary = Summary(
        variables=names,
        spec={"strategy": "search", "seed": 0, "form": "linear"},
        sites=(Participant(name="north", rows=60), Participant(name="south", rows=40)),
        rounds=2,
        stop_reason="converged",
        seconds=1.0,
        bytes=200,
        versions={"feddag": "0.1.0"},
        edges=(Edge(names[0], names[2], 0.5, True), Edge(names[1], names[2], -2.0, True)),
    )
    weights = np.array([[0, 0, 0.5], [0, 0, -2.0], [0, 0, 0]])
    return Result(summary, weights, (training_round(1), training_round(2)))


def wait_until(condition, seconds=60):
    """Return the first truthy value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


class ListLink:
    """Stands in for `Control`. test_stack.py runs the same code against a real SuperLink."""

    def __init__(self):
        self.started, self.registered, self.down = {}, {}, False
        self._ids = itertools.count(2**63)

    def _reach(self):
        if self.down:
            raise HubUnavailable("down")

    def start_run(self, spec, control_run, attempt):
        self._reach()
        run = FlowerRun(str(next(self._ids)), "pending", "", control_run, attempt)
        self.started[run.id] = run
        return run.id

    def stop_run(self, run_id, status="stopped", details=""):
        self._reach()
        self.started[run_id] = replace(self.started[run_id], status=status, details=details)

    def run(self, run_id):
        self._reach()
        return self.started.get(run_id)

    def runs(self, limit=None):
        self._reach()
        return list(self.started.values())[::-1][:limit]

    def nodes(self):
        self._reach()
        return list(self.registered.values())

    def register(self, name, key):
        self._reach()
        node = RegisteredNode(str(next(self._ids)), name, True, key)
        self.registered[node.id] = node
        return node.id

    def unregister(self, node_id):
        self._reach()
        del self.registered[node_id]


class Hub(ExitStack):
    def __init__(self, database_url, link=None, **settings):
        super().__init__()
        settings = Settings(database_url=database_url, executor_secret=EXECUTOR_SECRET, **settings)
        listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.link = link or ListLink()
        self.database = self.enter_context(closing(open_database(settings, upgrade=True)))
        self.plane = ControlPlane(settings, self.database, self.link)
        self.scheduler = Scheduler(self.plane)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.http = self.enter_context(
            httpx.Client(base_url=self.url, trust_env=False, verify=False, timeout=60)
        )
        self.tokens = {}
        self.enter_context(Server(self.plane).in_thread(listener))

    def populated(self):
        """Add a token per role, named after it, and two sites."""
        for role in Role:
            self.tokens[role] = issue(self.database, OPERATOR, Caller(name=role, role=role)).token
        for name in ("north", "south"):
            self.post("/v1/sites", json={"name": name, "public_key": public_key()})
        return self

    def call(self, method, path, role="admin", headers=None, **request):
        """`role` may also be a token, or None for no token."""
        bearer = {"Authorization": f"Bearer {self.tokens.get(role, role)}"} if role else {}
        return self.http.request(method, path, headers=bearer | (headers or {}), **request)

    def get(self, path, **request):
        return self.call("GET", path, **request)

    def post(self, path, **request):
        return self.call("POST", path, **request)

    def submit(self, role="researcher", **keys):
        return self.post("/v1/runs", role=role, json=keys).raise_for_status().json()["id"]

    def run(self, run_id):
        return self.get(f"/v1/runs/{run_id}").raise_for_status().json()

    def claim(self, run_id, secret=EXECUTOR_SECRET):
        """Act as the ServerApp of the run's current attempt."""
        run = self.run(run_id)
        settings = ExecutorSettings(api_url=self.url, executor_secret=secret, outage_seconds=0)
        return ApiStore(self.http, settings, run_id, run["attempt"], run["flower_run_id"] or "1")

    def begin(self, **keys):
        """Submit and start a run, and return its ServerApp's store."""
        run_id = self.submit(**keys)
        self.scheduler.tick()
        return self.claim(run_id)

    def complete(self, files, **keys):
        store = self.begin(**keys)
        for number in (1, 2):
            store.round(training_round(number))
        store.succeed(files)
        return store.key
