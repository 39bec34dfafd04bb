"""The site half of families of discrete variables: count tables, and their scores."""

from typing import ClassVar

import numpy as np

from feddag.cohort.layout import Layout
from feddag.errors import Refusal
from feddag.federation.codec import Arrays, Field
from feddag.federation.interface import Consortium, Query, SiteData
from feddag.models import kernel_counts as kernel
from feddag.models.blocks import OverFamilies
from feddag.models.families import Families
from feddag.models.holders import enough_subjects
from feddag.models.site_scores import bounded, score_field

MOST_CELLS = 1 << 14
MISSING = -MOST_CELLS
BATCH = 512  # tables held at a time


def table_sizes(levels: np.ndarray, families: Families) -> np.ndarray:
    held = np.arange(1, families.rows.shape[1]) <= families.rows[:, :1]
    sizes = np.where(held, levels[families.rows[:, 1:]], 1).prod(axis=1, dtype=float)
    return np.minimum(sizes * levels[families.children], 2**31).astype(np.int64)


def table_figures(tables: np.ndarray, sizes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    figures = np.empty((len(kernel.FIGURES), len(sizes)))
    starts, margin = np.append(0, np.cumsum(sizes)), np.empty(levels.max(initial=0), np.int64)
    kernel.score_tables(tables.astype(np.int64), starts, levels, margin, figures)
    return figures


def entropy(counts: np.ndarray) -> float:
    """Minus the log of the best likelihood of these counts."""
    counts = counts[counts > 0]
    return float(-counts @ np.log(counts / max(counts.sum(), 1)))


class Entropies(Query):
    """Against the pooled shares, their sum tells whether a variable's shares differ by site."""

    phase: ClassVar[str] = "entropies"

    layout: Layout

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return {"entropies": score_field(consortium, len(self.layout.levels))}

    def answer(self, site: SiteData) -> Arrays:
        cleaned, levels = self.layout.cleaned(site), self.layout.levels
        counts = np.split(cleaned.level_counts, np.cumsum(levels[np.argsort(self.layout.source)]))
        return {"entropies": np.array([entropy(counts[index]) for index in self.layout.source])}


class Counts(OverFamilies):
    """Summed count tables of discrete families, and the sum of the sites' own scores of them."""

    phase: ClassVar[str] = "counts"

    tabled: np.ndarray
    """The families whose table is wanted."""
    scored: np.ndarray
    """The families whose scores are wanted."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        cells = int(table_sizes(self.blocks.layout.levels, self.families)[self.tabled].sum())
        bits = 16 if consortium.rows * len(consortium.sites) < 2**14 else 32
        return {
            "rows": Field((len(self.families),), consortium.rows, 32),
            "tables": Field((cells,), consortium.rows, bits),
            "figures": score_field(consortium, len(kernel.FIGURES), int(self.scored.sum())),
        }

    def answer(self, site: SiteData) -> Arrays:
        layout, children, rows = self.blocks.layout, self.families.children, self.families.rows
        sizes, min_count = (
            table_sizes(layout.levels, self.families),
            site.consortium.floors.min_count,
        )
        if not 0 < sizes.min() <= sizes.max() <= MOST_CELLS:
            raise Refusal("range", "a count table over a continuous column, or too large")
        if (sizes[self.tabled] * min_count > site.consortium.patients).any():
            raise Refusal("min-count", f"a table would average under {min_count} patients a cell")
        codes = np.zeros((len(layout.levels), site.table.rows), np.int16)
        discrete = np.flatnonzero(layout.levels)
        for index, column in zip(discrete, layout.each_column(site, discrete), strict=True):
            codes[index] = np.nan_to_num(column, nan=MISSING)
        released, figures, held_rows, cells = [], [], [], np.empty(site.table.rows, np.int32)
        enough = enough_subjects(self, site)
        for batch in (slice(at, at + BATCH) for at in range(0, len(sizes), BATCH)):
            starts = np.append(0, np.cumsum(sizes[batch]))
            tables = np.zeros(starts[-1], np.int32)
            kernel.count(codes, layout.levels, children[batch], rows[batch], starts, cells, tables)
            counted = np.add.reduceat(tables, starts[:-1])
            held = enough[batch] & (counted >= min_count)
            held_rows.append(counted * held)
            tables *= np.repeat(held, sizes[batch])
            released.append(tables[np.repeat(self.tabled[batch], sizes[batch])])
            scored = self.scored[batch]
            own = tables[np.repeat(scored, sizes[batch])]
            widths = layout.levels[children[batch][scored]]
            figures.append(table_figures(own, sizes[batch][scored], widths))
        return {
            "rows": np.concatenate(held_rows),
            "tables": np.concatenate(released),
            "figures": bounded(np.hstack(figures), site),
        }
