"""What a run found, as values. `feddag.result` adds the files, and `feddag.report` the page."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, field_validator

from feddag.analyses.discover.estimate import GraphFit, Shape
from feddag.cohort.study import ColumnSummary
from feddag.federation.rounds import Round
from feddag.graph.metrics import Metrics

if TYPE_CHECKING:
    import networkx

FORMAT_VERSION = 1

Relation = Literal["causes", "causes-or-confounded", "open"]
SURE = 0.9  # the least confidence of a cause, and the least probability of a link that is sure
MARKS = {"causes": "->", "causes-or-confounded": "o->", "open": "o-o"}


def probability(value: float | None) -> str:
    """The chains that give these are too short to show that one is 0 or 1."""
    if value is None:
        return ""
    return ">0.99" if value > 0.99 else "<0.01" if value < 0.01 else f"{value:.2f}"


class Edge(NamedTuple):
    cause: str
    effect: str
    weight: float
    """The effect of one more unit or step if the edge `is_signed`, else its strength."""
    oriented: bool
    """True only if the other direction is ruled out, at 95%."""
    stability: float | None = None
    """The share of resamples in which the two variables are adjacent."""
    sites: int | None = None
    """How many sites' own rows support the edge."""
    direction_stability: float | None = None
    """The share of resamples that keep this direction; 0 for an open edge."""
    strength: float | None = None
    """From 0 to 1, and comparable across edges. None in a result of release 0.2.0."""
    shape: Shape | None = None
    link: float | None = None
    """The probability that the two are linked at all: either way, or by a hidden cause."""
    confidence: float | None = None
    """The probability that the cause acts on the effect, directly or not."""
    relation: Relation | None = None
    imposed: bool | None = None
    """Whether the user required the edge."""

    @property
    def is_signed(self) -> bool:
        """Without a shape, a positive weight may be a coefficient or a strength."""
        return self.shape in ("rising", "falling") if self.shape else self.weight < 0

    @property
    def mark(self) -> str:
        """The edge in the notation of a partial ancestral graph, where a circle is a doubt."""
        return MARKS[self.relation] if self.relation else "->" if self.oriented else "--"

    def describe(self) -> str:
        """Word the shape, the strength and how sure the edge is, to follow the weight."""
        name, chance = ("confidence", self.confidence) if self.oriented else ("link", self.link)
        strength = "" if self.strength is None else f"strength {self.strength:.2f}"
        certainty = "" if chance is None else f"{name} {probability(chance)}"
        parts = self.shape, strength, certainty, "imposed" if self.imposed else ""
        return ", ".join(filter(None, parts))


class Pair(NamedTuple):
    """The chances of each kind of link, which sum to 1."""

    a: str
    b: str
    a_causes_b: float
    """A direct effect, confounded or not."""
    b_causes_a: float
    hidden_cause: float
    """One with no direct effect."""
    no_link: float

    @property
    def link(self) -> float:
        return round(1 - self.no_link, 3)


class Participant(BaseModel):
    name: str
    rows: int
    recorded: int | None = None
    """The rows before `where`, if the site has one."""
    idle: bool = False
    """It had too few rows to take part in a sum."""


class RunSummary(BaseModel):
    """What result.json holds for every analysis."""

    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    spec: dict[str, Any]
    sites: tuple[Participant, ...]
    rounds: int
    seconds: float
    bytes: int
    versions: dict[str, str]
    assumptions: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    columns: tuple[ColumnSummary, ...] = ()
    handling: tuple[str, ...] = ()
    """What was left out, merged or bounded, in sentences."""

    @field_validator("columns")
    @classmethod
    def _mark_unexamined(cls, columns: tuple[ColumnSummary, ...]) -> tuple[ColumnSummary, ...]:
        """Release 0.2.0 told that a column was not modelled only by giving it no rows."""
        return tuple(c if c.rows else c.model_copy(update={"examined": False}) for c in columns)

    @property
    def unexamined(self) -> list[str]:
        """The variables that were not modelled, and of whose edges the graph says nothing."""
        return [column.name for column in self.columns if not column.examined]

    @property
    def scopes(self) -> tuple[dict[str, Any], ...]:
        """The keys for all sites, then those under `at` for each single site."""
        return (self.spec, *self.spec.get("at", {}).values())

    @property
    def analysis(self) -> str:
        return str(self.spec.get("analysis", "discover"))

    @property
    def has_noise(self) -> bool:
        """Release 0.2.0 had no key `exact`, and added noise only for `epsilon`."""
        return bool(self.spec.get("epsilon")) or not self.spec.get("exact", True)


