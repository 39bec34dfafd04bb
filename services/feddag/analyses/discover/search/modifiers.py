"""Causes that mostly modify another cause's effect, which no additive score would nominate."""

from typing import ClassVar

import numpy as np

from feddag.analyses.discover.search.design import Design
from feddag.analyses.discover.search.families import Dag, Families, descendants
from feddag.analyses.discover.search.scoring import GramScore
from feddag.analyses.discover.search.site_queries import OverFamilies
from feddag.cohort.filling import CHUNK_ROWS
from feddag.cohort.study import Study
from feddag.federation.codec import Arrays, Field
from feddag.federation.interface import Consortium, SiteData

PRICE = 6.0  # per parent, whose four products gain 4 by chance


class Modifiers(OverFamilies):
    """Per edge, sums of the child's residual times harmonics of the cause and of any variable."""

    phase: ClassVar[str] = "modifiers"

    fits: tuple[np.ndarray, ...]
    """As for `Residuals`."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        shape = (int(self.families.rows[:, 0].sum()), 2, len(self.design.widths), 2)
        return {"products": Field(shape, 16 * consortium.rows, 32)}

    def answer(self, site: SiteData) -> Arrays:
        design, rows, families = self.design, site.consortium.rows, self.families.listed()
        design.check(site.consortium)
        total = np.zeros(self.fields(site.consortium)["products"].shape)
        for start in range(0, site.table.rows, CHUNK_ROWS):
            values = design.values(site, slice(start, start + CHUNK_ROWS))
            # Nothing for few-valued columns: their product could single out a small cell.
            waves = design.harmonics(values, rows)[:, 1:] * design.smooth[:, None, None]
            waves -= waves.mean(axis=2, keepdims=True)
            weighted = []
            for (child, parents), fit in zip(families, self.fits, strict=True):
                left = design.residual(values[[child, *parents]], rows, parents, fit)
                weighted.append(waves[list(parents)] * (left - left.mean()).astype(np.float32))
            total += np.tensordot(np.concatenate(weighted), waves, (2, 2))
        return {"products": total}


def modifier_gains(study: Study, design: Design, score: GramScore, dag: Dag) -> np.ndarray:
    """[child, variable]: about what its products with the child's parents would gain."""
    gains = np.zeros((len(dag), len(dag)))
    families = [
        f for f in enumerate(dag) if design.smooth[f[0]] and design.smooth[list(f[1])].any()
    ]
    if not families:
        return gains
    fits = tuple(map(score.fit_by_parent, families, score.bases(families)))
    query = Modifiers(design=design, families=Families.of(families), fits=fits)
    squares = np.square(study.federation.sum(query)["products"]).sum(axis=(1, 3))
    sizes, rows = query.families.rows[:, 0], score.scorer.rows
    unexplained = rows * np.exp(score.unpriced().scores(families) / rows)
    explained = np.add.reduceat(squares, np.cumsum(sizes) - sizes) / unexplained[:, None]
    gains[query.families.children] = explained - PRICE * sizes[:, None]
    # A descendant holds the child's own noise, and so goes with any product of it.
    return np.where(descendants(dag) | np.eye(len(dag), dtype=bool), 0, gains.clip(0))
