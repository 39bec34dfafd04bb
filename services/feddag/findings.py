"""What a run found, as values. `feddag.result` adds the files, and `feddag.report` the page."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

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


class Participant(BaseModel):
    name: str
    rows: int


class Summary(BaseModel):
    """The content of result.json."""

    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    variables: tuple[str, ...]
    spec: dict[str, Any]
    sites: tuple[Participant, ...]
    rounds: int
    stop_reason: str
    seconds: float
    bytes: int
    versions: dict[str, str]
    metrics: Metrics | None = None
    model: dict[str, Any] = {}
    """What the strategy chose from the data, such as `form` and `mechanisms`."""
    assumptions: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    columns: tuple[ColumnSummary, ...] = ()
    tiers: tuple[tuple[str, ...], ...] = ()
    edges: tuple[Edge, ...] = ()
    true_edges: tuple[tuple[str, str], ...] | None = None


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
    def metrics(self) -> Metrics | None:
        return self.summary.metrics

    def to_networkx(self) -> "networkx.DiGraph":
        import networkx

        graph = networkx.DiGraph()
        graph.add_nodes_from(self.variables)
        for edge in self.edges:
            known = {k: v for k, v in edge._asdict().items() if v is not None}
            graph.add_edge(known.pop("cause"), known.pop("effect"), **known)
        return graph
