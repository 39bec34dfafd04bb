"""The best member of a graph's class, and what curves and noise say of its directions."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from feddag.analyses.discover.search.kernel_orders import TIE
from feddag.analyses.discover.search.refinement import Refined
from feddag.analyses.discover.search.rescaling import merely_rescaled
from feddag.analyses.discover.search.rivals import best_with_noise, noise_term
from feddag.analyses.discover.search.score import FamilyScore
from feddag.analyses.discover.search.shortlist import class_families
from feddag.graph.equivalence import cpdag, extend
from feddag.graph.knowledge import Knowledge
from feddag.models.families import (
    Dag,
    Family,
    from_matrix,
    minus,
    plus,
    to_matrix,
)
from feddag.models.priors import (
    CURVE_PRICE,
    DECISIVE,
    LIKELIHOOD_SLACK,
    PRODUCT_NOISE,
)


@dataclass(frozen=True)
class Directed:
    dag: Dag
    leads: np.ndarray
    """[cause, effect]: by how much curves and noise favour each edge over its reverse."""
    by_noise: np.ndarray
    """Edges whose direction rests on the shape or the size of the noise."""
    doubtful: np.ndarray
    """Edges on which no direction may rest."""
    abnormal: np.ndarray
    """Marks the variables whose part of this graph has noise that is not normal."""
    rules: Knowledge
    """Those of the search, which this graph obeys."""


def direct(score: FamilyScore, refined: Refined, rough: Sequence[int] = ()) -> Directed:
    """No direction rests on the edges of the `rough` variables."""
    graphs, dag, rules = score.graphs, refined.dag, refined.rules
    margins, term = np.full(len(dag), DECISIVE), noise_term(score, dag)
    if term:
        dag, table = best_with_noise(score, term, refined)
        margins[term.counts] = term.margin
    else:
        table = _class_scores(score, dag)
    edges = to_matrix(dag)
    pattern, lead = cpdag(edges), preferences(dag, table)
    pinned = (lead > margins) & pattern.T & np.outer(graphs.plain, graphs.plain)
    dag = _canonical(dag, pinned | (lead > CURVE_PRICE) | rules.settles(edges), table)
    edges = to_matrix(dag)
    coarse = np.isin(range(len(dag)), rough)
    doubtful = _interchangeable(score, dag, rules) | (edges & (coarse | coarse[:, None]))
    by_noise = pinned & edges & ~doubtful & (term.counts if term else False)
    # What the noise's shape may gain by chance is no lead.
    leads = (lead - (margins - DECISIVE).clip(0)).clip(0)
    untested = ~(pattern.T & (np.abs(lead) < 1e299))
    leads[untested] = _compelled_leads(score, edges, untested)[untested]
    return Directed(
        dag,
        leads * (edges & ~doubtful & ~merely_rescaled(graphs, edges)),
        by_noise,
        doubtful,
        term.not_normal(dag) if term else score.choice.abnormal,
        replace(rules, forbidden=rules.forbidden & ~edges),
    )


def _compelled_leads(score: FamilyScore, edges: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The leads of the edges that all members of the class share."""
    graphs, choice = score.graphs, score.choice
    # Read backwards, a linear effect with noise that is not normal looks curved.
    shared = (graphs.bends.curved | ~choice.abnormal) & ~choice.apart
    # With effects per site the moments cannot tell, and the sites are asked.
    return leads_by(graphs.score.scores, edges, wanted & shared) + leads_by(
        score.scores, edges, wanted & choice.apart
    )


def leads_by(
    scores: Callable[[Sequence[Family]], np.ndarray], edges: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """A score's `preferences` for the `wanted` edges, and 0 for others. It is asked only once."""
    dag, wanted = from_matrix(edges), edges & wanted
    families = [f for edge in np.argwhere(wanted).tolist() for f in _both_ways(dag, *edge)]
    lead = preferences(dag, dict(zip(families, scores(families).tolist(), strict=True)))
    return np.where(wanted & (lead > TIE) & (lead < np.inf), lead, 0)


def _both_ways(dag: Dag, cause: int, effect: int) -> tuple[Family, ...]:
    """The two families of an edge, then those of its reverse, given the same other parents."""
    others = minus(dag[effect], cause)
    return (cause, others), (effect, dag[effect]), (effect, others), (cause, plus(others, effect))


def _canonical(dag: Dag, held: np.ndarray, scores: Mapping[Family, float]) -> Dag:
    """Where members of the class score alike, one that does not depend on the search's path."""
    member = from_matrix(extend(cpdag(to_matrix(dag), held)))
    changed = [child for child, parents in enumerate(dag) if member[child] != parents]
    cost = sum(scores.get((c, member[c]), math.inf) - scores.get((c, dag[c]), 0) for c in changed)
    return member if cost < DECISIVE else dag


def _interchangeable(score: FamilyScore, dag: Dag, rules: Knowledge) -> np.ndarray:
    """Mark the pairs of causes of which one could as well be the effect, as in c = a xor b."""
    marks, rivals = np.zeros((len(dag), len(dag)), bool), {}
    for child, parents in enumerate(dag if score.beyond_moments else ()):
        for cause, other in permutations(parents, 2):
            rival = [
                (child, minus(minus(parents, cause), other)),
                (cause, plus(dag[cause], child, other)),
            ]
            apart = other not in dag[cause] and cause not in dag[other]
            turnable = not rules.forbidden[[child, other], cause].any()
            if apart and turnable and all(map(score.is_at_hand, rival)):
                rivals[cause, other, child] = [*rival, (child, parents), (cause, dag[cause])]
    listed = [family for four in rivals.values() for family in four]
    scores, additive = score.scores(listed).reshape(-1, 4), score.graphs.additive
    costs = scores @ [1, 1, -1, -1]
    joint = np.fmax(score.graphs.score.scores(listed[2::4]) - scores[:, 2], 0)
    noisy = score.study.layout.blur > 0
    for (cause, other, child), cost, gain in zip(rivals, costs, joint, strict=True):
        # Two kinds of likelihood measure one product somewhat differently.
        slack = LIKELIHOOD_SLACK * gain * (additive[cause] != additive[child])
        slack += PRODUCT_NOISE * np.sqrt(gain / score.study.consortium.rows) * noisy
        marks[[cause, other], child] |= cost < DECISIVE + slack
    return marks


def _class_scores(score: FamilyScore, dag: Dag) -> dict[Family, float]:
    """Only a direction between two plain numbers is worth a round."""
    pattern, plain = cpdag(to_matrix(dag)), score.graphs.plain
    open_ = (pattern & pattern.T & np.outer(plain, plain)).any(axis=0)
    families = [
        f for f in {*enumerate(dag), *class_families(dag)} if open_[f[0]] or score.is_at_hand(f)
    ]
    return dict(zip(families, score.scores(families).tolist(), strict=True))


def preferences(dag: Dag, scores: Mapping[Family, float]) -> np.ndarray:
    """[cause, effect]: what reversing each edge would cost, given the same other parents."""
    lead = np.full((len(dag), len(dag)), -np.inf)
    for effect, parents in enumerate(dag):
        for cause in parents:
            families = _both_ways(dag, cause, effect)
            forward = sum(scores.get(family, math.inf) for family in families[:2])
            backward = sum(scores.get(family, -math.inf) for family in families[2:])
            lead[cause, effect] = np.fmax(backward - forward, -1e300)
    return lead
