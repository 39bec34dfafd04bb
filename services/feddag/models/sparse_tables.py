"""Count tables with noise, some of whose cells are nearly empty.

A patient in such a cell costs the score much, so the noise on its count would swamp the score. But
near the noisy count the score is about linear in the true one. The coordinator sends the slopes,
and the sites sum them over their rows.
"""

from functools import lru_cache
from itertools import permutations
from typing import ClassVar

import numpy as np

from feddag.disclosure.noise import ALONE, CELL
from feddag.disclosure.terms import Computed, Sums, Terms
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, SiteData
from feddag.models.blocks import OverFamilies
from feddag.models.family_terms import scores_of
from feddag.models.priors import SMALL_COUNT_DECAY, TABLE_CAUTION, TABLE_PRIOR_ROWS
from feddag.models.site_scores import bounded, score_field
from feddag.models.table_queries import site_tables, table_sizes

SPARSE = 5.0  # standard deviations of the noise, below which a count may be anything from none
GRID = np.linspace(-SPARSE, SPARSE, 81)
EMPTY_ODDS = (1, 2, 4, 8, 16, 32, 64, 128)  # of an empty cell against one of a single patient


class TableFits(OverFamilies):
    """Per family, the sum over the site's rows of their cells' `slopes`."""

    phase: ClassVar[str] = "table fits"

    slopes: np.ndarray
    narrow: np.ndarray
    """Marks the pairs of variables of which some cell is nearly empty."""
    surprises: np.ndarray
    """Per variable, twice the log of its commonest level's count over its rarest's."""

    def trios(self) -> np.ndarray:
        """[3, family, pair of parents]: the child and these two. An empty slot ends in -1."""
        slots = self.families.slots()
        first, second = (slots[:, each] for each in np.triu_indices(slots.shape[1], 1))
        return np.array(np.broadcast_arrays(self.families.children[:, None], first, second))

    def triples(self) -> tuple[np.ndarray, np.ndarray]:
        """[family, pair of parents]: the label of these two with the child, and a patient's term.

        Whoever is alone in a cell of two of them adds the surprise of their level of the third.
        """
        trio, labels = self.trios(), self.blocks.layout.labels
        sizes = [self.narrow[a, b] * self.surprises[c] for a, b, c in permutations(trio)]
        return labels[trio].sum(axis=0), np.max(sizes, axis=0) * (trio[2] >= 0)

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return {"fits": score_field(consortium, len(self.families))}

    def answer(self, site: SiteData) -> Terms:
        layout = self.blocks.layout
        sizes = table_sizes(layout.levels, self.families)
        own = np.concatenate([tables for _, tables in site_tables(self, site)])
        fits = bounded(np.add.reduceat(own * self.slopes, np.cumsum(sizes) - sizes), site)
        labels, terms = self.triples()
        alone = Sums(0 * terms, labels, terms * site.protection.repeats, ALONE)
        scores = scores_of(fits, layout, self.families, "pooled", edge_size=0)
        return {"fits": Computed(lambda a, b: a + b.sum(axis=1), scores, alone)}


def cell_noise(consortium: Consortium) -> float:
    return float(CELL.variance**0.5 * consortium.rows / consortium.patients)


def linearised(
    cells: np.ndarray, sizes: np.ndarray, widths: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """-2 log BDeu against the child alone, as a constant per table and a slope per cell."""
    tables, cell = np.arange(len(sizes)), np.arange(len(cells))
    table = np.repeat(tables, sizes)
    level = (cell - (np.cumsum(sizes) - sizes)[table]) % widths[table]
    line, own = np.cumsum(level == 0) - 1, (np.cumsum(widths) - widths)[table] + level
    (constants, doubts), slopes = np.zeros((2, len(sizes))), np.zeros(len(cells))
    # The family's table, then those of its parents, its child and nothing.
    for sign, places, size in zip(
        (-2, 2, 2, -2),
        (cell, line, own, table),
        (sizes, sizes // widths, widths, sizes**0),
        strict=True,
    ):
        constant, slope, doubt = _lines(np.bincount(places, cells), size, noise)
        constants += sign * constant
        slopes += sign * slope[places]
        doubts += 4 * doubt
    return constants + TABLE_CAUTION * np.sqrt(doubts), slopes


def _lines(
    counts: np.ndarray, sizes: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The log evidence of each table's cells: its constant, their slopes, and error variance."""
    from scipy.special import digamma, gammaln, softmax

    owners, large = np.repeat(np.arange(len(sizes)), sizes), counts >= SPARSE * noise
    constant, slope = np.empty((2, len(counts)))
    rows, prior = counts[large], TABLE_PRIOR_ROWS / sizes[owners[large]]
    slope[large] = digamma(rows + prior)
    constant[large] = (
        gammaln(rows + prior) - gammaln(prior) - slope[large] * rows + noise**2 / (2 * rows)
    )

    small, step = owners[~large], GRID[1] - GRID[0]
    places = np.rint((counts[~large] / noise - GRID[0]) / step).clip(0).astype(np.intp)
    seen = np.bincount(small * len(GRID) + places, minlength=len(sizes) * len(GRID))
    seen = seen.reshape(len(sizes), len(GRID))
    # Each table's own small counts say how many of them are empty, though only roughly.
    evidence = np.log(_chances(noise).sum(axis=2))
    evidence -= np.logaddexp.reduce(evidence, axis=1, keepdims=True)
    belief = softmax(seen @ evidence.T, axis=1)
    odds = belief.argmax(axis=1)
    distinct, which = np.unique(sizes, return_inverse=True)
    lines = np.array([_expected_lines(size, noise) for size in distinct.tolist()])
    constant[~large], slope[~large], doubt = lines[which[small], :3, odds[small], places].T
    # Under other odds the lines err alike in all cells, which does not average out.
    constants, slopes, _, means = np.moveaxis(lines, 1, 0)
    errors = np.zeros(belief.shape)
    for other in range(len(EMPTY_ODDS)):
        expected = constants + slopes * means[:, [other]]
        errors[:, other] = (seen * (expected[which, other] - expected[which, odds])).sum(axis=1)
    bias = (belief * errors).sum(axis=1)
    spread = (belief * errors**2).sum(axis=1) - bias**2
    doubts = np.bincount(small, doubt, len(sizes)) + spread.clip(0)
    return np.bincount(owners, constant) + bias, slope, doubts


def _chances(noise: float) -> np.ndarray:
    """[`EMPTY_ODDS`, `GRID`, true count]: in proportion to the chance of both."""
    counts = np.arange(2 * SPARSE * noise)
    prior = 1 / np.maximum(counts**SMALL_COUNT_DECAY, 1 / np.array(EMPTY_ODDS)[:, None, None])
    return np.asarray(prior * np.exp(-((GRID[:, None] - counts / noise) ** 2) / 2))


@lru_cache(maxsize=1024)
def _expected_lines(size: int, noise: float) -> np.ndarray:
    """[constant, slope, error variance and mean count, `EMPTY_ODDS`, `GRID`], by least squares."""
    from scipy.special import gammaln

    chances, prior = _chances(noise), TABLE_PRIOR_ROWS / size
    chances /= chances.sum(axis=2, keepdims=True)
    counts = np.arange(chances.shape[2])
    terms = gammaln(counts + prior) - gammaln(prior)
    apart = counts - (mean := chances @ counts)[:, :, None]
    slope = (shared := (chances * apart) @ terms) / (chances * apart**2).sum(axis=2)
    doubt = chances @ terms**2 - (chances @ terms) ** 2 - slope * shared
    return np.array([chances @ terms - slope * mean, slope, doubt.clip(0), mean])
