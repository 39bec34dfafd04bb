"""The control plane on real Flower processes and a real Postgres."""

import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import pytest

from feddag import Result, discover
from feddag.client import Client
from feddag.lab.datasets import generate
from feddag.lab.example import TRUE_EFFECT
from feddag.lab.site_files import write_sites
from feddag.server.stack import SUPEREXEC, LocalStack, free_port
from feddag.spec.data import DataKeys
from tests.api.hub import EXECUTOR_SECRET, public_key, wait_until
from tests.api.processes import ADMIN_TOKEN, feddag, serve, up
from tests.postgres import Postgres, require
from tests.stacks import ALLOW_EXACT

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
# Long enough to be interrupted three times.
TRAINING = {"strategy": "AS_FedDAG_linear", "num_rounds": 40, "h_tol": 0, "warm_start": False}
TRAINING |= {"exact": True}


@pytest.fixture
def files(tmp_path):
    keys = DataKeys(num_clients=3, num_nodes=6, num_samples=200, graph_seed=1000, data_seed=1000)
    return write_sites(generate(keys), keys, tmp_path / "data")


def curl_examples():
    pages = (ROOT / "README.md").read_text() + (ROOT / "docs/api.md").read_text()
    blocks = re.findall(r"```(?:sh|bash)\n(.*?)```", pages, flags=re.DOTALL)
    return {block for block in blocks if "curl" in block and "W_final.npy" in block}


def processes_in(folder):
    """Every process of a stack has its folder in FLWR_HOME."""
    return subprocess.run(
        f"grep -lsF 'FLWR_HOME={folder}' /proc/[0-9]*/environ", shell=True, capture_output=True
    ).stdout.split()


def test_up_serves_the_curl_example_and_comes_back_with_its_history(postgres, files, tmp_path):
    require(shutil.which("curl") and shutil.which("jq"), "curl or jq")
    database_url, state = postgres.create_database(), tmp_path / ".feddag"
    assert curl_examples()
    with (
        up(tmp_path, *files, database_url=database_url) as process,
        Client.connect(state) as client,
    ):
        assert [site.online for site in client.sites()] == [True] * 3
        assert (state / "connection.json").stat().st_mode & 0o077 == 0
        for example in curl_examples():
            subprocess.run(["bash", "-euo", "pipefail", "-c", example], cwd=tmp_path, check=True)
            fetched = np.load(tmp_path / "W_final.npy")
            assert np.array_equal(fetched, client.result(next(iter(client.runs())).id).weights)
            (tmp_path / "W_final.npy").unlink()
        (done, *_) = client.runs()
        expected = client.result(done.id)
        assert expected.edges
        assert "another `feddag up`" in feddag("up", cwd=tmp_path).stderr
        assert (state / "connection.json").exists()
        interrupted = client.submit(**TRAINING | {"num_rounds": 10_000})
        next(event for event in client.events(interrupted.id) if event.kind == "round")
        assert processes_in(state)
    assert process.returncode == 0
    assert not (state / "connection.json").exists()
    assert processes_in(state) == []

    stranger = feddag(
        "up", "--port", 0, "--state-dir", tmp_path / "other", database_url=database_url
    )
    assert (stranger.returncode, "another hub" in stranger.stderr) == (2, True)

    with up(tmp_path, *files[:2], database_url=database_url), Client.connect(state) as client:
        assert [site.name for site in client.sites()] == ["site_1", "site_2"]
        assert client.result(done.id).edges == expected.edges
        resumed = client.wait(interrupted.id)
        assert any("was stopped during the run" in notice for notice in resumed.notices)
        assert resumed.error == "site 'site_3' was revoked by the hub's operator."
        fewer = client.result(client.submit(exact=True).id)
        assert np.array_equal(fewer.weights, discover(files[:2], exact=True).weights)


