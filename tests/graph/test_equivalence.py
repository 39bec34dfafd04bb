import itertools

import numpy as np
import pytest

from feddag.graph.equivalence import cpdag, extend


def v_structures(dag):
    apart = ~(dag | dag.T | np.eye(len(dag), dtype=bool))
    return dag[:, None, :] & dag[None, :, :] & apart[:, :, None]


def members(dag, settled):
    """Every DAG with the same skeleton, v-structures and settled edges (Verma and Pearl)."""
    ranks = np.array(list(itertools.permutations(range(len(dag)))))
    oriented = (dag | dag.T) & (ranks[:, :, None] < ranks[:, None, :])
    colliders = v_structures(dag)
    return [g for g in oriented if g[settled].all() and (v_structures(g) == colliders).all()]


def test_class_is_the_union_of_its_members_and_extends_to_one():
    rng = np.random.default_rng(0)
    for _ in range(400):
        order = rng.permutation(5)
        dag = np.triu(rng.random((5, 5)) < rng.uniform(0.3, 0.9), 1)[np.ix_(order, order)]
        settled = dag & (rng.random((5, 5)) < rng.choice([0, 0.3]))
        everyone = members(dag, settled)
        pdag = cpdag(dag, settled if settled.any() else None)
        assert (pdag == np.any(everyone, axis=0)).all()
        chosen = extend(pdag)
        assert any((chosen == member).all() for member in everyone)


def test_a_chordless_square_has_no_member():
    square = np.roll(np.eye(4, dtype=bool), 1, axis=1)
    with pytest.raises(ValueError, match="no DAG"):
        extend(square | square.T)
