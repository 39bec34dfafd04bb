"""`AS_FedDAG_linear` on a private release.

Its loss depends on the rows only through their covariance. So the coordinator trains by itself,
on a few made-up rows that have exactly the released one.
"""

from dataclasses import replace

import numpy as np

from feddag.analyses.discover.estimate import Estimate
from feddag.analyses.discover.feddag.design import column_owners, level_spans
from feddag.analyses.discover.feddag.queries import Covariances
from feddag.analyses.discover.feddag.recipe import resolve
from feddag.analyses.discover.feddag.rows import Rows, StandIn
from feddag.analyses.discover.feddag.start import Beginning
from feddag.analyses.discover.feddag.strategy import fit
from feddag.analyses.discover.search.count_queries import CompleteMoments
from feddag.analyses.discover.search.families import from_matrix
from feddag.analyses.discover.search.moments import triangle
from feddag.analyses.discover.search.scoring import GramScore
from feddag.analyses.discover.search.strategy import from_moments
from feddag.cohort.private.preparation import PrivateStudy
from feddag.federation.codec import Arrays
from feddag.federation.interface import Consortium, Floors, Query, SiteDescription
from feddag.tables.table import Table

NAME = "the release"


class Replica:
    """A federation of one made-up site, whose rows count as `worth` real ones."""

    def __init__(self, study: PrivateStudy, worth: float) -> None:
        owners, floors = column_owners(study.layout.levels), Floors(min_partners=1)
        self._covariance, self._owners = study.covariance, owners
        root = np.linalg.cholesky(study.covariance) * level_spans(study.layout.levels)[:, None]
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
        if isinstance(query, CompleteMoments):
            families = enumerate(query.families.listed())
            return {
                str(index): self._gram((child, *parents)) for index, (child, parents) in families
            }
        reply = query.answer(self._site)
        return {"gram": reply["gram"] * self._factor} if isinstance(query, Covariances) else reply

    def _gram(self, members: tuple[int, ...]) -> np.ndarray:
        columns = np.concatenate([np.flatnonzero(self._owners == member) for member in members])
        return triangle(self._covariance[np.ix_(columns, columns)]) * self.consortium.rows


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
    return Beginning(
        edges, found.oriented, edges | edges.T, coefficients, noise, np.zeros(len(edges), bool)
    )
