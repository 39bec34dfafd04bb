import networkx as nx
import numpy as np
import pytest

from feddag.graph.dag import cut_cycles, find_cycle, is_dag, reachable, topological_order


def random_weights(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(7, 7)) * (rng.random((7, 7)) < rng.uniform(0.05, 0.5))


def acyclic(weights):
    return nx.is_directed_acyclic_graph(nx.DiGraph(weights))


def test_cycles_are_found_where_networkx_finds_them():
    verdicts = set()
    for weights in map(random_weights, range(100)):
        cycle = find_cycle(weights)
        assert is_dag(weights) == acyclic(weights) == (not cycle)
        assert weights[cycle[:-1], cycle[1:]].all() and cycle[:1] == cycle[-1:]
        verdicts.add(is_dag(weights))
    assert verdicts == {True, False}


def test_paths_lead_where_networkx_finds_them_with_cycles_or_without():
    for weights in map(random_weights, range(100)):
        closure = nx.transitive_closure(nx.DiGraph(weights), reflexive=False)
        assert set(map(tuple, np.argwhere(reachable(weights)).tolist())) == set(closure.edges)


def test_order_puts_causes_first_and_refuses_a_cycle():
    dag = cut_cycles(random_weights(1))
    order = topological_order(dag)
    assert dag.any() and not np.tril(dag[np.ix_(order, order)]).any()
    with pytest.raises(ValueError, match="cycle"):
        topological_order(np.eye(2))


def test_every_cut_edge_is_the_weakest_of_a_cycle():
    for weights in map(random_weights, range(40)):
        before = weights.copy()
        cut = cut_cycles(weights)
        assert acyclic(cut) and (weights == before).all()
        for edge in map(tuple, np.argwhere(cut != weights)):
            stronger = cut * (np.abs(cut) > abs(weights[edge]))
            stronger[edge] = 1
            assert not acyclic(stronger)


def test_a_kept_edge_survives_however_weak():
    weights = np.array([[0, 0.1, 0], [0, 0, -2], [3, 0, 0]])
    assert cut_cycles(weights, weights == 0.1).tolist() == [[0, 0.1, 0], [0, 0, 0], [3, 0, 0]]
    with pytest.raises(ValueError, match="cycle"):
        cut_cycles(weights, weights != 0)
