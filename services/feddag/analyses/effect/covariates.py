"""What to adjust for, and why: from the user's list, a diagram, a result or the order in time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import networkx as nx

from feddag.analyses.effect.output import Covariate, Source
from feddag.analyses.question import Question
from feddag.errors import InputError
from feddag.graph.adjustment import BackDoor
from feddag.graph.diagram import Arrow, Diagram
from feddag.names import listing, name_key
from feddag.tables.condition import parse_conditions

UNPLACED = "it is not known to come before the exposure"
EARLIER = "the tiers place it before the exposure"


@dataclass(frozen=True)
class Adjustment:
    """The choice, if the columns that are `unusable` cannot be adjusted for."""

    question: Question
    exposure: str
    outcome: str
    unusable: Collection[str] = ()

    @property
    def source(self) -> Source:
        if self.question.spec.adjust is not None:
            return "adjust"
        if self.question.diagram:
            return "result" if self.question.diagram.learned else "diagram"
        return "tiers" if self.question.spec.tiers else "nothing"

    @property
    def is_unfounded(self) -> bool:
        """Nothing is adjusted for, and nothing says that this will do."""
        return self.source == "nothing" and not self.is_randomised

    @property
    def is_randomised(self) -> bool:
        return self.exposure in self.question.randomised

    def _when(self, name: str) -> int | None:
        """How many tiers after the exposure a column is, if both have a tier."""
        tiers = self.question.tiers
        return tiers[name] - tiers[self.exposure] if {name, self.exposure} <= tiers.keys() else None

    @cached_property
    def _diagram(self) -> Diagram | None:
        if (diagram := self.question.diagram) is None:
            return None
        diagram.require_recorded((self.exposure, self.outcome))
        arrows = list(map(self._settled, diagram.arrows))
        if self.is_randomised:
            arrows = [own for arrow in arrows for own in self._after_randomising(arrow)]
        # A hidden cause may explain such an edge, which matters where it leaves the exposure.
        doubts = [a for a in arrows if a.mark == "@->" and a.tail == self.exposure]
        arrows += [arrow._replace(mark="<->") for arrow in doubts]
        return diagram.with_arrows(arrows).hiding(set(self.unusable).intersection(diagram.nodes))

    def _after_randomising(self, arrow: Arrow) -> Iterator[Arrow]:
        """Each edge at the exposure then leaves it, and no hidden cause can explain it."""
        assert self.question.diagram
        if self.exposure not in (arrow.tail, arrow.head):
            yield arrow
        elif arrow.mark == "--" or (arrow.mark != "<->" and arrow.tail == self.exposure):
            other = arrow.head if arrow.tail == self.exposure else arrow.tail
            yield Arrow(self.exposure, "->", other)
        elif not self.question.diagram.learned:
            raise InputError(f"The diagram's edge {arrow} goes against key 'randomised'.")

    def _settled(self, arrow: Arrow) -> Arrow:
        """The tiers settle an open edge, and overrule the direction of a learned one."""
        assert self.question.diagram
        tail, head = (self.question.tiers.get(name) for name in (arrow.tail, arrow.head))
        learned = self.question.diagram.learned
        if tail is None or head is None or tail == head or arrow.mark == "<->":
            return arrow
        if arrow.mark != "--" and (tail < head or not learned):
            return arrow
        first, second = (arrow.tail, arrow.head) if tail < head else (arrow.head, arrow.tail)
        return Arrow(first, "@->" if learned else "->", second)

    @cached_property
    def _door(self) -> BackDoor | None:
        return BackDoor(self._diagram, self.exposure, self.outcome) if self._diagram else None

    @cached_property
    def _paths(self) -> dict[str, list[str]]:
        """From the exposure, along the edges that are sure: those drawn, and those required."""
        sure = nx.DiGraph([a[::2] for a in self._diagram.marked("->")] if self._diagram else [])
        sure.add_node(self.exposure)
        for causes, effects in self.question.spec.required:
            sure.add_edges_from(
                product(*(self.question.variables([x], "required") for x in (causes, effects)))
            )
        return dict(nx.single_source_shortest_path(sure, self.exposure))

    def consequence(self, name: str) -> str | None:
        """How a column is known to follow the exposure."""
        diagram, when = self._diagram, self._when(name)
        if name in self._paths and not (diagram and diagram.learned and (when or 0) < 0):
            return f"it is a consequence of the exposure ({' -> '.join(self._paths[name])})"
        for end in sorted({self.exposure, self.outcome} & self.question.inputs(name)):
            return f"it is derived from {end!r}"
        if when is not None and when > 0:
            return "the tiers place it after the exposure, so it may be a consequence"
        return None

    def check(self) -> None:
        """Refuse a question that the knowledge contradicts."""
        exposure, outcome, spec = self.exposure, self.outcome, self.question.spec
        if self.source == "tiers" and exposure not in self.question.tiers:
            raise InputError(f"the exposure {exposure!r} is in no tier; place it, or give 'adjust'")
        drawn = self._diagram if self._diagram and not self._diagram.learned else None
        if (self._when(outcome) or 0) < 0 or (drawn and nx.has_path(drawn.dag, outcome, exposure)):
            raise InputError(f"the outcome {outcome!r} comes before the exposure {exposure!r}")
        for key, names in (("adjust", spec.adjust or ()), ("by", [spec.by] if spec.by else ())):
            for name in self.question.variables(names, key):
                if name in (exposure, outcome):
                    end = "exposure" if name == exposure else "outcome"
                    raise InputError(f"key {key!r} names {name!r}, which is the {end}")
                if name in self.question.withheld:
                    raise InputError(f"key {key!r} names {name!r}, which the run leaves out")
                if why := self.consequence(name):
                    raise InputError(
                        f"key {key!r} names {name!r}, but {why}. Holding it fixed would bias the "
                        f"effect of {exposure!r}; leave it out."
                    )

    @cached_property
    def _uncertain(self) -> set[str]:
        """The columns that the exposure may cause, through directed and open edges."""
        assert self._diagram
        paths = self._diagram.dag.copy()
        for tail, _, head in self._diagram.marked("--"):
            paths.add_edges_from([(tail, head), (head, tail)])
        paths.remove_nodes_from(nx.ancestors(self._diagram.dag, self.exposure))
        paths.remove_nodes_from(n for n in self.question.tiers if (self._when(n) or 0) < 0)
        return set(nx.descendants(paths, self.exposure))

    @cached_property
    def _chosen(self) -> dict[str, str]:
        """Each covariate, with its reason."""
        placed = (name for name in self.question.tiers if (self._when(name) or 0) < 0)
        earlier = [name for name in placed if not self.consequence(name)]
        if (listed := self.question.spec.adjust) is not None:
            return dict.fromkeys(
                self.question.variables(listed, "adjust"), "it is listed in 'adjust'"
            )
        if not (diagram := self._diagram) or not (door := self._door):
            return dict.fromkeys(earlier, EARLIER)
        if diagram.learned or diagram.marked("--"):
            links = diagram.dag.copy()
            links.add_edges_from(e for a, _, b in diagram.marked("--") for e in ((a, b), (b, a)))
            above = nx.ancestors(links, self.exposure) | nx.ancestors(links, self.outcome)
            causes = diagram.in_order(above - self._uncertain - {self.exposure, self.outcome})
            why = "it may cause the exposure or the outcome, and the exposure does not cause it"
            kept = [name for name in causes if not self.consequence(name)]
            ends = {self.exposure, self.outcome}
            roots = diagram.in_order(set(self.question.roots) - self._uncertain - ends)
            found = dict.fromkeys(roots, "no other column causes it") | dict.fromkeys(kept, why)
            return found | dict.fromkeys(earlier, EARLIER)
        chosen = [name for name in door.most_precise() if not self.consequence(name)]
        found = {
            name: "it closes a back-door path"
            if door.is_valid(chosen) and not door.is_valid(set(chosen) - {name})
            else "it bears on the outcome, and the exposure does not cause it"
            for name in chosen
        }
        for name in earlier:
            drawn = {*found, name}.intersection(diagram.nodes)
            harmless = (
                name not in diagram.nodes or door.is_valid(drawn) or not door.is_valid(chosen)
            )
            if harmless and name not in diagram.latent:
                found.setdefault(name, EARLIER)
        return found

    @property
    def adjusted(self) -> list[str]:
        return [name for name in self._chosen if name not in self.unusable]

    @property
    def wanted(self) -> list[str]:
        """The columns to model: those chosen, and those that could stand in for them."""
        spare = self._door.causes if self._door and self.source == "diagram" else ()
        return [name for name in (*self._chosen, *spare) if name not in self.question.withheld]

    def covariates(self) -> Iterator[Covariate]:
        """Each column that the knowledge speaks of."""
        drawn = self.question.diagram.nodes if self.question.diagram else ()
        for name in dict.fromkeys((*self._chosen, *drawn, *self.question.tiers)):
            if name in self.adjusted:
                yield Covariate(name=name, adjusted=True, reason=self._chosen[name])
            elif name not in (self.exposure, self.outcome):
                yield Covariate(name=name, adjusted=False, reason=self._why_not(name))

    def _why_not(self, name: str) -> str:
        diagram, door = self._diagram, self._door
        if why := self.consequence(name):
            return why
        if name in self.question.withheld:
            return "the run leaves it out"
        if name in self.unusable:
            return "it could not be modelled"
        if self.source == "adjust":
            return "it is not listed in 'adjust'"
        if not diagram or not door or name not in diagram.nodes:
            return UNPLACED
        if name in diagram.latent:
            return "it is not recorded"
        if name in self._uncertain:
            return "the exposure may cause it"
        if diagram.learned:
            return UNPLACED
        drawn = set(self.adjusted).intersection(diagram.nodes)
        if door.is_valid(drawn) and not door.is_valid({*drawn, name}):
            return "holding it fixed would open a back-door path"
        return "the diagram does not need it"

    def doubt(self) -> str | None:
        """Why the diagram leaves the effect unidentified, if it does.

        Open edges elsewhere cannot: all causes of the exposure are then adjusted for.
        """
        if not (diagram := self._diagram) or not (door := self._door):
            return None
        if edges := [str(a) for a in diagram.marked("--") if self.exposure in (a.tail, a.head)]:
            return f"the direction of {listing(edges)} is open; 'tiers' could settle it"
        if nx.has_path(diagram.dag, self.outcome, self.exposure):
            return "the learned graph has the outcome before the exposure"
        drawn = set(self.adjusted).intersection(diagram.nodes)
        if self.source == "adjust" and diagram.marked("--"):
            causes = diagram.in_order(set(diagram.dag.predecessors(self.exposure)) - drawn)
            if causes:
                return f"{listing(causes)} may confound it through open edges"
        if early := diagram.in_order(drawn & door.consequences):
            return f"the exposure may cause {listing(early)}"
        if not door.is_valid(drawn):
            return f"the path {door.open_path(drawn)} stays open"
        path = self._opened_by(self._conditions)
        return path and f"`where` chooses patients by a column that opens the path {path}"

    def _opened_by(self, names: Collection[str]) -> str | None:
        """A back-door path that the covariates close, until these are held fixed too."""
        if not (diagram := self._diagram) or not (door := self._door):
            return None
        drawn = set(self.adjusted).intersection(diagram.nodes)
        more = set(names).intersection(diagram.nodes) - {self.exposure, self.outcome}
        fixed = drawn | more - door.consequences
        return door.open_path(fixed) if door.is_valid(drawn) and not door.is_valid(fixed) else None

    def doubt_in_groups(self) -> str | None:
        """The path that `by` opens, if it opens one."""
        if not (by := self.question.spec.by) or self.doubt():
            return None
        return self._opened_by([self.question.variable(by, "by"), *self._conditions])

    def concurrent(self) -> list[str]:
        """The columns that only their place in the exposure's tier keeps out."""
        if self.source != "tiers" or self.is_randomised:
            return []
        ends = (self.exposure, self.outcome)
        return [name for name in self.question.tiers if self._when(name) == 0 and name not in ends]

    @cached_property
    def _conditions(self) -> list[str]:
        """The variables by whose values `where` chooses patients."""
        texts = (text for keys in self.question.spec.scopes for text in keys.where)
        conditions = [condition for text in texts for condition in parse_conditions(text)]
        known = set(map(name_key, self.question.columns))
        names = [
            c.column for c in conditions if c.test != "recorded" and name_key(c.column) in known
        ]
        return self.question.variables(names, "where")

    def selected(self) -> list[str]:
        """The outcome and the consequences of the exposure that `where` speaks of."""
        others = (name for name in self._conditions if name != self.exposure)
        return [name for name in others if name == self.outcome or self.consequence(name)]
