"""Counts: a log link, and a variance in proportion to the mean (Wedderburn 1974)."""

from collections.abc import Callable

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
        unit, mean = 1 + abs(outcome.typical), self.mean_function(outcome, predictor)(predictor)
        return Working((outcome.values.clip(0) - mean) / unit, mean / unit)

    def mean_function(
        self, outcome: Outcome, predictor: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        highest = predictor.max()
        seen, rate = (
            np.average(each, weights=outcome.weights)
            for each in (outcome.values.clip(0), np.exp(predictor - highest))
        )
        return lambda any_predictor: np.exp(any_predictor - highest) * (seen / rate)


PROVIDES = (Count(),)
