"""Proportional odds (McCullagh 1980). With two levels, it is logistic regression."""

import numpy as np

from feddag.models.likelihoods.base import Column, Likelihood, Outcome, Working

NEWTON_STEPS = 3
FLATTENING = 0.35  # of log odds, by a unit of variance (Zeger, Liang and Albert 1988)


class Ordinal(Likelihood):
    name = "ordinal"

    def suits(self, column: Column) -> bool:
        return column.ordinal

    def working(self, outcome: Outcome, predictor: np.ndarray) -> Working:
        """Each of the site's thresholds puts the right number of rows below it."""
        counts = np.bincount(codes := outcome.values.astype(np.intp))
        codes, below = (np.cumsum(counts > 0) - 1)[codes], np.cumsum(counts[counts > 0])[:-1]
        half = (predictor - predictor.mean()) / 2  # tanh of half the log odds is 2 p - 1
        cuts = np.log(below / (len(codes) - below)) * np.sqrt(1 + 4 * FLATTENING * half.var()) / 2
        for _ in range(NEWTON_STEPS if half.any() else 0):
            signed = np.tanh(cuts[:, None] - half)
            slope = len(codes) - np.einsum("ij,ij->i", signed, signed)
            cuts += ((2 * below - len(codes) - signed.sum(axis=1)) / slope).clip(-1, 1)
        edges = np.concatenate([[-np.inf], cuts, [np.inf]])
        lower, upper = np.tanh(edges[codes] - half), np.tanh(edges[codes + 1] - half)
        return Working((lower + upper) / 2, (2 - lower**2 - upper**2) / 4)


class Logistic(Ordinal):
    name = "logistic"

    def suits(self, column: Column) -> bool:
        return len(column.variable.levels) == 2


PROVIDES = (Ordinal(), Logistic())
