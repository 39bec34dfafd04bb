"""What every analysis that gives a table gets from the run around it."""

import csv
import json

import pytest
from typer.testing import CliRunner

import feddag
from feddag import InputError, Result, RunError
from feddag.analyses.catalogue import TABULAR
from feddag.cli.analyse import COMMANDS
from feddag.cli.main import app
from feddag.client import Client
from feddag.result import TABLE_RESULTS
from feddag.results.folder import OWN_FILES
from feddag.spec.keys import ANALYSES
from tests.api.hub import Hub
from tests.sites import patients, three_sites

FRAMES = [patients(100, seed) for seed in range(2)]


@pytest.fixture(scope="module")
def described():
    return feddag.describe(FRAMES)


def test_every_analysis_is_plugged_in_everywhere():
    assert set(ANALYSES) == set(OWN_FILES) == set(COMMANDS) == {"discover", *TABULAR}
    assert set(TABULAR) == set(TABLE_RESULTS)
    assert all(callable(getattr(feddag, name)) for name in ANALYSES)


def test_a_folder_loads_as_what_was_saved(described, tmp_path):
    folder = described.save(tmp_path / "out")
    names = {path.name for path in folder.iterdir()}
    assert names == {"table1.csv", "result.json", "rounds.csv", "report.html"}
    loaded = Result.load(folder)
    assert (loaded.table, loaded.rounds) == (described.table, described.rounds)
    assert loaded.files() == described.files()
    with (folder / "table1.csv").open() as file:
        for row, item in zip(csv.DictReader(file), described.table, strict=True):
            assert all(hasattr(item, column) for column in row)


def test_a_result_replaces_that_of_another_analysis_but_no_file_of_the_user(described, tmp_path):
    graph = feddag.discover(FRAMES, form="linear")
    graph.save(tmp_path)
    described.save(tmp_path)
    assert not (tmp_path / "edges.csv").exists()
    graph.save(tmp_path)
    assert not (tmp_path / "table1.csv").exists()
    (tmp_path / "table1.csv").write_text("the paper's")
    graph.save(tmp_path)
    with pytest.raises(InputError, match=r"table1\.csv would be overwritten"):
        described.save(tmp_path)
    assert (tmp_path / "table1.csv").read_text() == "the paper's"


def test_one_file_serves_every_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in zip("ab", FRAMES, strict=True):
        frame.to_csv(f"{name}.csv", index=False)
    (tmp_path / "study.toml").write_text('analysis = "discover"\nstability = 5')
    words = ["describe", "a.csv", "b.csv", "--config", "study.toml", "--output-dir", "out"]
    done = CliRunner().invoke(app, words)
    assert "pressure" in done.stdout
    stored = json.loads((tmp_path / "out" / "result.json").read_text())
    assert stored["spec"]["analysis"] == "describe"
    assert not {"stability", "strategy"} & stored["spec"].keys()
    assert any("does not use were ignored: 'stability'" in notice for notice in stored["notices"])
    assert CliRunner().invoke(app, ["report", "out"]).exit_code == 0
    refused = CliRunner().invoke(app, ["export", "out", "--format", "dot"])
    assert "holds no graph" in str(refused.exception)
    refused = CliRunner().invoke(app, [*words, "--set", "analysis=discover"])
    assert "but 'describe' was called" in str(refused.exception)


def test_the_hub_stores_and_serves_it(described, tmp_path):
    with Hub(f"sqlite:///{tmp_path}/hub.db") as hub:
        run = hub.populated().complete(described.files(), analysis="describe")
        shown = hub.run(run)
        assert (shown["status"], shown["strategy"], shown["edges"]) == (
            "succeeded",
            "describe",
            None,
        )
        assert hub.get(f"/v1/runs/{run}/table1.csv").content == described.files()["table1.csv"]
        assert hub.get(f"/v1/runs/{run}/graph").status_code == 404
        with Client(hub.url, hub.tokens["viewer"]) as client:
            assert client.result(run).table == described.table
            assert (client.download(run, tmp_path / "out") / "table1.csv").exists()


def test_real_sites_answer_and_a_run_resumes(tmp_path):
    hub = three_sites(tmp_path)
    first = hub.discover(analysis="describe")
    assert hub.discover(resume="1", analysis="describe").table == first.table


@pytest.mark.parametrize(
    ("policy", "allowed"),
    [
        ({"analyses": ["discover"]}, False),
        ({"strategies": ["search"]}, False),
        ({"strategies": [], "analyses": ["describe"]}, True),
    ],
)
def test_a_policy_refuses_what_its_operator_did_not_choose(tmp_path, policy, allowed):
    hub = three_sites(tmp_path)
    hub.sites["b"].set_policy(**policy)
    if allowed:
        assert hub.discover(analysis="describe").table
    else:
        with pytest.raises(RunError, match="'analyses'"):
            hub.discover(analysis="describe")
        assert not hub.sites["b"].releases()
