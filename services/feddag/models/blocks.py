"""Each variable as a block of model columns: a lead column and some curves, or its levels."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import model_validator

from feddag.cohort.coding import model_columns
from feddag.cohort.layout import Layout
from feddag.cohort.marginals import QUANTILE_SCORES, SAMPLE_SHARES
from feddag.federation.interface import Consortium, Query, SiteData, Value
from feddag.federation.wire import digest
from feddag.models.curves import MAX_WIDTH, WAVES, knots, smooth_blocks
from feddag.models.families import Families
from feddag.models.priors import NEARLY_COMPLETE
from feddag.models.ranks import site_ranks
from feddag.tables.labels import label_number

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

MOST_COLUMNS = 2000  # of the summed moments: 16 MB a site
VALUES_PER_COLUMN = 3  # with fewer distinct values, a block could spell out a single one
WIDTH_WITH_GAPS = 4
ORDINAL_WIDTH = 5
ORDINAL_RANGE = 4.0  # of the lead column, which gives it a spread near 1

Indices = tuple[int, ...]
Grades = tuple[tuple[int, tuple[float, ...]], ...]


class Blocks(Value):
    layout: Layout
    width: int
    """The most columns that a number gets."""
    ranked: Indices = ()
    """Numbers that each site replaces by the normal scores of their ranks."""
    centred: Indices = ()
    """Numbers that each site measures from its own mean, before any curve is applied."""
    ordered: Indices = ()
    """Discrete variables whose levels count as steps."""
    grades: Grades = ()
    """More such variables, each with the places of its levels, which the moments have shown."""
    rigid: Indices = ()
    """Numbers for which a curve that fits better one way round says nothing of the direction."""

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if not 1 <= self.width <= MAX_WIDTH:
            raise ValueError(f"a block has 1 to {MAX_WIDTH} columns")
        named = (*self.ranked, *self.centred, *self.ordered, *self.rigid, *dict(self.grades))
        if not all(0 <= index < len(self.layout.variables) for index in named):
            raise ValueError("not a variable")
        for variable, places in self.grades:
            shares = {place for place in places if 0 < place < 1}
            if not 2 < len(shares) == len(places) == self.layout.levels[variable]:
                raise ValueError("each level needs a grade of its own, between 0 and 1")
        return self

    def fitted_to(self, consortium: Consortium) -> "Blocks":
        """The richest blocks, up to these, whose moments may be summed; or else the plainest."""
        if self.width == 1 or self.size <= min(consortium.max_columns, MOST_COLUMNS):
            return self
        return self.changed(width=self.width - 1).fitted_to(consortium)

    def _marks(self, chosen: Indices) -> np.ndarray:
        return np.isin(np.arange(len(self.layout.variables)), chosen)

    @cached_property
    def key(self) -> str:
        return digest(self)

    @cached_property
    def form(self) -> str:
        """What tells these columns from others of the same variables."""
        scales = (self.ranked, self.centred)
        grades = [f"{self.layout.labels[variable]}{places}" for variable, places in self.grades]
        return str([int(self.layout.labels[list(each)].sum()) for each in scales]) + "".join(grades)

    @cached_property
    def on_ranks(self) -> np.ndarray:
        """A censored time has no value to go by, so it is always among these."""
        return self._marks(self.ranked) | [bool(v.event) for v in self.layout.variables]

    @cached_property
    def graded(self) -> np.ndarray:
        return self._marks(tuple(dict(self.grades)))

    @cached_property
    def ordinal(self) -> np.ndarray:
        return (self.layout.levels > 2) & (self._marks(self.ordered) | self.graded)

    @cached_property
    def nominal(self) -> np.ndarray:
        """The variables with a column for each level but the first."""
        return (self.layout.levels > 0) & ~self.ordinal

    @cached_property
    def flexible(self) -> np.ndarray:
        """The numbers that have no point mass and no selective gaps."""
        return (self.layout.levels == 0) & ~self._marks(self.rigid)

    @cached_property
    def additive(self) -> np.ndarray:
        """Those of them whose noise may well add to the effects, in their own units."""
        return self.flexible & ~self.on_ranks

    @cached_property
    def widths(self) -> np.ndarray:
        layout = self.layout
        most = np.where(layout.observed < NEARLY_COMPLETE, WIDTH_WITH_GAPS, MAX_WIDTH)
        most = np.minimum(most, self.width)
        numbers = np.clip(layout.resolution // VALUES_PER_COLUMN, 1, most)
        steps = np.minimum(layout.levels - 1, np.minimum(most, ORDINAL_WIDTH))
        widths = np.select([self.nominal, self.ordinal], [layout.levels - 1, steps], numbers)
        return widths.astype(np.int32)

    @cached_property
    def lead_widths(self) -> np.ndarray:
        """The columns of each variable without its curves, which are also those of a child."""
        return np.where(self.nominal, self.widths, 1)

    @cached_property
    def smooth(self) -> np.ndarray:
        """Marks the numbers whose values are many enough for harmonics."""
        return (self.layout.levels == 0) & (self.widths > 2)

    @cached_property
    def start(self) -> np.ndarray:
        return (np.cumsum(self.widths) - self.widths).astype(np.int32)

    @cached_property
    def owner(self) -> np.ndarray:
        """The variable of each column."""
        return np.repeat(np.arange(len(self.widths)), self.widths)

    @cached_property
    def place(self) -> np.ndarray:
        """The position of each column in its block."""
        return np.arange(len(self.owner)) - self.start[self.owner]

    @cached_property
    def leading(self) -> np.ndarray:
        """Marks the columns that are no curve."""
        return np.asarray(self.place < self.lead_widths[self.owner])

    @cached_property
    def withheld(self) -> np.ndarray:
        """Marks the entries of a Gram matrix that too few sites stand behind."""
        pairs = np.zeros((len(self.widths),) * 2, bool)
        pairs[tuple(self.layout.withheld.T)] = True
        return np.repeat(np.repeat(pairs | pairs.T, self.widths, 0), self.widths, 1)

    @property
    def size(self) -> int:
        return int(self.widths.sum())

    @cached_property
    def knots(self) -> np.ndarray:
        return knots(np.where(self.on_ranks[:, None], QUANTILE_SCORES, self.layout.quantiles))

    def steps(self, variable: int) -> np.ndarray:
        """Where an ordinal variable's levels lie: at their grades, their numbers, or 0, 1, 2..."""
        if self.graded[variable]:
            return np.array(dict(self.grades)[variable])
        levels = self.layout.variables[variable].levels
        numbers = np.array([label_number(level) for level in levels], float)
        return numbers if (np.diff(numbers) > 0).all() else np.arange(len(levels), dtype=float)

    def positions(self, variable: int) -> np.ndarray:
        """The place of each of an ordinal variable's levels in their order."""
        return self.steps(variable).argsort().argsort()

    def middle(self, variable: int) -> float:
        """Of an ordinal variable's lead column, which is 0 at its first level."""
        steps = self.steps(variable)
        return ORDINAL_RANGE / 2 - float(steps[0] - steps.min()) / self.unit(variable)

    def unit(self, variable: int) -> float:
        """What 1 in the lead column is in the data's units, or in steps."""
        if self.ordinal[variable]:
            return float(np.ptp(self.steps(variable))) / ORDINAL_RANGE
        return float(self.layout.scale[variable])

    def contrasts(self, variable: int) -> np.ndarray:
        """[column, level but the first]: an ordinal variable's block, from its levels' columns."""
        steps = self.steps(variable) / self.unit(variable)
        angles = (self.positions(variable) + 0.5) * np.pi / len(steps)
        block = np.vstack([steps, np.cos(np.outer(WAVES[: self.widths[variable] - 1], angles))])
        return block[:, 1:] - block[:, :1]

    def recoding(self, old: "Blocks") -> "csr_matrix":
        """The matrix that makes these columns of those of `old`, which has fewer ordinals."""
        from scipy.sparse import block_diag

        changed = self.ordinal & ~old.ordinal
        parts = [self.contrasts(v) if changed[v] else np.eye(w) for v, w in enumerate(old.widths)]
        return block_diag(parts, "csr")

    def values(self, site: SiteData, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Variables x rows: each number on its scale, and the index of each level."""
        values = self.layout.values(site, rows)
        for variable in np.flatnonzero(self.on_ranks | self._marks(self.centred)).tolist():
            values[variable] = self.column(site, variable, rows)
        return values

    def column(
        self, site: SiteData, variable: int, rows: slice | np.ndarray = slice(None)
    ) -> np.ndarray:
        """One row of `values`."""
        layout = self.layout
        if self.on_ranks[variable]:
            return site_ranks(site, layout, variable)[rows].astype(np.float64)
        cleaned, source = layout.cleaned(site), layout.source[variable]
        own = variable in self.centred
        centre = cleaned.marginals.mean[source] if own else layout.centre[variable]
        return np.asarray((cleaned.values[source, rows] - centre) / layout.scale[variable])

    def sample(self, site: SiteData) -> np.ndarray:
        """[variable]: evenly spaced quantiles of the site's `values`."""
        layout, own = self.layout, self.layout.cleaned(site).marginals
        centre = np.where(self._marks(self.centred), own.mean[layout.source], layout.centre)
        sample = (own.sample[layout.source] - centre[:, None]) / layout.scale[:, None]
        for variable in np.flatnonzero(self.on_ranks & (own.rows[layout.source] > 0)).tolist():
            ranks = np.sort(site_ranks(site, layout, variable))
            sample[variable] = ranks[
                (SAMPLE_SHARES * own.rows[layout.source[variable]]).astype(int)
            ]
        return np.asarray(sample)

    def columns(
        self,
        values: np.ndarray,
        rows: int,
        variables: Sequence[int] | None = None,
        curves: bool = True,
        tails: np.ndarray | None = None,
    ) -> np.ndarray:
        """The blocks of `variables` from their `values`, for a sum over `rows` rows. NaN stays."""
        chosen = slice(None) if variables is None else list(variables)
        levels = self.layout.levels[chosen]
        widths = (self.widths if curves else self.lead_widths)[chosen]
        own = None if tails is None else tails[chosen]
        columns = smooth_blocks(values, self.knots[chosen], widths, levels == 0, rows, own)
        for slot in np.flatnonzero(levels).tolist():
            block = model_columns(values[[slot]], levels[[slot]])
            if self.ordinal[variable := slot if variables is None else variables[slot]]:
                block = self.contrasts(variable)[: widths[slot]] @ block
            columns[widths[:slot].sum() : widths[: slot + 1].sum()] = block
        return columns


class OverFamilies(Query):
    blocks: Blocks
    families: Families

    @model_validator(mode="after")
    def _check_variables(self) -> Self:
        self.families.check(len(self.blocks.widths))
        return self
