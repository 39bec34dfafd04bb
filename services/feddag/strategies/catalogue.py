"""The closed set of queries that a site answers."""

from feddag.federation.interface import Query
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

QUERIES: dict[str, type[Query]] = {
    query.__name__: query
    for query in (
        Support,
        Scale,
        Comparison,
        Visits,
        Settle,
        Histograms,
        ClippedMoments,
        LocalSteps,
        EdgeGains,
        Covariances,
        Moments,
        BlanketVotes,
        SiteScores,
        Residuals,
        Modifiers,
        JointMoments,
        Entropies,
        Counts,
        CompleteRows,
        CompleteMoments,
        Resampled,
    )
}
