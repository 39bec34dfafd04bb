"""The noise cannot be seeded, so each check here holds by a wide margin."""

import numpy as np
import pandas as pd
import pytest

from feddag import discover
from feddag.errors import InputError
from tests.sites import patients

COLUMNS = {
    "age": {"bounds": [0, 120]},
    "dose": {"bounds": [0, 500]},
    "pressure": {"bounds": [40, 300]},
    "strain": {"bounds": [-5, 20]},
    "ward": {"levels": ["east", "west"]},
}
TRUTH = {("age", "pressure"): 1, ("dose", "pressure"): -8, ("pressure", "strain"): 0.05}


def hospitals(rows=5000):
    return [patients(rows, seed) for seed in range(3)]


def weights(result):
    return {edge[:2]: edge.weight for edge in result.edges}


@pytest.mark.parametrize(
    "strategy", ["search", pytest.param("AS_FedDAG_linear", marks=pytest.mark.slow)]
)
def test_edges_and_their_weights_are_found_in_the_datas_units(strategy):
    frames = hospitals()
    for frame in frames:
        frame["strain"] += frame.ward == "west"
    result = discover(frames, strategy=strategy, epsilon=4, columns=COLUMNS)
    found = weights(result)
    assert found.pop(("ward", "strain")) > 0
    assert found == pytest.approx(TRUTH, rel=0.1)
    assert {row.phase for row in result.rounds} == {"describe", "private scale", "private moments"}
    assert result.summary.spec["delta"] == 1e-6
    assert result.summary.columns[1].mean == pytest.approx(5, abs=0.1)


def test_the_seed_does_not_repeat_the_noise():
    first, second = (discover(hospitals(), epsilon=4, columns=COLUMNS, seed=1) for _ in range(2))
    assert not np.array_equal(first.weights, second.weights)


def test_differences_between_sites_are_no_cause():
    frames = [frame.assign(age=frame.age + 8 * n) for n, frame in enumerate(hospitals())]
    frames = [frame.assign(dose=frame.dose + n) for n, frame in enumerate(frames)]
    assert weights(discover(frames, epsilon=4, columns=COLUMNS)).keys() == TRUTH.keys()


@pytest.mark.parametrize(
    "strategy", ["search", pytest.param("AS_FedDAG_linear", marks=pytest.mark.slow)]
)
def test_a_tiny_budget_gives_no_edges_and_says_why(strategy):
    result = discover(hospitals(100), strategy=strategy, epsilon=0.01, columns=COLUMNS)
    assert not result.edges
    assert any("weak edges will be missed" in notice for notice in result.summary.notices)


def test_unreadable_cells_raise_nothing_and_are_never_named():
    frames = [frame.astype(object) for frame in hospitals()]
    frames[0].loc[:1500, "age"] = "unknown-age"
    frames[1].loc[:1500, "ward"] = "north"
    frames[2].loc[0, "dose"] = np.inf
    result = discover(frames, epsilon=4, columns=COLUMNS)
    assert weights(result).keys() == TRUTH.keys()
    assert any("patients could be used" in notice for notice in result.summary.notices)
    assert "north" not in result.summary.model_dump_json()


def test_with_lags_the_unit_is_the_subject():
    keys = {"lags": 1, "num_nodes": 3, "graph_degree": 0, "num_subjects": 3000, "num_steps": 12}
    columns = {f"x{node}": {"bounds": [-20, 20]} for node in range(3)}
    result = discover(
        epsilon=4, baseline_scale=1, subject_column="subject", columns=columns, **keys
    )
    assert [site.rows for site in result.summary.sites] == [3000, 3000]
    assert weights(result).keys() == set(result.summary.true_edges)


def test_what_is_undeclared_or_absent_is_refused_by_name():
    frames = hospitals(50)
    with pytest.raises(InputError, match="give 'dose', 'ward' `bounds` or `levels`"):
        discover(frames, epsilon=1, columns=COLUMNS | {"dose": {}, "ward": {"kind": "binary"}})
    with pytest.raises(InputError, match="'site-3' lacks 'age'"):
        discover([*frames[:2], frames[2].drop(columns="age")], epsilon=1, columns=COLUMNS)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"strategy": "GS_FedDAG"}, "use strategy search or AS_FedDAG_linear"),
        ({"strategy": "AS_FedDAG"}, "use strategy search or AS_FedDAG_linear"),
        ({"form": "nonlinear"}, "form=nonlinear"),
        ({"mechanisms": "per-site"}, "mechanisms=per-site"),
        ({"stability": 20}, "'stability'"),
        ({"secure_aggregation": False}, "secure-aggregation"),
        ({"lags": 1}, "need 'subject-column'"),
        ({"lags": 1, "subject_column": "a", "time_column": "b"}, "need 'time-step'"),
        ({"epsilon": 0}, "key 'epsilon'"),
        ({"epsilon": None, "delta": 1e-5}, "needs 'epsilon'"),
    ],
)
def test_keys_that_the_guarantee_would_not_cover_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        discover([pd.DataFrame()], **{"epsilon": 1} | keys)
