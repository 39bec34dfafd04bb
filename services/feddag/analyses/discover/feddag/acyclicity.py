"""Smooth functions of a non-negative matrix A that are zero exactly where A is a DAG."""

import math
from collections.abc import Callable

import numpy as np

from feddag.spec.training import Acyclicity

ValueAndGradient = tuple[float, np.ndarray]


def exponential(adjacency: np.ndarray) -> ValueAndGradient:
    """tr(exp(A)) - d (Zheng et al. 2018)."""
    from scipy.linalg import expm

    walks = expm(adjacency)
    return np.trace(walks) - len(walks), walks.T


def polynomial(adjacency: np.ndarray) -> ValueAndGradient:
    """tr((I + A/d)^d) - d (Yu et al. 2019)."""
    size = len(adjacency)
    step = np.eye(size) + adjacency / size
    walks = np.linalg.matrix_power(step, size - 1).T
    return np.sum(walks * step) - size, walks


def log_determinant(adjacency: np.ndarray) -> ValueAndGradient:
    """-log det(I - B) (Bello et al. 2022), where B is A over one plus its column sums.

    B has the edges of A and a spectral radius below 1, so no step can leave the domain.
    """
    totals = 1 + adjacency.sum(axis=0)
    shrunk = adjacency / totals
    complement = np.eye(len(adjacency)) - shrunk
    walks = np.linalg.inv(complement).T
    return -np.linalg.slogdet(complement)[1], (walks - (walks * shrunk).sum(axis=0)) / totals


FUNCTIONS: dict[Acyclicity, Callable[[np.ndarray], ValueAndGradient]] = {
    "expm": exponential,
    "logdet": log_determinant,
    "polynomial": polynomial,
}


def acyclicity(adjacency: np.ndarray, function: Acyclicity, damped: bool) -> ValueAndGradient:
    """Return h and its gradient; h is infinite where it overflows.

    The plain functions grow exponentially with the size of the graph, so that no rho suits two
    sizes. `damped` takes d log(1 + h/d), which has the same zeros, and presses an edge about as
    hard at any size.
    """
    overflow = math.inf, np.full_like(adjacency, np.nan)
    if not np.isfinite(adjacency).all():
        return overflow
    try:
        with np.errstate(all="ignore"):
            h, gradient = FUNCTIONS[function](adjacency)
    except np.linalg.LinAlgError:
        return overflow
    if not math.isfinite(h):
        return overflow
    h = max(float(h), 0.0)
    size = len(adjacency)
    return (size * math.log1p(h / size), gradient / (1 + h / size)) if damped else (h, gradient)
