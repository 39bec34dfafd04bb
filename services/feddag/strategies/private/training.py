"""`AS_FedDAG_linear` on a private release.

Its loss depends on the rows only through their covariance. So the coordinator trains by itself,
on a few made-up rows that have exactly the released one.
"""

from dataclasses import replace

import numpy as np

from feddag.federation.codec import Arrays
from feddag.federation.interface import Consortium, Floors, Query, SiteDescription
from feddag.strategies.feddag.design import column_owners
from feddag.strategies.feddag.recipe import resolve
from feddag.strategies.feddag.rows import Rows, StandIn
from feddag.strategies.feddag.start import Beginning
from feddag.strategies.feddag.strategy import fit
from feddag.strategies.private.preparation import PrivateStudy
from feddag.strategies.search.families import from_matrix
from feddag.strategies.search.scoring import GramScore
from feddag.strategies.search.strategy import from_moments
from feddag.strategies.study import Estimate
from feddag.tables.table import Table

NAME = "the release"
PER_ROW = ("gram", "grams", "rows")  # the sums that grow with the number of rows


class Replica:
    """A federation of one made-up site, whose rows count as `worth` real ones."""

    def __init__(self, study: PrivateStudy, worth: float) -> None:
        owners, floors = column_owners(study.layout.levels), Floors(min_partners=1)
        # Training codes a level as -1 or 1, and the release as 0 or 1.
        root = (
            np.linalg.cholesky(study.covariance) * np.where(study.layout.levels, 2, 1)[owners, None]
        )
        columns = np.hstack([root, -root]) * np.sqrt(len(root))
        count = columns.shape[1]
        rows = Rows(columns, np.ones((len(study.layout.names), count), bool), owners, 0, 1)
        self.consortium = Consortium(sites=(NAME,), rows=max(round(worth), 2), floors=floors)
        roomy = self.consortium.model_copy(update={"rows": count * floors.rows_per_column})
        table = Table(NAME, NAME, (), np.arange(count))
        self._site = StandIn(NAME, table, study.spec, roomy, b"", {}, rows=rows)
        self._factor = self.consortium.rows / count

    def describe(self) -> list[SiteDescription]:
        rows, floors = self._site.table.rows, self.consortium.floors
        return [SiteDescription(name=NAME, rows=rows, columns=(), floors=floors)]

    def sum(self, query: Query) -> Arrays:
        reply = query.answer(self._site)
        return reply | {name: reply[name] * self._factor for name in PER_ROW if name in reply}


def train_on_release(study: PrivateStudy, score: GramScore) -> Estimate:
    replica = Replica(study, score.scorer.rows)
    alone = replace(study, federation=replica, consortium=replica.consortium)
    warm = resolve(study.spec, score.size, replica.consortium).warm_start
    return fit(alone, _beginning(study, score) if warm else None)


def _beginning(study: PrivateStudy, score: GramScore) -> Beginning:
    """Only `search` knows the noise of each pair, so training adds no pair that it left out."""
    found = from_moments(study, score)
    edges = found.weights != 0
    families = list(enumerate(from_matrix(edges)))
    coefficients = np.zeros(edges.shape)
    for child, parents in families:
        coefficients[list(parents), child] = score.fit_by_parent((child, parents), 0)[:, 0]
    noise = np.sqrt([score.noise(family) for family in families])
    return Beginning(edges, found.oriented, edges | edges.T, coefficients, noise)
