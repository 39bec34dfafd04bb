"""Count tables with noise, some of whose cells are nearly empty.

A patient in such a cell costs the likelihood much, so the noise of its count would swamp the score.
The sites therefore work out the likelihood of their own rows under the pooled, smoothed table.
"""

from typing import ClassVar, NamedTuple

import numpy as np

from feddag.disclosure.noise import CELL
from feddag.disclosure.terms import Terms
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, SiteData
from feddag.models.blocks import OverFamilies
from feddag.models.exposure import scores_of
from feddag.models.site_scores import bounded, score_field
from feddag.models.table_queries import site_tables, table_figures, table_sizes

SPARSE = 5.0  # standard deviations of the noise, below which a count may be anything from none
SMOOTHING = 0.5  # of the noise's variance: a count of 0 then stands for 0.8 patients
SIGNS = (-2.0, 2.0, 2.0, -2.0)  # of the four `Margins` in a score


class Margins(NamedTuple):
    """How tables that lie end to end add up to those of their parents, their child and nothing."""

    owners: list[np.ndarray]
    """For the tables and each of those, the table that each cell belongs to."""
    places: list[np.ndarray]
    """The cell of each that a table's cell adds to."""

    @classmethod
    def of(cls, sizes: np.ndarray, widths: np.ndarray) -> "Margins":
        tables = np.arange(len(sizes))
        table, cell = np.repeat(tables, sizes), np.arange(sizes.sum())
        level = (cell - (np.cumsum(sizes) - sizes)[table]) % widths[table]
        line, own = np.cumsum(level == 0) - 1, (np.cumsum(widths) - widths)[table] + level
        owners = [table, table[level == 0], np.repeat(tables, widths), tables]
        return cls(owners, [cell, line, own, table])

    def parts(self, cells: np.ndarray) -> list[np.ndarray]:
        return [np.bincount(place, cells) for place in self.places]

    def total(self, parts: list[np.ndarray]) -> np.ndarray:
        """From a log likelihood per cell: -2 times that of the family, against the child alone."""
        sums = map(np.bincount, self.owners, parts)
        return np.asarray(sum(sign * each for sign, each in zip(SIGNS, sums, strict=True)))


def smoothed(cells: np.ndarray, variance: float) -> np.ndarray:
    return np.asarray((cells + np.sqrt(cells**2 + SMOOTHING * variance)) / 2)


class TableFits(OverFamilies):
    """The log likelihood of the site's rows under given tables, but for terms that hold no row."""

    phase: ClassVar[str] = "table fits"

    tables: np.ndarray

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return {"fits": score_field(consortium, len(self.families))}

    def answer(self, site: SiteData) -> Terms:
        layout, families = self.blocks.layout, self.families
        sizes, variance = table_sizes(layout.levels, families), noise_variance(site.consortium)
        margins = Margins.of(sizes, layout.levels[families.children])
        own = margins.parts(np.concatenate([each for _, each in site_tables(self, site)]))
        pooled = (smoothed(part, variance) for part in margins.parts(self.tables))
        fits = margins.total([n * np.log(m) for n, m in zip(own, pooled, strict=True)])
        return {"fits": scores_of(bounded(fits, site), layout, families, "pooled")}


def noise_variance(consortium: Consortium) -> float:
    return CELL.variance * (consortium.rows / consortium.patients) ** 2


def is_sparse(tables: np.ndarray, sizes: np.ndarray, variance: float) -> np.ndarray:
    return np.asarray(np.minimum.reduceat(tables, np.cumsum(sizes) - sizes) < SPARSE * variance**0.5)


def noisy_figures(
    tables: np.ndarray, sizes: np.ndarray, widths: np.ndarray, variance: float, fits: np.ndarray
) -> np.ndarray:
    """As `table_figures`. `fits` are the sums of `TableFits`, or NaN for a table of large counts."""
    figures = table_figures(np.rint(tables) * (tables > variance**0.5), sizes, widths)
    margins = Margins.of(sizes, widths)
    noisy = margins.parts(tables)
    means = [smoothed(part, variance) for part in noisy]
    # Poisson's log likelihood. The noise takes about this from the rows' fit, and adds it to its own.
    doubt = margins.total([variance / (2 * mean + variance) for mean in means])
    own = margins.total([n * np.log(mean) for n, mean in zip(noisy, means, strict=True)])
    likelihood = np.where(np.isnan(fits), own - doubt, fits + doubt) - margins.total(means)
    figures[:2] += likelihood - figures[1]
    return figures
