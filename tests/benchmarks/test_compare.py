import xml.etree.ElementTree as ET
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from benchmarks import compare
from benchmarks.comparison import floors, methods, peers, records, tables
from benchmarks.comparison.cases import CASES, simulated
from benchmarks.comparison.problems import Problem, load
from benchmarks.comparison.records import Record
from benchmarks.comparison.runner import TIMED_OUT, Job, run
from benchmarks.comparison.scoring import Answer, commit, score
from benchmarks.comparison.standings import standing
from feddag.graph.equivalence import cpdag

NOWHERE = Path("unused")


def graph(size, *edges):
    matrix = np.zeros((size, size), bool)
    for edge in edges:
        matrix[edge] = True
    return matrix


def problem_of(rows, truth):
    names = [f"x{index}" for index in range(len(truth))]
    return Problem([], {}, names, truth, rows, np.zeros(len(truth), bool), raw=True)


def collider():
    """2 -> 1 <- 0, which every family of methods can direct."""
    rows = np.random.default_rng(0).uniform(-1.7, 1.7, (3000, 3))
    rows[:, 1] += rows[:, 0] + rows[:, 2]
    return problem_of(rows, graph(3, (0, 1), (2, 1)))


def least_shd(answer, truth):
    return min(score(found, truth).shd for _, found in answer.graphs())


@pytest.mark.parametrize(
    "fit",
    [
        pytest.param(lambda p: peers.flop(p, 2, 0), id="flop"),
        *(
            pytest.param(fit, id=name, marks=pytest.mark.slow)
            for name, fit in {
                "boss": lambda p: peers.boss(p, 1),
                "pc": lambda p: peers.pc(p, "fisherz", 0.01),
                "lingam": peers.lingam,
                "notears": lambda p: peers.notears(p, 0.1),
                "dagma": lambda p: peers.dagma_linear(p, 0.02),
            }.items()
        ),
    ],
)
def test_a_peers_rows_are_causes(fit):
    problem = collider()
    assert least_shd(fit(problem), problem.truth) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "fit",
    [lambda p: peers.dagma_mlp(p, 0.02, 0.005), lambda p: peers.mcsl(p, steps=30)],
    ids=["dagma-mlp", "mcsl"],
)
def test_a_networks_rows_are_causes(fit):
    rows = np.random.default_rng(0).normal(size=(1000, 2))
    rows[:, 0] += 4 * rows[:, 1].clip(0)
    problem = problem_of(rows, graph(2, (1, 0)))
    assert least_shd(fit(problem), problem.truth) == 0


@pytest.mark.slow
def test_hill_climbings_rows_are_causes(monkeypatch):
    from pgmpy import causal_discovery

    # It breaks ties between equivalent graphs by the hash of their names, so it is told one way.
    known = causal_discovery.ExpertKnowledge(forbidden_edges=[("x2", "x0"), ("x2", "x1")])
    told = partial(causal_discovery.HillClimbSearch, expert_knowledge=known)
    monkeypatch.setattr(causal_discovery, "HillClimbSearch", told)
    rng = np.random.default_rng(0)
    rows = (rng.random((3000, 3)) < 0.5).astype(float)
    rows[:, 2] = rng.random(3000) < 0.05 + 0.9 * rows[:, 0] * rows[:, 1]
    problem = replace(problem_of(rows, graph(3, (0, 2), (1, 2))), discrete=np.ones(3, bool))
    assert least_shd(peers.hill_climbing(problem, "bic-d"), problem.truth) == 0


def test_flop_leaves_a_lone_edge_open():
    problem = problem_of(collider().cells[:, :2], graph(2, (0, 1)))
    ((_, found),) = peers.flop(problem, 2, 0).graphs()
    assert found.tolist() == [[False, True], [True, False]]


def test_variance_sort_follows_the_units_and_r2_sort_does_not():
    problem = collider()
    shrunk = replace(problem, cells=problem.cells * [1, 0.01, 1])
    assert least_shd(floors.sort_by_variance(problem), problem.truth) == 0
    assert least_shd(floors.sort_by_variance(shrunk), problem.truth) >= 2
    assert least_shd(floors.sort_by_r2(shrunk), problem.truth) == 0
    assert least_shd(floors.empty(problem), problem.truth) == 2


def test_a_floors_strengths_are_those_of_least_squares():
    problem = collider()
    rows = problem.cells - problem.cells.mean(axis=0)
    causes, count = rows[:, [0, 2]], len(rows)
    slopes, (residual,), *_ = np.linalg.lstsq(causes, rows[:, 1])
    t_squared = slopes**2 / (residual / count * np.linalg.inv(causes.T @ causes).diagonal())
    strengths = floors.sort_by_variance(problem).matrix[[0, 2], 1]
    assert strengths == pytest.approx(t_squared / np.log(count))


