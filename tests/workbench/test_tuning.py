import json
import sqlite3
import time
import tomllib
from contextlib import closing
from pathlib import Path

import openpyxl
import optuna
import pytest

from feddag import discover
from feddag.errors import InputError
from feddag.lab.studies.storage import Storage
from feddag.lab.studies.study import open_study
from feddag.workbench import tuning
from feddag.workbench.verify import Verification
from tests.released.stores import unpack

DATA = {"num_nodes": 5, "num_samples": 100}
SMALL = "--set num-nodes=5 --set num-samples=100"
LINEAR = f"{SMALL} --set strategy=AS_FedDAG_linear --set num-rounds=8 --set it-fl=5"
TUNE = "tune --workers 1 --study-name s"


def rows(name="s", storage=None):
    with open_study(Storage.of(storage), name) as study:
        return sorted(study.rows(), key=lambda row: row["trial"])


def untimed(trials):
    return [trial | {"seconds": None} for trial in trials]


def test_a_study_is_tuned_shown_verified_exported_and_applied(feddag):
    assert "asl_sim5: 4 " in feddag(f"tune --workers 1 --trials 4 {LINEAR}").out
    trials = rows("asl_sim5")
    untuned = discover(**DATA, strategy="AS_FedDAG_linear", num_rounds=8, it_fl=5).metrics
    assert trials[0]["score"] == pytest.approx(untuned.f1 - 0.01 * untuned.shd)
    best = max(trials, key=lambda row: row["score"])
    assert best["rank"] == 1
    assert len(Path("studies/asl_sim5_trials.csv").read_text().splitlines()) == 5

    feddag("study export asl_sim5 --with-data --output run.toml")
    assert discover(**tomllib.loads(Path("run.toml").read_text())).metrics.f1 == best["f1"]
    assert "num-nodes" not in tomllib.loads(feddag("study export asl_sim5").out)
    feddag("study export asl_sim5 --output run.toml", status=2)

    summary = discover(num_nodes=4, num_samples=80, study_name="asl_sim5").summary
    assert (summary.spec["lr"], summary.spec["it-fl"]) == (best["lr"], 5)
    assert (summary.spec["study-trial"], len(summary.variables)) == (best["trial"], 4)
    keys = DATA | {"study_name": "asl_sim5", "strategy": "AS_FedDAG_linear"}
    summary = discover(**keys, lr=0.0123).summary
    assert (summary.spec["lr"], summary.spec["rho-init"]) == (0.0123, best["rho-init"])
    (notice,) = (text for text in summary.notices if "set these keys" in text)
    assert "rho-init" in notice and "lr," not in notice
    with pytest.raises(InputError, match="tuned AS_FedDAG_linear, not search"):
        discover(**keys | {"strategy": "search"})
    with pytest.raises(InputError, match="no study 'other'"):
        discover(**keys | {"study_name": "other"})

    checked = feddag("study verify asl_sim5 --top-k 1 --seeds 2 --workers 1")
    assert f"trial {best['trial']} seed 2: score=" in checked.err and "| sd" in checked.out
    feddag("study list --excel all.xlsx")
    assert openpyxl.load_workbook("all.xlsx")["trials"].max_row == 5


@pytest.mark.slow
def test_an_interrupted_study_ends_as_an_unbroken_one(feddag, monkeypatch):
    feddag(f"tune --workers 1 --study-name whole --trials 3 {LINEAR}")
    feddag(f"{TUNE} --trials 1 {LINEAR}")
    with monkeypatch.context() as patch:
        patch.setattr(tuning, "attempt", interrupt)
        feddag(f"{TUNE} --trials 3", status=130)
    assert rows()[1]["state"] == "running"
    feddag(f"{TUNE} --trials 3 {LINEAR}")
    assert untimed(rows()) == untimed(rows("whole"))
    assert "differs in 'seed'" in feddag(f"{TUNE} {LINEAR} --set seed=1", status=2).err


def interrupt(*_):
    raise KeyboardInterrupt


