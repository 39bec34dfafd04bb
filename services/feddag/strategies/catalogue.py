"""Each analysis with the queries that it may ask. A site answers no others."""

from dataclasses import dataclass
from importlib import import_module

from feddag.federation.interface import Query
from feddag.spec.run import RunSpec
from feddag.strategies.estimate import Estimate
from feddag.strategies.feddag.queries import Covariances, EdgeGains, LocalSteps
from feddag.strategies.preparation_queries import Comparison, Scale, Support
from feddag.strategies.private.queries import ClippedMoments, Histograms
from feddag.strategies.search.count_queries import CompleteMoments, CompleteRows, Counts, Entropies
from feddag.strategies.search.interactions import JointMoments
from feddag.strategies.search.modifiers import Modifiers
from feddag.strategies.search.moments import Moments
from feddag.strategies.search.site_queries import BlanketVotes, Residuals, SiteScores
from feddag.strategies.search.stability import Resampled
from feddag.strategies.series.queries import Settle, Visits
from feddag.strategies.study import Study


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
    "feddag.strategies.search.strategy",
)
TRAINING = Analysis(
    SEARCH.queries - {Resampled} | {LocalSteps, EdgeGains, Covariances},
    "feddag.strategies.feddag.strategy",
)
PRIVATE = Analysis(frozenset({Histograms, ClippedMoments}), "feddag.strategies.private.strategy")

QUERIES = {
    query.__name__: query for analysis in (SEARCH, TRAINING, PRIVATE) for query in analysis.queries
}


def analysis_of(spec: RunSpec) -> Analysis:
    if spec.epsilon:
        return PRIVATE
    return SEARCH if spec.strategy == "search" else TRAINING
