"""Counts: a log link, and a variance in proportion to the mean (Wedderburn 1974)."""

from collections.abc import Callable

import numpy as np

from feddag.models.likelihoods.base import Column, Likelihood, Outcome, Working


def score_unit(typical: float) -> float:
    """In standard deviations of a count whose mean is `typical` of them.

    With it a score's square is about its weight, so that noise which goes by either is no larger
    than it need be; and weights stay within their range.
    """
    return max(1 / max(abs(typical), 0.25), abs(typical) / 4)


class Count(Likelihood):
    name = "count"
    precedence = 2
    log_link = True

    def suits(self, column: Column) -> bool:
        traits = column.traits
        from_zero = traits.heaped_low and not traits.positive
        return column.variable.kind == "count" or (
            from_zero and not traits.limited and not traits.heaped_high
        )

    def working(self, outcome: Outcome, predictor: np.ndarray) -> Working:
        unit, mean = score_unit(outcome.typical), self.mean_function(outcome, predictor)(predictor)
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
