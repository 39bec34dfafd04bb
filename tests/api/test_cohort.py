"""A defined cohort through REST, on real Flower processes."""

import pytest

from feddag import Result
from feddag.client import Client
from tests.api.processes import up
from tests.sites import patients

pytestmark = pytest.mark.slow


def test_each_node_takes_its_own_keys(tmp_path):
    frames = [patients(400, seed) for seed in range(2)]
    frames[0].to_csv(tmp_path / "a.csv", index=False)
    export = frames[1].assign(dose=frames[1].dose * 1000).rename(columns={"dose": "mg"})
    export.to_csv(tmp_path / "b.csv", index=False)
    keys = {
        "where": ["age > 55"],
        "derive": {"load": "dose * age"},
        "at": {"b": {"columns": {"dose": {"from": "mg", "factor": 0.001}}}},
    }
    files = tmp_path / "a.csv", tmp_path / "b.csv"
    with up(tmp_path, *files), Client.connect(tmp_path / ".feddag") as client:
        run = client.submit(keys, analysis="describe", by="ward")
        result = client.result(run.id)
        assert Result.load(client.download(run.id, tmp_path / "out")).table == result.table
    means = {row.variable: row.mean for row in result.table if row.group == "all"}
    assert result.flow.eligible == pytest.approx(sum((f.age > 55).sum() for f in frames), abs=25)
    assert (means["dose"], means["load"]) == pytest.approx((5, 325), rel=0.05)
