"""The independences that a diagram implies among its recorded variables."""

from collections.abc import Collection, Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

import networkx as nx

from feddag.graph.diagram import Diagram


class Independence(NamedTuple):
    """`a` says nothing more of `b`, once the variables `given` are known."""

    a: str
    b: str
    given: tuple[str, ...]


def separated(dag: nx.DiGraph, a: str, b: str, given: Iterable[str]) -> bool:
    return bool(nx.is_d_separator(dag, a, b, set(given)))


def implied(diagram: Diagram) -> Iterator[tuple[Independence, ...]]:
    """For each pair that something separates, one or two ways to say so.

    Each is about a variable and another that it does not cause, given the first one's own causes
    where they are enough. Without hidden variables, these imply all other independences.
    """
    dag, recorded = diagram.dag, set(diagram.recorded)
    below = {node: nx.descendants(dag, node) for node in recorded}
    for pair in combinations(diagram.recorded, 2):
        ways: dict[tuple[str, ...], Independence] = {}
        for a, b in (pair, pair[::-1]):
            if a not in below[b] and (given := _separator(dag, a, b, recorded)) is not None:
                ways.setdefault(own := diagram.in_order(given), Independence(a, b, own))
        if ways:
            yield tuple(ways.values())


def _separator(dag: nx.DiGraph, a: str, b: str, recorded: Collection[str]) -> set[str] | None:
    causes = set(dag.predecessors(b))
    if a in causes:
        return None
    if causes.issubset(recorded):
        return causes
    allowed = set(recorded) - {a, b}
    found = nx.find_minimal_d_separator(dag, a, b, included=causes & allowed, restricted=allowed)
    return None if found is None else set(found)
