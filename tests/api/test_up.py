"""`feddag up` over several lives of one state folder."""

import os
import signal
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from feddag import discover
from feddag.client import Client
from tests.api.hub import wait_until
from tests.api.processes import feddag, up
from tests.stacks import simulate, stuck

pytestmark = pytest.mark.slow


def node_of(process, path):
    wanted = f"FEDERATED_DATA_PATH={path}\0".encode()
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    found = [pid for pid in children if wanted in Path(f"/proc/{pid}/environ").read_bytes()]
    return int(found[0]) if found else None


def test_a_revoked_site_stays_out_a_run_goes_on_and_a_node_is_always_started_again(tmp_path, capfd):
    files, state = [tmp_path / f"{name}.csv" for name in "abc"], tmp_path / ".feddag"
    simulate(files, num_nodes=4, num_samples=200)

    def names():
        return [site.name for site in client.sites()]

    with ExitStack() as held, up(tmp_path, *files), Client.connect(state) as client:
        feddag("hub", "revoke-site", "c", "--state-dir", state).check_returncode()
        assert feddag("hub", "sites", "--state-dir", state).stdout.split()[1::2] == ["a", "b"]
        stack = SimpleNamespace(site_folder=(state / "sites").joinpath)
        run = held.enter_context(
            stuck(stack, lambda: client.submit(exact=True), key=lambda run: run.id)
        )

    with up(tmp_path, *files), Client.connect(state) as client:
        assert "Site 'c' was revoked, and stays out" in capfd.readouterr().err
        assert names() == ["a", "b"]
        resumed = client.result(run.id)
        assert np.array_equal(resumed.weights, discover(files[:2], exact=True).weights)
        assert client.run(run.id).attempt == 2
        assert len(client.result(client.submit().id).summary.sites) == 2

    with up(tmp_path, *files, "--readmit", "c") as process, Client.connect(state) as client:
        assert names() == ["a", "b", "c"]
        for _ in range(4):
            os.kill(node := wait_until(lambda: node_of(process, files[0])), signal.SIGKILL)
            wait_until(lambda: not Path(f"/proc/{node}").exists())
        assert len(client.result(client.submit().id).summary.sites) == 3
