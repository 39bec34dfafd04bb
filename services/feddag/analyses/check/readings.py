"""The ways to direct a diagram's open edges, of which the data may choose one."""

from dataclasses import replace
from itertools import combinations

import networkx as nx

from feddag.errors import InputError
from feddag.graph.diagram import Diagram


def readings(diagram: Diagram) -> list[Diagram]:
    """One or two, the likelier first.

    In a PAG, open edges make no new collider, however they are written. But a result writes each
    in its likelier direction, which may make one. The text does not say which of the two it is.
    """
    written = diagram.directed()
    if not diagram.learned or not diagram.marked("--"):
        return [written]
    if not nx.is_directed_acyclic_graph(_edges(written)):
        return [_without_new_colliders(diagram)]
    try:
        plain = _without_new_colliders(diagram)
    except InputError:
        return [written]
    return [written] if _colliders(plain) == _colliders(written) else [plain, written]


def _without_new_colliders(diagram: Diagram) -> Diagram:
    """Both ends of a PAG's open edge share their hidden causes, so those direct none."""
    drawn = replace(diagram.with_arrows(diagram.marked("->", "@->", "--")), learned=False)
    return diagram.with_arrows([*drawn.directed().arrows, *diagram.marked("<->")])


def _edges(diagram: Diagram) -> nx.DiGraph:
    return nx.DiGraph([(tail, head) for tail, _, head in diagram.marked("->")])


def _colliders(diagram: Diagram) -> set[tuple[str, ...]]:
    """Those whose two causes are not linked."""
    edges = _edges(diagram)
    return {
        (a, middle, b)
        for middle in edges
        for a, b in combinations(sorted(edges.predecessors(middle)), 2)
        if not edges.has_edge(a, b) and not edges.has_edge(b, a)
    }
