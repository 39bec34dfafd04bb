"""Counts: a log link, and a variance in proportion to the mean (Wedderburn 1974)."""

import numpy as np

from feddag.models.likelihoods.base import Column, Likelihood, Outcome, Working


class Count(Likelihood):
    name = "count"
    precedence = 2

    def suits(self, column: Column) -> bool:
        traits = column.traits
        from_zero = traits.heaped_low and not traits.positive
        return column.variable.kind == "count" or (
            from_zero and not traits.limited and not traits.heaped_high
        )

    def working(self, outcome: Outcome, predictor: np.ndarray) -> Working:
        counts = outcome.values.clip(0) / (1 + abs(outcome.typical))
        rates = np.exp(predictor - predictor.max())
        mean = rates * (counts.sum() / rates.sum())
        return Working(counts - mean, mean)


PROVIDES = (Count(),)
