"""The common scale on which every site lays out its rows."""

from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from feddag.federation.interface import SiteData, Value
from feddag.strategies.cleaning import clean
from feddag.tables.schema import Variable

QUANTILE_SCORES = np.linspace(-2.0, 2.0, 9)


class Layout(Value):
    """Goes to the sites with each query, so a restarted site needs no memory of earlier rounds."""

    variables: tuple[Variable, ...]
    centre: np.ndarray
    """Pooled means in the data's units; 0 for a discrete variable."""
    scale: np.ndarray
    """Pooled standard deviations; 1 for a discrete variable."""
    quantiles: np.ndarray
    """Standardised values at the normal scores `QUANTILE_SCORES`, a row per variable."""
    resolution: np.ndarray
    """Distinct values at a typical site, capped. It bounds the size of a variable's basis."""
    observed: np.ndarray
    """The share of all rows that hold a value, after cleaning."""
    withheld: np.ndarray
    """Pairs of variables, a row each, that too few sites hold together to be summed."""

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        per_variable = (self.centre, self.scale, self.quantiles, self.resolution, self.observed)
        if any(len(array) != len(self.variables) for array in per_variable):
            raise ValueError("a layout needs one entry per variable")
        return self

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def levels(self) -> np.ndarray:
        """The number of levels of each variable; 0 for a continuous one."""
        return np.array([len(variable.levels) for variable in self.variables])

    def values(self, site: SiteData, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """A fresh variables x rows array: standardised values or level indices, NaN if missing."""
        values = clean(site, self.variables).values[:, rows] - self.centre[:, None]
        values /= self.scale[:, None]
        return values
