"""What a run found, as values. `feddag.result` adds the files, and `feddag.report` the page."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, field_validator

from feddag.analyses.discover.estimate import Shape
from feddag.cohort.study import ColumnSummary
from feddag.federation.rounds import Round
from feddag.graph.metrics import Metrics

if TYPE_CHECKING:
    import networkx

FORMAT_VERSION = 1


class Edge(NamedTuple):
    cause: str
    effect: str
    weight: float
    """The effect of one more unit or step if the edge `is_signed`, else its strength."""
    oriented: bool
    """False where the data and the knowledge do not settle the direction."""
    stability: float | None = None
    """The share of resamples in which the two variables are adjacent."""
    sites: int | None = None
    """How many sites' own rows support the edge."""
    direction_stability: float | None = None
    """The share of resamples in which the edge is oriented this way."""
    strength: float | None = None
    """From 0 to 1, and comparable across edges. None in a result of release 0.2.0."""
    shape: Shape | None = None

    @property
    def is_signed(self) -> bool:
        """Without a shape, a positive weight may be a coefficient or a strength."""
        return self.shape in ("rising", "falling") if self.shape else self.weight < 0

    def describe(self) -> str:
        """Word the shape and the strength, to follow the weight."""
        strength = None if self.strength is None else f"strength {self.strength:.2f}"
        return ", ".join(filter(None, (self.shape, strength)))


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
    def has_shapes(self) -> bool:
        """False in a result of release 0.2.0, whose weights mean something else."""
        return any(edge.shape for edge in self.edges)


@dataclass(frozen=True, eq=False)
class Findings:
    summary: Summary
    weights: np.ndarray
    """`weights[i, j] != 0` exactly where `variables[i]` causes `variables[j]`. Always a DAG."""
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
        return graph
