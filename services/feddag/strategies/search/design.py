"""Each variable as a block of model columns: itself and some waves, or its levels."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from statistics import NormalDist
from typing import Self

import numpy as np
from pydantic import model_validator

from feddag.errors import Refusal
from feddag.federation.interface import Consortium, SiteData, Value
from feddag.strategies.layout import QUANTILE_SCORES, Layout

# Cosines over a variable's range, as in Hilbert-space Gaussian processes (Solin and Sarkka
# 2020), most useful first. Unlike splines they have no knot that few rows could stand behind.
WAVES = (2, 3, 4, 5, 1, 6, 7, 8)
MAX_WIDTH = 1 + len(WAVES)
MAX_REACH = 3.0  # normal scores beyond which the waves are flat
VALUES_PER_COLUMN = 3  # with fewer distinct values, a block could spell out a single one


class Design(Value):
    layout: Layout
    width: int
    """The most columns that a continuous variable gets."""
    ranks: bool = False
    """Replace each site's continuous values by the normal scores of their ranks."""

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
        return self.layout.values(site, rows)

    def each_column(self, site: SiteData, chosen: Iterable[int]) -> Iterator[np.ndarray]:
        if self.ranks:
            return (self._ranks(site)[index].astype(np.float64) for index in chosen)
        return self.layout.each_column(site, chosen)

    def _ranks(self, site: SiteData) -> np.ndarray:
        def compute() -> np.ndarray:
            scores = np.empty((len(self.widths), site.table.rows), np.float32)
            for index, column in enumerate(self.layout.each_column(site)):
                scores[index] = column if self.layout.levels[index] else normal_scores(column)
            return scores

        return site.remember("ranks", self.layout.names, compute)

    def block(
        self, variable: int, values: np.ndarray, rows: int, most: int = MAX_WIDTH
    ) -> np.ndarray:
        """A variable's columns x rows, for a sum over `rows` rows. Missing stays NaN."""
        if levels := self.layout.levels[variable]:
            return np.where(np.isnan(values), np.nan, values == np.arange(1, levels)[:, None])
        width = min(most, self.widths[variable])
        return smooth_block(values, self.quantiles(variable), width, rows)

    def quantiles(self, variable: int) -> np.ndarray:
        return QUANTILE_SCORES if self.ranks else self.layout.quantiles[variable]

    def columns(self, values: np.ndarray, rows: int) -> np.ndarray:
        blocks = [self.block(variable, row, rows) for variable, row in enumerate(values)]
        return np.concatenate(blocks)


def smooth_block(values: np.ndarray, quantiles: np.ndarray, width: int, rows: int) -> np.ndarray:
    if width == 1:
        return values[None]
    # The flat ends hold about ten rows each, so that no wave can pick out the most extreme one.
    reach = min(MAX_REACH, NormalDist().inv_cdf(1 - min(10 / rows, 0.2)))
    first = np.cos((warp(values, quantiles).clip(-reach, reach) / reach + 1) * (np.pi / 2))
    waves = [np.ones_like(first), first]
    while len(waves) <= max(WAVES[: width - 1]):
        waves.append(2 * first * waves[-1] - waves[-2])
    return np.array([values, *(waves[k] for k in WAVES[: width - 1])])


def warp(values: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Approximate normal scores, from the outline of the distribution."""
    low, high = 2 * quantiles[0] - quantiles[2], 2 * quantiles[-1] - quantiles[-3]
    return np.interp(values, [low, *quantiles, high], [-MAX_REACH, *QUANTILE_SCORES, MAX_REACH])


def normal_scores(column: np.ndarray) -> np.ndarray:
    from scipy.special import ndtri

    present = ~np.isnan(column)
    _, place, counts = np.unique(column[present], return_inverse=True, return_counts=True)
    scores = column.copy()
    scores[present] = ndtri((np.cumsum(counts) - counts / 2) / max(len(place), 1))[place]
    return scores
