import io

import numpy as np
import pandas as pd
import pytest
import torch

import feddag
from feddag.analyses.discover.feddag.start import Beginning
from feddag.analyses.discover.feddag.strategy import fit
from feddag.errors import InputError, RunError
from feddag.graph.dag import is_dag
from tests.analyses.discover.feddag.studies import (
    AS,
    BRIEF,
    COLLIDER,
    GS,
    LINEAR,
    STRATEGIES,
    collider,
    colliders,
    pairs,
    watched_study,
)

every_strategy = pytest.mark.parametrize("strategy", STRATEGIES)
# By default the linear strategy holds on to the strong edges of its start.
LOOSE = {"lr": 0.03, "alpha_init": 0, "rho_init": 0.3, "rho_scale": 2}
SHORT = {"num_rounds": 20, "it_fl": 25}


@every_strategy
def test_the_default_finds_the_graph_and_reports_each_round(strategy):
    # On fewer rows, a linear collider is on the verge of 95%.
    result = feddag.discover(colliders(strategy, rows=1000), strategy=strategy)
    assert pairs(result) == COLLIDER and all(edge.oriented for edge in result.edges)
    assert result.summary.stop_reason == "converged"
    rounds = [row for row in result.rounds if row.phase == "train"]
    assert all(None not in (row.h, row.rho, row.alpha, row.loss, row.edges) for row in rounds)
    assert rounds[-1].h <= result.summary.spec["h-tol"]
    assert np.count_nonzero(result.raw_weights) >= np.count_nonzero(result.weights)


@pytest.mark.slow
@pytest.mark.parametrize("strategy,acyclicity", [(AS, "polynomial"), (GS, "logdet")])
def test_the_networks_find_the_graph_from_nothing(strategy, acyclicity):
    keys = {"warm_start": False, "acyclicity": acyclicity}
    assert pairs(feddag.discover(colliders(strategy), strategy=strategy, **keys)) == COLLIDER


def test_linear_weights_are_least_squares_in_the_data_s_units_whatever_the_sites_offsets():
    frames = [frame * [1, 100, 0.1, 5, 1] for frame in colliders(LINEAR)]
    result = feddag.discover(
        [frames[0], frames[1] + 3 * frames[1].std()], strategy=LINEAR, exact=True
    )
    pooled = pd.concat([frame - frame.mean() for frame in frames])
    assert pairs(result) == COLLIDER
    np.testing.assert_allclose(
        result.weights[:2, 2], np.linalg.lstsq(pooled[["a", "b"]], pooled.c)[0], rtol=1e-6
    )


@pytest.mark.parametrize("strategy", [GS, pytest.param(AS, marks=pytest.mark.slow)])
def test_the_networks_keep_a_right_start_on_linear_normal_data(strategy):
    data = {"num_nodes": 10, "num_clients": 3, "num_samples": 1000}
    result, start = feddag.discover(strategy=strategy, **data), feddag.discover(**data)
    assert result.metrics.class_shd == start.metrics.class_shd == 0
    assert sum(edge.oriented for edge in result.edges) == sum(e.oriented for e in start.edges)


@pytest.mark.slow
def test_shared_networks_find_effects_whose_sign_and_size_differ_by_site():
    frames = [collider(seed, curved=True) for seed in range(4)]
    frames = [frame * [1, 1, x, 1, 1] for frame, x in zip(frames, (1, -1, 9, -0.1), strict=True)]
    assert pairs(feddag.discover(frames, strategy=AS, warm_start=False)) == COLLIDER


def test_the_linear_strategy_from_nothing_beats_the_empty_graph_in_any_units():
    data = {"num_nodes": 20, "num_clients": 1, "num_samples": 6000, "units": "rescaled"}
    assert feddag.discover(strategy=LINEAR, warm_start=False, **data).metrics.shd < 20  # of 40


def test_a_total_does_not_hide_the_edges_of_its_terms_from_the_linear_strategy():
    frames = [frame.assign(total=frame.a + frame.c) for frame in colliders(LINEAR, rows=1000)]
    keys = {"strategy": LINEAR, "warm_start": False, "tiers": [["*"], ["total"]]}
    assert pairs(feddag.discover(frames, **keys)) == COLLIDER | {("a", "total"), ("c", "total")}


