"""Skewed laboratory values often relate by their ranks rather than by their sizes."""

from dataclasses import replace

import numpy as np

from feddag.graph.equivalence import cpdag
from feddag.strategies.search.design import Design
from feddag.strategies.search.directions import class_families
from feddag.strategies.search.families import Dag, to_matrix
from feddag.strategies.search.noise import turned_families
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
    # The wrong scale gives a dense graph, which is slow to search. So the likelier goes first,
    # and the other only adapts its graph.
    first, second = sorted((raw, ranked), key=_log_determinant)
    found = straight_search(study, first.score)
    adapted = straight_search(study, second.score, found)
    dag, by_rank = (found, adapted) if first is raw else (adapted, found)
    to_beat, winner = _unexplained(study, ranked, by_rank), raw
    if _unexplained(study, raw, dag) >= to_beat:
        curved = curved_search(study, raw.score, dag)[1]
        if curved == dag or _unexplained(study, raw, curved) > to_beat:
            winner = ranked
    return replace(first, straight=found) if winner is first else second


def _log_determinant(pooled: Pooled) -> float:
    """Of the correlations: the lower, the more straight lines explain."""
    gram = pooled.score.linear().scorer.gram
    return float(np.linalg.slogdet(gram)[1] - np.log(np.diag(gram).clip(1e-30)).sum())


def _unexplained(study: Study, pooled: Pooled, dag: Dag) -> float:
    """Entropies of residuals less those of the variables, which no change of scale alters."""
    near = [*class_families(cpdag(to_matrix(dag))), *turned_families(study, pooled.score, dag)]
    families = sorted({*enumerate(dag), *near})
    sums = residuals(study, pooled.design, families, None)
    prices = edge_price(len(dag)) * np.array([len(parents) for _, parents in families])
    scores = sums["own"] - sums["shape"] + sums["plain_shape"] + prices
    table = dict(zip(families, scores.tolist(), strict=True))
    # Residuals show their true shape only where the edges point the right way.
    return sum(table[family] for family in enumerate(best_of(study, pooled.score, dag, table)))
