"""Pooled least squares on the linear strategy's edges, free of the penalties' shrinkage."""

import math

import numpy as np

from feddag.analyses.discover.feddag.design import Design, level_spans
from feddag.analyses.discover.search.count_queries import CompleteMoments, CompleteRows
from feddag.analyses.discover.search.design import Design as Blocks
from feddag.analyses.discover.search.families import MAX_PARENTS, Families, from_matrix
from feddag.analyses.discover.search.moments import square
from feddag.cohort.study import Study

RIDGE = 1e-10  # per row: enough to solve where a column copies another
BIC_WEIGHT = 2.0  # of log n per coefficient: about one false edge in 30,000 pairs at n = 6,000


def refit(study: Study, design: Design, dag: np.ndarray, trained: np.ndarray) -> np.ndarray:
    """Return standardised coefficients between model columns, less the edges that BIC drops.

    A family that too few sites hold whole keeps its `trained` coefficients.
    """
    blocks = Blocks(layout=design.layout, width=1)
    families = [f for f in enumerate(from_matrix(dag)) if 0 < len(f[1]) <= MAX_PARENTS]
    counts = _complete_rows(study, blocks, Families.of(families))
    held = {family: rows for family, rows in zip(families, counts, strict=True) if rows}
    coefficients = trained.copy()
    if not held:
        return coefficients
    total = study.federation.sum(CompleteMoments(design=blocks, families=Families.of(list(held))))
    spans = level_spans(design.levels)
    for ((effect, parents), rows), entries in zip(held.items(), total.values(), strict=True):
        family = np.concatenate([np.flatnonzero(design.owners == x) for x in (effect, *parents)])
        covariance = square(entries) * np.outer(spans[family], spans[family]) / rows
        covariance += RIDGE * np.eye(len(family))
        owners = design.owners[family]
        causes = _eliminate(covariance, owners, rows, design.required[:, effect])
        own = owners == effect
        coefficients[:, family[own]] = 0
        coefficients[np.ix_(family[causes], family[own])] = np.linalg.solve(
            covariance[np.ix_(causes, causes)], covariance[np.ix_(causes, own)]
        )
    return coefficients


def _complete_rows(study: Study, blocks: Blocks, families: Families) -> np.ndarray:
    if not len(families) or (blocks.layout.observed == 1).all():
        return np.full(len(families), study.consortium.rows)
    total = study.federation.sum(CompleteRows(design=blocks, families=families))
    return np.rint(total["rows"]) * (total["sites"] >= study.consortium.floors.min_partners)


def _eliminate(
    covariance: np.ndarray, owners: np.ndarray, rows: float, required: np.ndarray
) -> np.ndarray:
    """Drop the parent that pays least for itself, until all do. Return the columns left."""
    own = owners == owners[0]

    def score(causes: np.ndarray) -> float:
        both, given = (
            np.linalg.slogdet(covariance[np.ix_(c, c)])[1] for c in (causes | own, causes)
        )
        return float(rows * (both - given) + BIC_WEIGHT * math.log(rows) * causes.sum() * own.sum())

    causes = ~own
    while True:
        fewer = [causes & (owners != x) for x in np.unique(owners[causes]) if not required[x]]
        best = min([causes, *fewer], key=score)
        if best is causes:
            return causes
        causes = best
