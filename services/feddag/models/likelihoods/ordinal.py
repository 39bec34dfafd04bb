"""Proportional odds (McCullagh 1980). With two levels, it is logistic regression."""

from collections.abc import Callable

import numpy as np

from feddag.models.likelihoods.base import Column, Likelihood, Outcome, Working

MOST_STEPS = 30
SMALL_STEP = 3e-4  # the error that it leaves is about its square
FLATTENING = 0.35  # of log odds, by a unit of variance (Zeger, Liang and Albert 1988)


class Ordinal(Likelihood):
    name = "ordinal"
    unit_dispersion = True

    def suits(self, column: Column) -> bool:
        return column.ordinal

    def working(self, outcome: Outcome, predictor: np.ndarray) -> Working:
        codes, edges = _thresholds(outcome, predictor)
        half = predictor / 2
        lower, upper = np.tanh(edges[codes] - half), np.tanh(edges[codes + 1] - half)
        return Working((lower + upper) / 2, (2 - lower**2 - upper**2) / 4)


class Logistic(Ordinal):
    name = "logistic"

    def suits(self, column: Column) -> bool:
        return len(column.variable.levels) == 2

    def mean_function(
        self, outcome: Outcome, predictor: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        cut = -np.inf if outcome.values.all() else _thresholds(outcome, predictor)[1][1]
        return lambda any_predictor: (1 + np.tanh(any_predictor / 2 - cut)) / 2


def _thresholds(outcome: Outcome, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the site's levels, and find the edges that put the right weight of rows below each.

    They are on the scale of half the log odds, whose tanh is 2 p - 1.
    """
    weights = np.ones(len(predictor)) if outcome.weights is None else outcome.weights
    counts = np.bincount(codes := outcome.values.astype(np.intp), weights)
    codes, below = (np.cumsum(counts > 0) - 1)[codes], np.cumsum(counts[counts > 0])[:-1]
    half, total = predictor / 2, counts.sum()
    cuts = np.log(below / (total - below)) * np.sqrt(1 + 4 * FLATTENING * half.var()) / 2
    cuts += half.mean()
    for number in range(MOST_STEPS if len(cuts) and half.any() else 0):
        signed = np.tanh(cuts[:, None] - half)
        slope = (total - signed**2 @ weights).clip(1e-12)
        reach = 1 / (1 + number // 4)  # or a separated site would swing to and fro
        cuts += (step := ((2 * below - total - signed @ weights) / slope).clip(-reach, reach))
        if np.abs(step).max() < SMALL_STEP:
            break
    return codes, np.concatenate([[-np.inf], cuts, [np.inf]])


PROVIDES = (Ordinal(), Logistic())
