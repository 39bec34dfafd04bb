"""What to adjust for, by the back-door criterion (Pearl 1995), in a diagram with no open edges."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import networkx as nx

from feddag.graph.diagram import Arrow, Diagram
from feddag.graph.separation import separated

Names = tuple[str, ...]


@dataclass(frozen=True)
class BackDoor:
    diagram: Diagram
    exposure: str
    outcome: str

    @cached_property
    def consequences(self) -> set[str]:
        return set(nx.descendants(self.diagram.dag, self.exposure))

    @cached_property
    def _without_effects(self) -> nx.DiGraph:
        graph = self.diagram.dag.copy()
        graph.remove_edges_from(list(graph.out_edges(self.exposure)))
        return graph

    @cached_property
    def causes(self) -> Names:
        """The recorded causes of either that the exposure does not cause.

        If any set is valid, this one is (van der Zander, Liskiewicz and Textor 2019).
        """
        dag, ends = self.diagram.dag, {self.exposure, self.outcome}
        above = nx.ancestors(dag, self.exposure) | nx.ancestors(dag, self.outcome)
        return self.diagram.in_order(above - ends - self.consequences)

    def is_valid(self, adjusted: Iterable[str]) -> bool:
        return self.consequences.isdisjoint(adjusted := set(adjusted)) and separated(
            self._without_effects, self.exposure, self.outcome, adjusted
        )

    def most_precise(self) -> Names:
        """`causes`, less those that say nothing more of the outcome. It is as valid as they are.

        Without hidden variables, this leaves the causes of the outcome and of the mediators
        (Henckel, Perkovic and Maathuis 2022).
        """
        kept = set(self.causes)
        for node in self.causes:
            if separated(self.diagram.dag, node, self.outcome, kept - {node} | {self.exposure}):
                kept.remove(node)
        return self.diagram.in_order(kept)

    def minimal(self) -> list[Names]:
        """Valid sets with nothing to spare: one near the outcome, and one near the exposure."""
        found = (
            nx.find_minimal_d_separator(self._without_effects, a, b, restricted=set(self.causes))
            for a, b in ((self.outcome, self.exposure), (self.exposure, self.outcome))
        )
        return list(dict.fromkeys(self.diagram.in_order(s) for s in found if s is not None))

    def open_path(self, adjusted: Iterable[str]) -> str:
        """Spell a shortest path by which these leave the two confounded. They must not be valid."""
        graph, adjusted = self._without_effects, set(adjusted)
        opened = adjusted.union(*(nx.ancestors(graph, node) for node in adjusted))
        # A state is a node, and whether the walk came to it along an arrow.
        walks = nx.DiGraph()
        for tail, head in graph.edges:
            if tail not in adjusted:
                walks.add_edges_from(((tail, along), (head, True)) for along in (False, True))
            if head not in adjusted:
                walks.add_edge((head, False), (tail, False))
            if head in opened:
                walks.add_edge((head, True), (tail, False))
        walks.add_edges_from(((self.outcome, along), "end") for along in (False, True))
        spelt = self.exposure
        for (last, _), (node, along) in pairwise(
            nx.shortest_path(walks, (self.exposure, False), "end")[:-1]
        ):
            if not isinstance(node, Arrow):
                spelt += f" {'<->' if isinstance(last, Arrow) else '->' if along else '<-'} {node}"
        return spelt
