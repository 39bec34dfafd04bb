"""A user's causal diagram: named nodes, of which some may be unrecorded, and four kinds of edge."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import networkx as nx

from feddag.errors import InputError
from feddag.graph.equivalence import extend
from feddag.names import name_key, nearest_hint

Mark = Literal["->", "<->", "@->", "--"]
"""A cause; a hidden common cause; one of these or both; a link whose direction is open."""


class Arrow(NamedTuple):
    tail: str
    mark: Mark
    head: str

    def __str__(self) -> str:
        return f"{self.tail} {self.mark} {self.head}"


@dataclass(frozen=True)
class Diagram:
    nodes: tuple[str, ...]
    arrows: tuple[Arrow, ...]
    latent: frozenset[str] = frozenset()
    learned: bool = False
    """It comes from a search, so that a missing edge is weak evidence."""
    exposure: str | None = None
    outcome: str | None = None
    """These two are the nodes that dagitty's text marks so."""

    @classmethod
    def of_pairs(cls, pairs: Iterable[Sequence[str]]) -> "Diagram":
        arrows = tuple(Arrow(cause, "->", effect) for cause, effect in pairs)
        return cls(tuple(dict.fromkeys(x for a in arrows for x in (a.tail, a.head))), arrows)

    @property
    def recorded(self) -> tuple[str, ...]:
        return tuple(node for node in self.nodes if node not in self.latent)

    def marked(self, *marks: Mark) -> list[Arrow]:
        return [arrow for arrow in self.arrows if arrow.mark in marks]

    def over(self, columns: Sequence[str], meant: Callable[[str], str] = str) -> "Diagram":
        """With the names of the `columns`. `meant` gives the column that stands for another."""
        known, names = {name_key(column): column for column in columns}, {}
        for node in self.nodes:
            if node in self.latent or (self.learned and name_key(node) not in known):
                names[node] = known.get(name_key(node), node)
            elif name_key(node) in known:
                names[node] = meant(known[name_key(node)])
            else:
                raise InputError(
                    f"The diagram has {node!r}, but no site has that column."
                    f"{nearest_hint(node, columns)} In dagitty's text, mark a variable that is "
                    "not recorded as [latent]."
                )
        arrows = (
            Arrow(names[tail], mark, names[head])
            for tail, mark, head in self.arrows
            if tail == head or names[tail] != names[head]
        )
        hidden = {names[n] for n in self.nodes if n in self.latent or name_key(n) not in known}
        return replace(
            self,
            nodes=tuple(dict.fromkeys(names.values())),
            arrows=tuple(dict.fromkeys(arrows)),
            latent=frozenset(hidden),
        )

    def require_recorded(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.recorded:
                raise InputError(f"The diagram must have {name!r} as a recorded variable.")

    def hiding(self, nodes: Iterable[str]) -> "Diagram":
        return replace(self, latent=self.latent.union(nodes))

    def with_arrows(self, arrows: Iterable[Arrow]) -> "Diagram":
        return replace(self, arrows=tuple(dict.fromkeys(arrows)))

    def directed(self) -> "Diagram":
        """With a direction for each open edge.

        A learned one goes from its first node to its second, which is how a result stores it. Drawn
        ones make no new collider, so that all ways to direct them imply the same.
        """
        turned = set() if self.learned or not self.marked("--") else self._turned()
        return self.with_arrows(
            Arrow(a.head, "->", a.tail)
            if a in turned
            else a._replace(mark="<->" if a.mark == "<->" else "->")
            for a in self.arrows
        )

    def _turned(self) -> set[Arrow]:
        place = {node: at for at, node in enumerate(self.dag)}
        pattern = nx.to_numpy_array(self.dag, dtype=bool)
        for tail, _, head in self.marked("--"):
            pattern[place[tail], place[head]] = pattern[place[head], place[tail]] = True
        try:
            dag = extend(pattern)
        except ValueError:
            raise InputError(
                "The diagram's open edges cannot all be directed without a cycle or a new "
                "collider. Give some of them a direction."
            ) from None
        return {a for a in self.marked("--") if dag[place[a.head], place[a.tail]]}

    @cached_property
    def dag(self) -> nx.DiGraph:
        """The directed edges, with a node of its own for each hidden common cause."""
        graph = nx.DiGraph()
        graph.add_nodes_from(self.nodes)
        graph.add_edges_from((tail, head) for tail, _, head in self.marked("->", "@->"))
        for arrow in self.marked("<->"):
            graph.add_edges_from([(arrow, arrow.tail), (arrow, arrow.head)])
        if not nx.is_directed_acyclic_graph(graph):
            cycle = [tail for tail, _ in nx.find_cycle(graph)]
            raise InputError(f"The diagram has a cycle: {' -> '.join([*cycle, cycle[0]])}.")
        return graph

    def in_order(self, nodes: Iterable[object]) -> tuple[str, ...]:
        """The recorded ones among these, as the diagram lists them."""
        wanted = set(nodes)
        return tuple(node for node in self.recorded if node in wanted)
