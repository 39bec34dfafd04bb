"""Values with a cap, a detection limit or a mass at zero: normal beyond it (Tobin 1958)."""

import numpy as np

from feddag.models.likelihoods.base import Column, Likelihood, Outcome, Working

STEPS = 6


class Censored(Likelihood):
    name = "censored"

    def suits(self, column: Column) -> bool:
        return column.traits.limited

    def working(self, outcome: Outcome, predictor: np.ndarray) -> Working:
        from scipy.special import erfcx

        side, beyond = outcome.censored[outcome.censored != 0], outcome.censored != 0
        score, weight = np.zeros((2, len(predictor)))
        measured = outcome.scaled[~beyond]
        if len(measured) < 2 or not np.ptp(measured):
            return Working(score, weight)
        # A limit is often recorded as 0 or as half of itself, so the nearest measurement marks it.
        left = outcome.scaled.clip(measured.min(), measured.max()) - predictor
        intercept, spread = left.mean(), left.std() or 1
        for _ in range(STEPS):
            score, weight = left - intercept, np.ones(len(left))
            far = side * score[beyond] / spread
            mills = np.sqrt(2 / np.pi) / erfcx(far / np.sqrt(2))
            score[beyond], weight[beyond] = side * spread * mills, mills * (mills - far)
            intercept += score.sum() / weight.sum()
            spread = np.sqrt(score @ score / weight.sum())
        return Working(score, weight)


PROVIDES = (Censored(),)
