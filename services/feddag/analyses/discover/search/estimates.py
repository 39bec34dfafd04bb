"""From a settled graph to weights, and to what the user must know about them."""

from dataclasses import dataclass

import numpy as np

from feddag.analyses.discover.estimate import Estimate
from feddag.analyses.discover.search.design import Design
from feddag.analyses.discover.search.families import Dag, minus
from feddag.analyses.discover.search.refinement import Evidence
from feddag.graph.knowledge import Knowledge

FAINTEST = 1e-12  # a required edge stays in the matrix even if the data show nothing of it

ASSUMPTIONS = (
    "The causal graph has no cycle, and is the same at all sites.",
    "No unmeasured variable, other than the site, causes two of the measured ones.",
    "Rows are independent, and variables that cause each other are not independent by chance.",
)
ADDITIVE_NOISE = (
    "Directions beyond the equivalence class assume that noise adds to the effect of the causes."
)
RANKS = "Continuous variables relate through their ranks within each site."
CENTRED = "Curved effects act on how far a value lies from its own site's mean."
MISSING = (
    "Whether a cell is missing does not depend on its own value, given the rest of its row "
    "(missing at random)."
)


@dataclass(frozen=True)
class Found:
    evidence: Evidence
    dag: Dag
    oriented: np.ndarray
    own: np.ndarray
    """The children whose mechanisms may differ by site."""
    design: Design
    searched: Knowledge
    """The rules under which the last search ran."""
    margin: float
    """By how much the scores must favour a direction to settle it."""
    kept: np.ndarray
    """Edges whose direction rests on the shape or the size of the noise."""


def estimate(found: Found) -> Estimate:
    study, score, dag = found.evidence.study, found.evidence.pooled, found.dag
    layout, families = study.layout, list(enumerate(dag))
    curved = found.evidence.curved(families) | (found.design.ranks & (layout.levels == 0))
    weights = _strengths(found)
    for child, parents in families:
        if parents and not (curved[child] or found.own[child] or layout.levels[child]):
            slopes = score.fit_by_parent((child, parents), 0)[:, 0]
            for parent, slope in zip(parents, slopes, strict=True):
                if layout.levels[parent] <= 2:
                    weights[parent, child] = slope * layout.scale[child] / layout.scale[parent]
                    weights[parent, child] = weights[parent, child] or FAINTEST
    # Where each site fits its own mechanisms, it also chooses between lines and curves itself.
    nonlinear = curved.any() or (found.own.any() and found.design.width > 1)
    assumptions = [*ASSUMPTIONS, *([] if layout.levels.all() else [ADDITIVE_NOISE])]
    assumptions += [RANKS] if found.design.ranks else []
    assumptions += [CENTRED] if found.design.centred and curved.any() else []
    assumptions += [MISSING] * any(0 < c.rows < study.consortium.rows for c in study.columns)
    return Estimate(
        weights,
        found.oriented,
        "converged",
        model={
            "form": "nonlinear" if nonlinear else "linear",
            "mechanisms": "per-site" if found.own.any() else "shared",
            "scale": "ranks" if found.design.ranks else "values",
        },
        assumptions=tuple(assumptions),
    )


def _strengths(found: Found) -> np.ndarray:
    """Each edge's partial correlation, generalised: the root of 1 - exp(-gain per row)."""
    evidence, dag = found.evidence, found.dag
    strengths = np.zeros((len(dag), len(dag)))
    if edges := [(parent, child) for child, parents in enumerate(dag) for parent in parents]:
        whole = [(child, dag[child]) for _, child in edges]
        without = [(child, minus(dag[child], parent)) for parent, child in edges]
        gains = np.subtract(*np.split(evidence.scores(without + whole), 2))
        # The price that the edge paid is given back, at least that of one straight line.
        gains += evidence.pooled.scorer.edge_price + evidence.pooled.scorer.column_price[0]
        per_row = np.nan_to_num(gains).clip(0) / evidence.pooled.scorer.rows
        strengths[tuple(np.transpose(edges))] = np.sqrt(-np.expm1(-per_row)).clip(FAINTEST)
    return strengths
