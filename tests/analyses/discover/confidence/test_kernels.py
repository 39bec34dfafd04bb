"""The compiled chain against maximum likelihood and against a sum over all graphs."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import minimize

from feddag.analyses.discover.confidence import sampling
from feddag.analyses.discover.confidence.kernel_chain import Rivals
from feddag.analyses.discover.confidence.kernel_graph import DIRECT, HIDDEN
from feddag.graph.dag import is_dag, reachable
from feddag.models.families import from_matrix
from feddag.models.gram_score import GramScore
from feddag.models.priors import BASES, HIDDEN_ODDS

ROWS = 2000


def score_of(covariance, widths=None):
    widths = np.array(widths or [1] * len(covariance))
    start, ridge = np.cumsum(widths) - widths, np.zeros((len(BASES), len(covariance)))
    score = GramScore.over(ROWS * covariance, ROWS, start, np.tile(widths, (len(BASES), 1)), ridge)
    return score.with_curves(False).unpriced()


def implied(slopes, errors):
    mixing = np.linalg.inv(np.eye(len(slopes)) - slopes.T)
    return mixing @ errors @ mixing.T


def drawn(covariance, seed=0):
    rows = np.random.default_rng(seed).multivariate_normal(0 * covariance[0], covariance, ROWS)
    return np.cov(rows.T)


def rivals(ends, possible, needed, price):
    ones = np.ones(len(ends))
    kinds = (np.broadcast_to(each, len(ends)).copy() for each in (possible, needed))
    credit, heat = np.zeros((len(ends), 3)), np.ones((len(ends), 2))
    return Rivals(np.array(ends), *kinds, price * ones, credit, 0 * ones, heat)


def least_deviance(sample, effects, spouses):
    """Of the normal model with these slopes and covariances of errors, by a general optimiser."""
    free = np.triu(spouses | spouses.T | np.eye(len(sample), dtype=bool))

    def deviance(parameters):
        slopes, errors = np.zeros((2, *sample.shape))
        slopes[effects], errors[free] = np.split(parameters, [effects.sum()])
        model = implied(slopes, errors + np.triu(errors, 1).T)
        if np.linalg.eigvalsh(model).min() <= 0:
            return 1e3
        return np.linalg.slogdet(model)[1] + np.trace(np.linalg.solve(model, sample))

    start = np.append(np.zeros(effects.sum()), np.eye(len(sample))[free])
    return ROWS * minimize(deviance, start, method="SLSQP", tol=1e-12).fun


def marks(pairs, owner):
    matrix = np.zeros((max(owner) + 1,) * 2, bool)
    matrix[*np.reshape(pairs, (-1, 2)).astype(int).T] = True
    return matrix, matrix[np.ix_(owner, owner)]


@pytest.mark.parametrize(
    ("edges", "hidden", "owner"),
    [
        ([(0, 1), (3, 2)], [(1, 2)], [0, 1, 2, 3]),
        ([], [(0, 1), (1, 2), (2, 3)], [0, 1, 2, 3]),
        ([(0, 1), (1, 2), (2, 3)], [(1, 3)], [0, 1, 2, 3]),
        ([(0, 1), (1, 2)], [(1, 2)], [0, 1, 2]),
        ([(0, 1), (3, 2)], [(1, 2)], [0, 1, 1, 2, 2, 3]),
    ],
    ids=["between colliders", "a chain", "around a mediator", "beside an effect", "with levels"],
)
def test_a_hidden_cause_gains_what_maximum_likelihood_says(edges, hidden, owner):
    (dag, effects), (_, spouses) = marks(edges, owner), marks(hidden, owner)
    own = np.equal.outer(owner, owner)
    sample = drawn(implied(0.5 * effects, np.eye(len(owner)) + 0.3 * (spouses | spouses.T)))
    fewer = marks(hidden[:-1], owner)[1]
    gain = least_deviance(sample, effects, fewer | own)
    gain -= least_deviance(sample, effects, spouses | own)
    assert gain > 30

    ends = [*edges, *(pair for pair in hidden if pair not in edges)]
    needed = [(pair in edges) * 1 for pair in ends]
    possible = [kept + HIDDEN * (pair in hidden) for pair, kept in zip(ends, needed, strict=True)]
    score, last = score_of(sample, np.bincount(owner).tolist()), ends.index(hidden[-1])
    families = sampling.pack(list(enumerate(from_matrix(dag))), 6)[1]

    def share(price):
        listed = rivals(ends, possible, needed, price * (np.arange(len(ends)) == last))
        seed = np.random.SeedSequence(0)
        states = sampling._walked(score, listed, families, len(edges), np.zeros(2000), seed).states
        return states[last, HIDDEN:].sum() / 2000

    # The link pays for its kind and for the graph's growth too, which is under 20.
    assert share(0.95 * gain - 25) > 0.8 and share(1.05 * gain) < 0.2


def test_the_chain_gives_each_dag_its_share():
    slopes = np.triu(np.full((3, 3), 0.06), 1)
    slopes[0, 2] = 0.4
    sample, price = drawn(implied(slopes, np.eye(3)), 1), 3.0
    score, ends = score_of(sample), list(combinations(range(3), 2))
    direct, paths, total = np.zeros((3, 3)), np.zeros((3, 3)), 0
    for states in product(range(3), repeat=3):
        dag = np.zeros((3, 3), bool)
        for (a, b), state in zip(ends, states, strict=True):
            dag[a, b], dag[b, a] = state == 1, state == 2
        if is_dag(dag):
            odds = np.exp(-price / 2) / 2 / (1 + HIDDEN_ODDS[0])
            weight = odds ** dag.sum() * np.exp(-score.total(from_matrix(dag)) / 2)
            direct, paths = direct + weight * dag, paths + weight * reachable(dag)
            total += weight
    kinds, found = sampling.sample(score, rivals(ends, DIRECT, 0, price), slopes != 0, 16, 0)
    for counted, exact in ((kinds[:, :2], direct), (found, paths)):
        expected = [[exact[a, b] / total, exact[b, a] / total] for a, b in ends]
        np.testing.assert_allclose(counted, expected, atol=0.03)
    assert 0.1 < kinds[:, :2].sum(axis=1).min() < 0.9
