"""The search for the best DAG: parallel chains of the order kernel, recombined after each turn."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

import numpy as np

from feddag.analyses.discover.search import kernel_orders as kernel
from feddag.analyses.discover.search.kernel_orders import TIE, Graph
from feddag.graph.dag import reachable
from feddag.graph.knowledge import Knowledge
from feddag.models.families import (
    MAX_PARENTS,
    Dag,
    Family,
    pack,
    to_matrix,
    topological,
    unpack,
)
from feddag.models.gram_score import GramScore, in_parallel

CHAINS = 8  # fixed, so that the graph does not depend on the number of threads
MAX_TURNS = 20
PATIENCE = 2  # turns without a gain
SPARSE_COST = 40  # the mean cubed number of parents, at two edges per variable
DESPAIR = 150.0  # about six edges' worth of score
FRESH_CANDIDATES = 3  # per variable and scan
MAX_RELATIVES = 40  # variables two steps away that are candidates without having shown a gain
CACHE_SLOTS_PER_VARIABLE = 1 << 13


class OrderSearch:
    def __init__(self, score: GramScore, knowledge: Knowledge, seed: int) -> None:
        self.score = score
        self.size = size = score.size
        self.knowledge = knowledge
        self._random = np.random.default_rng(seed)
        rules = knowledge.forbidden * kernel.FORBIDDEN + knowledge.required * kernel.REQUIRED
        slots = min(1 << 20, 1 << (size * CACHE_SLOTS_PER_VARIABLE).bit_length())
        self._width = min(size, 1 + MAX_PARENTS)
        self._space = kernel.Space(
            rules=np.ascontiguousarray(rules.T, np.int8),
            first=np.zeros(size + 1, np.int64),
            neighbours=np.zeros(0, np.int64),
            salt=self._random.integers(-(2**63), 2**63 - 1, (2, size)),
            cache=np.zeros((slots, 2), np.int64),
            despair=DESPAIR,
            listed_first=np.zeros(size + 1, np.int64),
            listed=np.zeros((0, 1), np.int32),
            listed_scores=np.zeros(0),
        )

    def over_all(self, dag: Dag, hints: np.ndarray, turns: int = MAX_TURNS) -> Dag:
        """Improve `dag` with any parents, looking first among the pairs marked in `hints`."""
        graph = self._graph(dag, self.score.scores(list(enumerate(dag))))
        gains = np.zeros((self.size, self.size))
        scanned: Dag = [(-1,)] * self.size
        idle, descending = 0, True
        for _ in range(turns):
            dag = unpack(graph.families)
            stale = [(c, parents) for c, parents in enumerate(dag) if parents != scanned[c]]
            gains[[child for child, _ in stale]] = self.score.gains(stale)
            scanned, edges = dag, to_matrix(dag)
            possible = np.where(self.knowledge.forbidden.T, -np.inf, gains)
            # Descendants often gain most, yet can be parents only after a reversal.
            ready = np.where(reachable(edges), -np.inf, possible)
            fresh = hints | strongest(possible) | strongest(ready)
            self._connect(fresh | relatives(edges))
            review = np.flatnonzero((gains > TIE).any(axis=1) | descending)
            gain = self._turn(graph, review, *((0, 2) if descending else (_kicks(dag), CHAINS)))
            idle = 0 if gain > TIE or descending else idle + 1
            descending = descending and gain > self.size
            if idle >= PATIENCE:
                break
        return unpack(graph.families)

    def over_listed(self, dag: Dag, scores: Mapping[Family, float], quick: bool = False) -> Dag:
        """Improve `dag` with the families of `scores` alone, which must hold its own."""
        useful = sorted(
            (child, score, parents)
            for (child, parents), score in scores.items()
            if parents == dag[child] or not self._outdone((child, parents), scores)
        )
        children, rows = pack([(child, parents) for child, _, parents in useful])
        self._space = self._space._replace(
            listed_first=np.searchsorted(children, np.arange(self.size + 1)),
            listed=rows,
            listed_scores=np.array([score for _, score, _ in useful]),
        )
        linked = np.zeros((self.size, self.size), bool)
        for child, _, parents in useful:
            linked[child, list(parents)] = True
        self._connect(linked)
        graph = self._graph(dag, np.array([scores[family] for family in enumerate(dag)]))
        idle, everyone = 0, np.arange(self.size)
        if quick:
            self._turn(graph, everyone, 2 * self.size, chains=1)
        for _ in range(0 if quick else MAX_TURNS):
            idle = 0 if self._turn(graph, everyone, 2 * _kicks(dag)) > TIE else idle + 1
            if idle >= PATIENCE:
                break
        return unpack(graph.families)

    @staticmethod
    def _outdone(family: Family, scores: Mapping[Family, float]) -> bool:
        child, parents = family
        return any(
            scores.get((child, parents[:slot] + parents[slot + 1 :]), np.inf) <= scores[family]
            for slot in range(len(parents))
        )

    def _graph(self, dag: Dag, scores: np.ndarray) -> Graph:
        return Graph(np.zeros(self.size), pack(list(enumerate(dag)), self._width)[1], scores)

    def _connect(self, linked: np.ndarray) -> None:
        linked = linked | linked.T
        np.fill_diagonal(linked, False)
        self._space = self._space._replace(
            first=np.concatenate([[0], np.cumsum(linked.sum(axis=1))]),
            neighbours=np.ascontiguousarray(np.nonzero(linked)[1]),
        )

    def _turn(self, graph: Graph, review: np.ndarray, kicks: int, chains: int = CHAINS) -> float:
        """Let each chain work on its share of the variables, and return the gain of them all."""
        dag, before = unpack(graph.families), graph.scores.sum()
        order = topological(dag)
        review = self._random.permutation(review)
        kicked = self._random.permutation(max(kicks, self.size))[:kicks] % self.size

        def run(task: tuple[int, np.random.Generator]) -> Graph:
            chain, random = task
            mine = Graph(_random_places(dag, order, random), *(a.copy() for a in graph[1:]))
            shares = review[chain::chains].copy(), kicked[chain::chains].copy()
            seed = int(random.integers(2**31))
            scorer, factor = self.score.scorer, self.score.factor
            kernel.explore(scorer, self._space, factor, mine, self._scratch(mine), *shares, seed)
            return mine

        results = in_parallel(run, enumerate(self._random.spawn(chains)))
        for other in sorted(results, key=lambda result: round(result.scores.sum() / TIE)):
            _recombine(graph, other)
        return float(before - graph.scores.sum())

    def _scratch(self, graph: Graph) -> kernel.Scratch:
        own, other, saved = (Graph(*(array.copy() for array in graph)) for _ in range(3))
        changed, waiting = np.zeros((2, self.size), bool)
        passed, queue = np.zeros((2, self.size + 1), np.int64)
        return kernel.Scratch(passed, own, other, saved, changed, waiting, queue)


def _kicks(dag: Dag) -> int:
    """Kicks per turn: several per variable in a small graph, fewer where families are large."""
    cost = np.mean([len(parents) ** 3 for parents in dag]) / SPARSE_COST
    return max(CHAINS, round(np.clip(400, len(dag), 16 * len(dag)) / max(1, cost)))


def strongest(gains: np.ndarray, count: int = FRESH_CANDIDATES) -> np.ndarray:
    """Mark the `count` largest finite entries of each row."""
    marked = np.zeros(gains.shape, bool)
    count = min(count, gains.shape[1] - 1)
    np.put_along_axis(marked, np.argpartition(-gains, count, axis=1)[:, :count], True, axis=1)
    return marked & np.isfinite(gains)


def relatives(dag: np.ndarray) -> np.ndarray:
    """Mark adjacent pairs, and those that reversing one edge could make adjacent."""
    related = dag.copy()
    for variable in range(len(dag)):
        parents = np.flatnonzero(dag[:, variable])
        related[parents[:, None], parents] |= len(parents) <= MAX_RELATIVES
        if len(above := np.flatnonzero(dag[:, parents].any(axis=1))) <= MAX_RELATIVES:
            related[above, variable] = True
    return related


def _random_places(dag: Dag, order: list[int], random: np.random.Generator) -> np.ndarray:
    """A random order that agrees with `dag`, so that no accident of one order binds the search."""
    place, gaps = random.exponential(3, len(dag)).tolist(), random.exponential(1, len(dag)).tolist()
    for child in order:
        for parent in dag[child]:
            place[child] = max(place[child], place[parent] + gaps[child] + 0.01)
    return np.array(place)


def _recombine(graph: Graph, other: Graph) -> None:
    """Take over each connected patch in which `other` differs, unless it is worse or cyclic."""
    mine, theirs = unpack(graph.families), unpack(other.families)
    differing = {child for child, parents in enumerate(mine) if parents != theirs[child]}
    patch_of = {child: {child} for child in differing}
    for child in differing:
        for parent in differing & (set(mine[child]) ^ set(theirs[child])):
            if patch_of[parent] is not patch_of[child]:
                joined = patch_of[parent] | patch_of[child]
                patch_of.update(dict.fromkeys(joined, joined))
    patches = sorted({tuple(sorted(patch)) for patch in patch_of.values()})
    # A patch that would close a cycle may be able to join once another has.
    for patch in map(list, patches * 2):
        change = (other.scores[patch] - graph.scores[patch]).sum()
        if change < TIE and mine[patch[0]] != theirs[patch[0]]:
            trial = [theirs[c] if c in patch_of[patch[0]] else p for c, p in enumerate(mine)]
            if _is_acyclic(trial, patch):
                mine = trial
                graph.families[patch], graph.scores[patch] = (
                    other.families[patch],
                    other.scores[patch],
                )


def _is_acyclic(dag: Dag, changed: list[int]) -> bool:
    """Any new cycle runs through a changed variable, and so among its ancestors."""
    ancestors, frontier = set(changed), list(changed)
    for child in frontier:
        frontier.extend(new := set(dag[child]) - ancestors)
        ancestors |= new
    try:
        TopologicalSorter({child: dag[child] for child in ancestors}).prepare()
    except CycleError:
        return False
    return True
