"""Each column's noise, from the covariances alone, where no graph is known yet.

Squared error finds a linear graph if all noise has one variance, so the noise is the unit to train
in. A column without effects is the one whose noise is its residual given all others. Leaving it out
links no others, and may unlink its causes (Squires, Amaniampong and Uhler 2020).
"""

import numpy as np

from feddag.models.priors import CHANCE

CLEAR = 25.0  # a chi-square that counts as a whole link
# What leaving a column out costs, where a link that goes gains 1. Chosen on seeds under 1000.
NEW_LINK, NEIGHBOUR = 4.0, 0.1
MOST_NEIGHBOURS = 30  # the strongest stand for all


def chi_squares(precision: np.ndarray, rows: int) -> np.ndarray:
    """Of each pair's correlation given all other columns."""
    return np.asarray(rows * precision**2 / np.outer(*[precision.diagonal()] * 2))


def noise_by_peeling(precision: np.ndarray, rows: int) -> np.ndarray:
    """The residual SD of each column, given those that outlast it."""
    noise, costs = np.ones((2, len(precision)))
    left, stale = np.arange(len(precision)), np.ones(len(precision), bool)
    while len(left):
        squares = chi_squares(precision, rows)
        for at in np.flatnonzero(stale).tolist():
            costs[left[at]] = _cost(precision, squares, at, rows)
        last, linked = int(costs[left].argmin()), squares > CHANCE**2
        noise[left[last]] = precision[last, last] ** -0.5
        others = np.delete(np.arange(len(left)), last)
        stale = linked[linked[last]].sum(axis=0)[others] > 1
        left, precision = left[others], _without(precision, last, others)
    return noise


def _cost(precision: np.ndarray, squares: np.ndarray, column: int, rows: int) -> float:
    linked = np.setdiff1d(np.flatnonzero(squares[column] > CHANCE**2), column)
    near = linked[np.argsort(-squares[column, linked])[:MOST_NEIGHBOURS]]
    before, after = (
        squares[np.ix_(near, near)],
        chi_squares(_without(precision, column, near), rows),
    )
    change = (after.clip(max=CLEAR) - before.clip(max=CLEAR)) / CLEAR / 2
    return float(np.where(change > 0, NEW_LINK * change, change).sum() + NEIGHBOUR * len(linked))


def _without(precision: np.ndarray, column: int, kept: np.ndarray) -> np.ndarray:
    """Among the `kept` columns, once `column` is no longer held fixed."""
    shared = precision[column, kept]
    return np.asarray(
        precision[np.ix_(kept, kept)] - np.outer(shared, shared) / precision[column, column]
    )
