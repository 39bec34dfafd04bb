import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import feddag
from tests.studies import simulated


def test_files_of_any_format_and_spelling_give_the_graph_of_the_frames(command, tmp_path):
    frames, _ = simulated()
    frames[0].to_csv("a.csv", index=False)
    frames[1].iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()}").to_excel(
        "b.xlsx", index=False
    )
    frames[2].to_parquet("c.parquet")
    code, out, progress = command("discover", "a.csv", "b.xlsx", "c.parquet")
    assert code == 0
    assert "->" in out
    assert "[round 1]" in progress
    (saved,) = tmp_path.glob("results/*/W_final.npy")
    np.testing.assert_allclose(np.load(saved), feddag.discover(frames).weights)


def test_one_file_is_split_as_the_environment_says(command, monkeypatch, tmp_path):
    frames, truth = simulated()
    pd.concat(frames).to_csv("all.csv", index=False)
    pd.DataFrame(truth, columns=["cause", "effect"]).to_csv("truth.csv", index=False)
    for name, value in (("CENTRALIZED_DATA_PATH", "all.csv"), ("TRUE_DAG_PATH", "truth.csv")):
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("OUTPUT_DIR", "out")
    assert (
        command("discover", "--set", "num-clients=3", "--set", "partition-scheme=unequal")[0] == 0
    )
    summary = json.loads((tmp_path / "out/result.json").read_text())
    assert [site["rows"] for site in summary["sites"]] == [250, 500, 750]
    assert summary["metrics"]["class_shd"] == 0


def test_a_folder_of_arrays_is_read_with_its_true_graph(command):
    assert (
        command("simulate", "--format", "npy", "--set", "num-samples=2000", "--output-dir", "d")[0]
        == 0
    )
    settings = [
        "--set",
        "data-dir=d",
        "--set",
        "true-dag-path=d/true_dag.npy",
        "--set",
        "exclude=['x3']",
    ]
    code, out, _ = command("discover", *settings)
    assert code == 0
    assert "among 9 variables, from 4000 rows at 2 sites" in out
    assert "SHD=" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no data"),
        (["absent.csv"], "absent.csv"),
        (["absent.csv", "--set", "num-nodes=5"], "files and 'num-nodes'"),
        (["--set", "seed"], "KEY=VALUE"),
        (["--config", "absent.toml"], "absent.toml"),
        (["--set", "dataset=simulation", "--set", "tiers=[['x0'], ['x77']]"], "Did you mean 'x7'"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(command, tmp_path, arguments, message):
    code, _, error = command("discover", *arguments)
    assert code == 2
    assert message in error.splitlines()[-1]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [(["--help"], "numpy"), (["discover", "--set", "dataset=simulation"], "torch")],
)
def test_heavy_libraries_load_only_where_they_are_used(arguments, heavy, tmp_path):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "feddag", *arguments],
        cwd=tmp_path,
        env=os.environ,
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert heavy not in imported


def test_help_explains_an_argument(command):
    assert "A result folder." in command("report", "--help")[1]


def test_help_gives_a_default_in_plain_brackets(command):
    assert "  [default: .feddag]" in command("up", "--help")[1]


def test_the_version(command):
    assert command("--version") == (0, f"feddag {feddag.__version__}\n", "")


def test_the_manual_lists_the_keys_of_this_version(command):
    manual = Path(__file__).parents[2] / "docs" / "run-spec.md"
    assert manual.read_text().endswith(command("keys")[1])
