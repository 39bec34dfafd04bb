"""Least squares: for a measurement, and for the levels of a category that no table can hold."""

from feddag.models.likelihoods.base import Column, Likelihood


class Gaussian(Likelihood):
    name = "gaussian"
    precedence = 0
    least_squares = True

    def suits(self, column: Column) -> bool:
        return not column.variable.levels


class Table(Likelihood):
    name = "table"
    precedence = 0
    least_squares = True

    def suits(self, column: Column) -> bool:
        return bool(column.variable.levels)


PROVIDES = (Gaussian(), Table())
