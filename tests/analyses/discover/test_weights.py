import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from statsmodels.duration.hazard_regression import PHReg

import feddag
from tests.analyses.discover.search import recorded
from tests.analyses.discover.search.recorded import TIMED, flips, sites


def ward(random, rows):
    x, e, f = random.normal(size=(3, rows))
    treated, grade = random.integers(0, 2, rows), random.integers(0, 4, rows)
    lab = random.lognormal(0, 1, rows)
    return {
        "x": 50 + 10 * x,
        "treated": treated,
        "dose": 10 * grade,
        "lab": lab,
        "site": random.choice(["arm", "leg", "hip"], rows),
        "pressure": 5 * e - 20 * x - 8 * treated + 3 * grade,
        "died": flips(random, 0.5 - 0.3 * treated),
        "cost": 100 * np.exp(0.5 * x + 0.5 * f),
    }


CAUSES = ["x", "treated", "dose", "lab", "site"]


@pytest.mark.parametrize("strategy", ["search", "AS_FedDAG_linear", "GS_FedDAG", "AS_FedDAG"])
def test_every_strategy_gives_signed_effects_in_the_data_s_units(strategy):
    brief = {} if strategy == "search" else {"num_rounds": 2, "it_fl": 20}
    tiers = [CAUSES, ["pressure", "died", "cost"]]
    result = feddag.discover(sites(ward, rows=1000), strategy=strategy, tiers=tiers, **brief)
    found = {edge[:2]: (edge.weight, edge.shape) for edge in result.edges}
    for edge, weight, error in [
        (("x", "pressure"), -2, 0.03),
        (("treated", "pressure"), -8, 0.6),
        (("dose", "pressure"), 0.3, 0.03),
        (("treated", "died"), -0.3, 0.05),
        (("x", "cost"), 5 * np.exp(0.25), 0.5),  # the mean of the derivative
    ]:
        shape = "rising" if weight > 0 else "falling"
        assert found[edge] == (pytest.approx(weight, abs=error), shape)
    strengths = {edge[:2]: edge.strength for edge in result.edges}
    assert strengths["x", "pressure"] == pytest.approx(20 / np.hypot(20, 5), abs=0.01)
    assert strengths["treated", "died"] == pytest.approx(0.314, abs=0.05)


@pytest.mark.parametrize(
    ("effect", "shape"),
    [
        (lambda x: np.maximum(x, 0), "rising"),
        (lambda x: -2.0 * (x > 0.5), "falling"),
        (lambda x: x**2, "curved"),
        (lambda x: x + x**2, "curved"),
        (lambda x: np.sin(2 * x), "curved"),
    ],
)
def test_a_curve_that_goes_both_ways_has_its_strength_as_its_weight(effect, shape):
    def draw(random, rows):
        x, e = random.normal(size=(2, rows))
        return {"x": x, "y": effect(x) + e}

    frames = sites(draw)
    (edge,) = feddag.discover(frames, tiers=[["x"], ["y"]]).edges
    slope = np.polyfit(*pd.concat(frames).to_numpy().T, 1)[0]
    assert edge.shape == shape
    assert edge.weight == pytest.approx(edge.strength if shape == "curved" else slope, rel=0.02)


def test_an_effect_that_another_cause_turns_round_has_no_sign():
    edges = {edge.cause: edge for edge in feddag.discover(sites(recorded.modified(main=1))).edges}
    assert (edges["x"].shape, edges["arm"].shape) == ("curved", "rising")
    assert edges["x"].weight == edges["x"].strength == pytest.approx(0.7, abs=0.05)


def test_the_weight_of_a_skewed_effect_with_selective_gaps_is_that_of_its_complete_rows():
    def draw(random, rows):
        x, e = random.normal(size=(2, rows))
        y = np.where(flips(random, expit(2 * x)), np.exp(0.5 * x + e), np.nan)
        return {"x": x, "y": y, "z": y * random.lognormal(0, 0.5, rows)}

    frames = [frame.fillna({"z": 1}) for frame in sites(draw, rows=1500)]
    result = feddag.discover([frame[["x", "y"]] for frame in frames], tiers=[["x"], ["y"]])
    assert result.summary.model["variables"]["y"]["scale"] == "ranks"
    slope = np.polyfit(*pd.concat(frames).dropna().to_numpy().T[:2], 1)[0]
    assert result.edges[0].weight == pytest.approx(slope, rel=0.1)


def test_the_weight_on_a_time_to_event_is_cox_s_log_hazard_ratio():
    frames = [frame.round({"time": 1}) for frame in sites(recorded.censored_time)]
    result = feddag.discover(frames, columns=TIMED, tiers=[["a", "b", "c"], ["time"]], exact=True)
    rows = pd.concat(frames, keys=range(3))
    cox = PHReg(rows.time, rows[["a", "b"]], rows.seen, strata=rows.index.codes[0]).fit()
    assert [edge.shape for edge in result.edges] == ["rising", "falling"]
    np.testing.assert_allclose([edge.weight for edge in result.edges], cox.params, rtol=2e-3)


@pytest.mark.parametrize("driver", ["a", "y"])
def test_gaps_that_depend_on_a_cause_or_an_effect_leave_the_slopes_unbiased(driver):
    frames = sites(recorded.selective_gaps(driver), 100, rows=2000)
    result = feddag.discover(frames, tiers=[["a"], ["m"], ["y"]])
    assert [edge.shape for edge in result.edges] == ["rising", "rising"]
    np.testing.assert_allclose([edge.weight for edge in result.edges], 0.7, atol=0.03)