def test_the_weight_of_a_binary_cause_is_the_difference_of_means():
    frames = [frame.assign(a=frame.a > 0)[["a", "c"]] for frame in colliders(LINEAR)]
    result = feddag.discover(frames, strategy=LINEAR, required=[["a", "c"]], exact=True)
    pooled = pd.concat([frame - frame.mean() for frame in frames])
    slope = pooled.a @ pooled.c / (pooled.a @ pooled.a)
    assert result.weights[0, 1] == pytest.approx(slope, rel=0.01)


def test_one_site_that_starts_at_its_own_optimum_stays_there():
    data = {"num_nodes": 12, "num_clients": 1, "num_samples": 20000, "units": "iscm"}
    assert feddag.discover(strategy=LINEAR, graph_seed=0, **data).metrics.class_shd == 0


# From this start the linear strategy leaves its local optimum on only one sample in five, with or
# without noise. Exact totals keep this sample one of them.
@pytest.mark.slow
@pytest.mark.parametrize("strategy,keys", [(GS, {}), (AS, {}), (LINEAR, LOOSE | {"exact": True})])
def test_training_adds_drops_and_reverses_edges(strategy, keys):
    frames = colliders(strategy)
    study, _ = watched_study(frames, strategy=strategy, **keys)
    at = study.layout.names.index
    start = np.zeros((5, 5), bool)
    start[[at("c"), at("b"), at("e")], [at("a"), at("c"), at("b")]] = True
    pairs, curved = ~np.eye(5, dtype=bool), np.ones(5, bool)
    begin = Beginning(start, pairs, start * 0.3, np.full(5, 0.7), curved)
    estimate = fit(study, begin)
    names = study.layout.names
    assert {(names[i], names[j]) for i, j in np.argwhere(estimate.effects.weight)} == COLLIDER
    assert [estimate.model[f"edges_{how}"] for how in ("added", "dropped", "reversed")] == [1, 1, 1]


@every_strategy
def test_units_and_the_order_of_rows_columns_and_files_have_no_effect(strategy):
    keys = {"strategy": strategy, "required": [["a", "c"]], **BRIEF}
    frames = colliders(strategy)
    other = [(frame * [1e3, 1, 0.02, 7, 1] + 5).iloc[::-1, ::-1] for frame in frames[::-1]]
    first, second = feddag.discover(frames, **keys), feddag.discover(other, **keys)
    assert pairs(first) == pairs(second)
    if strategy != LINEAR:
        np.testing.assert_allclose(first.raw_weights, second.raw_weights[::-1, ::-1], rtol=1e-3)
        reseeded = feddag.discover(frames, model_seed=1, **keys)
        assert not np.allclose(first.raw_weights, reseeded.raw_weights, rtol=0.1)


@pytest.mark.parametrize(
    "strategy,preset", [(LINEAR, "paper"), (LINEAR, "default"), (GS, "default")]
)
def test_knowledge_holds_against_the_data(strategy, preset):
    knowledge = {"tiers": [["d"], ["c"]], "forbidden": [["a", "c"]], "required": [["e", "b"]]}
    keys = {"preset": preset, "lr": 0.06, **SHORT, **knowledge}
    found = pairs(feddag.discover(colliders(strategy), strategy=strategy, **keys))
    assert {("e", "b"), ("d", "c")} <= found and not {("a", "c"), ("c", "d")} & found


@pytest.mark.parametrize("strategy", [LINEAR, AS])
def test_the_direction_of_a_linear_gaussian_pair_is_not_claimed(strategy):
    frames = [frame[["c", "d"]] for frame in colliders(LINEAR)]
    (edge,) = feddag.discover(frames, strategy=strategy, warm_start=False, **SHORT).edges
    assert not edge.oriented


@every_strategy
@pytest.mark.parametrize("rows", [40, 400])
def test_independent_columns_rightly_give_no_edge(strategy, rows):
    tables = list(np.random.default_rng(0).normal(size=(2, rows, 4)))
    assert feddag.discover(tables, strategy=strategy, warm_start=False, **SHORT).edges == []


@pytest.mark.parametrize("strategy,key", [(LINEAR, "lambda1"), (GS, "l1_graph_penalty")])
def test_a_collapse_fails_the_run(strategy, key):
    with pytest.raises(RunError, match="Training collapsed") as failure:
        feddag.discover(colliders(LINEAR), strategy=strategy, **BRIEF, **{key: 100})
    assert "W_raw.npy" in failure.value.files


