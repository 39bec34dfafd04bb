"""Where training begins: at the graph of `search`, or at nothing."""

from dataclasses import dataclass

import numpy as np

from feddag.analyses.discover.confidence.proposal import Proposal
from feddag.analyses.discover.feddag.peeling import chi_squares, noise_by_peeling
from feddag.analyses.discover.feddag.queries import Covariances
from feddag.analyses.discover.search.orders import strongest
from feddag.analyses.discover.search.screen import Screen, unsearched
from feddag.analyses.discover.search.strategy import Found, find
from feddag.cohort.coding import column_owners
from feddag.cohort.study import Study
from feddag.models.derived import Derived
from feddag.models.families import to_matrix
from feddag.models.priors import CHANCE
from feddag.spec.keys import LINEAR

NEAR_MISSES = 5  # per variable, offered beside the edges of the start


@dataclass(frozen=True)
class Beginning:
    """Matrices over `layout.variables`."""

    dag: np.ndarray
    candidates: np.ndarray
    coefficients: np.ndarray
    """Linear weights between standardised columns."""
    noise: np.ndarray
    """Each standardised column's residual standard deviation."""
    curved: np.ndarray
    """The variables that a sum of lines, alike at all sites, may not describe."""
    screen: Screen | None = None
    """The moments behind the start, which also serve to weigh the final graph."""
    proposal: Proposal | None = None
    """What `search` knows of its edges."""

    @classmethod
    def from_nothing(cls, study: Study, screen: Screen | None = None) -> "Beginning":
        size = len(study.layout.variables)
        empty = np.zeros((size, size), bool)
        candidates, noise = ~empty, np.ones(size)
        if study.spec.strategy in LINEAR and study.spec.preset == "default":
            screen = screen or unsearched(study, curves=False, formulas=True)
            candidates, noise = _given_all_others(study, screen.derived)
            rules = screen.graphs.rules
            candidates = (candidates & ~rules.forbidden) | rules.required
        return cls(empty, candidates, empty.astype(float), noise, np.ones(size, bool), screen)

    @classmethod
    def from_search(cls, study: Study) -> "Beginning":
        linear = study.spec.strategy in LINEAR
        return cls.at(find(study, *(("linear", "shared") if linear else ("auto", "auto"))))

    @classmethod
    def at(cls, found: Found, near_misses: int = NEAR_MISSES) -> "Beginning":
        score, dag, lines = found.score, found.graph.dag, found.screen.graphs.lines
        edges, families, promise = to_matrix(dag), list(enumerate(dag)), score.promise(dag)
        candidates = edges | strongest(np.fmax(promise, promise.T), near_misses)
        coefficients = np.zeros(edges.shape)
        for (child, parents), fit in zip(families, lines.fit(families), strict=True):
            coefficients[list(parents), child] = fit.coefficients[
                np.cumsum(fit.widths) - fit.widths
            ]
        curved = [(m.basis, m.sharing) != ("line", "shared") for m in score.models(dag)]
        return cls(
            edges,
            (candidates | candidates.T) & ~score.study.knowledge.forbidden,
            coefficients,
            np.sqrt(lines.noise(families)),
            curved | score.choice.apart,
            found.screen,
            found.proposal(),
        )


def _given_all_others(study: Study, derived: Derived) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs that stay correlated given all other columns, and each one's noise SD.

    Those pairs are the edges and the parents of a common child. Among all pairs, descent ends in
    a dense graph of a wrong order. Derived columns are not held fixed: given a total and its other
    terms, a term is constant, and would be correlated with nothing.
    """
    layout, rows = study.layout, study.consortium.rows
    owners, size = column_owners(layout.levels), len(layout.levels)
    kept = ~np.isin(owners, list(derived))
    gram = study.federation.sum(Covariances(layout=layout))["gram"]
    values, vectors = np.linalg.eigh(gram[np.ix_(kept, kept)] / rows)
    precision = vectors / values.clip(1e-6) @ vectors.T
    linked, noise = np.zeros((size, size), bool), np.ones(len(owners))
    linked[tuple(owners[kept][np.argwhere(chi_squares(precision, rows) > CHANCE**2).T])] = True
    noise[kept] = noise_by_peeling(precision, rows)
    for variable, inputs in derived.items():
        linked[variable] = linked[list(inputs)].any(axis=0)
    return linked, noise[np.searchsorted(owners, np.arange(size))]
