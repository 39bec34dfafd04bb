import math

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import approx_fprime

from feddag.analyses.discover.feddag.acyclicity import FUNCTIONS, acyclicity

every_function = pytest.mark.parametrize("function", FUNCTIONS)


@every_function
@pytest.mark.parametrize("damped", [False, True])
def test_the_gradient_is_the_numerical_one(function, damped):
    adjacency = np.random.default_rng(0).uniform(0, 1.5, (6, 6))

    def h(flat):
        return acyclicity(flat.reshape(6, 6), function, damped)[0]

    gradient = acyclicity(adjacency, function, damped)[1].ravel()
    np.testing.assert_allclose(gradient, approx_fprime(adjacency.ravel(), h, 1e-7), 1e-4, 1e-6)


@every_function
def test_h_is_zero_exactly_for_a_dag(function):
    random, verdicts = np.random.default_rng(1), set()
    for _ in range(100):
        adjacency = random.uniform(0.5, 2, (6, 6)) * (random.random((6, 6)) < 0.2)
        np.fill_diagonal(adjacency, 0)
        acyclic = nx.is_directed_acyclic_graph(nx.DiGraph(adjacency))
        assert (acyclicity(adjacency, function, False)[0] < 1e-10) == acyclic
        verdicts.add(acyclic)
    assert verdicts == {True, False}


def test_a_cycle_of_two_has_the_value_that_theory_gives():
    cycle = np.array([[0, 1.0], [1, 0]])
    expected = {"expm": 2 * math.cosh(1) - 2, "polynomial": 0.5, "logdet": -math.log(0.75)}
    assert {name: acyclicity(cycle, name, False)[0] for name in FUNCTIONS} == pytest.approx(
        expected
    )


@pytest.mark.parametrize("entry", [1e6, math.inf, math.nan])
def test_an_overflow_is_infinite_and_raises_nothing(entry):
    assert acyclicity(np.full((4, 4), entry), "expm", True)[0] == math.inf
