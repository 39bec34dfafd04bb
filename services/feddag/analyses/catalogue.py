"""Each analysis with the queries that it may ask. A site answers no others."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

from feddag.analyses.describe.queries import Bins, Coverage, GroupTotals
from feddag.analyses.discover.estimate import Estimate
from feddag.analyses.discover.feddag.queries import Covariances, EdgeGains, LocalSteps
from feddag.analyses.discover.search.stability import Resampled
from feddag.analyses.effect.queries import LifeTable, Means, Propensities
from feddag.analyses.effect.trimming import Trimming
from feddag.analyses.output import Output
from feddag.cohort.checks.comparison import Comparison
from feddag.cohort.checks.consensus import Consensus
from feddag.cohort.preparation import prepare
from feddag.cohort.private.preparation import prepare_privately
from feddag.cohort.private.queries import ClippedMoments, Histograms
from feddag.cohort.scale_query import Scale
from feddag.cohort.series.queries import Settle, Visits
from feddag.cohort.study import Study
from feddag.cohort.support_query import Support
from feddag.federation.coordinator import Coordinator
from feddag.federation.interface import Query
from feddag.federation.rounds import RunLog
from feddag.models.formulas import Formulas
from feddag.models.holders import CompleteRows
from feddag.models.influence_query import Influences
from feddag.models.modifiers import Modifiers
from feddag.models.moments import Moments
from feddag.models.regression_query import Holdings, Regressions
from feddag.models.residuals import Residuals
from feddag.models.site_scores import BlanketVotes, SiteScores
from feddag.models.sparse_tables import TableFits
from feddag.models.table_queries import Counts, Entropies
from feddag.spec.run import RunSpec


@dataclass(frozen=True)
class Analysis:
    queries: frozenset[type[Query]]
    module: str
    """It has a function `fit`, and is imported on use: training needs torch."""
    prepare: Callable[[RunSpec, Coordinator, RunLog], Study] = prepare

    def run(self, study: Study) -> Estimate | Output:
        found: Estimate | Output = import_module(self.module).fit(study)
        return found


Queries = frozenset[type[Query]]

PREPARING: Queries = frozenset({Support, Scale, Consensus, Comparison, Visits, Settle})
FITTING: Queries = frozenset(
    {
        Moments,
        Formulas,
        Residuals,
        Modifiers,
        CompleteRows,
        Regressions,
        Entropies,
        Counts,
        TableFits,
        BlanketVotes,
        SiteScores,
    }
)
REGRESSING: Queries = frozenset({Holdings, Regressions, Influences})
SEARCH = Analysis(PREPARING | FITTING | {Resampled}, "feddag.analyses.discover.search.strategy")
TRAINING = Analysis(
    PREPARING | FITTING | {LocalSteps, EdgeGains, Covariances},
    "feddag.analyses.discover.feddag.strategy",
)
PRIVATE = Analysis(
    frozenset({Histograms, ClippedMoments}),
    "feddag.analyses.discover.private.strategy",
    prepare_privately,
)


def _on_some_columns(own: set[type[Query]], module: str) -> Analysis:
    """An analysis by regressions, whose module also has a `prepare` that chooses the columns."""
    queries = PREPARING | REGRESSING | own
    return Analysis(queries, module, lambda *run: import_module(module).prepare(*run))


TABULAR = {
    "describe": Analysis(
        PREPARING | {Coverage, Bins, GroupTotals}, "feddag.analyses.describe.analysis"
    ),
    "effect": _on_some_columns(
        {Propensities, Means, LifeTable, Trimming}, "feddag.analyses.effect.analysis"
    ),
    "check": _on_some_columns(set(), "feddag.analyses.check.analysis"),
}

QUERIES = {
    query.__name__: query
    for analysis in (SEARCH, TRAINING, PRIVATE, *TABULAR.values())
    for query in analysis.queries
}


def analysis_of(spec: RunSpec) -> Analysis:
    if spec.analysis in TABULAR:
        return TABULAR[spec.analysis]
    if spec.epsilon:
        return PRIVATE
    return SEARCH if spec.strategy == "search" else TRAINING
