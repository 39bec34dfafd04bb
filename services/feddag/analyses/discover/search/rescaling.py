"""Curves that only undo the scale on which their cause was recorded.

A percentage or a score is often a bent record of a linear effect. Read backwards, that is a curve
with additive normal noise, and so the best of evidence for the wrong direction.
"""

import numpy as np

from feddag.analyses.discover.search.graphs import Graphs
from feddag.cohort.marginals import QUANTILE_SCORES
from feddag.models.families import from_matrix
from feddag.models.priors import SCALE_BEND


def merely_rescaled(graphs: Graphs, edges: np.ndarray) -> np.ndarray:
    """Mark the edges whose curve is much straighter along the cause's normal scores."""
    blocks, marks = graphs.pooled.blocks, np.zeros(edges.shape, bool)
    curved = (edges & graphs.score.scorer.curved.T & graphs.plain[:, None]).any(axis=0)
    families = [family for family in enumerate(from_matrix(edges)) if curved[family[0]]]
    for (child, parents), start in zip(families, graphs.score.starts(families), strict=True):
        terms = np.split(start.coefficients, np.cumsum(start.widths)[:-1])
        for parent, coefficients in zip(parents, terms, strict=True):
            if graphs.plain[parent] and len(coefficients) > 1:
                values = blocks.layout.quantiles[parent]
                columns = blocks.columns(values[None], graphs.study.consortium.rows, [parent])
                curve = coefficients @ columns[: len(coefficients)]
                bends = _bend(curve, QUANTILE_SCORES), _bend(curve, values)
                marks[parent, child] = bends[0] < SCALE_BEND * bends[1]
    return marks


def _bend(curve: np.ndarray, along: np.ndarray) -> float:
    """What the best line leaves, in squares."""
    line = np.column_stack([np.ones(len(along)), along])
    return float(np.square(curve - line @ np.linalg.lstsq(line, curve)[0]).sum())
