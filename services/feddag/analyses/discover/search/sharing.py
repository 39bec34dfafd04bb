"""Whether the sites share a child's mechanism: its pooled fit, tried against each site's own."""

import math
from dataclasses import dataclass

import numpy as np

from feddag.analyses.discover.search.graphs import Graphs
from feddag.analyses.discover.search.shortlist import best_of, class_families
from feddag.cohort.study import Study
from feddag.errors import InputError
from feddag.federation.asking import Asking
from feddag.graph.dag import reachable
from feddag.models.families import MAX_PARENTS, Family, components, plus, to_matrix
from feddag.models.priors import CHANCE, DECISIVE, PER_SITE_SHARE
from feddag.models.residuals import try_at_sites
from feddag.models.survey import indices
from feddag.names import listing

MOST_CHECKED = 128  # children; a large graph is judged by those most in doubt
MOST_RIVALS = 2  # further families of the class, per child


@dataclass(frozen=True)
class Checkup:
    """An entry per variable; NaN for one that was not tried."""

    advantage: np.ndarray
    """By how much the sites' own fits beat the shared one."""
    shape: np.ndarray
    """How far the residuals are from normal."""


def heterogeneous(graphs: Graphs) -> np.ndarray:
    """Marks the pairs whose association differs between the sites by more than chance."""
    sites, scorer = len(graphs.study.consortium.sites), graphs.lines.scorer
    chance = sites + CHANCE * math.sqrt(2 * sites) + scorer.edge_price
    return np.asarray(graphs.pooled.heterogeneity > chance * graphs.study.layout.design_effects)


def parts(graphs: Graphs) -> list[np.ndarray]:
    return components(graphs.bends.linked | heterogeneous(graphs))


def check_up(graphs: Graphs, among: np.ndarray) -> Asking[Checkup]:
    """Try the linear graph's families, also with the variable on which the sites most disagree."""
    dag, heterogeneity = graphs.linear, graphs.pooled.heterogeneity
    edges = to_matrix(dag)
    barred = graphs.rules.forbidden.T | reachable(edges) | edges | edges.T
    outside = np.where(heterogeneous(graphs) & ~barred, heterogeneity, 0)
    children = sorted(indices(among), key=(-heterogeneity.max(axis=1)).__getitem__)[:MOST_CHECKED]
    widened = [
        (child, plus(dag[child], int(outside[child].argmax())))
        for child in children
        if outside[child].any() and len(dag[child]) < MAX_PARENTS
    ]
    members = class_families(dag, graphs.rules.settles(edges)) if len(dag) <= MOST_CHECKED else []
    members = members if len(members) <= (1 + MOST_RIVALS) * len(dag) else []
    own = [(child, dag[child]) for child in children]
    tried = yield from _tried(
        graphs, sorted({*own, *widened, *(f for f in members if among[f[0]])})
    )
    if members and max((advantage for advantage, _ in tried.values()), default=0) > DECISIVE:
        # Read backwards, an effect that is curved or has heavy tails seems to differ by site.
        listed = sorted({*members, *enumerate(dag)})
        scores = graphs.lines.scores(listed) + [max(tried.get(f, (0,))[0], 0) for f in listed]
        dag = best_of(graphs, dag, dict(zip(listed, scores.tolist(), strict=True)), graphs.rules)
    advantage, shape = np.full((2, len(dag)), np.nan)
    for child in children:
        advantage[child], shape[child] = tried[child, dag[child]]
    for family in widened:
        advantage[family[0]] = max(advantage[family[0]], tried[family][0])
    return Checkup(advantage, np.where(graphs.plain, shape, np.nan))


def _tried(graphs: Graphs, families: list[Family]) -> Asking[dict[Family, tuple[float, float]]]:
    # A curve that the shared fit is denied would count for the sites, which may all have it.
    score = graphs.pooled.score.with_curves(True)
    sums = yield from try_at_sites(graphs.pooled.blocks, families, score, "own", "given", "shape")
    # What the shared fit pays for its parameters; both sides pay the same for their edges.
    paid = score.changed(edge_price=0.0).scores(families) - score.unpriced().scores(families)
    gains = (sums["given"] + paid - sums["own"]) / list(map(score.inflation, families))
    # Where gaps depend on other columns, the complete rows differ from the fit at every site.
    gains[[graphs.pooled.selective[[child, *parents]].any() for child, parents in families]] = 0
    return dict(zip(families, zip(gains, sums["shape"], strict=True), strict=True))


def per_site(graphs: Graphs, checkup: Checkup, mechanisms: str) -> tuple[np.ndarray, np.ndarray]:
    """Mark the children that may have a mechanism per site, and those that have no shared one."""
    study, advantage = graphs.study, checkup.advantage
    apart = np.zeros(len(advantage), bool)
    pooled_gains = -graphs.lines.scores(list(enumerate(graphs.linear)))
    for part in parts(graphs):
        tried = part & ~np.isnan(advantage)
        apart[part] = advantage[tried].sum() > DECISIVE + PER_SITE_SHARE * pooled_gains[tried].sum()
    apart &= graphs.pooled.blocks.flexible
    own = apart.any() | (advantage > DECISIVE + graphs.lines.scorer.edge_price)
    if mechanisms != "auto" or len(study.consortium.sites) == 1:
        own = apart = np.full(len(advantage), mechanisms == "per-site")
    possible = _can_fit_per_site(study, bool(own.any()), mechanisms)
    return own & possible, apart & possible


def _can_fit_per_site(study: Study, wanted: bool, mechanisms: str) -> bool:
    """Whether the sites that hold every column are enough to score mechanisms per site.

    The others must abstain: their scores would put another variable in the absent one's place.
    """
    consortium, (sites, rows) = study.consortium, study.layout.whole
    if not wanted or rows == consortium.rows:
        return True
    if sites >= consortium.floors.min_partners and 2 * rows >= consortium.rows:
        study.log.notice(
            f"Effects were fitted per site, which only the {sites} of {len(consortium.sites)} "
            "sites that hold every column can do. To use all sites, list the columns that some of "
            "them lack under `exclude`."
        )
        return True
    lacking = listing(c.name for c in study.columns if 0 < c.sites < len(consortium.sites))
    problem = f"too few sites hold every column to fit effects per site; exclude {lacking}"
    if mechanisms == "per-site":
        raise InputError(f"key 'mechanisms': {problem}")
    study.log.notice(f"Some effects seem to differ by site and may be missed: {problem}.")
    return False
