"""Discrete children, scored from count tables.

With discrete parents D and continuous parents C, the score is that of the count table of D, plus
what C adds to D in the moments. This is the conditional Gaussian likelihood, so the members of
an equivalence class still score alike.
"""

from collections.abc import Sequence

import numpy as np

from feddag.analyses.discover.search.count_queries import (
    MOST_CELLS,
    CompleteRows,
    Counts,
    Entropies,
    entropy,
    table_figures,
    table_sizes,
)
from feddag.analyses.discover.search.design import Design
from feddag.analyses.discover.search.families import Dag, Families, Family
from feddag.analyses.discover.search.refinement import Evidence

CHANCE = 3.0  # standard deviations of a chi-square statistic that still count as chance
UNCOUNTABLE = 1e6  # per parent: only required edges lead to a table that cannot be had
EDGE_SHARE = 0.5  # of the edge price: a table's many parameters already charge for an edge


def complete_rows(evidence: Evidence, design: Design, families: Families) -> np.ndarray:
    """The rows behind each family; 0 where too few sites have any."""
    consortium = evidence.study.consortium
    if all((design.layout.observed[[c, *parents]] == 1).all() for c, parents in families.listed()):
        return np.full(len(families), float(consortium.rows))
    sums = evidence.study.federation.sum(CompleteRows(design=design, families=families))
    return np.rint(sums["rows"]) * (sums["sites"] >= consortium.floors.min_partners)


class Counted(Evidence):
    """Other evidence, with count tables in place of its scores of discrete families."""

    def __init__(self, base: Evidence, design: Design, mechanisms: str) -> None:
        super().__init__(base.study, base.pooled)
        self.core_size, self.pool_size = base.core_size, base.pool_size
        self.base = base
        self.design = design
        self.mechanisms = mechanisms
        columns = {column.name: column for column in self.study.columns}
        summaries = [columns[name] for name in design.layout.names]
        self._entropy = np.array([entropy(np.array(list(c.levels.values()))) for c in summaries])
        # A likelihood-ratio test of whether a variable's shares differ by site.
        apart = self.study.federation.sum(Entropies(layout=design.layout))["entropies"]
        degrees = np.array([(c.sites - 1) * max(len(c.levels) - 1, 0) for c in summaries])
        excess = 2 * (self._entropy - apart) - degrees
        self._uneven = (degrees > 0) & (excess > CHANCE * np.sqrt(2 * degrees))
        self._tables: dict[Family, float] = {}

    def curved(self, families: Sequence[Family]) -> np.ndarray:
        return self.base.curved(families)

    def straighten(self, child: int) -> None:
        self.base.straighten(child)
        self._forget_with_base()

    def _forget_with_base(self) -> None:
        self.known = {f: score for f, score in self.known.items() if f in self.base.known}

    def promise(self, dag: Dag) -> np.ndarray:
        promise = self.base.promise(dag)
        self._forget_with_base()
        return promise

    def fetch(self, families: Sequence[Family]) -> np.ndarray:
        levels = self.design.layout.levels.tolist()
        cores = [
            (child, tuple(p for p in parents if levels[p]) if levels[child] else ())
            for child, parents in families
        ]
        whole, core = np.split(self.base.scores([*families, *cores]), 2)
        if fresh := sorted({core for core in cores if core[1]} - self._tables.keys()):
            counted = np.minimum(self._count(fresh), [UNCOUNTABLE * len(p) for _, p in fresh])
            self._tables.update(zip(fresh, counted.tolist(), strict=True))
        tables = np.array([self._tables.get(core, 0.0) for core in cores])
        return np.where(np.isfinite(core), whole - np.nan_to_num(core) + tables, np.inf)

    def _count(self, listed: list[Family]) -> np.ndarray:
        consortium, layout = self.study.consortium, self.design.layout
        scores = np.full(len(listed), np.inf)
        feasible = table_sizes(layout.levels, Families.of(listed)) <= MOST_CELLS
        if not (listed := [family for family, ok in zip(listed, feasible, strict=True) if ok]):
            return scores
        families = Families.of(listed)
        sizes, rows = (
            table_sizes(layout.levels, families),
            complete_rows(self, self.design, families),
        )
        patients = rows * consortium.patients // consortium.rows
        tabled = (sizes * consortium.floors.min_count <= patients) & (self.mechanisms != "per-site")
        scored = (self._uneven[families.children] | ~tabled) & (rows > 0)
        query = Counts(design=self.design, families=families, tabled=tabled, scored=scored)
        sums = self.study.federation.sum(query)

        shared, own = np.full((2, 3, len(listed)), np.nan)
        widths = layout.levels[families.children[tabled]]
        shared[:, tabled] = table_figures(np.rint(sums["tables"]), sizes[tabled], widths)
        own[:, scored] = sums["figures"]
        # A pooled table also shows what the sites confound. So where the child differs by site,
        # it is credited with no more than the sites' own tables show beyond chance.
        spare = np.maximum(own[2] - shared[2], 0)
        within = own[1] + spare + CHANCE * np.sqrt(2 * spare)
        options = [shared[0] + np.where(scored, np.maximum(within - shared[1], 0), 0)]
        if self.mechanisms != "shared":
            options.append(own[0])
        share = np.maximum(rows, 1) / consortium.rows
        parents = families.rows[:, 0] * self.pooled.scorer.edge_price
        options = [(option + EDGE_SHARE * parents) / share for option in options]
        # Additive effects with an intercept per site need far fewer rows than a table. Their
        # normal likelihood overstates a strong effect, so it is bent to stay below the entropy.
        fit, whole = self.pooled.unpriced().scores(listed), 2 * self._entropy[families.children]
        bent = np.maximum(whole * np.expm1(fit / whole), (own[1] + own[2]) / share)
        usable = self._uneven[families.children] & (tabled | (-fit < consortium.rows))
        options.append(np.where(usable, self.pooled.scores(listed) - fit + bent, np.inf))
        scores[feasible] = np.fmin.reduce(options)
        return scores
