"""Answers that need no causal reasoning, and that any method must therefore beat."""

import numpy as np

from benchmarks.comparison.problems import Problem
from benchmarks.comparison.scoring import Answer
from feddag.lab.mechanisms import standardised

PENALTIES = (1, 2, 4, 16, 64)  # multiples of BIC's
RIDGE = 1e-9  # the networks have constant and duplicate columns


def empty(problem: Problem) -> Answer:
    return Answer(np.zeros_like(problem.truth))


def sort_by_variance(problem: Problem) -> Answer:
    """Reisach et al. (2021): in raw simulations, variance grows along the causal order."""
    rows = problem.filled()
    return _regress(_correlations(rows), len(rows), np.argsort(rows.var(axis=0)))


def sort_by_r2(problem: Problem) -> Answer:
    """Reisach et al. (2023): so does the share that all other variables explain, in any units."""
    rows = problem.filled()
    correlations = _correlations(rows)
    explained = 1 - 1 / np.linalg.inv(correlations).diagonal()
    return _regress(correlations, len(rows), np.argsort(explained))


def _correlations(rows: np.ndarray) -> np.ndarray:
    columns = standardised(rows)
    return columns.T @ columns / len(rows) + RIDGE * np.eye(rows.shape[1])


def _regress(correlations: np.ndarray, count: int, order: np.ndarray) -> Answer:
    """Regress each variable on all before it. An edge's strength is its t² over log n."""
    # Row j of the inverse Cholesky factor is regression j over its residual SD, and the squares
    # above it sum to the diagonal of the regressors' inverse correlation matrix.
    squares = np.linalg.inv(np.linalg.cholesky(correlations[np.ix_(order, order)])) ** 2
    effects, causes = np.tril_indices(len(order), -1)
    t_squared = count * squares[effects, causes] / squares.cumsum(axis=0)[effects - 1, causes]
    strengths = np.zeros_like(squares)
    strengths[order[causes], order[effects]] = t_squared / np.log(count)
    return Answer(strengths, PENALTIES)
