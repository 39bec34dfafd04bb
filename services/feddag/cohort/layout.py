"""The common scale on which every site lays out its rows."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from feddag.cohort.cleaning import Cleaned, clean
from feddag.cohort.marginals import QUANTILE_SCORES
from feddag.disclosure.labels import column_label
from feddag.federation.interface import SiteData, Value
from feddag.tables.schema import Variable

PER_VARIABLE = ("centre", "scale", "quantiles", "resolution", "observed", "persistence", "source")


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
    persistence: np.ndarray
    """How alike a patient's rows are: the intraclass correlation times the root of a row's mates.

    The design effect of a pair is 1 plus the product of the two (Scott and Holt 1982).
    """
    withheld: np.ndarray
    """Pairs of variables, a row each, that too few sites hold together to be summed."""
    source: np.ndarray
    """Each variable's position in the table that the sites cleaned."""
    whole: tuple[int, int] = (0, 0)
    """How many sites hold every variable, and their rows."""
    distinct: tuple[str, ...] = ()
    """The discrete variables that have no gap and no near twin, and so get less noise."""
    blur: float = 0.0
    """What the rows' random weights add to a sampling variance. Without any noise it is 0."""

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if any(len(getattr(self, name)) != len(self.variables) for name in PER_VARIABLE):
            raise ValueError("a layout needs one entry per variable")
        if self.quantiles.shape[1:] != QUANTILE_SCORES.shape:  # compiled code trusts this
            raise ValueError(f"a layout needs {len(QUANTILE_SCORES)} quantiles per variable")
        return self

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def levels(self) -> np.ndarray:
        """The number of levels of each variable; 0 for a continuous one."""
        return np.array([len(variable.levels) for variable in self.variables])

    @cached_property
    def design_effects(self) -> np.ndarray:
        """Per pair of variables, how many rows are worth one independent row."""
        repeats = 1 + np.outer(self.persistence, self.persistence)
        return (repeats * (1 + self.blur)).astype(np.float32)

    @cached_property
    def labels(self) -> np.ndarray:
        return np.array([column_label(name) for name in self.names])

    @cached_property
    def gap_labels(self) -> np.ndarray:
        """The label of the rows that hold each variable; 0 if all do."""
        return self.labels * (self.observed < 1)

    @cached_property
    def telling(self) -> np.ndarray:
        """Marks the variables whose levels or gaps can pick out a few patients."""
        return np.asarray(
            (self.observed < 1) | [bool(v.levels) or v.was_discrete for v in self.variables]
        )

    def reordered(self, order: np.ndarray) -> "Layout":
        return self.changed(
            variables=tuple(self.variables[index] for index in order),
            withheld=np.argsort(order)[self.withheld],
            **{name: getattr(self, name)[order] for name in PER_VARIABLE},
        )

    def values(self, site: SiteData, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """A fresh variables x rows array: standardised values or level indices, NaN if missing."""
        values = self.cleaned(site).values[:, rows][self.source]
        values -= self.centre[:, None]
        values /= self.scale[:, None]
        return values

    def each_column(
        self, site: SiteData, chosen: Iterable[int] | None = None
    ) -> Iterator[np.ndarray]:
        """The rows of `values`, or the chosen ones, without a copy of the whole table."""
        cleaned = self.cleaned(site).values
        for index in range(len(self.variables)) if chosen is None else chosen:
            yield (cleaned[self.source[index]] - self.centre[index]) / self.scale[index]

    def cleaned(self, site: SiteData) -> Cleaned:
        return clean(site, self._in_source_order)

    def held(self, site: SiteData) -> np.ndarray:
        """How many of the site's rows hold each variable."""
        return np.asarray(self.cleaned(site).observed[self.source])

    @cached_property
    def _in_source_order(self) -> tuple[Variable, ...]:
        return tuple(self.variables[index] for index in np.argsort(self.source))
