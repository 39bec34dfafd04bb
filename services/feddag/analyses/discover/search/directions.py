"""Which directions the data settle. A normal linear model leaves a whole class of DAGs open."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import islice

import numpy as np

from feddag.analyses.discover.search.families import (
    Dag,
    Family,
    from_matrix,
    minus,
    plus,
    to_matrix,
)
from feddag.analyses.discover.search.refinement import Evidence, best_of
from feddag.analyses.discover.search.scoring import GramScore
from feddag.cohort.study import Study
from feddag.graph.equivalence import cpdag, extend

DECISIVE = 10.0  # 2 log Bayes factor: "very strong" for Kass and Raftery (1995)
MOST_PER_CHILD = 64

Correction = Callable[[Sequence[Family]], np.ndarray]


def settle(
    evidence: Evidence, dag: Dag, correction: Correction | None = None, margin: float = DECISIVE
) -> tuple[Dag, np.ndarray]:
    """Return the best member of the graph's class, and which of its edges are oriented.

    `correction` adds to the scores of continuous children what tells the members apart.
    """
    study, continuous = evidence.study, evidence.study.layout.levels == 0
    edges = to_matrix(dag)
    pattern = cpdag(edges)
    open_ = pattern & pattern.T
    if not (open_ & np.outer(continuous, continuous)).any():
        return _canonical(study, edges, np.zeros_like(edges))

    families = sorted({*enumerate(dag), *class_families(pattern)})
    scores = dict(zip(families, evidence.scores(families).tolist(), strict=True))
    if correction:
        # Only where no discrete neighbour competes: its score has no such term to set against.
        loose = continuous & open_.any(axis=0) & ~open_[~continuous].any(axis=0)
        if corrected := [family for family in families if loose[family[0]]]:
            for family, term in zip(corrected, correction(corrected), strict=True):
                scores[family] += term
        member = best_of(study, evidence.pooled, dag, scores)
        if np.array_equal(cpdag(to_matrix(member)), pattern):
            dag, edges = member, to_matrix(member)

    pinned = pinned_edges(study, dag, scores, margin) & open_
    if correction or pinned.any() or evidence.curved(list(enumerate(dag))).any():
        pattern = cpdag(edges, pinned | study.knowledge.settles(edges))
        return dag, edges & ~pattern.T
    return _canonical(study, edges, pinned)


def pinned_edges(
    study: Study, dag: Dag, scores: Mapping[Family, float], margin: float
) -> np.ndarray:
    """Mark the continuous edges whose reversal, given the same other parents, costs `margin`."""
    pinned, levels = np.zeros((len(dag), len(dag)), bool), study.layout.levels
    for effect, parents in enumerate(dag):
        for cause in parents:
            others = minus(parents, cause)
            forward = scores.get((cause, others), math.inf) + scores[effect, parents]
            backward = scores.get((effect, others), -math.inf)
            backward += scores.get((cause, plus(others, effect)), -math.inf)
            pinned[cause, effect] = (
                backward - forward > margin and not levels[cause] + levels[effect]
            )
    return pinned


def equal_variances(study: Study, score: GramScore, dag: Dag) -> Correction:
    """The likelihood's term for one common noise variance, in the data's units."""

    def variances(families: Sequence[Family]) -> np.ndarray:
        return np.array([score.noise(f) * study.layout.scale[f[0]] ** 2 for f in families])

    # Their product is the same for all members of a class.
    common = math.exp(np.log(variances(list(enumerate(dag)))).mean())

    def correction(families: Sequence[Family]) -> np.ndarray:
        return score.scorer.rows / 4 * np.log(variances(families) / common) ** 2

    return correction


def _canonical(study: Study, edges: np.ndarray, pinned: np.ndarray) -> tuple[Dag, np.ndarray]:
    """Where all members score alike, give one that does not depend on the search's path."""
    pattern = cpdag(edges, pinned | study.knowledge.settles(edges))
    member = extend(pattern)
    return from_matrix(member), member & ~pattern.T


def class_families(pattern: np.ndarray) -> list[Family]:
    """A member gives each child its directed parents, and a clique of its open neighbours."""
    adjacent, families = pattern | pattern.T, []
    for child, fixed in enumerate(from_matrix(pattern & ~pattern.T)):
        cliques: list[tuple[int, ...]] = [()]
        for other in np.flatnonzero(pattern[child] & pattern[:, child]).tolist():
            grown = ((*clique, other) for clique in cliques if adjacent[other, list(clique)].all())
            cliques += list(islice(grown, max(1, MOST_PER_CHILD - len(cliques))))
        families += [(child, plus(fixed, *clique)) for clique in cliques]
    return families