def test_faults_lose_no_run_and_no_round_and_start_nothing_twice(files, tmp_path):
    ports, files = [free_port(), free_port()], files[:2]
    urls = [f"http://127.0.0.1:{port}" for port in ports]
    executor = {"FEDDAG_API_URL": urls[0], "FEDDAG_EXECUTOR_SECRET": EXECUTOR_SECRET}
    with ExitStack() as running:
        enter = running.enter_context
        postgres = enter(Postgres())
        stack = enter(LocalStack(tmp_path / "stack", executor_env=executor))
        settings = {
            "database_url": postgres.create_database(),
            "superlink": stack.address,
            "ca_file": stack.ca_file,
            "executor_secret": EXECUTOR_SECRET,
            "max_running": 20,
        }
        for path in files:
            stack.add_site(path.stem, path, ALLOW_EXACT)
        feddag("migrate", **settings).check_returncode()
        replicas = [enter(serve(port, **settings)) for port in ports]
        clients = [enter(Client(url, ADMIN_TOKEN, patience=300)) for url in urls]
        stack.wait_for_sites()

        def kill_the_api():
            replicas[0].kill()
            enter(serve(ports[0], **settings))

        def crash_postgres():
            postgres.stop("immediate")
            with httpx.Client(base_url=urls[1], trust_env=False) as http:
                assert [http.get(path).status_code for path in ("healthz", "readyz")] == [200, 503]
                assert "feddag_database_up 0" in http.get("metrics").text
            time.sleep(20)
            postgres.start()

        def cancel_and_resume():
            assert len(stack.control.runs()) == 1
            assert clients[1].cancel(run.id).status == "cancelling"
            assert clients[1].wait(run.id).status == "cancelled"
            clients[1].resume(run.id)

        faults, seen = {2: crash_postgres, 5: kill_the_api, 9: cancel_and_resume}, []
        run = clients[1].submit(**TRAINING)
        for event in clients[0].events(run.id):
            if event.kind == "round":
                seen.append(event.data["round"])
                faults.pop(seen[-1], lambda: None)()
        result, expected = clients[1].result(run.id), discover(files, **TRAINING)
        assert not faults
        assert np.array_equal(result.raw_weights, expected.raw_weights)
        assert seen == [row.round for row in expected.rounds]
        assert [row.h for row in clients[1].rounds(run.id)] == [row.h for row in expected.rounds]
        assert [started.attempt for started in stack.control.runs()] == [2, 1]

        # Without an executor the runs stay on the SuperLink's list, where they can be counted.
        stack.kill(SUPEREXEC)

        def submit(number):
            key = "repeated" if number % 2 else f"own-{number}"
            return clients[number // 2 % 2].submit(idempotency_key=key).id

        with ThreadPoolExecutor(50) as pool:
            ids = set(pool.map(submit, range(50)))
        assert len(ids) == 26
        for run_id in sorted(ids, key=lambda run_id: clients[0].run(run_id).created_at):
            wait_until(lambda run_id=run_id: clients[0].run(run_id).flower_run_id)
            clients[1].cancel(run_id)
        assert sorted(started.control_run for started in stack.control.runs()[:-2]) == sorted(ids)

        site = clients[0].register_site("east", public_key())
        assert site.node_id in [node.id for node in stack.control.nodes()]
        clients[1].revoke_site("east")
        assert [node.name for node in stack.control.nodes()] == ["site_1", "site_2"]


def test_the_demo(tmp_path):
    demo = feddag("demo", cwd=tmp_path)
    assert demo.returncode == 0, demo.stderr
    graph, effect, trained = (
        Result.load(tmp_path / "results/demo" / name) for name in ("search", "effect", "GS_FedDAG")
    )
    assert graph.metrics.shd <= 1 and trained.metrics.skeleton_f1 > 0.8
    assert re.search(r"^treated o?-> sbp_after  -\d", demo.stdout, re.MULTILINE)

    # The sites' noise is secret, and so differs from one demo to the next.
    estimates = {each.method: each.estimate for each in effect.effects}
    assert abs(estimates["doubly-robust"] - TRUE_EFFECT) < 1.2 and estimates["crude"] > 0
    assert effect.verdict in demo.stdout

    h, rho = np.array(re.findall(r" h=(\S+) rho=(\S+)", demo.stderr), float).T
    assert h[-1] < 0.05 < h.max() and rho[-1] > rho[0]

    command, *arguments = demo.stdout.splitlines()[-1].split()
    expanded = [path for word in arguments for path in list(tmp_path.glob(word)) or [word]]
    suggested = feddag(*expanded, cwd=tmp_path)
    assert command == "feddag" and "sbp_before" in suggested.stdout, suggested.stderr
    assert processes_in(tmp_path) == []