def test_a_cycle_is_cut_or_fails_the_run_and_keeps_the_raw_weights():
    frames = [frame.assign(constant=1)[["constant", *"abcde"]] for frame in colliders(LINEAR)]
    keys = {"strategy": LINEAR, "rho_init": 1e-9, **BRIEF}
    pruned = feddag.discover(frames, **keys)
    assert is_dag(pruned.weights) and any("cycles left" in n for n in pruned.summary.notices)
    with pytest.raises(RunError, match="Training left a cycle") as failure:
        feddag.discover(frames, prune_cyclic=0, **keys)
    raw = np.load(io.BytesIO(failure.value.files["W_raw.npy"]))
    assert not is_dag(raw)
    np.testing.assert_array_equal(raw, pruned.raw_weights)


def test_an_overflow_is_rolled_back_or_named():
    keys = {"strategy": LINEAR, "preset": "paper", "num_rounds": 12, "it_fl": 40}
    result = feddag.discover(colliders(LINEAR), lr=8, **keys)
    rounds = [row for row in result.rounds if row.phase == "train"]
    assert rounds[0].h is None and np.isfinite(rounds[-1].h) and np.isfinite(result.weights).all()
    assert any("rolled back" in notice for notice in result.summary.notices)
    with pytest.raises(RunError, match="Training diverged"):
        feddag.discover([frame * 1e30 for frame in colliders(LINEAR)], **keys)


@every_strategy
def test_discrete_columns_and_gaps_are_modelled(strategy):
    frames = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        a, noise = random.normal(size=(2, 500))
        b = random.integers(3, size=500)
        c = 1.5 * a + np.array([0, 2, -1])[b] + noise
        d = random.logistic(size=500) < c
        frame = pd.DataFrame({"a": a, "b": np.array(["x", "y", "z"])[b], "c": c, "d": d})
        frames.append(frame.mask(random.random(frame.shape) < 0.15))
    frames[0] = frames[0].drop(columns="c")
    result = feddag.discover(frames, strategy=strategy, tiers=[["a", "b"], ["c"], ["d"]], **SHORT)
    assert pairs(result) == COLLIDER


def test_the_cap_on_local_steps_applies_and_says_so():
    study, link = watched_study(colliders(LINEAR), strategy=LINEAR, it_fl_cap=7, **BRIEF)
    fit(study)
    assert {query.steps for query in link.queries} == {7}
    assert any("it-fl-cap" in notice for notice in study.log.notices)


@pytest.mark.parametrize(
    "keys,named",
    [
        ({"device": "cuda:99"}, "device"),
        ({"rho_init": 10, "rho_max": 1}, "rho-init"),
        ({"graph_thres": 2}, "graph-thres"),
        ({"lambda1": 0.1}, "lambda1"),
        ({"update_bits": 12}, "update-bits"),
    ],
)
def test_a_key_that_cannot_work_is_named(keys, named):
    with pytest.raises(InputError, match=named):
        feddag.discover(colliders(GS, rows=50), strategy=GS, **BRIEF, **keys)


@pytest.mark.slow
def test_the_published_linear_strategy_at_one_site_agrees_with_gcastle():
    notears = pytest.importorskip("castle.algorithms").Notears(lambda1=0.1, w_threshold=0.3)
    frame = collider(0, 1000)
    notears.learn(frame.to_numpy())
    theirs = np.array(notears.weight_causal_matrix) * np.array(notears.causal_matrix)
    result = feddag.discover([frame], strategy=LINEAR, preset="paper")
    ours = result.raw_weights * (result.weights != 0)
    np.testing.assert_array_equal(ours != 0, theirs != 0)
    np.testing.assert_allclose(ours, theirs, atol=0.05)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("preset", ["default", "paper"])
@every_strategy
def test_a_gpu_repeats_itself_and_agrees_with_the_cpu(strategy, preset):
    frames = colliders(strategy)
    frames[0].loc[:40, "a"] = np.nan
    frames = [frame.assign(e=np.where(frame.e > frame.d, "yes", "no")) for frame in frames]
    keys = {"strategy": strategy, "preset": preset, "required": [["a", "c"], ["c", "d"]], **BRIEF}
    cpu, gpu, again = (feddag.discover(frames, device=x, **keys) for x in ("cpu", "cuda", "auto"))
    np.testing.assert_array_equal(gpu.raw_weights, again.raw_weights)
    np.testing.assert_allclose(gpu.raw_weights, cpu.raw_weights, atol=0.02)
    assert pairs(gpu) == pairs(cpu)
