"""Quartiles from summed histograms. No site sorts its patients for anyone else."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feddag.cohort.marginals import QUANTILE_SHARES
from feddag.disclosure.noise import COUNT

FARTHEST = 12.0  # SDs from the mean: beyond the fence for outliers
COARSE_BINS = 12
MOST_BINS = 40
MOST_EXACT_BINS = 250
ROWS_PER_EXACT_BIN = 4
FEWEST_BINS = 6
FEWEST_ROWS = 20  # with fewer, the noise on the bins leaves no quartile
WORST_ERROR = 1.5  # SDs: quartiles that may be off by more say nothing
HEAP_STEP = 10  # grains: people round a blood pressure to tens
HEAP_RATIO = 1.5  # how much denser the bins on both sides of a dip are
HEAP_SCORE = 3.0  # SDs of chance
QUARTERS = np.array([0.25, 0.5, 0.75])
NEAR_ZERO = 1e-6  # SDs: half the bin for exact zeros, which are often a heap


class Quartiles(NamedTuple):
    q1: float
    median: float
    q3: float
    quartile_error: float


@dataclass(frozen=True)
class Number:
    centre: float
    scale: float
    grain: float = 0.0
    """The step to which all sites round it, if any."""

    def first_edges(self, quantiles: np.ndarray) -> np.ndarray:
        """From the sites' mean standardised quantiles, which are only roughly the pooled ones."""
        shares = np.linspace(QUANTILE_SHARES[0], QUANTILE_SHARES[-1], COARSE_BINS - 1)
        return self._tidy(self.centre + self.scale * np.interp(shares, QUANTILE_SHARES, quantiles))

    def finer_edges(self, coarse: "Histogram", rows: float, noised: bool) -> np.ndarray:
        """About equally filled bins. More would add more noise than they save in guesses."""
        most = min(math.sqrt(rows) / 2, MOST_BINS)
        bins = round(most if noised else min(rows / ROWS_PER_EXACT_BIN, MOST_EXACT_BINS))
        shares = np.arange(1, max(bins, FEWEST_BINS)) / max(bins, FEWEST_BINS)
        outermost = coarse.edges[[0, -1]]  # for a group that lies in a tail
        edges = np.append(coarse.at(shares).clip(*outermost), outermost)
        if self.grain and coarse.is_heaped(self.grain):
            # The round values on either side of each quartile get bins of their own.
            step = HEAP_STEP * self.grain
            heaps = step * np.add.outer(np.floor(coarse.at(QUARTERS) / step), [0, 1])
            edges = np.append(edges, np.add.outer(heaps, [-self.grain / 2, self.grain / 2]))
        return self._tidy(edges)

    def _tidy(self, edges: np.ndarray) -> np.ndarray:
        half = self.grain / 2 or NEAR_ZERO * self.scale
        if edges.min() - self.scale / 2 < 0 < edges.max():
            edges = np.append(edges, [-half, half])
        return np.unique((np.floor(edges / self.grain) + 0.5) * self.grain if self.grain else edges)


@dataclass(frozen=True)
class Histogram:
    number: Number
    edges: np.ndarray
    rows: np.ndarray
    """One more than the edges. They have noise, and so may be negative."""

    def is_heaped(self, grain: float) -> bool:
        """Whether the rows per step rise and fall by turns, as where round values are preferred."""
        widths, rows = np.diff(np.floor(self.edges / grain)), self.rows[1:-1].clip(0)
        density = rows / widths.clip(1)
        left, right = np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1]
        expected = np.minimum(left, right) * widths
        lacking = expected - rows > HEAP_SCORE * np.sqrt(2 * expected + 2 * COUNT.variance)
        return bool((lacking & (expected > HEAP_RATIO * rows)).any())

    def at(self, shares: np.ndarray) -> np.ndarray:
        """The values below which these shares of the rows lie, were each bin filled evenly."""
        reach = FARTHEST * self.number.scale
        ends = np.concatenate([self.edges[:1] - reach, self.edges, self.edges[-1:] + reach])
        below = np.append(0, np.cumsum(self.rows))
        # Midway between the rising curves above and below the noisy one.
        rising = (np.maximum.accumulate(below) + np.minimum.accumulate(below[::-1])[::-1]) / 2
        rising += 1e-9 * np.arange(len(rising))
        return np.asarray(np.interp(shares * below[-1], rising, ends))

    def quartiles(self, noise: float) -> Quartiles | None:
        """`noise` is the SD of each bin's rows."""
        if (total := self.rows.sum()) < (FEWEST_ROWS * noise / 3 if noise else 1):
            return None
        shares = (0.5 + (total - 1) * QUARTERS) / total  # as NumPy and R rank
        found = self.at(shares)
        inside = self.rows[np.searchsorted(self.edges, found)].clip(0)
        widths = np.diff(self.edges, prepend=-np.inf, append=np.inf)[
            np.searchsorted(self.edges, found)
        ]
        inside = np.where(widths < 1.5 * self.number.grain, 0, inside)
        # Noise on the bins on either side, and chance and slope within the quartile's own.
        variance = (
            noise**2 * len(self.rows) * shares * (1 - shares) + inside / 4 + (inside / 16) ** 2
        )
        margin = (2 * np.sqrt(variance) + 1) / total
        low, value, high = (self._rounded(self.at(shares + step)) for step in (-margin, 0, margin))
        if not noise:  # between the two nearest rows
            below, part = np.divmod(shares * total - 0.5, 1)
            first, second = (self._rounded(self.at((below + up) / total)) for up in (0.5, 1.5))
            value = first + part * (second - first)
        q1, median, q3 = value.tolist()
        error = float(np.maximum(high - value, value - low).max())
        if noise and error > max(WORST_ERROR * self.number.scale, self.number.grain):
            return None
        return Quartiles(q1, median, q3, error)

    def _rounded(self, values: np.ndarray) -> np.ndarray:
        if grain := self.number.grain:
            return np.round(values, -round(math.log10(grain))) + 0.0
        return np.where(np.abs(values) <= NEAR_ZERO * self.number.scale, 0, values)


def stacked(edges: list[list[np.ndarray]]) -> np.ndarray:
    """[group, variable, edge], as `Bins` takes them."""
    most = max(len(own) for group in edges for own in group)
    padded = np.full((len(edges), len(edges[0]), most), np.inf)
    for group, own in zip(padded, edges, strict=True):
        for row, each in zip(group, own, strict=True):
            row[: len(each)] = each
    return padded
