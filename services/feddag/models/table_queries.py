"""The site half of families of discrete variables: count tables, and their scores."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np

from feddag.cohort.fields import counts
from feddag.cohort.layout import Layout
from feddag.disclosure.cells import Cells
from feddag.disclosure.labels import label
from feddag.disclosure.terms import Computed, Sums, Tally, Terms
from feddag.errors import Refusal
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, Query, SiteData
from feddag.models import kernel_counts as kernel
from feddag.models.blocks import OverFamilies
from feddag.models.families import Families
from feddag.models.family_terms import conditions, editions, scores_of
from feddag.models.holders import stood_behind
from feddag.models.interactions import Interactions
from feddag.models.site_scores import bounded, score_field
from feddag.tables.parts import chunks

MOST_CELLS = 1 << 14
MOST_SUMMED_CELLS = 1 << 27  # in one round, whose bookkeeping takes some gigabytes by then
MISSING = -MOST_CELLS
BATCH = 512  # tables held at a time
ENTROPY_TERM = 0.3  # the log of a site's share of a level over the pooled one


def table_sizes(levels: np.ndarray, families: Families) -> np.ndarray:
    sizes = np.append(levels, 1)[families.slots()].prod(axis=1, dtype=float)
    return np.minimum(sizes * levels[families.children], 2**31).astype(np.int64)


def table_figures(tables: np.ndarray, sizes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    figures = np.empty((len(kernel.FIGURES), len(sizes)))
    starts, margin = np.append(0, np.cumsum(sizes)), np.empty(levels.max(initial=0), np.int64)
    kernel.score_tables(tables.astype(np.int64), starts, levels, margin, figures)
    return figures


def _checked_sizes(query: OverFamilies) -> np.ndarray:
    sizes = table_sizes(query.blocks.layout.levels, query.families)
    if not 0 < sizes.min() <= sizes.max() <= MOST_CELLS:
        raise Refusal("range", "a count table over a continuous column, or too large")
    return sizes


def site_tables(query: OverFamilies, site: SiteData) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield some of the families at a time, with their tables end to end."""
    layout, children, rows = query.blocks.layout, query.families.children, query.families.rows
    sizes = _checked_sizes(query)
    codes = np.zeros((len(layout.levels), site.table.rows), np.int16)
    discrete = np.flatnonzero(layout.levels)
    for index, column in zip(discrete, layout.each_column(site, discrete), strict=True):
        codes[index] = np.nan_to_num(column, nan=MISSING)
    cells = np.empty(site.table.rows, np.int32)
    enough = stood_behind(query, site, np.full(len(sizes), site.table.rows))
    for batch in chunks(len(sizes), BATCH):
        starts = np.append(0, np.cumsum(sizes[batch]))
        tables = np.zeros(starts[-1], np.int32)
        kernel.count(codes, layout.levels, children[batch], rows[batch], starts, cells, tables)
        held = enough[batch] & (np.add.reduceat(tables, starts[:-1]) >= site.protection.least)
        yield batch, tables * np.repeat(held, sizes[batch])


def lone_terms(surprises: np.ndarray, figure: str) -> np.ndarray:
    """Per variable: a patient who is alone in a cell at their site adds their level's surprise."""
    return np.full(len(surprises), 0.5) if figure == "parameters" else 1 + surprises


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
    surprises: np.ndarray
    """Per variable, twice the log of its commonest level's count over its rarest's."""

    @cached_property
    def interactions(self) -> Interactions:
        sizes = _checked_sizes(self)[self.tabled]
        if sizes.sum() > MOST_SUMMED_CELLS:
            raise Refusal("range", "too many count tables for one round")
        return Interactions(self.blocks.layout, self.families.chosen(self.tabled), sizes)

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return {
            "rows": counts(consortium, len(self.families)),
            # Without noise, rounding must leave every count whole.
            "interactions": counts(
                consortium, len(self.interactions), bits=32 if self.blocks.layout.blur else 64
            ),
            "figures": score_field(consortium, len(kernel.FIGURES), int(self.scored.sum())),
        }

    def answer(self, site: SiteData) -> Terms:
        layout, children = self.blocks.layout, self.families.children
        interactions = self.interactions
        sizes, sources = table_sizes(layout.levels, self.families), self.tabled.copy()
        sources[self.tabled] = interactions.sources
        released, figures, held_rows = [], [], []
        for batch, tables in site_tables(self, site):
            held_rows.append(np.add.reduceat(tables, np.cumsum(sizes[batch]) - sizes[batch]))
            released.append(tables[np.repeat(sources[batch], sizes[batch])])
            scored = self.scored[batch]
            own = tables[np.repeat(scored, sizes[batch])]
            widths = layout.levels[children[batch][scored]]
            figures.append(table_figures(own, sizes[batch][scored], widths))
        counted_as, listed = conditions(layout, self.families), self.families.chosen(self.scored)
        parts = zip(kernel.FIGURES, bounded(np.hstack(figures), site), strict=True)
        scores = [
            scores_of(values, layout, listed, name, lone_terms(self.surprises, name))
            for name, values in parts
        ]
        cells = Cells(
            np.concatenate(released),
            interactions.members[interactions.sources],
            layout.levels,
            layout.labels,
            counted_as[sources],
            np.repeat(editions(layout, self.families)[sources], sizes[sources]),
        )
        return {
            "rows": Tally(np.concatenate(held_rows), counted_as),
            "interactions": Computed(interactions.of, cells),
            "figures": Computed(lambda *noisy: np.array(noisy), *scores),
        }
