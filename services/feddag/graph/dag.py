"""Acyclicity: testing for it, ordering by it and restoring it."""

import heapq

import numpy as np


def _peel(adjacency: np.ndarray) -> list[int]:
    """Remove variables without parents, lowest index first, for as long as there are any."""
    edges = np.asarray(adjacency) != 0
    waiting = edges.sum(axis=0)
    ready = np.flatnonzero(waiting == 0).tolist()
    order = []
    while ready:
        node = heapq.heappop(ready)
        order.append(node)
        children = np.flatnonzero(edges[node])
        waiting[children] -= 1
        for child in children[waiting[children] == 0].tolist():
            heapq.heappush(ready, child)
    return order


def is_dag(adjacency: np.ndarray) -> bool:
    """Tell whether the non-zero entries form no cycle. A self-loop is a cycle."""
    return len(_peel(adjacency)) == len(adjacency)


def topological_order(adjacency: np.ndarray) -> list[int]:
    """Return the variables with causes before effects, and ties by index."""
    order = _peel(adjacency)
    if len(order) < len(adjacency):
        raise ValueError("a graph with a cycle has no topological order")
    return order


def reachable(adjacency: np.ndarray) -> np.ndarray:
    """[from, to]: whether a directed path leads there. The graph may have cycles."""
    reaches = np.asarray(adjacency) != 0
    # Warshall's method takes any order. With effects first, each step joins only a few parents.
    for via in dict.fromkeys([*_peel(reaches.T), *range(len(reaches))]):
        reaches[reaches[:, via]] |= reaches[via]
    return reaches


def find_cycle(adjacency: np.ndarray) -> list[int]:
    """Return one cycle in the direction of its edges, its start repeated last; empty for a DAG."""
    left = np.ones(len(adjacency), dtype=bool)
    left[_peel(adjacency)] = False
    if not left.any():
        return []
    # Whatever peeling leaves has a parent that is left too, so a walk upwards must come round.
    path: list[int] = []
    node = int(left.argmax())
    while node not in path:
        path.append(node)
        node = int((left & (adjacency[:, node] != 0)).argmax())
    return [node, *reversed(path[path.index(node) :])]


def cut_cycles(weights: np.ndarray, keep: np.ndarray | None = None) -> np.ndarray:
    """Return a copy of `weights` that is a DAG.

    Edges are admitted from the strongest down, those of `keep` first, unless they would close a
    cycle. So each dropped edge was the weakest on some cycle, and none could be put back.
    """
    result = np.array(weights)
    edges = result != 0
    protected = np.zeros_like(edges) if keep is None else edges & (keep != 0)
    if not is_dag(protected):
        raise ValueError("the edges to keep form a cycle")

    on_cycles = np.ones(len(edges), dtype=bool)
    on_cycles[_peel(edges) + _peel(edges.T)] = False
    causes, effects = np.nonzero(edges & np.outer(on_cycles, on_cycles))
    strength = np.abs(result[causes, effects].astype(float))
    ranking = np.lexsort((-strength, ~protected[causes, effects]))

    reaches = np.eye(len(edges), dtype=bool)
    for cause, effect in zip(causes[ranking].tolist(), effects[ranking].tolist(), strict=True):
        if reaches[effect, cause]:
            result[cause, effect] = 0
        elif not reaches[cause, effect]:
            reaches[reaches[:, cause] & ~reaches[:, effect]] |= reaches[effect]
    return result
