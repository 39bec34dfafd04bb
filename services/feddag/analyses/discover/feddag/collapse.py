"""Tells a graph that collapsed in training from one that is rightly empty."""

import math

import numpy as np

from feddag.analyses.discover.feddag.design import Design
from feddag.analyses.discover.feddag.queries import Covariances
from feddag.cohort.study import Study
from feddag.names import listing

# A correlation that no method may overlook: sizeable, and far beyond chance among many pairs.
PLAIN_CORRELATION = 0.3
PLAIN_STANDARD_ERRORS = 6.0


def find_collapse(study: Study, design: Design, dag: np.ndarray) -> str | None:
    """Return the reason if most variables that plainly depend on another have no edge."""
    joined = (dag | dag.T).any(axis=0)
    # Few edges are what a small privacy budget should give.
    if study.spec.epsilon or joined.sum() >= (~joined).sum():
        return None
    gram = study.federation.sum(Covariances(layout=design.layout))["gram"]
    forbidden = study.knowledge.forbidden
    spread = np.sqrt(gram.diagonal().clip(0))
    plain = max(PLAIN_CORRELATION, PLAIN_STANDARD_ERRORS / math.sqrt(study.consortium.rows))
    pairs = np.abs(gram) > plain * np.outer(spread, spread)
    pairs &= ~(forbidden & forbidden.T)[np.ix_(design.owners, design.owners)]
    dependent = np.bincount(design.owners, pairs.any(axis=0)) > 0
    stranded = np.flatnonzero(dependent & ~joined)
    if len(stranded) <= joined.sum():
        return None
    return (
        f"Training collapsed to {dag.sum()} edges: "
        f"{listing(design.layout.names[index] for index in stranded)} have none, though each is "
        "plainly correlated with another column. Lower the L1 penalty, 'graph-thres' or "
        "'rho-init', give training more steps, or leave these keys to the default preset."
    )
