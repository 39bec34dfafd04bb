"""Each analysis with the queries that it may ask. A site answers no others."""

from dataclasses import dataclass
from importlib import import_module

from feddag.analyses.discover.estimate import Estimate
from feddag.analyses.discover.feddag.queries import Covariances, EdgeGains, LocalSteps
from feddag.analyses.discover.search.count_queries import (
    CompleteMoments,
    CompleteRows,
    Counts,
    Entropies,
)
from feddag.analyses.discover.search.interactions import JointMoments
from feddag.analyses.discover.search.modifiers import Modifiers
from feddag.analyses.discover.search.moments import Moments
from feddag.analyses.discover.search.site_queries import BlanketVotes, Residuals, SiteScores
from feddag.analyses.discover.search.stability import Resampled
from feddag.cohort.preparation_queries import Comparison, Scale, Support
from feddag.cohort.private.queries import ClippedMoments, Histograms
from feddag.cohort.series.queries import Settle, Visits
from feddag.cohort.study import Study
from feddag.federation.interface import Query
from feddag.spec.run import RunSpec


@dataclass(frozen=True)
class Analysis:
    queries: frozenset[type[Query]]
    module: str
    """It has a function `fit`, and is imported on use: training needs torch."""

    def run(self, study: Study) -> Estimate:
        estimate: Estimate = import_module(self.module).fit(study)
        return estimate


PREPARING: frozenset[type[Query]] = frozenset({Support, Scale, Comparison, Visits, Settle})
SEARCH = Analysis(
    PREPARING
    | {Moments, BlanketVotes, SiteScores, Residuals, Modifiers, JointMoments, Resampled}
    | {Entropies, Counts, CompleteRows, CompleteMoments},
    "feddag.analyses.discover.search.strategy",
)
TRAINING = Analysis(
    SEARCH.queries - {Resampled} | {LocalSteps, EdgeGains, Covariances},
    "feddag.analyses.discover.feddag.strategy",
)
PRIVATE = Analysis(
    frozenset({Histograms, ClippedMoments}), "feddag.analyses.discover.private.strategy"
)

QUERIES = {
    query.__name__: query for analysis in (SEARCH, TRAINING, PRIVATE) for query in analysis.queries
}


def analysis_of(spec: RunSpec) -> Analysis:
    if spec.epsilon:
        return PRIVATE
    return SEARCH if spec.strategy == "search" else TRAINING
