import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from feddag.cli.main import app
from feddag.errors import InputError
from feddag.graph.truth import read_truth, truth_from_edges
from feddag.lab.simulate import simulate
from feddag.spec.data import DataKeys
from feddag.spec.load import read_toml
from feddag.spec.run import parse_spec


def run(folder, sites, *options):
    keys = ["--set", f"num-clients={sites}", "--set", "num-samples=20"]
    arguments = ["simulate", *keys, "--output-dir", str(folder), *options]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0


def test_files_hold_the_simulation_exactly(tmp_path):
    run(tmp_path / "new", 2, "--set", "discrete-share=0.2")
    data = simulate(DataKeys(num_samples=20, discrete_share=0.2))
    for path, frame in zip(sorted(tmp_path.glob("new/*.csv")), data.frames(), strict=True):
        assert pd.read_csv(path, engine="pyarrow").to_dict() == frame.to_dict()
    for name in ("truth/edges.csv", "true_dag.npy"):
        assert (read_truth(tmp_path / "new" / name, data.variables) == data.truth).all()
    spec = parse_spec(read_toml(tmp_path / "new" / "discover.toml"))
    assert (truth_from_edges(spec.true_edges, data.variables) == data.truth).all()
    assert [column.levels for column in spec.columns.values()] == list(filter(None, data.levels))


def test_a_second_call_replaces_only_the_first_calls_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    run(tmp_path, 12)
    run(tmp_path, 2, "--format", "npy")
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        *("client_0.npy", "client_1.npy", "notes.txt", "simulation.json", "true_dag.npy", "truth")
    ]
    assert np.load(tmp_path / "client_1.npy").shape == (20, 10)


@pytest.mark.parametrize("name", ["site_1.csv", "site_9.csv", "truth/edges.csv", "simulation.json"])
def test_an_edited_or_foreign_file_is_never_lost(tmp_path, name):
    run(tmp_path, 2)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        run(tmp_path, 3)
    assert (tmp_path / name).read_text() == "mine" and not (tmp_path / "site_3.csv").exists()
