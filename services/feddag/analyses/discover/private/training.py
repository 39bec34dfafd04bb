"""`AS_FedDAG_linear` on a private release.

Its loss depends on the rows only through their covariance. So the coordinator trains by itself,
on a few made-up rows that have exactly the released one.
"""

from dataclasses import replace

import numpy as np

from feddag.analyses.discover.estimate import Estimate
from feddag.analyses.discover.feddag.design import level_spans
from feddag.analyses.discover.feddag.queries import Covariances
from feddag.analyses.discover.feddag.recipe import resolve
from feddag.analyses.discover.feddag.rows import StandIn, TrainingRows
from feddag.analyses.discover.feddag.start import Beginning
from feddag.analyses.discover.feddag.strategy import fit
from feddag.analyses.discover.search.graphs import Graphs
from feddag.analyses.discover.search.screen import Screen
from feddag.analyses.discover.search.strategy import from_moments
from feddag.cohort.coding import column_owners
from feddag.cohort.private.preparation import PrivateStudy
from feddag.disclosure.protection import Protection
from feddag.disclosure.reading import Reading
from feddag.disclosure.terms import release
from feddag.federation.codec import Arrays
from feddag.federation.interface import Consortium, Floors, Query, SiteDescription
from feddag.models.gram_score import GramScore
from feddag.models.pooled import Pooled
from feddag.tables.table import Table

NAME = "the release"


class Replica:
    """A federation of one made-up site, whose rows count as `worth` real ones."""

    def __init__(self, study: PrivateStudy, worth: float) -> None:
        owners, floors = column_owners(study.layout.levels), Floors(min_partners=1)
        root = np.linalg.cholesky(study.covariance) * level_spans(study.layout.levels)[:, None]
        columns = np.hstack([root, -root]) * np.sqrt(len(root))
        count = columns.shape[1]
        rows = TrainingRows(
            columns, np.ones((len(study.layout.names), count), bool), owners, 0, 1, np.ones(count)
        )
        self.consortium = Consortium(sites=(NAME,), rows=max(round(worth), 2), floors=floors)
        roomy = self.consortium.model_copy(update={"rows": count * floors.rows_per_column})
        table = Table(NAME, NAME, (), np.arange(count))
        # These rows are made of a release that has its noise.
        protection = Protection(Reading(table, {}), b"", 0, 1, count, count, count, exact=True)
        self._site = StandIn(NAME, table, study.spec, roomy, protection, {}, rows=rows)
        self._factor = self.consortium.rows / count

    def describe(self) -> list[SiteDescription]:
        rows, floors = self._site.table.rows, self.consortium.floors
        return [SiteDescription(name=NAME, rows=rows, columns=(), floors=floors)]

    def sum(self, query: Query) -> Arrays:
        reply = release(query.answer(self._site), self._site.protection, 0)
        return {"gram": reply["gram"] * self._factor} if isinstance(query, Covariances) else reply


def train_on_release(study: PrivateStudy, pooled: Pooled, score: GramScore) -> Estimate:
    replica = Replica(study, score.scorer.rows)
    alone = replace(study, federation=replica, consortium=replica.consortium)
    if resolve(study.spec, score.size, replica.consortium).warm_start:
        # Only `search` knows the noise of each pair, so training adds no pair that it left out.
        return fit(alone, Beginning.at(from_moments(pooled, score), near_misses=0))
    screen = Screen(Graphs(pooled, study.knowledge, moments=score), pooled, {})
    return fit(alone, Beginning.from_nothing(alone, screen))