def test_a_class_commits_to_one_of_its_members():
    truth = load(simulated("linear", 30, graph_degree=1, num_samples=2), 0, NOWHERE).truth
    pattern = cpdag(truth)
    assert (cpdag(commit(pattern)) == pattern).all()
    scores = score(pattern, truth)
    assert (scores.class_shd, scores.oriented) == (0, 0)
    assert 0 < scores.shd < scores.left_open


def test_a_pattern_without_a_dag_keeps_each_adjacency_once():
    ring = graph(4, (0, 1), (1, 2), (2, 3), (3, 0))
    directed = commit(ring | ring.T)
    assert directed.sum() == 4
    assert ((directed | directed.T) == (ring | ring.T)).all()


def test_only_directions_that_are_vouched_for_count_as_oriented():
    chain = graph(4, (0, 1), (1, 2), (2, 3))
    scores = score(graph(4, (1, 0), (1, 2), (2, 3)), chain, guesses=graph(4, (2, 3)))
    assert (scores.left_open, scores.oriented, scores.rightly) == (3, 2, 1)
    assert (scores.arrows, scores.backward) == (2, 1)


def test_a_threshold_leaves_a_dag():
    ((_, found),) = Answer(np.array([[0, -2.0], [1, 0]]), (0.5,)).graphs()
    assert found.tolist() == [[False, True], [False, False]]


def test_feddag_gets_the_cases_keys_and_never_the_truth():
    problem = load(CASES["equal-variance-40"], 0, NOWHERE)
    assert problem.keys == {"equal_variance": True, "columns": {}}


def test_every_case_has_a_peer():
    rivals = [method for method in methods.METHODS.values() if method.role == "peer"]
    assert all(any(rival.settings(case) for rival in rivals) for case in CASES.values())


def record(seed, shd, setting="default", **more):
    return Record(case="gp-20", seed=seed, setting=setting, shd=shd, cpu=1, **more)


@pytest.mark.parametrize(
    ("peer", "verdict"),
    [
        (20, "met"),
        (19, "**missed: half the best peer, or ≤ 2**"),
        (9, "**missed: half the best peer, or ≤ 2**; **behind PC**"),
    ],
)
def test_a_peer_is_judged_at_its_best_setting_and_on_its_own_seeds(peer, verdict):
    recorded = {
        "feddag": [record(1, 10), record(2, 0)],
        "pc": [record(1, 99, "worse"), record(1, peer), record(1, None, "slow", failure="time")],
    }
    assert tables.verdict(standing(CASES["gp-20"], recorded)) == verdict


def test_no_target_is_met_for_want_of_figures():
    alone = standing(CASES["gp-20"], {"feddag": [record(1, 0)]})
    assert tables.verdict(alone).startswith("not measured")
    failing = [record(1, 0), record(2, None, failure="RunError")]
    assert standing(CASES["gp-20"], {"feddag": failing}) is None


@pytest.mark.slow
def test_a_fit_over_its_limit_is_recorded_and_the_next_one_runs():
    jobs = [Job("linear-100", 0, "penalty 2", 0.01), Job("linear-20-sf", 0, "penalty 2", 60)]
    (late,), (finished,) = run("flop", jobs, NOWHERE)
    assert (late.failure, finished.failure) == (TIMED_OUT, None)
    assert finished.skeleton_f1 > 0.9


@pytest.mark.slow
def test_the_command_measures_what_is_missing_and_again_on_request(tmp_path, capsys):
    command = ["gp-40", "--first-seed", "0", "--output-dir", str(tmp_path), "--seeds"]
    compare.main([*command, "1", "--methods", "feddag", "empty"])
    assert "| gp-40 |" in capsys.readouterr().out
    assert "FedDAG" in ET.parse(tmp_path / "error-time.svg").getroot().itertext()
    (first,) = records.read(tmp_path / "empty.csv")
    assert first.shd == 80

    compare.main([*command, "2", "--methods", "empty"])
    kept, second = records.read(tmp_path / "empty.csv")
    assert (kept, second.seed) == (first, 1)

    compare.main([*command, "1", "--again", "empty"])
    kept, again = records.read(tmp_path / "empty.csv")
    assert (kept, again.seed) == (second, 0)

    compare.main(["linear-40", *command[1:], "1", "--methods", "feddag"])
    assert "| linear-40\\* |" in capsys.readouterr().out
