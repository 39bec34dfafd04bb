"""What a run loads. import-linter cannot tell, since it counts imports inside functions."""

import subprocess
import sys

from tests.sites import patients

RUNS = """
import sys

import feddag
import feddag.flower.client_app
import feddag.node.loop
import feddag.server.app


def loaded():
    return sorted(name for name in sys.modules if name.startswith(("feddag.lab", "optuna")))


feddag.discover(sys.argv[1:], output_dir="result")
assert not loaded(), loaded()
feddag.discover(num_nodes=3, num_samples=50)
assert "feddag.lab.datasets" in loaded() and "feddag.lab.studies" not in loaded(), loaded()
"""


def test_a_run_loads_the_lab_only_for_what_its_spec_asks(tmp_path):
    for seed, name in enumerate(("a.csv", "b.csv")):
        patients(100, seed).to_csv(tmp_path / name, index=False)
    command = [sys.executable, "-c", RUNS, "a.csv", "b.csv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
