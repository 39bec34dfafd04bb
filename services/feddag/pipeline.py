"""A whole run over any link to the sites: prepare, fit, and assemble the result."""

import platform
from collections.abc import Mapping, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from feddag.analyses.catalogue import analysis_of
from feddag.analyses.discover.estimate import Estimate
from feddag.analyses.discover.roots import with_roots
from feddag.cohort.agreement import column_names, with_knowledge_file
from feddag.cohort.study import Study
from feddag.compiling import announce_compilation
from feddag.diagrams import with_diagram_file
from feddag.errors import InputError, RunError
from feddag.federation.asking import Alongside
from feddag.federation.coordinator import Coordinator, Journal, Link
from feddag.federation.interface import SiteDescription
from feddag.federation.rounds import Gravity, RunLog
from feddag.findings import Edge, Participant, RunSummary
from feddag.graph.lookup import named_edges
from feddag.graph.metrics import Metrics, score_claims, score_graph
from feddag.graph.patterns import Patterns
from feddag.graph.truth import among, read_truth, truth_from_edges
from feddag.names import listing
from feddag.report.certainty import little_settled
from feddag.result import TABLE_RESULTS, AnyResult, Result, Summary
from feddag.results.edges import edges_of, pairs_of
from feddag.spec.run import RunSpec
from feddag.version import __version__


def run(spec: RunSpec, link: Link, log: RunLog, journal: Journal | None = None) -> AnyResult:
    """Run the spec's analysis. With the journal of an interrupted run, this resumes it."""
    announce_compilation()
    log.hold()  # until the sites have compared themselves, which finds the gravest things
    try:
        # The work is shared out above BLAS, whose own threads then only wait for each other.
        with threadpool_limits(1, "blas"):
            return _run(with_diagram_file(with_knowledge_file(spec)), link, log, journal)
    except (InputError, RunError):
        log.release()
        raise


def _run(spec: RunSpec, link: Link, log: RunLog, journal: Journal | None) -> AnyResult:
    if idle := spec.other_analyses_keys():
        passed = f"Settings that {spec.analysis!r} does not use were ignored: {listing(idle)}."
        log.notice(passed, Gravity.REMARK)
    analysis, federation = analysis_of(spec), Coordinator(link, log, journal)
    study = analysis.prepare(spec, federation, log)
    truth = _truth(spec, [column.name for column in study.columns], federation.describe())
    if spec.analysis == "discover":
        study = with_roots(study)
        spec = spec.model_copy(update={"no_causes": study.spec.no_causes})
    found = analysis.run(study)
    if isinstance(study.federation, Alongside):
        study.federation.finish()
    log.release()
    log.report()
    resolved = spec.resolved()
    resolved.pop("true-edges", None)
    common = RunSummary(
        spec=resolved,
        sites=tuple(
            Participant(
                name=site.name,
                rows=site.rows,
                recorded=site.recorded,
                idle=site.rows < study.consortium.floors.min_count and not spec.epsilon,
            )
            for site in federation.describe()
        ),
        rounds=len(log.rounds),
        seconds=log.seconds,
        bytes=sum(row.bytes for row in log.rounds),
        versions={
            "feddag": __version__,
            "python": platform.python_version(),
            "numpy": np.__version__,
        },
        assumptions=found.assumptions + study.assumptions,
        notices=tuple(log.notices),
        columns=study.columns,
        handling=tuple(log.handling),
    )
    if isinstance(found, Estimate):
        return _graph(spec, study, common, found, truth)
    return TABLE_RESULTS[spec.analysis].of(common, found, log.rounds)


def _graph(
    spec: RunSpec, study: Study, common: RunSummary, estimate: Estimate, truth: np.ndarray | None
) -> Result:
    names = [column.name for column in study.columns]
    position = {name: index for index, name in enumerate(names)}
    modelled = [position[name] for name in study.layout.names]

    def widen(matrix: np.ndarray) -> np.ndarray:
        whole = np.zeros((len(names), len(names)))
        whole[np.ix_(modelled, modelled)] = matrix
        return whole

    weights = widen(estimate.effects.weight)
    columns = tuple(
        column.model_copy(update={"kind": estimate.effects.kinds.get(column.name, column.kind)})
        for column in study.columns
    )
    edges = edges_of(estimate, study.layout.names, position)
    summary = Summary(
        **dict(common) | {"spec": common.spec | estimate.resolved, "columns": columns},
        variables=tuple(names),
        stop_reason=estimate.stop_reason,
        metrics=None if truth is None else _scored(edges, position, truth),
        model=estimate.model,
        tiers=Patterns(column_names(spec, study.federation.describe())).tiers(spec.tiers),
        edges=edges,
        pairs=pairs_of(estimate.verdict, study.layout.names, position),
        fit=estimate.verdict.fit,
        true_edges=None if truth is None else tuple(named_edges(truth, names)),
    )
    if first := little_settled(summary):
        summary = summary.model_copy(update={"notices": (first, *summary.notices)})
    raw = None if estimate.raw_weights is None else widen(estimate.raw_weights)
    return Result(summary, weights, tuple(study.log.rounds), raw)


def _truth(spec: RunSpec, names: list[str], sites: list[SiteDescription]) -> np.ndarray | None:
    """The true graph among `names`. As given, it may span columns that the run leaves out."""
    if spec.analysis != "discover":
        return None
    columns = column_names(spec, sites)
    if spec.true_dag_path:
        return read_truth(spec.true_dag_path, names, columns)
    if spec.true_edges is not None:
        return among(truth_from_edges(spec.true_edges, columns), columns, names)
    return None


def _scored(edges: Sequence[Edge], position: Mapping[str, int], truth: np.ndarray) -> Metrics:
    found, oriented, causes = marks = np.zeros((3, *truth.shape), bool)
    for edge in edges:
        said = True, edge.oriented, edge.relation == "causes"
        marks[:, position[edge.cause], position[edge.effect]] = said
    return score_graph(found, truth).model_copy(update=score_claims(oriented, causes, truth))
