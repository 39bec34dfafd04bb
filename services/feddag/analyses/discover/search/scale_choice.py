"""The scale on which curves are shared: values, ranks, or departures from each site's mean."""

from dataclasses import replace

import numpy as np

from feddag.analyses.discover.search.design import Design
from feddag.analyses.discover.search.directions import DECISIVE, class_families
from feddag.analyses.discover.search.families import Dag, to_matrix
from feddag.analyses.discover.search.noise import beyond_chance, turned_families
from feddag.analyses.discover.search.pooled import (
    Pooled,
    curve_gains,
    curved_search,
    curves_pay,
    gather,
    straight_search,
)
from feddag.analyses.discover.search.refinement import best_of
from feddag.analyses.discover.search.scoring import edge_price
from feddag.analyses.discover.search.sharing import residuals
from feddag.cohort.study import Study
from feddag.graph.equivalence import cpdag

OFFSET_SHARE = 0.02  # of a variance that lies between sites: offsets of a seventh of an SD
SKEWED = 0.3  # (high + low - 2 middle) / (high - low) at 2 SD: a log-normal with a CV of 32%


def better_scale(study: Study, raw: Pooled) -> Pooled:
    chosen = _values_or_ranks(study, raw)
    return chosen if chosen.design.ranks else _aligned_if_better(study, chosen)


def _aligned_if_better(study: Study, raw: Pooled) -> Pooled:
    """Where sites' means differ, either their patients do, or their instruments read differently.

    A curve is shared as it stands in the first case, and only after centring in the second.
    """
    design, layout, consortium = raw.design, study.layout, study.consortium
    within = np.diag(raw.score.scorer.gram)[design.start] / consortium.rows
    by_chance = 3 * len(consortium.sites) / (consortium.rows * layout.observed)
    if not (design.smooth & (within < 1 - OFFSET_SHARE - by_chance)).any():
        return raw
    dag = raw.straight or straight_search(study, raw.score)
    raw = replace(raw, straight=dag)
    if not curves_pay(study, raw.score, dag):
        return raw
    narrowed = layout.model_copy(update={"quantiles": layout.quantiles * np.sqrt(within)[:, None]})
    aligned = gather(study, Design(layout=narrowed, width=design.width, centred=True))
    gain, to_beat = (curve_gains(study, each.score, dag).sum() for each in (aligned, raw))
    return replace(aligned, straight=dag) if gain > to_beat + DECISIVE else raw


def _values_or_ranks(study: Study, raw: Pooled) -> Pooled:
    """Skewed laboratory values often relate by their ranks. Keep the scale that explains more."""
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
    if not pooled.design.ranks:  # Ranks bend every straight effect, which passes for uneven noise.
        scores -= beyond_chance(study, sums["uneven"])
    table = dict(zip(families, scores.tolist(), strict=True))
    # Residuals show their true shape only where the edges point the right way.
    return sum(table[family] for family in enumerate(best_of(study, pooled.score, dag, table)))
