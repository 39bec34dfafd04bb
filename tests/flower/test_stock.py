"""The same apps under Flower's own SuperNode, SuperLink and command line."""

import subprocess
from pathlib import Path

import pytest

from feddag.result import Result
from feddag.server.stack import HOST, LocalStack, Program, free_port
from tests.sites import audit_entries
from tests.stacks import ALLOW_EXACT, Study, assert_as_in_one_process, join, simulate

pytestmark = pytest.mark.slow


def add_stock_site(stack, name, data_path):
    environment = stack.site_environment(name, data_path, ALLOW_EXACT)
    arguments = [
        *("--superlink", stack.address, "--root-certificates", stack.ca_file),
        *("--auth-supernode-private-key", environment["FEDDAG_KEY_FILE"]),
        *("--host", HOST, "--port", str(free_port())),
    ]
    environment["FLWR_HOME"] = str(stack.site_folder(name) / "flower")
    stack.add_node(name, Program("flwr.supernode.cli:flower_supernode", arguments, environment))


def test_flwr_run_with_a_stock_node_beside_ours(tmp_path):
    files = [tmp_path / "ours.csv", tmp_path / "stock.csv"]
    edges = simulate(files, num_nodes=4, num_samples=500)
    truth = tmp_path / "truth.csv"
    truth.write_text("cause,effect\n" + "".join(f"{cause},{effect}\n" for cause, effect in edges))
    variables = {"OUTPUT_DIR": str(tmp_path / "out"), "TRUE_DAG_PATH": str(truth)}
    with LocalStack(tmp_path / "stack", executor_env=variables) as stack:
        stack.add_site("ours", files[0], ALLOW_EXACT)
        add_stock_site(stack, "stock", files[1])
        home = tmp_path / "home"
        home.mkdir()
        (home / "config.toml").write_text(
            f'[superlink.hub]\naddress = "{stack.address}"\nroot-certificates = "{stack.ca_file}"\n'
        )
        keys = 'form="linear" mechanisms="shared" exact=true'
        submitted = subprocess.run(
            ["flwr", "run", ".", "hub", "--run-config", keys],
            cwd=Path(__file__).parents[2],
            env={**stack.environment(), "FLWR_HOME": str(home)},
            capture_output=True,
            text=True,
        )
        assert stack.control.runs(), submitted.stdout + submitted.stderr
        run = stack.wait_for_run(stack.control.runs()[0].id)
    assert run.status == "completed", run.details
    result = Result.load(tmp_path / "out")
    assert_as_in_one_process(result, files, form="linear", mechanisms="shared")
    assert set(result.summary.true_edges) == set(edges)
    assert "Support" in {entry.query for entry in audit_entries(stack.site_folder("stock"))}


def test_our_nodes_under_flowers_own_superlink_and_superexec(tmp_path):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    simulate(files, num_nodes=4, num_samples=500)
    with LocalStack(tmp_path / "stack").use_stock_hub() as stack:
        join(stack, files)
        result = Study(stack, exact=True).result()
    assert_as_in_one_process(result, files)
    assert "[Fleet.PushMessages]" in stack.log_file("superlink").read_text()
