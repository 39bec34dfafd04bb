"""Each variable as a block of model columns: itself and some curves, or its levels."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from feddag.analyses.discover.search.curves import (
    MAX_WIDTH,
    knots,
    power_reach,
    smooth_blocks,
    warp,
)
from feddag.analyses.discover.search.families import Parents
from feddag.cohort.filling import CHUNK_ROWS
from feddag.cohort.layout import Layout
from feddag.cohort.marginals import QUANTILE_SCORES
from feddag.errors import Refusal
from feddag.federation.interface import Consortium, SiteData, Value

VALUES_PER_COLUMN = 3  # with fewer distinct values, a block could spell out a single one


class Design(Value):
    layout: Layout
    width: int
    """The most columns that a continuous variable gets."""
    ranks: bool = False
    """Replace each site's continuous values by the normal scores of their ranks."""
    centred: bool = False
    """Take each site's own mean off its continuous values before any curve is applied."""

    @model_validator(mode="after")
    def _check_width(self) -> Self:
        if not 1 <= self.width <= MAX_WIDTH:
            raise ValueError(f"a block has 1 to {MAX_WIDTH} columns")
        return self

    @classmethod
    def fitting(cls, layout: Layout, columns: int, width: int = MAX_WIDTH) -> "Design":
        """The richest design that has at most `columns` columns, or else the plainest."""
        while width > 1 and cls(layout=layout, width=width).size > columns:
            width -= 1
        return cls(layout=layout, width=width)

    @cached_property
    def widths(self) -> np.ndarray:
        smooth = np.clip(self.layout.resolution // VALUES_PER_COLUMN, 1, self.width)
        return np.where(self.layout.levels, self.layout.levels - 1, smooth).astype(np.int32)

    @cached_property
    def smooth(self) -> np.ndarray:
        """Marks the continuous variables whose values are many enough for harmonics."""
        return (self.layout.levels == 0) & (self.widths > 2)

    @cached_property
    def start(self) -> np.ndarray:
        return (np.cumsum(self.widths) - self.widths).astype(np.int32)

    @cached_property
    def owner(self) -> np.ndarray:
        """The variable of each column."""
        return np.repeat(np.arange(len(self.widths)), self.widths)

    @property
    def withheld(self) -> np.ndarray:
        """Marks the entries of a Gram matrix that too few sites stand behind."""
        pairs = np.zeros((len(self.widths),) * 2, bool)
        pairs[tuple(self.layout.withheld.T)] = True
        return np.repeat(np.repeat(pairs | pairs.T, self.widths, 0), self.widths, 1)

    @property
    def size(self) -> int:
        return int(self.widths.sum())

    def check(self, consortium: Consortium) -> None:
        if self.size > consortium.max_columns:
            raise Refusal("rows-per-column", f"{self.size} columns over {consortium.rows} rows")

    def values(self, site: SiteData, rows: slice | np.ndarray) -> np.ndarray:
        """Variables x rows, on this design's scale."""
        if self.ranks:
            return self._ranks(site)[:, rows].astype(np.float64)
        return self._aligned(site).values(site, rows)

    def each_column(self, site: SiteData, chosen: Iterable[int]) -> Iterator[np.ndarray]:
        if self.ranks:
            return (self._ranks(site)[index].astype(np.float64) for index in chosen)
        return self._aligned(site).each_column(site, chosen)

    def _aligned(self, site: SiteData) -> Layout:
        layout = self.layout
        if not self.centred:
            return layout
        own = layout.cleaned(site).marginals.mean[layout.source]
        return layout.model_copy(update={"centre": np.where(layout.levels, 0, own)})

    def _ranks(self, site: SiteData) -> np.ndarray:
        def compute() -> np.ndarray:
            scores = np.empty((len(self.widths), site.table.rows), np.float32)
            for index, column in enumerate(self.layout.each_column(site)):
                scores[index] = column if self.layout.levels[index] else normal_scores(column)
            return scores

        return site.remember("ranks", self.layout.names, compute)

    def columns(
        self,
        values: np.ndarray,
        rows: int,
        variables: Sequence[int] | slice = slice(None),
        most: int = MAX_WIDTH,
    ) -> np.ndarray:
        """The blocks of `variables`, from their `values`, for a sum over `rows` rows.

        A continuous variable gets its first `most` columns. Missing stays NaN.
        """
        chosen = variables if isinstance(variables, slice) else list(variables)
        levels, widths = self.layout.levels[chosen], self.widths[chosen]
        widths = np.where(levels, widths, np.minimum(widths, most))
        columns = smooth_blocks(values, self.knots[chosen], widths, levels == 0, rows)
        for slot in np.flatnonzero(levels):
            start, codes = widths[:slot].sum(), values[slot]
            marks = codes == np.arange(1, levels[slot])[:, None]
            columns[start : start + len(marks)] = np.where(np.isnan(codes), np.nan, marks)
        return columns

    def residual(
        self, values: np.ndarray, rows: int, parents: Parents, fit: np.ndarray
    ) -> np.ndarray:
        """What `fit`, a row per parent, leaves of `values[0]`. The parents' values follow it."""
        weights = fit[np.arange(fit.shape[1]) < self.widths[list(parents), None]]
        residual = values[0].copy()
        for chunk in (slice(at, at + CHUNK_ROWS) for at in range(0, len(residual), CHUNK_ROWS)):
            residual[chunk] -= weights @ self.columns(
                values[1:, chunk], rows, parents, fit.shape[1]
            )
        return residual

    def harmonics(self, values: np.ndarray, rows: int) -> np.ndarray:
        """[variable, 3, row]: the capped value, and two cosines of its rank.

        The cosines are orthonormal, and all three are bounded, so no row dominates a product.
        """
        from scipy.special import ndtr

        angles, cap = np.pi * ndtr(warp(values, self.knots)).astype(np.float32), power_reach(rows)
        waves = np.sqrt(2) * np.cos([angles, 2 * angles])
        return np.stack([values.clip(-cap, cap), *waves], 1, dtype=np.float32)

    @cached_property
    def knots(self) -> np.ndarray:
        quantiles = self.layout.quantiles
        return knots(np.broadcast_to(QUANTILE_SCORES, quantiles.shape) if self.ranks else quantiles)


def normal_scores(column: np.ndarray) -> np.ndarray:
    from scipy.special import ndtri

    present = ~np.isnan(column)
    _, place, counts = np.unique(column[present], return_inverse=True, return_counts=True)
    scores = column.copy()
    scores[present] = ndtri((np.cumsum(counts) - counts / 2) / max(len(place), 1))[place]
    return scores