class Summary(RunSummary):
    """The content of a graph's result.json."""

    variables: tuple[str, ...]
    stop_reason: str
    metrics: Metrics | None = None
    model: dict[str, Any] = {}
    """What the strategy chose from the data, such as `form` and `mechanisms`."""
    tiers: tuple[tuple[str, ...], ...] = ()
    edges: tuple[Edge, ...] = ()
    pairs: tuple[Pair, ...] = ()
    """Every pair with a tenth of a chance or more of a link."""
    fit: GraphFit | None = None
    """None in a result of release 0.2.0."""
    true_edges: tuple[tuple[str, str], ...] | None = None

    @property
    def variable_models(self) -> dict[str, dict[str, str]]:
        """Each modelled variable's `likelihood`, `basis`, `scale` and `sharing`."""
        return self.model.get("variables", {})

    @property
    def derived(self) -> dict[str, list[str]]:
        """The inputs of each column that is a function of others."""
        return self.model.get("derived", {})

    @property
    def confounded(self) -> list[Pair]:
        """The pairs without an edge that probably share a hidden cause."""
        return [pair for pair in self._without_edge() if pair.hidden_cause > 0.5]

    @property
    def omitted(self) -> list[Pair]:
        """The other pairs without an edge whose link is sure, which the graph fails to explain."""
        return [pair for pair in self._unexplained() if pair.link >= SURE]

    @property
    def near_misses(self) -> list[Pair]:
        """The remaining pairs that have no edge and may be linked."""
        return [pair for pair in self._unexplained() if pair.link < SURE]

    def _unexplained(self) -> list[Pair]:
        others = (pair for pair in self._without_edge() if pair.hidden_cause <= 0.5)
        return sorted(others, key=lambda pair: pair.no_link)

    def _without_edge(self) -> list[Pair]:
        joined = {frozenset(edge[:2]) for edge in self.edges}
        return [pair for pair in self.pairs if frozenset(pair[:2]) not in joined]

    def is_arithmetic(self, edge: Edge) -> bool:
        """Whether it joins a derived column to one of its inputs."""
        return any(a in self.derived.get(b, ()) for a, b in (edge[:2], edge[1::-1]))

    @property
    def has_shapes(self) -> bool:
        """False in a result of release 0.2.0, whose weights mean something else."""
        return any(edge.shape for edge in self.edges)


@dataclass(frozen=True, eq=False)
class Findings:
    summary: Summary
    weights: np.ndarray
    """`weights[i, j] != 0` exactly where `edges` has one from i to j. Always a DAG."""
    rounds: tuple[Round, ...]
    raw_weights: np.ndarray | None = None
    """A FedDAG strategy's matrix before thresholding."""

    @property
    def variables(self) -> list[str]:
        return list(self.summary.variables)

    @property
    def edges(self) -> list[Edge]:
        return list(self.summary.edges)

    @property
    def pairs(self) -> list[Pair]:
        return list(self.summary.pairs)

    @property
    def confounded(self) -> list[Pair]:
        return self.summary.confounded

    @property
    def allows_hidden_causes(self) -> bool:
        """Release 0.2.0 had no such key, and assumed that there are none."""
        return bool(self.summary.spec.get("hidden-causes"))

    @property
    def unexamined(self) -> list[str]:
        return self.summary.unexamined

    @property
    def metrics(self) -> Metrics | None:
        return self.summary.metrics

    def to_networkx(self) -> "networkx.DiGraph":
        import networkx

        graph = networkx.DiGraph()
        for name in self.variables:
            derived = {"derived": True} if name in self.summary.derived else {}
            graph.add_node(name, **self.summary.variable_models.get(name, {}), **derived)
        for name in self.unexamined:
            graph.add_node(name, examined=False)
        for edge in self.edges:
            known = {k: v for k, v in edge._asdict().items() if v is not None}
            graph.add_edge(known.pop("cause"), known.pop("effect"), **known)
        if self.confounded:  # They are no edges of the DAG.
            graph.graph["hidden_causes"] = [[pair.a, pair.b] for pair in self.confounded]
        return graph
