"""Six published cohorts, against statsmodels' estimates on their pooled complete rows."""

import shutil
import tomllib
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import feddag
from feddag.server.stack import LocalStack
from tests.sites import Hub
from tests.stacks import ALLOW_EXACT, join
from tests.stacks import Study as Submitted

PRETERM = "Preg.ended...37.wk"
SQUARED = ("age", "smokeintensity", "smokeyrs", "wt71")
BREAST = """
exposure = "hormon"
outcome = "time"
adjust = ["age", "meno", "size", "grade", "log_nodes"]
derive.log_nodes = "log(1 + nodes)"
columns.time = { kind = "time-to-event", event = "relapse" }
columns.grade = { kind = "continuous" }
at.rotterdam.columns = { time = { from = "rtime" }, relapse = { from = "recur" } }
[at.gbsg.columns]
time = { from = "rfstime" }
relapse = { from = "status" }
size = { cuts = [20, 50], levels = ["<=20", "20-50", ">50"] }
"""


class Published(NamedTuple):
    figures: tuple[float, float, float]
    """The estimate, and the interval from the model's own errors."""
    keys: dict
    tiers: int = 0
    """So many of the folder's tiers are adjusted for."""


STUDIES = {
    "indomethacin": Published((0.498, 0.302, 0.823), {"exposure": "rx", "outcome": "outcome"}),
    "periodontal": Published(
        (5.08, 2.17, 11.90),
        {"exposure": "Hypertension", "outcome": PRETERM},
    ),
    "stroke": Published(
        (0.930, 0.866, 0.998), {"exposure": "RXASP", "outcome": "DIED", "adjust": ["AGE", "SEX"]}
    ),
    "breast-cancer": Published((0.721, 0.628, 0.827), tomllib.loads(BREAST)),
    "nhefs": Published(
        (3.48, 2.62, 4.34),
        {"exposure": "qsmk", "outcome": "wt82_71", "adjust": [f"{x}_2" for x in SQUARED]}
        | {"derive": {f"{x}_2": f"{x} ** 2" for x in SQUARED}},
        tiers=2,
    ),
    "rhc": Published((1.35, 1.166, 1.560), {"exposure": "rhc", "outcome": "death_d30"}, tiers=3),
}


def tiers_of(folder):
    return tomllib.loads((folder / "time-order.toml").read_text())["tiers"]


def study(shared_data, name):
    """The files of the sites with 20 patients or more, and the keys."""
    folder, (_, keys, tiers) = shared_data / name, STUDIES[name]
    files = [
        path for path in sorted(folder.glob("*.csv")) if len(path.read_text().splitlines()) > 20
    ]
    earlier = [column for tier in tiers_of(folder)[:tiers] for column in tier] if tiers else []
    return files, keys | {"adjust": [*earlier, *keys.get("adjust", ())]}


def assert_as_published(result, name):
    effect, (estimate, *interval) = result.effects[1], STUDIES[name].figures
    assert effect.method == "regression" and result.summary.rounds <= 12
    assert float(f"{effect.estimate:.3g}") == estimate
    assert [effect.low, effect.high] == pytest.approx(interval, rel=0.025)  # ours are robust


@pytest.mark.parametrize("name", STUDIES)
def test_exact_estimates_match_and_noise_is_no_larger_than_stated(shared_data, name):
    files, keys = study(shared_data, name)
    exact, noisy = (feddag.effect(files, exact=exact, **keys) for exact in (True, False))
    assert_as_published(exact, name)
    true, own = exact.effects[1], noisy.effects[1]
    shift = np.log(own.estimate / true.estimate) if own.is_ratio else own.estimate - true.estimate
    assert abs(shift) < 3 * own.noise and own.low < true.estimate < own.high


def test_quitting_smoking_adds_about_three_and_a_half_kilograms(shared_data):
    folder = shared_data / "nhefs"
    keys = {"exposure": "qsmk", "outcome": "wt82_71", "tiers": tiers_of(folder)}
    effect = feddag.effect(sorted(folder.glob("*.csv")), **keys).effects[-1]
    assert (effect.method, effect.patients) == ("doubly-robust", 1629)
    assert 3.1 < effect.estimate < 3.8


@pytest.mark.slow
@pytest.mark.parametrize("name", STUDIES)
def test_real_sites_give_the_same(shared_data, tmp_path, name):
    files, keys = study(shared_data, name)
    hub = Hub(tmp_path, {path.stem: pd.DataFrame() for path in files})
    for path in files:
        shutil.copyfile(path, hub.sites[path.stem].file)
        hub.sites[path.stem].set_policy(**ALLOW_EXACT)
    result = hub.discover(analysis="effect", exact=True, **keys)
    assert_as_published(result, name)
    assert result.effects == feddag.effect(files, exact=True, **keys).effects


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in STUDIES if name != "stroke"])  # it has 33 nodes
def test_flowers_processes_give_the_same(shared_data, tmp_path, name):
    files, keys = study(shared_data, name)
    with LocalStack(tmp_path / "stack") as stack:
        join(stack, files)
        assert_as_published(Submitted(stack, analysis="effect", exact=True, **keys).result(), name)
        noisy = Submitted(stack, analysis="effect", **keys).result().effects[1]
        first, second = keys["exposure"], keys["outcome"]
        checked = Submitted(stack, **keys, analysis="check", dag=f'dag {{"{first}" "{second}"}}')
        assert checked.result().tests[0].p is not None
    assert noisy.fault or noisy.low < STUDIES[name].figures[0] < noisy.high
