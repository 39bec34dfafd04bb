"""A site's values of the run's variables, as every query reads them."""

from dataclasses import dataclass

import numpy as np

from feddag.cohort.marginals import Marginals, marginals
from feddag.federation.interface import SiteData
from feddag.tables.encode import encode
from feddag.tables.schema import Variable


@dataclass(frozen=True)
class Cleaned:
    values: np.ndarray
    """Variables x rows, in the data's units. NaN where a cell is missing."""
    bounded: np.ndarray
    """Per variable, whether an outlier was replaced."""
    constant: np.ndarray
    """Per variable, whether it was set aside for holding one number throughout."""
    marginals: Marginals

    @property
    def observed(self) -> np.ndarray:
        """Per variable, the rows that hold a usable value."""
        return self.marginals.rows

    def level_counts(self, index: int, levels: int) -> np.ndarray:
        column = self.values[index]
        return np.bincount(column[column >= 0].astype(np.int64), minlength=levels)


def clean(site: SiteData, variables: tuple[Variable, ...]) -> Cleaned:
    return site.remember("cleaned", variables, lambda: _clean(site, variables))


def events_seen(site: SiteData, time: Variable) -> np.ndarray:
    """Mark the rows in which a time to event ends in the event, and is not censored."""
    assert time.event
    return np.asarray(encode(site.table, [time.event], site.spec.columns)[0] == 1)


def _clean(site: SiteData, variables: tuple[Variable, ...]) -> Cleaned:
    outliers, min_count = site.protection.bounds.cells, site.consortium.floors.min_count
    values = encode(site.table, variables, site.spec.columns)
    numbers = np.array([not variable.levels for variable in variables])
    bounded = np.zeros(len(variables), bool)
    for index in np.flatnonzero(numbers if outliers else ()).tolist():
        name = variables[index].name
        if site.table.has_column(name) and (found := outliers.get(site.table.column(name))):
            rows, replacements = found
            values[index, rows] = np.where(np.isnan(values[index, rows]), np.nan, replacements)
            bounded[index] = True
    own = marginals(values, min_count)
    # Noise on a number follows its spread, which a few values do not show.
    few = own.rows < np.where(numbers, min_count, site.protection.least)
    constant = numbers & ~few & own.constant
    if (unusable := (few | constant) & (own.rows > 0)).any():
        values[unusable] = np.nan
        own = marginals(values, min_count)
    return Cleaned(values, bounded & ~unusable, constant, own)
