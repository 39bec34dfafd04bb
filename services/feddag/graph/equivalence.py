"""Markov equivalence classes. In a class's matrix an undirected edge has both of its entries."""

import heapq

import numpy as np

from feddag.graph.dag import topological_order


def cpdag(dag: np.ndarray, settled: np.ndarray | None = None) -> np.ndarray:
    """Return the class of `dag`: an edge is directed where all members agree on it.

    `settled` marks edges of `dag` whose direction is known by other means, and narrows the class
    to the members that share them. Marks on anything but an edge of `dag` are ignored.
    """
    edges = np.asarray(dag) != 0
    adjacent = _rows(edges | edges.T)
    parents = _rows(edges.T)
    known = _rows((edges & (settled != 0)).T) if settled is not None else [set() for _ in parents]

    # Meek's rules are sound, so they can only ever confirm the direction that `dag` has.
    undirected = []
    for effect in topological_order(edges):
        for cause in parents[effect]:
            if parents[effect] - adjacent[cause] - {cause}:  # part of a v-structure
                known[effect].add(cause)
            elif cause not in known[effect]:
                undirected.append((cause, effect))
    while True:
        remaining = []
        for cause, effect in undirected:
            if _is_compelled(cause, effect, known, adjacent):
                known[effect].add(cause)
            else:
                remaining.append((cause, effect))
        if len(remaining) == len(undirected):
            break
        undirected = remaining

    for cause, effect in undirected:
        edges[effect, cause] = True
    return edges


def oriented_edges(dag: np.ndarray, settled: np.ndarray, doubtful: np.ndarray) -> np.ndarray:
    """Mark the edges that the class directs, with the `doubtful` edges and without them."""
    oriented = dag & ~cpdag(dag, settled).T
    if doubtful.any():
        oriented &= (dag & ~doubtful & ~cpdag(dag & ~doubtful, settled).T) | settled
    return np.asarray(oriented)


def _is_compelled(cause: int, effect: int, known: list[set[int]], adjacent: list[set[int]]) -> bool:
    """Apply rules 1 to 4 of Meek (1995) to one edge; `known[v]` holds v's directed parents."""
    if known[cause] - adjacent[effect]:  # rule 1
        return True
    beside = (known[effect] & adjacent[cause]) - known[cause]
    return any(
        cause in known[other]  # rule 2
        or beside - adjacent[other] - {other}  # rule 3
        or (known[other] & adjacent[cause]) - adjacent[effect]  # rule 4
        for other in beside
    )


def extend(pdag: np.ndarray) -> np.ndarray:
    """Direct the undirected edges without a cycle or a new v-structure (Dor and Tarsi 1992).

    Where there is a choice, the variable with the higher index becomes the effect.
    """
    dag = np.asarray(pdag) != 0
    adjacent = _rows(dag | dag.T)
    children = _rows(dag & ~dag.T)
    neighbours = _rows(dag & dag.T)

    left = set(range(len(dag)))
    candidates = sorted(-node for node in left)
    while candidates:
        node = -heapq.heappop(candidates)
        if node not in left or children[node]:
            continue
        if any(adjacent[node] - adjacent[other] - {other} for other in neighbours[node]):
            continue
        left.remove(node)
        dag[node, list(neighbours[node])] = False
        for other in adjacent[node]:
            for links in (adjacent, children, neighbours):
                links[other].discard(node)
            heapq.heappush(candidates, -other)
    if left:
        raise ValueError("no DAG has these directed edges and no further v-structure")
    return dag


def _rows(matrix: np.ndarray) -> list[set[int]]:
    return [set(np.flatnonzero(row).tolist()) for row in matrix]
