"""Skewed laboratory values often relate by their ranks rather than by their sizes."""

import numpy as np

from feddag.graph.equivalence import cpdag
from feddag.strategies.search.design import Design
from feddag.strategies.search.directions import class_families
from feddag.strategies.search.families import Dag, to_matrix
from feddag.strategies.search.pooled import Pooled, curved_search, gather, straight_search
from feddag.strategies.search.refinement import best_of
from feddag.strategies.search.scoring import edge_price
from feddag.strategies.search.sharing import residuals
from feddag.strategies.study import Study

SKEWED = 0.3  # (high + low - 2 middle) / (high - low) at 2 SD: a log-normal with a CV of 32%


def better_scale(study: Study, raw: Pooled) -> Pooled:
    """Choose between values and ranks, by how much dependence each one's best graph explains."""
    quantiles = study.layout.quantiles
    low, middle, high = quantiles[:, [0, quantiles.shape[1] // 2, -1]].T
    if not (np.abs(high + low - 2 * middle) > SKEWED * (high - low)).any():
        return raw
    ranked = gather(study, Design(layout=study.layout, width=raw.design.width, ranks=True))
    to_beat = _unexplained(study, ranked, straight_search(study, ranked.score))
    dag = straight_search(study, raw.score)
    if _unexplained(study, raw, dag) < to_beat:
        return raw
    curved = curved_search(study, raw.score, dag)[1]
    if curved == dag or _unexplained(study, raw, curved) > to_beat:
        return ranked
    return raw


def _unexplained(study: Study, pooled: Pooled, dag: Dag) -> float:
    """Entropies of residuals less those of the variables, which no change of scale alters."""
    families = sorted({*enumerate(dag), *class_families(cpdag(to_matrix(dag)))})
    sums = residuals(study, pooled.design, families, None)
    prices = edge_price(len(dag)) * np.array([len(parents) for _, parents in families])
    scores = sums["own"] - sums["shape"] + sums["plain_shape"] + prices
    table = dict(zip(families, scores.tolist(), strict=True))
    # Residuals show their true shape only in the right member of the class.
    return sum(table[family] for family in enumerate(best_of(study, pooled.score, dag, table)))
