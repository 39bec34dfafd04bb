"""A whole run over any link to the sites: prepare, fit, and assemble the result."""

import platform
from typing import Any

import numpy as np

from feddag.analyses.catalogue import analysis_of
from feddag.analyses.discover.estimate import Estimate
from feddag.cohort.preparation import column_names, prepare, with_knowledge_file
from feddag.cohort.private.preparation import prepare_privately
from feddag.compiling import announce_compilation
from feddag.federation.coordinator import Coordinator, Journal, Link
from feddag.federation.interface import SiteDescription
from feddag.federation.rounds import RunLog
from feddag.graph.lookup import named_edges
from feddag.graph.metrics import score_graph
from feddag.graph.patterns import Patterns
from feddag.graph.truth import among, read_truth, truth_from_edges
from feddag.result import Edge, Participant, Result, Summary
from feddag.spec.run import RunSpec
from feddag.version import __version__


def run(spec: RunSpec, link: Link, log: RunLog, journal: Journal | None = None) -> Result:
    """Learn the graph. With the journal of an interrupted run, this resumes it."""
    announce_compilation()
    spec = with_knowledge_file(spec)
    federation = Coordinator(link, log, journal)
    study = (prepare_privately if spec.epsilon else prepare)(spec, federation, log)
    names = [column.name for column in study.columns]
    truth = _truth(spec, names, federation.describe())
    estimate = analysis_of(spec).run(study)
    log.report()

    position = {name: index for index, name in enumerate(names)}
    modelled = [position[name] for name in study.layout.names]

    def widen(matrix: np.ndarray) -> np.ndarray:
        whole = np.zeros((len(names), len(names)))
        whole[np.ix_(modelled, modelled)] = matrix
        return whole

    weights = widen(estimate.effects.weight)
    resolved = spec.resolved() | estimate.resolved
    resolved.pop("true-edges", None)
    summary = Summary(
        variables=tuple(names),
        spec=resolved,
        sites=tuple(Participant(name=site.name, rows=site.rows) for site in federation.describe()),
        rounds=len(log.rounds),
        stop_reason=estimate.stop_reason,
        seconds=log.seconds,
        bytes=sum(row.bytes for row in log.rounds),
        versions={
            "feddag": __version__,
            "python": platform.python_version(),
            "numpy": np.__version__,
        },
        metrics=None if truth is None else score_graph(weights != 0, truth),
        model=estimate.model,
        assumptions=estimate.assumptions + study.assumptions,
        notices=tuple(log.notices),
        columns=tuple(
            column.model_copy(update={"kind": estimate.effects.kinds.get(column.name, column.kind)})
            for column in study.columns
        ),
        tiers=Patterns(column_names(spec, federation.describe())).tiers(spec.tiers),
        edges=tuple(
            sorted(
                _edges(estimate, study.layout.names),
                key=lambda edge: (position[edge.cause], position[edge.effect]),
            )
        ),
        true_edges=None if truth is None else tuple(named_edges(truth, names)),
    )
    raw = None if estimate.raw_weights is None else widen(estimate.raw_weights)
    return Result(summary, weights, tuple(log.rounds), raw)


def _truth(spec: RunSpec, names: list[str], sites: list[SiteDescription]) -> np.ndarray | None:
    """The true graph among `names`. As given, it may span columns that the run leaves out."""
    columns = column_names(spec, sites)
    if spec.true_dag_path:
        return read_truth(spec.true_dag_path, names, columns)
    if spec.true_edges is not None:
        return among(truth_from_edges(spec.true_edges, columns), columns, names)
    return None


def _edges(estimate: Estimate, names: tuple[str, ...]) -> tuple[Edge, ...]:
    effects = estimate.effects

    def optional(matrix: np.ndarray | None, i: int, j: int) -> Any:
        return None if matrix is None else matrix[i, j].item()

    return tuple(
        Edge(
            cause=names[i],
            effect=names[j],
            weight=float(effects.weight[i, j]),
            oriented=bool(estimate.oriented[i, j]),
            stability=optional(estimate.stability, i, j),
            sites=optional(estimate.site_support, i, j),
            direction_stability=optional(estimate.direction_stability, i, j),
            strength=float(effects.strength[i, j]),
            shape=effects.shape[i, j],
        )
        for i, j in np.argwhere(effects.weight)
    )
