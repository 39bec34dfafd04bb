"""The run dashboard for each kind of run, held to the rules of Grafana's source.

The rules come from public/app/plugins/panel/trend/TrendPanel.tsx, which needs the x field and its
values in order; core/components/TimeSeries/utils.ts, which draws each axis by its own field's
settings; and the Postgres data source, which in 12.2 gives a result without rows no fields.
"""

import psycopg
import pytest

import feddag
from feddag.api.migration import open_database
from feddag.api.settings import Settings
from tests.deploy.monitoring import dashboard, query

TRENDS = [panel for panel in dashboard("run")["panels"] if panel["type"] == "trend"]
SMALL = {"dataset": "simulation", "num_nodes": 4, "num_clients": 2, "num_samples": 200}
TRAINING = {"h", "rho", "alpha", "loss"}
LOG = {"type": "log", "log": 10}


def settings(panel, field):
    """The defaults, and over them each override that names the field."""
    defaults = dict(panel["fieldConfig"]["defaults"])
    found = {f"custom.{key}": value for key, value in defaults.pop("custom").items()} | defaults
    for override in panel["fieldConfig"]["overrides"]:
        if override["matcher"] == {"id": "byName", "options": field}:
            found |= {entry["id"]: entry["value"] for entry in override["properties"]}
    return found


def axis(panel, field):
    found = settings(panel, field)
    return found.get("unit"), found.get("custom.scaleDistribution") == LOG


@pytest.fixture(scope="module")
def database(postgres):
    url = postgres.create_database()
    open_database(Settings(database_url=url), upgrade=True).close()
    with psycopg.connect(url, autocommit=True) as connection:
        # The rounds come without their runs.
        connection.execute("ALTER TABLE rounds DROP CONSTRAINT fk_rounds_run_id")
        yield connection


def drawn(database, run_id):
    """Each panel's points, and its y axis, by the name of its y field."""
    points, axes = {}, {}
    for panel in TRENDS:
        result = query(database, panel, run_id)
        x, y = (column.name for column in result.description)
        rows = result.fetchall()
        assert rows, f"{panel['title']}: Unable to find field: {x}"
        assert x == panel["options"]["xField"] and axis(panel, x) == (None, False)
        points[y], axes[y] = [row for row in rows if row[1] is not None], axis(panel, y)
    return points, axes


@pytest.mark.slow
def test_a_run_without_rounds_has_empty_panels_with_the_right_axes(database):
    points, axes = drawn(database, "")
    assert not any(points.values())
    assert axes == {
        **dict.fromkeys(("h", "rho", "alpha"), ("sci", True)),
        **dict.fromkeys(("loss", "score", "edges"), (None, False)),
        "seconds": ("s", False),
        "bytes": ("bytes", True),
    }


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["search", "GS_FedDAG", "AS_FedDAG", "AS_FedDAG_linear"])
def test_the_panels_show_a_runs_own_rounds(database, strategy):
    short = {} if strategy == "search" else {"num_rounds": 12, "it_fl": 5}
    rounds = feddag.discover(strategy=strategy, **SMALL, **short).rounds
    for one in reversed(rounds):
        row = one.model_dump() | {"run_id": strategy, "event": one.round, "created_at": "now"}
        values = ", ".join(f"%({name})s" for name in row)
        database.execute(f"INSERT INTO rounds ({', '.join(row)}) VALUES ({values})", row)

    points, axes = drawn(database, strategy)
    for name, (_, log) in axes.items():
        known = [(one.round, y) for one in rounds if (y := getattr(one, name)) is not None]
        assert points[name] == [(x, y) for x, y in known if y > 0 or not log], name
    empty = {name for name in points if not points[name]}
    assert empty == (TRAINING if strategy == "search" else set())
