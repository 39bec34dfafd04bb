"""What `effect` and `check` share: the user's names and diagram, and a study of a few columns."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import networkx as nx

from feddag.analyses.discover.roots import INBORN
from feddag.cohort.agreement import column_names
from feddag.cohort.preparation import prepare
from feddag.cohort.study import Study
from feddag.errors import InputError
from feddag.federation.coordinator import Coordinator
from feddag.federation.interface import Federation
from feddag.federation.rounds import RunLog
from feddag.graph.diagram import Diagram
from feddag.graph.knowledge import placed_twice
from feddag.graph.lookup import VariableIndex
from feddag.graph.patterns import Patterns
from feddag.names import name_key
from feddag.spec.causal_rules import drawn_diagram
from feddag.spec.run import RunSpec
from feddag.tables.formula import Formula


@dataclass(frozen=True)
class Question:
    """A spec's names, spelt as the sites spell them."""

    spec: RunSpec
    columns: tuple[str, ...]
    withheld: frozenset[str]
    """The columns that the spec leaves out."""

    @classmethod
    def of(cls, spec: RunSpec, federation: Federation) -> "Question":
        sites = federation.describe()
        offered = {name_key(c.name) for s in sites for c in s.columns if c.look != "excluded"}
        columns = tuple(column_names(spec, sites))
        return cls(spec, columns, frozenset(c for c in columns if name_key(c) not in offered))

    @cached_property
    def _times(self) -> dict[str, str]:
        """An event stands for its time, since the two are one variable."""
        spelt = {name_key(column): column for column in self.columns}
        return {
            name_key(own.event): spelt[name_key(name)]
            for name, own in reversed(self.spec.declared.items())
            if own.event and name_key(name) in spelt
        }

    def meant(self, column: str) -> str:
        return self._times.get(name_key(column), column)

    @cached_property
    def _index(self) -> VariableIndex:
        return VariableIndex(self.columns)

    def column(self, name: str, key: str) -> str:
        return self.columns[self._index.position(name, f"key {key!r}")]

    def variable(self, name: str, key: str) -> str:
        return self.meant(self.column(name, key))

    def variables(self, names: Iterable[str], key: str) -> list[str]:
        """Each once. A name may hold `*`."""
        patterns = Patterns(self.columns)
        spelt = (self.variable(match, key) for name in names for match in patterns.matches(name))
        return list(dict.fromkeys(spelt))

    @cached_property
    def tiers(self) -> dict[str, int]:
        """The number of each variable that has one."""
        spelt = Patterns(self.columns).tiers(self.spec.tiers)
        tiers = [[self.column(name, "tiers") for name in tier] for tier in spelt]
        for message in placed_twice(tiers):
            raise InputError(message)
        # A time and its event are known once the later of them is.
        return {self.meant(name): number for number, tier in enumerate(tiers) for name in tier}

    @cached_property
    def randomised(self) -> list[str]:
        return self.variables(self.spec.randomised, "randomised")

    @cached_property
    def roots(self) -> list[str]:
        """The variables that no other column causes."""
        if (named := self.spec.no_causes) is None:
            named = tuple(name for name in INBORN if name in self._index)
        return [*self.variables(named, "no-causes"), *self.randomised]

    def allows(self, cause: str, effect: str) -> bool:
        """Whether the knowledge leaves room for this edge."""
        placed = {cause, effect} <= self.tiers.keys()
        return effect not in self.roots and not (placed and self.tiers[cause] > self.tiers[effect])

    @cached_property
    def _formulas(self) -> nx.DiGraph:
        uses = nx.DiGraph()
        for name, text in (item for keys in self.spec.scopes for item in keys.derive.items()):
            uses.add_edges_from((name_key(x), name_key(name)) for x in Formula.parse(text).columns)
        return uses

    def inputs(self, name: str) -> set[str]:
        """The variables from which `derive` makes this one, at any site and by any steps."""
        used = (
            nx.ancestors(self._formulas, key) if (key := name_key(name)) in self._formulas else ()
        )
        return {self.variable(each, "derive") for each in used if each in self._index}

    @cached_property
    def diagram(self) -> Diagram | None:
        if (drawn := drawn_diagram(self.spec)) is None:
            return None
        diagram = drawn.over(self.columns, self.meant)
        return diagram.hiding(self.withheld.intersection(diagram.nodes))

    @cached_property
    def ends(self) -> tuple[str, str] | None:
        """The exposure and the outcome, from their keys or else from the diagram's marks."""
        named = {
            key: getattr(self.spec, key) or getattr(self.diagram, key, None)
            for key in ("exposure", "outcome")
        }
        if not all(named.values()):
            return None
        exposure, outcome = (self.variable(str(name), key) for key, name in named.items())
        if exposure == outcome:
            raise InputError(f"the exposure and the outcome are one variable, {exposure!r}")
        return exposure, outcome

    def prepare(self, federation: Coordinator, log: RunLog, variables: Iterable[str]) -> Study:
        """Model only these. Each row stays as it is, whether or not a patient has several."""
        spec, wanted = self.spec, set(variables)
        others = [c for c in self.columns if c in self.withheld or self.meant(c) not in wanted]
        narrow = spec.model_copy(
            update={"exclude": tuple(others)}
            | dict.fromkeys(("tiers", "forbidden", "required"), ())
        )
        return replace(prepare(narrow, federation, log), spec=spec, assumptions=())
