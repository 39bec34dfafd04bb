"""Pooled least squares on the linear strategy's edges, free of the penalties' shrinkage."""

import math

import numpy as np

from feddag.strategies.feddag.design import Design
from feddag.strategies.feddag.queries import FamilyMoments
from feddag.strategies.study import Study

RIDGE = 1e-10  # per row: enough to solve where a column copies another
BIC_WEIGHT = 2.0  # of log n per coefficient: about one false edge in 30,000 pairs at n = 6,000


def refit(study: Study, design: Design, dag: np.ndarray, trained: np.ndarray) -> np.ndarray:
    """Return standardised coefficients between model columns, less the edges that BIC drops.

    A family that too few sites hold whole keeps its `trained` coefficients.
    """
    query = FamilyMoments(layout=design.layout, parents=dag)
    total, families = study.federation.sum(query), query.families()
    grams = np.split(total["grams"], np.cumsum([len(family) ** 2 for family in families]))
    coefficients = trained.copy()
    for effect, (family, gram) in enumerate(zip(families, grams, strict=False)):
        if total["sites"][effect] < study.consortium.floors.min_partners:
            continue
        rows, owners = total["rows"][effect], design.owners[family]
        covariance = gram.reshape(len(family), -1) / rows + RIDGE * np.eye(len(family))
        causes = _eliminate(covariance, owners, rows, design.required[:, effect])
        own = owners == effect
        coefficients[:, family[own]] = 0
        coefficients[np.ix_(family[causes], family[own])] = np.linalg.solve(
            covariance[np.ix_(causes, causes)], covariance[np.ix_(causes, own)]
        )
    return coefficients


def _eliminate(
    covariance: np.ndarray, owners: np.ndarray, rows: float, required: np.ndarray
) -> np.ndarray:
    """Drop the parent that pays least for itself, until all do. Return the columns left."""
    own = owners == owners[-1]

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
