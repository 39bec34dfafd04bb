"""Search with scores that only the sites can give: ask around the best graph, search, repeat."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from feddag.analyses.discover.search.families import (
    MAX_PARENTS,
    Dag,
    Family,
    Parents,
    minus,
    plus,
    reversal,
    to_matrix,
)
from feddag.analyses.discover.search.orders import OrderSearch
from feddag.analyses.discover.search.scoring import GramScore
from feddag.cohort.study import Study
from feddag.graph.knowledge import Knowledge

MOST_IN_PAIRS = 20
LARGE = 150  # variables, beyond which each gets fewer candidates


class Evidence:
    """Scores of families, each fetched once. This base class asks the pooled moments."""

    rounds = 4
    core_size = 7  # of a child's likeliest parents, every subset is scored
    pool_size = 12  # of these, every pair, and every change of two to the present parents

    def __init__(self, study: Study, pooled: GramScore) -> None:
        self.study = study
        self.pooled = pooled
        self.known: dict[Family, float] = {}

    def fetch(self, families: Sequence[Family]) -> np.ndarray:
        return self.pooled.scores(families)

    def promise(self, dag: Dag) -> np.ndarray:
        """[child, variable]: a ranking of the candidates for each child's further parents."""
        return self.pooled.gains(list(enumerate(dag)))

    def curved(self, families: Sequence[Family]) -> np.ndarray:
        """Which families a sum of straight lines does not describe."""
        return self.pooled.bases(families) > 0

    def straighten(self, child: int) -> None:
        """From now on, allow this child straight lines only."""
        if self.pooled.scorer.bases[child] > 1:
            self.pooled.scorer.bases[child] = 1
            self.known = {f: score for f, score in self.known.items() if f[0] != child}

    def scores(self, families: Iterable[Family]) -> np.ndarray:
        families = list(families)
        if fresh := sorted(set(families) - self.known.keys()):
            self.known.update(zip(fresh, self.fetch(fresh).tolist(), strict=True))
        return np.array([self.known[family] for family in families])


def refine(evidence: Evidence, dag: Dag, knowledge: Knowledge) -> Dag:
    study = replace(evidence.study, knowledge=knowledge)
    for _ in range(evidence.rounds):
        evidence.scores(nearby(evidence, dag, knowledge, evidence.core_size, evidence.pool_size))
        dag, earlier = best_of(study, evidence.pooled, dag, evidence.known), dag
        total = evidence.scores(enumerate(dag)).sum()
        study.log.report(score=total, edges=sum(map(len, dag)))
        if total > evidence.scores(enumerate(earlier)).sum() - 1:
            break
    return dag


def best_of(study: Study, pooled: GramScore, dag: Dag, scores: dict[Family, float]) -> Dag:
    """The best DAG that the search can make of the families that knowledge allows."""
    usable = {family: scores[family] for family in allowed(scores, study.knowledge)}
    return OrderSearch(pooled, study.knowledge, study.spec.seed).over_listed(dag, usable)


def allowed(families: Iterable[Family], knowledge: Knowledge) -> list[Family]:
    banned = [set(np.flatnonzero(column).tolist()) for column in knowledge.forbidden.T]
    needed = [set(np.flatnonzero(column).tolist()) for column in knowledge.required.T]
    return [
        (child, parents)
        for child, parents in families
        if banned[child].isdisjoint(parents) and needed[child].issubset(parents)
    ]


def nearby(
    evidence: Evidence, dag: Dag, knowledge: Knowledge, core_size: int, pool_size: int
) -> Iterator[Family]:
    """The families that a better graph is likely to use, and the graph's own."""
    edges = to_matrix(dag)
    if len(dag) > LARGE:
        core_size, pool_size = min(core_size, 4), min(pool_size, 8)
    for child, pool in enumerate(pools(dag, evidence.promise(dag), knowledge, pool_size)):
        parents = dag[child]
        needed = tuple(np.flatnonzero(knowledge.required[:, child]).tolist())
        sets: list[Iterable[int]] = [*subsets(pool[:core_size], core_size), *subsets(pool, 2)]
        toggles = subsets(pool, 2 if len(pool) <= MOST_IN_PAIRS else 1)
        sets += [set(parents) ^ set(toggled) for toggled in toggles]
        sets += [reversal(dag, cause, child)[0][1] for cause in parents]
        sets += [
            reversal(dag, child, effect)[1][1] for effect in np.flatnonzero(edges[child]).tolist()
        ]
        grown = (plus(needed, *chosen) for chosen in sets)
        yield from ((child, minus(parents, other)) for other in (-1, *parents))
        yield from ((child, chosen) for chosen in grown if len(chosen) <= MAX_PARENTS)


def pools(dag: Dag, promise: np.ndarray, knowledge: Knowledge, size: int) -> Iterator[list[int]]:
    """Per child: its parents, its children, then the most promising of the others."""
    edges = to_matrix(dag)
    promise = np.where(edges | edges.T, np.inf, np.fmax(promise, promise.T))
    promise[knowledge.forbidden.T] = -np.inf
    for child, parents in enumerate(dag):
        ranked = np.lexsort((~edges[:, child], -promise[child]))
        yield ranked[promise[child, ranked] > -np.inf][: max(size, len(parents) + 2)].tolist()


def subsets(members: Sequence[int], largest: int) -> Iterator[Parents]:
    for size in range(min(largest, len(members)) + 1):
        yield from combinations(members, size)
