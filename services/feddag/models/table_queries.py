"""The site half of families of discrete variables: count tables, and their scores."""

from typing import ClassVar

import numpy as np

from feddag.cohort.layout import Layout
from feddag.cohort.preparation_queries import counts
from feddag.disclosure.cells import Cells
from feddag.disclosure.labels import label
from feddag.disclosure.noise import CELL
from feddag.disclosure.terms import Derived, Sums, Tally, Terms
from feddag.errors import Refusal
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, Query, SiteData
from feddag.models import kernel_counts as kernel
from feddag.models.blocks import OverFamilies
from feddag.models.exposure import conditions, parent_slots, scores_of
from feddag.models.families import Families
from feddag.models.holders import stood_behind
from feddag.models.site_scores import bounded, score_field

MOST_CELLS = 1 << 14
MISSING = -MOST_CELLS
BATCH = 512  # tables held at a time
ENTROPY_TERM = 0.3  # the log of a site's share of a level over the pooled one


def table_sizes(levels: np.ndarray, families: Families) -> np.ndarray:
    held = np.arange(1, families.rows.shape[1]) <= families.rows[:, :1]
    sizes = np.where(held, levels[families.rows[:, 1:]], 1).prod(axis=1, dtype=float)
    return np.minimum(sizes * levels[families.children], 2**31).astype(np.int64)


def table_figures(tables: np.ndarray, sizes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    figures = np.empty((len(kernel.FIGURES), len(sizes)))
    starts, margin = np.append(0, np.cumsum(sizes)), np.empty(levels.max(initial=0), np.int64)
    kernel.score_tables(tables.astype(np.int64), starts, levels, margin, figures)
    return figures


def noisy_table_figures(tables: np.ndarray, sizes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The same for tables with noise, in which a small count cannot be told from none.

    The likelihood is linear in a small count, and does not clip it. The noise of a table's cells
    then cancels that of a smaller table's, whose cell is their sum.
    """
    doubt = CELL.variance**0.5
    figures = table_figures(np.rint(tables) * (tables > doubt), sizes, levels)
    starts, widths = np.cumsum(sizes) - sizes, np.repeat(levels, sizes)
    table = np.repeat(np.arange(len(sizes)), sizes)
    level = (np.arange(len(tables)) - starts[table]) % widths
    lines, firsts = np.flatnonzero(level == 0), np.cumsum(levels) - levels

    def total(counts: np.ndarray, owners: np.ndarray) -> np.ndarray:
        return np.bincount(owners, counts * np.log(counts.clip(doubt)), len(sizes))

    own = np.arange(len(sizes))
    margins = total(np.bincount(firsts[table] + level, tables), np.repeat(own, levels))
    alone = margins - total(np.bincount(table, tables), own)
    given = total(tables, table) - total(np.add.reduceat(tables, lines), table[lines])
    figures[:2] += 2 * (alone - given) - figures[1]
    return figures


def entropy(counts: np.ndarray) -> float:
    """Minus the log of the best likelihood of these counts."""
    counts = counts[counts > 0]
    return float(-counts @ np.log(counts / max(counts.sum(), 1)))


class Entropies(Query):
    """The entropy of each site's levels relative to the pooled shares: do shares differ by site?"""

    phase: ClassVar[str] = "entropies"

    layout: Layout
    shares: np.ndarray
    """Of each level of each variable in turn."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return {"entropies": score_field(consortium, len(self.layout.levels))}

    def answer(self, site: SiteData) -> Terms:
        layout, cleaned = self.layout, self.layout.cleaned(site)
        entropies = np.zeros(len(layout.levels))
        for index, shares in enumerate(np.split(self.shares, np.cumsum(layout.levels)[:-1])):
            if len(shares):
                own = cleaned.level_counts(layout.source[index], len(shares))
                entropies[index] = -own @ np.log(shares) - entropy(own)
        size = ENTROPY_TERM * (layout.levels > 0) * site.protection.repeats
        return {"entropies": Sums(entropies, layout.labels + label("entropy"), size)}


class Counts(OverFamilies):
    """Summed count tables of discrete families, and the sum of the sites' own scores of them."""

    phase: ClassVar[str] = "counts"

    tabled: np.ndarray
    """The families whose table is wanted."""
    scored: np.ndarray
    """The families whose scores are wanted."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        cells = int(table_sizes(self.blocks.layout.levels, self.families)[self.tabled].sum())
        return {
            "rows": counts(consortium, len(self.families)),
            "tables": counts(consortium, cells),
            "figures": score_field(consortium, len(kernel.FIGURES), int(self.scored.sum())),
        }

    def answer(self, site: SiteData) -> Terms:
        layout, children, rows = self.blocks.layout, self.families.children, self.families.rows
        sizes = table_sizes(layout.levels, self.families)
        if not 0 < sizes.min() <= sizes.max() <= MOST_CELLS:
            raise Refusal("range", "a count table over a continuous column, or too large")
        codes = np.zeros((len(layout.levels), site.table.rows), np.int16)
        discrete = np.flatnonzero(layout.levels)
        for index, column in zip(discrete, layout.each_column(site, discrete), strict=True):
            codes[index] = np.nan_to_num(column, nan=MISSING)
        released, figures, held_rows, cells = [], [], [], np.empty(site.table.rows, np.int32)
        enough = stood_behind(self, site, np.full(len(sizes), site.table.rows))
        for batch in (slice(at, at + BATCH) for at in range(0, len(sizes), BATCH)):
            starts = np.append(0, np.cumsum(sizes[batch]))
            tables = np.zeros(starts[-1], np.int32)
            kernel.count(codes, layout.levels, children[batch], rows[batch], starts, cells, tables)
            counted = np.add.reduceat(tables, starts[:-1])
            held = enough[batch] & (counted >= site.protection.least)
            held_rows.append(counted * held)
            tables *= np.repeat(held, sizes[batch])
            released.append(tables[np.repeat(self.tabled[batch], sizes[batch])])
            scored = self.scored[batch]
            own = tables[np.repeat(scored, sizes[batch])]
            widths = layout.levels[children[batch][scored]]
            figures.append(table_figures(own, sizes[batch][scored], widths))
        counted_as = conditions(layout, self.families)
        members = np.column_stack([children, parent_slots(self.families)])[self.tabled]
        listed = Families(children=children[self.scored], rows=rows[self.scored])
        # All three figures move with a patient's cell.
        parts = zip(kernel.FIGURES, bounded(np.hstack(figures), site), strict=True)
        scores = [scores_of(values, layout, listed, name) for name, values in parts]
        return {
            "rows": Tally(np.concatenate(held_rows), counted_as),
            "tables": Cells(
                np.concatenate(released),
                members,
                layout.levels,
                layout.labels,
                counted_as[self.tabled],
            ),
            "figures": Derived(lambda *noisy: np.array(noisy), *scores),
        }
