"""Whether sites share their mechanisms, and the search where they do not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feddag.analyses.discover.search.design import Design
from feddag.analyses.discover.search.directions import DECISIVE
from feddag.analyses.discover.search.families import (
    MAX_PARENTS,
    Dag,
    Families,
    Family,
    descendants,
    plus,
)
from feddag.analyses.discover.search.pooled import Pooled
from feddag.analyses.discover.search.refinement import Evidence
from feddag.analyses.discover.search.scoring import GramScore, edge_price
from feddag.analyses.discover.search.site_queries import BlanketVotes, Residuals, SiteScores
from feddag.cohort.study import Study
from feddag.errors import InputError
from feddag.federation.codec import Arrays
from feddag.names import listing

MOST_CHECKED = 128  # families; a large graph is judged by those most in doubt


@dataclass(frozen=True)
class Checkup:
    """The pooled fits of a graph's families, as the sites found them."""

    sites: int
    advantage: np.ndarray
    """Per variable, by how much the sites' own mechanisms beat the shared one; NaN if untried."""
    shape: np.ndarray
    """Per family tried, how far its residuals are from normal."""

    def beyond_doubt(self, rows: int) -> bool:
        """Whether the typical family fits a tenth better with the sites' own mechanisms."""
        tried = self.advantage[~np.isnan(self.advantage)]
        return bool(len(tried) and np.median(tried) > rows / 10)

    def own_mechanisms(self, mechanisms: str) -> np.ndarray:
        """Mark the children that get a mechanism per site: all, some or none."""
        size = len(self.advantage)
        if mechanisms != "auto" or self.sites == 1:
            return np.full(size, mechanisms == "per-site")
        if np.nansum(self.advantage) > DECISIVE:
            return np.ones(size, bool)
        return self.advantage > DECISIVE + edge_price(size)


def residuals(
    study: Study, design: Design, families: Sequence[Family], pooled: GramScore | None
) -> Arrays:
    """Have the sites try the `pooled` fits of continuous children, or without that, their own."""
    fits = None
    if pooled is not None:
        fits = tuple(map(pooled.fit_by_parent, families, pooled.bases(families)))
    query = Residuals(design=design, families=Families.of(families), fits=fits)
    return study.federation.sum(query)


def check_up(study: Study, moments: Pooled, dag: Dag) -> Checkup:
    """Try each family, and each with the outside variable on which the sites most disagree."""
    design, pooled, discord = moments.design, moments.score, moments.discord
    sites, price = len(study.consortium.sites), edge_price(len(dag))
    advantage = np.full(len(dag), np.nan)
    if study.layout.levels.all() or study.spec.equal_variance:
        return Checkup(sites, advantage, np.zeros(0))
    outside = np.where(study.knowledge.forbidden.T | descendants(dag), -np.inf, discord)
    for child, parents in enumerate(dag):
        outside[child, list(parents)] = outside[list(parents), child] = -np.inf
    continuous = np.flatnonzero(study.layout.levels == 0)
    doubt = discord.max(axis=1)[continuous]
    children = continuous[np.argsort(-doubt, kind="stable")][:MOST_CHECKED].tolist()
    widened = [
        (child, plus(dag[child], int(outside[child].argmax())))
        for child in children
        if outside[child].max() > sites + 3 * math.sqrt(2 * sites) + price
        and len(dag[child]) < MAX_PARENTS
    ]
    families = [(child, dag[child]) for child in children] + widened
    sums = residuals(study, design, families, pooled)
    # What the shared fit pays for its parameters; both sides pay the same for their edges.
    paid = pooled.changed(edge_price=0.0).scores(families) - pooled.unpriced().scores(families)
    np.fmax.at(advantage, [child for child, _ in families], sums["given"] + paid - sums["own"])
    return Checkup(sites, advantage, sums["shape"][: len(children)])


def affordable(study: Study, own: np.ndarray, mechanisms: str) -> np.ndarray:
    """Return `own`, if the sites that hold every column are enough to score mechanisms per site.

    The others must abstain: their scores would put another variable in the absent one's place.
    """
    consortium, (sites, rows) = study.consortium, study.layout.whole
    if not own.any() or rows == consortium.rows:
        return own
    if sites >= consortium.floors.min_partners and 2 * rows >= consortium.rows:
        study.log.notice(
            f"Effects were fitted per site, which only the {sites} of {len(consortium.sites)} "
            "sites that hold every column can do. Exclude the others' absent columns to use all."
        )
        return own
    lacking = listing(c.name for c in study.columns if 0 < c.sites < len(consortium.sites))
    problem = f"too few sites hold every column to fit effects per site; exclude {lacking}"
    if mechanisms == "per-site":
        raise InputError(f"key 'mechanisms': {problem}")
    study.log.notice(f"Some effects seem to differ by site and may be missed: {problem}.")
    return np.zeros_like(own)


class PerSite(Evidence):
    """The sum of the sites' own scores. Children outside `own` keep the pooled score if better."""

    rounds = 7  # it may start from no edges

    def __init__(self, study: Study, pooled: GramScore, design: Design, own: np.ndarray) -> None:
        super().__init__(study, pooled)
        self.design = design
        self.own = own
        self._scanned: Dag = []
        self._promise: np.ndarray | None = None

    def promise(self, dag: Dag) -> np.ndarray:
        self._scanned = dag
        if self._promise is None:
            votes = self.study.federation.sum(BlanketVotes(design=self.design))["votes"]
            self._promise = votes + votes.T
        return self._promise

    def fetch(self, families: Sequence[Family]) -> np.ndarray:
        scanned, self._scanned = list(enumerate(self._scanned)), []
        listed = Families.of([*scanned, *families])
        sums = self.study.federation.sum(
            SiteScores(design=self.design, families=listed, scanned=len(scanned))
        )
        price = edge_price(self.pooled.size)
        if self._promise is not None and any(parents for _, parents in scanned):
            self._promise = self._promise % 1e3 + 1e3 * np.ceil(np.maximum(sums["gains"], 0))
        children, rows = listed.children[len(scanned) :], listed.rows[len(scanned) :]
        scores = sums["scores"][len(scanned) :] + price * rows[:, 0]
        if self.own.all():
            return scores
        shared = self.pooled.scores(families)
        return np.where(self.own[children], np.minimum(scores, shared), shared)