def test_a_trial_that_keeps_killing_its_worker_is_given_up(feddag, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tuning, "attempt", interrupt)
        for _ in range(tuning.MOST_STARTS):
            feddag(f"{TUNE} --trials 2 {SMALL}", status=130)
    feddag(f"{TUNE} --trials 2")
    assert [row["state"] for row in rows()] == ["fail", "complete"]


def test_a_collapsing_trial_is_pruned(feddag):
    keys = f"{SMALL} --set strategy=AS_FedDAG_linear --set it-fl=5 --set graph-thres=50"
    assert "no trial gave a graph" in feddag(f"{TUNE} --trials 1 {keys}", status=1).err
    assert [(row["state"], row["score"]) for row in rows()] == [("pruned", -0.5)]


def test_stress_searches_size_sites_and_heterogeneity():
    scale = {"num-nodes", "num-clients", "dirichletAlpha"}
    for strategy, searched in (
        ("GS_FedDAG", scale),
        ("AS_FedDAG_linear", scale - {"dirichletAlpha"}),
    ):
        design = tuning.design_study({"strategy": strategy, "num-samples": 50}, stress=True)
        assert design.space.keys() & scale == searched
        assert design.first.keys() == design.space.keys()


def test_unstable_trials_are_flagged():
    assert Verification(0, 0.8, {1: 0.78, 2: 0.82}).flag == ""
    assert "disagree" in Verification(0, 0.8, {1: 0.8, 2: 0.3}).flag
    assert "lucky" in Verification(0, 0.8, {1: 0.5, 2: 0.5}).flag
    assert "failed" in Verification(0, 0.8, {1: 0.8, 2: None}).flag


def test_unusable_studies_are_refused_and_left_alone(feddag):
    Path("studies").mkdir()
    Path("studies/junk.db").write_text("not a database, though long enough to be looked at" * 9)
    assert "cannot be used" in feddag("study show junk", status=1).err
    optuna.create_study(storage="sqlite:///studies/s.db", study_name="s").ask()
    assert "not made by" in feddag(f"{TUNE} {SMALL}", status=2).err
    assert "letters" in feddag(f"tune --study-name ../s {SMALL}", status=2).err
    assert "secret" not in feddag("study show s --storage mysql://a:secret@b/c", status=2).err


def test_a_study_of_a_later_format_is_refused(feddag):
    unpack("study/s.db.gz", Path("studies/s.db"))
    with closing(sqlite3.connect("studies/s.db")) as database:
        later = json.dumps({"format_version": 2})
        database.execute("UPDATE study_user_attributes SET value_json = ?", [later])
        database.commit()
    assert "newer feddag" in feddag("study show s", status=2).err


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["sqlite", "postgres"])
def test_two_workers_share_a_study_and_a_kill_loses_no_trial(backend, request, launch):
    storage = "studies"
    if backend == "postgres":
        storage = request.getfixturevalue("postgres").create_database()
    line = f"{TUNE} --storage {storage} --set num-nodes=12 --set num-samples=500 --trials"
    first, second = launch(f"{line} 1000"), launch(f"{line} 1000")
    told = [
        int(next(text for text in worker.stderr if text.startswith("[trial")).split()[1][:-1])
        for worker in (first, second)
    ]
    assert told[0] != told[1]
    with open_study(Storage.of(storage), "s") as study:
        earlier = len(study.optuna.trials)
        while not [t for t in study.optuna.trials[earlier:] if t.user_attrs == {"starts": 1}]:
            time.sleep(0.01)
    for worker in (first, second):
        worker.kill()
        worker.wait()
    before = rows(storage=storage)
    assert "running" in [row["state"] for row in before]

    total = len(before) + 2
    assert launch(f"{line} {total} --workers 2").wait() == 0
    after = rows(storage=storage)
    assert [row["state"] for row in after] == ["complete"] * total
    for old, new in zip(before, after, strict=False):
        kept = ("form", "mechanisms", *["score", "seconds"] * (old["state"] == "complete"))
        assert all(old[name] in (None, new[name]) for name in kept)
