"""A result's graph in the formats of other tools."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING, Protocol

import numpy as np

from feddag.errors import InputError
from feddag.names import csv_text

if TYPE_CHECKING:
    import networkx

# XML 1.0 cannot hold these characters, not even as references.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_DOT = {
    "->": [],
    "--": ["dir=none", "style=dashed"],
    "o->": ["dir=both", "arrowtail=odot"],
    "o-o": ["dir=both", "arrowtail=odot", "arrowhead=odot", "style=dashed"],
    "<->": ['relation="hidden-cause"', "dir=both", "style=dotted", "constraint=false"],
}
_TETRAD = {"->": "-->", "--": "---"}
_ENDS = {"o": 1, "<": 2, ">": 2, "-": 3}  # as in the amat.pag of R's pcalg


class NamedEdge(Protocol):
    @property
    def cause(self) -> str: ...
    @property
    def effect(self) -> str: ...
    @property
    def weight(self) -> float: ...
    @property
    def oriented(self) -> bool: ...
    @property
    def strength(self) -> float | None: ...
    @property
    def shape(self) -> str | None: ...
    @property
    def link(self) -> float | None: ...
    @property
    def confidence(self) -> float | None: ...
    @property
    def relation(self) -> str | None: ...
    @property
    def mark(self) -> str: ...


class NamedPair(Protocol):
    @property
    def a(self) -> str: ...
    @property
    def b(self) -> str: ...


class NamedGraph(Protocol):
    """The part of a result that is exported."""

    @property
    def variables(self) -> Sequence[str]: ...
    @property
    def unexamined(self) -> Sequence[str]: ...
    @property
    def edges(self) -> Sequence[NamedEdge]: ...
    @property
    def confounded(self) -> Sequence[NamedPair]: ...
    @property
    def allows_hidden_causes(self) -> bool: ...
    @property
    def weights(self) -> np.ndarray: ...
    def to_networkx(self) -> "networkx.DiGraph": ...


@dataclass(frozen=True)
class Format:
    write: Callable[[NamedGraph], str]
    suffix: str
    media_type: str


def export_graph(result: NamedGraph, format: str) -> str:
    """Return the graph as the text of a file in one of `FORMATS`."""
    if format not in FORMATS:
        raise InputError(f"there is no format {format!r}, only {', '.join(FORMATS)}")
    return FORMATS[format].write(result)


def xml_safe(text: str) -> str:
    """Replace the control characters that no XML parser would accept."""
    return _NOT_XML.sub("\ufffd", text)


def _marked(graph: NamedGraph) -> list[tuple[str, str, str]]:
    """The edges of a partial ancestral graph; or, without hidden causes, of a pattern."""
    if not graph.allows_hidden_causes:
        return [(edge.cause, "->" if edge.oriented else "--", edge.effect) for edge in graph.edges]
    edges = [(edge.cause, edge.mark, edge.effect) for edge in graph.edges]
    return edges + [(pair.a, "<->", pair.b) for pair in graph.confounded]


def _quoted(name: str) -> str:
    return '"' + re.sub(r"[\x00-\x1f\x7f]", " ", name.replace('"', '\\"')) + '"'


def _dot_id(name: str) -> str:
    return _quoted(name.replace("\\", "\\\\"))


def _dot(graph: NamedGraph) -> str:
    marks = dict.fromkeys(graph.unexamined, ', examined=false, style=dashed, xlabel="not examined"')
    # Graphviz expands HTML entities in a label.
    nodes = [
        f"  {_dot_id(name)} [label={_dot_id(name.replace('&', '&amp;'))}{marks.get(name, '')}];"
        for name in graph.variables
    ]
    edges = [
        f"  {_dot_id(a)} -> {_dot_id(b)} [{', '.join([*_dot_facts(edge), *_DOT[mark]])}];"
        for (a, mark, b), edge in zip_longest(_marked(graph), graph.edges)
    ]
    return "\n".join(["digraph feddag {", *nodes, *edges, "}", ""])


def _dot_facts(edge: NamedEdge | None) -> list[str]:
    if edge is None:
        return []
    # `weight` is Graphviz's own word for a spring's pull.
    fields = ("strength", "shape", "link", "confidence", "relation")
    known = {"estimate": edge.weight} | {name: getattr(edge, name) for name in fields}
    return [f'{name}="{value}"' for name, value in known.items() if value is not None]


def _graphml(graph: NamedGraph) -> str:
    import networkx

    network = networkx.relabel_nodes(graph.to_networkx(), xml_safe)
    if pairs := network.graph.get("hidden_causes"):  # GraphML has no lists.
        network.graph["hidden_causes"] = json.dumps([list(map(xml_safe, pair)) for pair in pairs])
    return "\n".join([*networkx.generate_graphml(network, named_key_ids=True), ""])


def _dagitty(graph: NamedGraph) -> str:
    # dagitty reserves two names, and a last backslash would swallow the closing quote.
    names = _renamed(graph.variables, r"^(?:graph|node)$|\\$", r"\g<0>_")
    plain = "dag" if all(edge.oriented for edge in graph.edges) else "pdag"
    kind = "pag" if graph.allows_hidden_causes else plain
    ids = {name: _quoted(fit) for name, fit in names.items()}
    edges = [f"{ids[a]} {mark.replace('o', '@')} {ids[b]}" for a, mark, b in _marked(graph)]
    marks = dict.fromkeys(graph.unexamined, " [not_examined]")
    nodes = [quoted + marks.get(name, "") for name, quoted in ids.items()]
    return "\n".join([f"{kind} {{", *nodes, *edges, "}", ""])


def _tetrad(graph: NamedGraph) -> str:
    # The format has no quoting, so its separators become dots, as spaces do in Tetrad itself.
    # So does a leading bracket, which would mark the variable as latent.
    names = _renamed(graph.variables, r"[\s,;]|^\(", ".")
    edges = [
        f"{number}. {names[a]} {_TETRAD.get(mark, mark)} {names[b]}"
        for number, (a, mark, b) in enumerate(_marked(graph), start=1)
    ]
    lines = ["Graph Nodes:", ";".join(names.values()), "", "Graph Edges:", *edges, ""]
    if marks := ";".join(f"{names[name]}: false" for name in graph.unexamined):
        lines += ["Graph Node Attributes:", f"Examined: [{marks}]", ""]
    return "\n".join(lines)


def _renamed(variables: Sequence[str], unfit: str, replacement: str) -> dict[str, str]:
    """Replace what a format cannot hold in a name, and keep the names distinct."""
    taken = set(variables)
    names = {}
    for name in variables:
        plain = re.sub(unfit, replacement, name)
        while plain != name and plain in taken:
            plain += "_"
        taken.add(plain)
        names[name] = plain
    return names


def _json(graph: NamedGraph) -> str:
    import networkx

    network = graph.to_networkx()
    network.graph["format_version"] = 1
    return json.dumps(networkx.node_link_data(network, edges="edges"), indent=1) + "\n"


def _csv(graph: NamedGraph) -> str:
    cells = graph.weights.astype(object)
    cells[graph.weights == 0] = 0
    return _matrix(graph, cells)


def _amat(graph: NamedGraph) -> str:
    """[a, b] is the mark at b's end of their edge."""
    place = {name: index for index, name in enumerate(graph.variables)}
    cells = np.zeros(graph.weights.shape, object)
    for a, mark, b in _marked(graph):
        first, last = ("o", "o") if mark == "--" else (mark[0], mark[-1])
        cells[place[b], place[a]], cells[place[a], place[b]] = _ENDS[first], _ENDS[last]
    return _matrix(graph, cells)


def _matrix(graph: NamedGraph, cells: np.ndarray) -> str:
    unknown = np.isin(graph.variables, graph.unexamined)
    cells[unknown] = cells[:, unknown] = ""  # a 0 would say that there is no edge
    rows = zip(graph.variables, cells.tolist(), strict=True)
    return csv_text([["", *graph.variables], *([name, *row] for name, row in rows)])


FORMATS = {
    "dot": Format(_dot, ".dot", "text/vnd.graphviz"),
    "graphml": Format(_graphml, ".graphml", "application/graphml+xml"),
    "dagitty": Format(_dagitty, ".dagitty", "text/plain"),
    "tetrad": Format(_tetrad, ".txt", "text/plain"),
    "json": Format(_json, ".json", "application/json"),
    "csv": Format(_csv, ".csv", "text/csv"),
    "amat": Format(_amat, ".csv", "text/csv"),
}
