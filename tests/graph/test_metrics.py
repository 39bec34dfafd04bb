import gadjid
import numpy as np
import pytest

from feddag.graph.equivalence import cpdag
from feddag.graph.metrics import score_claims, score_graph


def pairs_of_dags():
    rng = np.random.default_rng(0)
    for _ in range(20):
        truth = np.triu(rng.random((12, 12)) < 0.3, 1)
        skeleton = truth ^ np.triu(rng.random((12, 12)) < 0.1, 1)
        rank = np.arange(12) + rng.normal(0, 2, 12)
        yield (skeleton | skeleton.T) & (rank[:, None] < rank), truth


def test_distances_agree_with_gadjid():
    def coded(dag):
        pdag = cpdag(dag)
        return (pdag.astype(int) + (pdag & pdag.T)).astype(np.int8)

    for estimate, truth in pairs_of_dags():
        metrics = score_graph(estimate, truth)
        assert metrics.shd == gadjid.shd(truth.astype(np.int8), estimate.astype(np.int8))[1]
        assert metrics.class_shd == gadjid.shd(coded(truth), coded(estimate))[1]


@pytest.mark.slow
def test_rates_agree_with_gcastle():
    castle = pytest.importorskip("castle.metrics")
    renamed = {"f1": "F1", "g_score": "gscore", "edges": "nnz"}
    for estimate, truth in pairs_of_dags():
        ours = score_graph(estimate, truth).model_dump()
        theirs = castle.MetricsDAG(estimate.astype(int), truth.astype(int)).metrics
        for name in ("shd", "tpr", "fdr", "fpr", "precision", *renamed):
            assert ours[name] == pytest.approx(theirs[renamed.get(name, name)], abs=1e-4)


def test_a_reversed_chain_is_in_the_true_class():
    chain = np.eye(4, k=1)
    metrics = score_graph(-2 * chain.T, chain)
    assert (metrics.shd, metrics.class_shd, metrics.tpr, metrics.skeleton_f1) == (3, 0, 0, 1)


def test_a_cycle_is_scored_with_its_false_adjacency():
    metrics = score_graph(np.eye(4, k=1) + np.eye(4, k=-3), np.eye(4, k=1))
    assert (metrics.is_dag, metrics.shd, metrics.false_adjacency_rate) == (False, 1, 0.25)


def test_empty_graphs_give_finite_metrics():
    metrics = score_graph(*np.zeros((2, 3, 3))).model_dump(exclude_none=True)
    assert np.isfinite(list(metrics.values())).all()


def test_claims_are_judged_by_the_true_paths():
    truth = np.eye(4, k=1, dtype=bool) & (np.arange(4) < 3)  # 0 -> 1 -> 2, and 3 apart
    oriented, causes = np.zeros((2, 4, 4), bool)
    oriented[[0, 0, 2, 3], [1, 2, 1, 0]] = causes[[0, 3], [2, 0]] = True
    assert score_claims(oriented, causes, truth) == {"wrong_causes": 0.5, "reversed_arrows": 0.25}
