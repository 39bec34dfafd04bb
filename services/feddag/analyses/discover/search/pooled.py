"""The shared model: the consortium's moments, and the best graph that they allow."""

from dataclasses import dataclass, replace

import numpy as np

from feddag.analyses.discover.search import gaps
from feddag.analyses.discover.search.design import Design
from feddag.analyses.discover.search.families import (
    MAX_PARENTS,
    Dag,
    descendants,
    from_matrix,
    to_matrix,
)
from feddag.analyses.discover.search.moments import Moments, square, triangle
from feddag.analyses.discover.search.orders import OrderSearch, strongest
from feddag.analyses.discover.search.scoring import GramScore, edge_price
from feddag.cohort.study import Study
from feddag.errors import InputError
from feddag.graph.knowledge import Knowledge
from feddag.names import listing

HINTS = 12  # per variable: about the size of a Markov blanket in a sparse graph
QUICK_TURNS = 3
TWIN = 0.003  # the share of variance that one of two near copies leaves of the other
COLLINEAR = 1e-11  # a residual variance that only rounding can explain


@dataclass(frozen=True)
class Pooled:
    design: Design
    score: GramScore
    discord: np.ndarray
    """Per pair, how much more the sites' own associations show than the pooled one."""
    straight: Dag | None = None
    """The best straight-line graph, if it has been searched for already."""


def gather(study: Study, design: Design) -> Pooled:
    """Sum the moments. With missing cells, they are pairwise until `complete` has run."""
    rows, sites = study.consortium.rows, len(study.consortium.sites)
    sums = study.federation.sum(Moments(design=design))
    gram = square(sums["gram"])
    plain = gram[np.ix_(design.start, design.start)]
    pairs = square(sums["pairs"]) if "pairs" in sums else np.full(plain.shape, float(rows))
    variance = np.maximum(np.diag(plain), 1e-12)
    discord = square(sums["association"]) - pairs * plain**2 / np.outer(variance, variance)
    if "pairs" in sums:
        gram = rows * gaps.credible(
            gaps.pairwise_covariance(gram, pairs, design.owner), design.withheld
        )
    score = GramScore.of(gram, rows - sites + 1, design.widths, design.layout.levels > 0)
    # Many columns together may be held by no site, and their moments are then mostly guesswork.
    # Scattered gaps leave some rows for most sets of columns, and count for half.
    absent = sites / np.mean([column.sites for column in study.columns if column.sites])
    crowding = float(np.sqrt(absent / design.layout.observed.mean()))
    inflation = gaps.inflation(pairs, rows) * np.float32(study.design_effect)
    score = score.changed(inflation=inflation, crowding=crowding)
    return Pooled(design, score, discord)


def complete(study: Study, pooled: Pooled) -> Pooled:
    """Let every incomplete row say what it can."""
    design, rows = pooled.design, study.consortium.rows
    if (design.layout.observed == 1).all():
        return pooled
    gram, withheld = pooled.score.scorer.gram, design.withheld
    for _ in range(gaps.EM_STEPS):
        query = Moments(design=design, precision=triangle(gaps.invert(gram / rows)))
        gram = np.where(withheld, gram, square(study.federation.sum(query)["gram"]))
        if withheld.any():
            gram = gaps.credible(gram, withheld)
    discrete = design.layout.levels > 0
    completed = GramScore.of(gram, pooled.score.scorer.rows, design.widths, discrete)
    return Pooled(design, pooled.score.changed(gram=completed.scorer.gram), pooled.discord)


def notice_twins(study: Study, score: GramScore) -> None:
    """Name the pairs of columns that are all but copies of each other."""
    straight = score.linear().unpriced()
    widths = straight.scorer.width[0]
    gains = straight.gains([(child, ()) for child in range(score.size)])
    twins = (gains > -np.log(TWIN) * score.scorer.rows * widths) & (widths[:, None] == widths)
    names = study.layout.names
    if pairs := sorted(
        " - ".join(sorted((names[i], names[j]))) for i, j in np.argwhere(np.triu(twins))
    ):
        study.log.notice(
            f"These pairs are nearly copies: {listing(pairs)}. If one is derived from the other, "
            "leave it out with 'exclude', or it may take the other's edges."
        )


def straight_search(study: Study, score: GramScore, near: Dag | None = None) -> Dag:
    """The best straight-line graph, or in a few turns a good one `near` another."""
    straight = score.linear()
    for family in enumerate(from_matrix(study.knowledge.required)):
        if len(family[1]) > MAX_PARENTS or (family[1] and np.isinf(straight.scores([family])[0])):
            raise InputError(f"{study.layout.names[family[0]]!r} has too many required causes")
    search = OrderSearch(straight, study.knowledge, study.spec.seed)
    hints = _blanket_hints(study, straight)
    if near:
        return search.over_all(near, hints, QUICK_TURNS)
    return search.over_all(from_matrix(study.knowledge.required), hints)


def curved_search(
    study: Study, score: GramScore, dag: Dag, insist: bool = False
) -> tuple[GramScore, Dag]:
    """Go on from the best straight-line graph, if any family of it gains by curves."""
    if (insist and score.scorer.bases.max() > 1) or curves_pay(study, score, dag):
        search = OrderSearch(score, without_new_mixed_edges(study, dag), study.spec.seed)
        return score, search.over_all(dag, np.zeros((score.size, score.size), bool))
    return score.linear(), dag


def curves_pay(study: Study, score: GramScore, dag: Dag) -> bool:
    return bool(curve_gains(study, score, dag).max() > edge_price(score.size) / 2)


def curve_gains(study: Study, score: GramScore, dag: Dag) -> np.ndarray:
    """Per child of a straight graph, the gain by curves, and by one more parent with curves."""
    if score.scorer.bases.max() == 1:
        return np.zeros((2, score.size))
    families = list(enumerate(dag))
    # Not descendants: unless its noise is normal, a straight effect is curved in reverse.
    barred = study.knowledge.forbidden.T | descendants(dag)
    added = np.where(barred, 0, score.gains(families)).max(axis=1)
    return np.array([score.linear().scores(families) - score.scores(families), added])


def without_new_mixed_edges(study: Study, dag: Dag) -> Knowledge:
    """Only a continuous child can use curves, which would turn discrete effects into its causes."""
    discrete = study.layout.levels > 0
    mixed = (discrete[:, None] != discrete) & ~to_matrix(dag)
    return replace(study.knowledge, forbidden=study.knowledge.forbidden | mixed)


def _blanket_hints(study: Study, straight: GramScore) -> np.ndarray:
    """Mark the pairs that stay most clearly related given all other variables."""
    gram, start = straight.scorer.gram, straight.scorer.start
    precision = np.linalg.inv(gram + np.diag(1e-14 * np.diag(gram) + 1e-30))
    own = np.diag(precision)
    left = 1 / (np.abs(own) * np.maximum(np.diag(gram), 1e-30))
    if tied := np.flatnonzero((left[start] < COLLINEAR) & (study.layout.levels == 0)).tolist():
        raise InputError(
            f"the columns {listing(sorted(study.layout.names[index] for index in tied))} are "
            "duplicates or exact combinations of each other, so no data can tell their roles "
            "apart; leave the derived one out with 'exclude'"
        )
    evidence = straight.scorer.rows * precision**2 / np.outer(own, own)
    evidence = np.maximum.reduceat(np.maximum.reduceat(evidence, start), start, axis=1)
    np.fill_diagonal(evidence, 0)
    return strongest(np.where(evidence > 9, evidence, -np.inf), HINTS)
