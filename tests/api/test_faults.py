"""Each process of a hub on Postgres is killed in the middle of a round of two runs."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psycopg
import pytest

from feddag import discover
from feddag.client import Client
from feddag.errors import InputError
from feddag.flower.routes import HOLD_SECONDS
from feddag.server.stack import SUPEREXEC, SUPERLINK, LocalStack, free_port
from tests.api.hub import EXECUTOR_SECRET, wait_until
from tests.api.processes import ADMIN_TOKEN, feddag, serve
from tests.postgres import Postgres
from tests.stacks import TRAINING, assert_each_round_was_released_once, join, simulate, stuck

pytestmark = pytest.mark.slow
STUDIES = (({}, 1), (TRAINING, 4))  # the keys, and the rounds to let pass


class RealHub(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.files = [folder / "a.csv", folder / "b.csv"]
        simulate(self.files, num_nodes=5, num_samples=300)
        self.port = free_port()
        url = f"http://127.0.0.1:{self.port}"
        executor = {"FEDDAG_API_URL": url, "FEDDAG_EXECUTOR_SECRET": EXECUTOR_SECRET}
        self.postgres = self.enter_context(Postgres())
        self.stack = self.enter_context(LocalStack(folder / "stack", executor_env=executor))
        self.settings = {
            "database_url": self.postgres.create_database(),
            "superlink": self.stack.address,
            "ca_file": self.stack.ca_file,
            "executor_secret": EXECUTOR_SECRET,
        }
        join(self.stack, self.files)
        feddag("migrate", **self.settings).check_returncode()
        self.start_api()
        self.client = self.enter_context(Client(url, ADMIN_TOKEN, patience=300))
        wait_until(self.client.sites)
        # Only these sites can repeat their noise, and they must do so whatever is killed.
        self.expected = [
            self.client.result(self.client.submit().id),
            discover(self.files, **TRAINING),
        ]

    def start_api(self):
        self.api = self.enter_context(serve(self.port, **self.settings))

    def stuck(self, keys, after=1):
        return stuck(self.stack, lambda: self.client.submit(**keys), after, lambda r: r.id)


def children(pid):
    files = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for file in files for child in file.read_text().split()]


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with RealHub(tmp_path_factory.mktemp("hub")) as hub:
        yield hub


def a_node(hub):
    hub.stack.kill("b")
    hub.stack.launch("b")


def the_superlink(hub):
    hub.stack.kill(SUPERLINK)
    hub.stack.launch(SUPERLINK)


def the_api(hub):
    hub.api.kill()
    hub.api.wait()
    hub.start_api()


def postgres(hub):
    hub.postgres.stop("immediate")
    hub.postgres.start()


def the_server_apps(hub):
    apps = [app for pid in children(hub.stack.processes[SUPEREXEC].pid) for app in children(pid)]
    assert len(apps) >= len(STUDIES)
    for app in apps:
        os.kill(app, signal.SIGKILL)


def the_superlink_with_its_state(hub):
    hub.stack.kill(SUPERLINK)
    for file in hub.stack.folder.glob("superlink.db*"):
        file.unlink()
    hub.stack.launch(SUPERLINK)


def the_whole_hub(hub):
    """It comes back in the worst order: each process before what it needs."""
    hub.api.kill()
    for name in (SUPEREXEC, SUPERLINK):
        hub.stack.kill(name)
    hub.postgres.stop("immediate")
    said = hub.stack.log_file(SUPEREXEC).read_text().count("waiting for the SuperLink")
    hub.stack.launch(SUPEREXEC)
    log = hub.stack.log_file(SUPEREXEC)
    with ThreadPoolExecutor(1) as pool:
        api = pool.submit(hub.start_api)
        wait_until(lambda: log.read_text().count("waiting for the SuperLink") > said, 180)
        hub.postgres.start()
        api.result()
    hub.stack.launch(SUPERLINK)


@pytest.mark.parametrize(
    ("kill", "attempts"),
    [
        (a_node, 1),
        (the_superlink, 1),
        (the_api, 1),
        (postgres, 1),
        (the_server_apps, 2),
        (the_superlink_with_its_state, 2),
        (the_whole_hub, 2),
    ],
)
def test_both_runs_go_on_by_themselves_to_the_same_graph(hub, kill, attempts):
    with ExitStack() as held:
        runs = [held.enter_context(hub.stuck(*study)) for study in STUDIES]
        kill(hub)
    for run, expected in zip(runs, hub.expected, strict=True):
        result = hub.client.result(run.id)
        assert np.array_equal(result.weights, expected.weights)
        assert [row.h for row in hub.client.rounds(run.id)] == [row.h for row in expected.rounds]
        assert hub.client.run(run.id).attempt == attempts
        assert_each_round_was_released_once(hub.stack, run.id)


def test_an_unexpected_failure_is_in_the_executors_log(hub):
    with hub.stuck({}) as run:
        hub.stack.kill(SUPEREXEC, signal.SIGTERM)
        with psycopg.connect(hub.settings["database_url"]) as database:
            database.execute("UPDATE journal SET total = 'a detail' WHERE number = 0")
    hub.stack.launch(SUPEREXEC)
    error = hub.client.wait(run.id).error
    assert error.endswith(f"the executor's log has the traceback, under run {run.id}")
    assert "a detail" not in error
    _, logged = hub.stack.log_file(SUPEREXEC).read_text().split(f"{run.id} failed unexpectedly\n")
    assert logged.startswith("Traceback") and "a detail" in logged


def test_revoking_a_site_fails_its_run_while_another_site_still_computes(hub):
    with hub.stuck({}) as run:
        hub.client.revoke_site("a")
        wait_until(lambda: hub.client.run(run.id).status == "failed")
    error = hub.client.run(run.id).error
    assert error == "site 'a' was revoked by the hub's operator."
    log = hub.stack.log_file(SUPEREXEC)
    wait_until(lambda: f"run {run.id} has failed: {error}" in log.read_text())


def test_an_idle_hub_is_silent_even_with_a_revoked_node_at_its_door(hub):
    def logs():
        return [hub.stack.log_file(name).read_text() for name in hub.stack.processes]

    with suppress(InputError):
        hub.client.revoke_site("a")
    wait_until(lambda: "does not admit" in hub.stack.log_file("a").read_text().splitlines()[-1])
    wait_until(lambda: all(run.finished for run in hub.stack.control.runs()))
    time.sleep(1)
    before = logs()
    time.sleep(2 * HOLD_SECONDS + 1)
    assert logs() == before
