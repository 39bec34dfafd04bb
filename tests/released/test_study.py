import tomllib
from pathlib import Path

import pytest

import feddag
from feddag.lab.studies.storage import Storage
from feddag.lab.studies.study import open_study
from feddag.workbench.grids import csv_bytes
from tests.released.stores import RELEASE, unpack

BEST = (RELEASE / "study" / "best.toml").read_text()


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.delenv("FEDDAG_STUDY_STORAGE", raising=False)
    monkeypatch.chdir(tmp_path)
    unpack("study/s.db.gz", Path("studies/s.db"))


def trials():
    with open_study(Storage.of(), "s") as study:
        return study.rows()


def test_every_trial_is_read_and_the_best_exported(command):
    assert csv_bytes(trials()) == (RELEASE / "study" / "s_trials.csv").read_bytes()
    assert command("study", "export", "s", "--with-data") == (0, BEST, "")


def test_the_study_is_applied_and_resumed(command):
    spec = feddag.discover(num_nodes=4, num_samples=80, study_name="s").summary.spec
    assert spec["lr"] == tomllib.loads(BEST)["lr"]
    earlier = {row["trial"]: row["score"] for row in trials()}
    assert command("tune", "--workers", 1, "--study-name", "s", "--trials", 4)[0] == 0
    scores = {row["trial"]: row["score"] for row in trials()}
    assert scores.pop(3) is not None and scores == earlier
