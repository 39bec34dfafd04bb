"""The families that a better graph is likely to use, and the best graph that some families make."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice

import numpy as np

from feddag.analyses.discover.search.graphs import Graphs
from feddag.analyses.discover.search.orders import OrderSearch
from feddag.graph.equivalence import cpdag
from feddag.graph.knowledge import Knowledge
from feddag.models.families import (
    MAX_PARENTS,
    Dag,
    Family,
    Parents,
    eliminate,
    from_matrix,
    plus,
    reversal,
    to_matrix,
    with_each_dropped,
)
from feddag.models.priors import CURVED_SHARE

# Of a child's likeliest parents, every subset of the first so many is tried. Of the second so many,
# every pair is, and every change of two to the present parents.
WIDE = (7, 12)
NARROW = (4, 8)
LARGE = 150  # variables, beyond which each gets the narrow list
MOST_IN_PAIRS = 20
MOST_PER_CHILD = 64  # of the families that the members of a class give one child


def best_of(graphs: Graphs, dag: Dag, scores: Mapping[Family, float], rules: Knowledge) -> Dag:
    """The best DAG that the search can make of the families that `rules` allow."""
    usable = {family: scores[family] for family in allowed(scores, rules)}
    return OrderSearch(graphs.lines, rules, graphs.study.spec.seed).over_listed(dag, usable)


def allowed(families: Iterable[Family], rules: Knowledge) -> list[Family]:
    banned = [set(np.flatnonzero(column).tolist()) for column in rules.forbidden.T]
    needed = [set(np.flatnonzero(column).tolist()) for column in rules.required.T]
    return [
        (child, parents)
        for child, parents in families
        if banned[child].isdisjoint(parents) and needed[child].issubset(parents)
    ]


def pools(dag: Dag, promise: np.ndarray, rules: Knowledge, size: int) -> Iterator[list[int]]:
    """Per child: its parents, its children, then the most promising of the others."""
    edges = to_matrix(dag)
    promise = np.where(edges | edges.T, np.inf, np.fmax(promise, promise.T))
    promise[rules.forbidden.T] = -np.inf
    for child, parents in enumerate(dag):
        ranked = np.lexsort((~edges[:, child], -promise[child]))
        yield ranked[promise[child, ranked] > -np.inf][: max(size, len(parents) + 2)].tolist()


def nearby(
    dag: Dag, promise: np.ndarray, rules: Knowledge, sizes: Sequence[tuple[int, int]]
) -> set[Family]:
    """The graph's own families, and those a few changes away. Each child has its own `sizes`."""
    effects = from_matrix(to_matrix(dag).T)
    families: set[Family] = set()
    for child, pool in enumerate(pools(dag, promise, rules, max(sizes)[1])):
        core, size = min(sizes[child], NARROW) if len(dag) > LARGE else sizes[child]
        parents, pool = dag[child], pool[: max(size, len(dag[child]) + 2)]
        needed = frozenset(np.flatnonzero(rules.required[:, child]).tolist())
        sets: list[Iterable[int]] = [*subsets(pool[:core], core), *subsets(pool, 2)]
        toggles = subsets(pool, 2 if len(pool) <= MOST_IN_PAIRS else 1)
        sets += map(frozenset(parents).symmetric_difference, toggles)
        sets += [reversal(dag, cause, child)[0][1] for cause in parents]
        sets += [reversal(dag, child, effect)[1][1] for effect in effects[child]]
        grown = (tuple(sorted(chosen)) for chosen in set(map(needed.union, sets)))
        families.update(with_each_dropped(child, parents))
        families.update((child, chosen) for chosen in grown if len(chosen) <= MAX_PARENTS)
    return families


def subsets(members: Sequence[int], largest: int) -> Iterator[Parents]:
    for size in range(min(largest, len(members)) + 1):
        yield from combinations(members, size)


def class_families(dag: Dag, settled: np.ndarray | None = None) -> list[Family]:
    """A member of the class gives a child its directed parents and a clique of open neighbours."""
    pattern = cpdag(to_matrix(dag), settled)
    adjacent, families = pattern | pattern.T, []
    for child, fixed in enumerate(from_matrix(pattern & ~pattern.T)):
        cliques: list[tuple[int, ...]] = [()]
        for other in np.flatnonzero(pattern[child] & pattern[:, child]).tolist():
            grown = ((*clique, other) for clique in cliques if adjacent[other, list(clique)].all())
            cliques += list(islice(grown, max(1, MOST_PER_CHILD - len(cliques))))
        families += [(child, plus(fixed, *clique)) for clique in cliques]
    return families


def turned_families(graphs: Graphs, dag: Dag) -> list[Family]:
    """What a mostly linear graph's families become if one edge between numbers is reversed.

    Where two paths nearly cancel, the best normal fit drops an edge and reverses another.
    """
    flexible, own = graphs.pooled.blocks.flexible, list(enumerate(dag))
    if (graphs.score.bases(own) > 0).mean() > CURVED_SHARE:
        return []
    turned = {
        eliminate(graphs.lines.scores, family)
        for effect, parents in own
        for cause in parents
        if flexible[cause] and flexible[effect]
        for family in reversal(dag, cause, effect)
    }
    return sorted(family for family in turned - set(own) if len(family[1]) <= MAX_PARENTS)
