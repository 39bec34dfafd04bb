"""Least squares: for a measurement, and for the levels of a category that no table can hold."""

from collections.abc import Callable

import numpy as np

from feddag.models.likelihoods.base import Column, Likelihood, Outcome, Working


class Gaussian(Likelihood):
    name = "gaussian"
    precedence = 0
    least_squares = True

    def suits(self, column: Column) -> bool:
        return not column.variable.levels

    def working(self, outcome: Outcome, predictor: np.ndarray) -> Working:
        fitted = self.mean_function(outcome, predictor)(predictor)
        return Working(outcome.scaled - fitted, np.ones(len(predictor)))

    def mean_function(
        self, outcome: Outcome, predictor: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        intercept = np.average(outcome.scaled - predictor, weights=outcome.weights)
        return lambda any_predictor: any_predictor + intercept


class Tabulated(Gaussian):
    name = "table"

    def suits(self, column: Column) -> bool:
        return bool(column.variable.levels)


PROVIDES = (Gaussian(), Tabulated())
