"""Privacy and lags from the command line, and through REST on real Flower processes."""

import numpy as np
import pytest
import tomli_w

from feddag import Result
from feddag.client import Client
from tests.api.processes import feddag, up
from tests.cohort.series.test_longitudinal import KEYS, TRUTH, clinics, pairs

pytestmark = pytest.mark.slow


def test_both_work_from_the_command_line_and_over_the_real_federation(tmp_path):
    files = [tmp_path / f"{name}.csv" for name in "ab"]
    for file, frame in zip(files, clinics(subjects=3000, steps=12), strict=False):
        frame.to_csv(file, index=False)
    bounds = {name: {"bounds": [-30, 30]} for name in ("dose", "pressure", "strain")}
    private = KEYS | {"epsilon": 8, "time_step": 7, "columns": bounds}
    runs = {"exact": KEYS | {"exact": True}, "private": private}
    for name, keys in runs.items():
        (tmp_path / "run.toml").write_text(tomli_w.dumps(keys))
        done = feddag(
            "discover", *files, "--config", "run.toml", "--output-dir", name, cwd=tmp_path
        )
        assert done.returncode == 0, done.stderr
        assert pairs(Result.load(tmp_path / name)) == TRUTH

    with up(tmp_path, *files), Client.connect(tmp_path / ".feddag") as client:
        exact, noisy = (client.result(client.submit(**keys).id) for keys in runs.values())
    assert np.array_equal(exact.weights, Result.load(tmp_path / "exact").weights)
    assert pairs(noisy) == TRUTH
    assert len(list(tmp_path.rglob("ledger.json"))) == 2
    assert "t \N{MINUS SIGN} 1" in (tmp_path / "exact" / "report.html").read_text()
