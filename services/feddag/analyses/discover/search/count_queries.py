"""The site half of discrete families, and of families on their complete rows."""

from typing import ClassVar

import numpy as np

from feddag.analyses.discover.search import kernel_counts as kernel
from feddag.analyses.discover.search.families import Families
from feddag.analyses.discover.search.moments import gram_field, triangle
from feddag.analyses.discover.search.site_queries import OverFamilies, bounded, score_field
from feddag.cohort.filling import CHUNK_ROWS
from feddag.cohort.layout import Layout
from feddag.cohort.preparation_queries import votes
from feddag.errors import Refusal
from feddag.federation.codec import Arrays, Field
from feddag.federation.interface import Consortium, Query, SiteData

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


def _enough_subjects(query: OverFamilies, site: SiteData) -> np.ndarray:
    """False for a family that too few subjects hold whole, however many rows they have."""
    if site.patients.subjects is None:
        return np.ones(len(query.families), bool)
    present = ~np.isnan(query.design.layout.values(site))
    whole = [present[[child, *parents]].all(axis=0) for child, parents in query.families.listed()]
    return site.patients.count(np.array(whole)) >= site.consortium.floors.min_count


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
        cells = int(table_sizes(self.design.layout.levels, self.families)[self.tabled].sum())
        bits = 16 if consortium.rows * len(consortium.sites) < 2**14 else 32
        return {
            "tables": Field((cells,), consortium.rows, bits),
            "figures": score_field(consortium, len(kernel.FIGURES), int(self.scored.sum())),
        }

    def answer(self, site: SiteData) -> Arrays:
        layout, children, rows = self.design.layout, self.families.children, self.families.rows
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
        released, figures, cells = [], [], np.empty(site.table.rows, np.int32)
        enough = _enough_subjects(self, site)
        for batch in (slice(at, at + BATCH) for at in range(0, len(sizes), BATCH)):
            starts = np.append(0, np.cumsum(sizes[batch]))
            tables = np.zeros(starts[-1], np.int32)
            kernel.count(codes, layout.levels, children[batch], rows[batch], starts, cells, tables)
            held = enough[batch] & (np.add.reduceat(tables, starts[:-1]) >= min_count)
            tables *= np.repeat(held, sizes[batch])
            released.append(tables[np.repeat(self.tabled[batch], sizes[batch])])
            scored = self.scored[batch]
            own = tables[np.repeat(scored, sizes[batch])]
            widths = layout.levels[children[batch][scored]]
            figures.append(table_figures(own, sizes[batch][scored], widths))
        return {"tables": np.concatenate(released), "figures": bounded(np.hstack(figures), site)}


class CompleteRows(OverFamilies):
    """How many rows hold all of each family, and how many sites have enough of them."""

    phase: ClassVar[str] = "complete rows"

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        size = len(self.families)
        return {"rows": Field((size,), consortium.rows, 32), "sites": votes(size)}

    def answer(self, site: SiteData) -> Arrays:
        held = [np.packbits(~np.isnan(column)) for column in self.design.layout.each_column(site)]
        rows = np.array(
            [
                np.bitwise_count(np.bitwise_and.reduce([held[v] for v in (child, *parents)])).sum()
                for child, parents in self.families.listed()
            ]
        )
        enough = (rows >= site.consortium.floors.min_count) & _enough_subjects(self, site)
        return {"rows": rows * enough, "sites": enough}


class CompleteMoments(OverFamilies):
    """Per family, the centred Gram matrix of the child's and the parents' blocks, without gaps."""

    phase: ClassVar[str] = "confirm"

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return {
            str(index): gram_field(int(self.design.widths[[child, *parents]].sum()), consortium)
            for index, (child, parents) in enumerate(self.families.listed())
        }

    def answer(self, site: SiteData) -> Arrays:
        design, consortium, reply = self.design, site.consortium, {}
        design.check(consortium)
        for index, (child, parents) in enumerate(self.families.listed()):
            members = [child, *parents]
            values = np.array(list(design.each_column(site, members)))
            used, least = ~np.isnan(values).any(axis=0), consortium.floors.min_count
            if not (levels := design.layout.levels[members]).all():
                # A level's sum of a number must not be a few patients' values.
                for slot in np.flatnonzero(levels):
                    marks = used & (values[slot] == np.arange(levels[slot])[:, None])
                    used = marks[site.patients.count(marks) >= least].any(axis=0)
            values = values[:, used]
            rows = values.shape[1] * int(site.patients.count(used) >= least)
            size = design.widths[members].sum()
            gram, total = np.zeros((size, size)), np.zeros(size)
            for start in range(0, rows, CHUNK_ROWS):
                chunk = values[:, start : start + CHUNK_ROWS]
                columns = design.columns(chunk, consortium.rows, members)
                gram += columns @ columns.T
                total += columns.sum(axis=1)
            reply[str(index)] = triangle(gram - np.outer(total, total / max(rows, 1)))
        return reply
