"""The limits of docs/data.md, through each interface. tests/api has those of a request."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w

import feddag
from feddag.tables import limits
from tests.sites import Hub, patients

LEVELS = {"columns": {"age": {"kind": "categorical"}}}
CASES = {
    "rows": (patients(301, 0), {}, "more than 300 rows"),
    "columns": (pd.DataFrame(np.eye(20, 5001)).add_prefix("c"), {}, "5,001 columns"),
    "lags": (pd.DataFrame(np.eye(80, 100)).add_prefix("c"), {"lags": 50}, "5,100 columns with"),
    "levels": (patients(200, 0), LEVELS, "column 'age': more than 100 levels"),
}
each_case = pytest.mark.parametrize(("frame", "keys", "message"), CASES.values(), ids=CASES)


@pytest.fixture
def few_rows(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 300)


@each_case
def test_python(few_rows, frame, keys, message):
    with pytest.raises(feddag.InputError, match=message):
        feddag.discover([frame, frame], **keys)


@each_case
def test_command(few_rows, command, frame, keys, message):
    frame.to_csv("north.csv", index=False)
    Path("run.toml").write_text(tomli_w.dumps(keys))
    code, _, error = command("discover", "north.csv", "--config", "run.toml")
    assert code == 2
    assert error.startswith("error: north.csv")
    assert message in error


@each_case
def test_a_node_names_the_rule_and_releases_nothing(few_rows, tmp_path, frame, keys, message):
    hub = Hub(tmp_path, {"north": frame, "south": patients(90, 1)})
    with pytest.raises(feddag.RunError, match="site 'north' refused under rule 'limits'"):
        hub.discover(**keys)
    assert not any(site.releases() for site in hub.sites.values())


def test_too_many_sites_are_refused_before_any_file_is_read(command):
    absent = [f"{number}.csv" for number in range(limits.MAX_SITES + 1)]
    with pytest.raises(feddag.InputError, match="1 to 200 sites, not 201"):
        feddag.discover(absent)
    assert command("discover", *absent) == (2, "", "error: A run takes 1 to 200 sites, not 201.\n")


def test_the_manual_states_the_limits():
    manual = (Path(__file__).parents[1] / "docs" / "data.md").read_text()
    for limit in (limits.MAX_ROWS, limits.MAX_COLUMNS, limits.MAX_LEVELS, limits.MAX_SITES):
        assert f"| {limit:,} |" in manual
