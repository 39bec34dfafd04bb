"""`search`, from the first moments to the settled graph."""

import math
from dataclasses import dataclass, replace

import numpy as np

from feddag.analyses.discover.estimate import Estimate
from feddag.analyses.discover.search.confirmation import confirm
from feddag.analyses.discover.search.counts import Counted
from feddag.analyses.discover.search.curves import MAX_WIDTH
from feddag.analyses.discover.search.design import Design
from feddag.analyses.discover.search.directions import DECISIVE, equal_variances, settle
from feddag.analyses.discover.search.estimates import Found, estimate
from feddag.analyses.discover.search.families import Dag, from_matrix, to_matrix
from feddag.analyses.discover.search.interactions import Joint
from feddag.analyses.discover.search.noise import NoiseShapes, abnormal
from feddag.analyses.discover.search.orders import strongest
from feddag.analyses.discover.search.pooled import (
    Pooled,
    complete,
    curved_search,
    gather,
    notice_twins,
    straight_search,
    without_new_mixed_edges,
)
from feddag.analyses.discover.search.refinement import Evidence, refine
from feddag.analyses.discover.search.scale_choice import better_scale
from feddag.analyses.discover.search.scoring import GramScore
from feddag.analyses.discover.search.sharing import PerSite, affordable, check_up
from feddag.analyses.discover.search.stability import with_stability
from feddag.cohort.study import Study
from feddag.errors import InputError
from feddag.graph.equivalence import cpdag
from feddag.graph.knowledge import Knowledge
from feddag.names import listing

MOST_COLUMNS = 2000  # of the summed moments: 16 MB a site
WIDTH_WITH_GAPS = 4  # each further column is one more that every gap must be predicted in
# Each count table stands on its own complete rows. With many gaps, chance differences between
# those rows outweigh what tables add to the moments.
COUNTABLE_SHARE = 0.9
NEAR_MISSES = 5  # per variable, offered to the FedDAG strategies beside the graph's own edges


def fit(study: Study) -> Estimate:
    found = find(study, study.spec.form, study.spec.mechanisms)
    return with_stability(estimate(found), found) if study.spec.stability else estimate(found)


def find(study: Study, form: str, mechanisms: str) -> Found:
    layout = study.layout
    if study.spec.equal_variance:
        _check_continuous(study)
        form, mechanisms = "linear", "shared"
    pooled = _moments(study, form)
    dag = pooled.straight or straight_search(study, pooled.score)
    study.log.report(score=pooled.score.total(dag), edges=sum(map(len, dag)))

    notice_twins(study, pooled.score)
    straight, own, shapes = _checked(study, pooled, dag, mechanisms)
    if own.all():
        score, dag = pooled.score, from_matrix(study.knowledge.required)
    else:
        score, dag = curved_search(study, pooled.score, straight, insist=form == "nonlinear")
    curved = score is pooled.score and not own.all()

    evidence = Evidence(study, score)
    if own.any():
        evidence = PerSite(study, score, pooled.design, own)
    elif curved and (layout.observed == 1).all():
        evidence = Joint(study, score, pooled.design)
    held = layout.observed[layout.levels > 0]
    if len(held) > 1 and held.mean() >= COUNTABLE_SHARE:
        evidence = Counted(evidence, pooled.design, mechanisms)
    rules = without_new_mixed_edges(study, dag) if curved else study.knowledge
    if type(evidence) is not Evidence:
        dag = refine(evidence, dag, rules)
    if shapes and curved:
        dag = shapes.blend(evidence, dag, straight)
    dag = confirm(evidence, pooled.design, dag, shared=~own)
    return _settled(evidence, dag, own, pooled.design, rules, shapes)


def _checked(
    study: Study, pooled: Pooled, dag: Dag, mechanisms: str
) -> tuple[Dag, np.ndarray, NoiseShapes | None]:
    """Try the straight-line graph at the sites: who needs own mechanisms, and is noise normal?"""
    checkup = check_up(study, pooled, dag)
    own = checkup.own_mechanisms(mechanisms)
    if pooled.design.ranks or not abnormal(study, checkup.shape):
        return dag, affordable(study, own, mechanisms), None
    shapes = NoiseShapes(study, pooled.design, pooled.score)
    if not (own.all() and checkup.beyond_doubt(study.consortium.rows)):
        dag, unoriented = shapes.orient(pooled.score, dag), dag
        # Read backwards, an effect with heavy-tailed noise seems to differ from site to site.
        if own.any() and mechanisms == "auto" and dag != unoriented:
            own = check_up(study, pooled, dag).own_mechanisms(mechanisms)
    own = affordable(study, own, mechanisms)
    return dag, own, shapes.at_sites() if own.any() else shapes


def from_moments(study: Study, score: GramScore) -> Estimate:
    """Search with straight lines on moments that are at hand, with no further query."""
    if study.spec.equal_variance:
        _check_continuous(study)
    dag, evidence = straight_search(study, score), Evidence(study, score.linear())
    study.log.report(score=score.total(dag), edges=sum(map(len, dag)))
    design = Design(layout=study.layout, width=1)
    return estimate(_settled(evidence, dag, np.zeros(len(dag), bool), design, study.knowledge))


def _settled(
    evidence: Evidence,
    dag: Dag,
    own: np.ndarray,
    design: Design,
    rules: Knowledge,
    shapes: NoiseShapes | None = None,
) -> Found:
    study = evidence.study
    # Ranks make every variable normal by force, so additive noise among them proves nothing.
    margin = math.inf if design.ranks else DECISIVE
    if study.spec.equal_variance:
        dag, oriented = settle(
            evidence, dag, equal_variances(study, evidence.pooled, dag), -math.inf
        )
    elif shapes:
        dag, oriented = settle(evidence, dag, shapes.scores, shapes.margin)
    else:
        dag, oriented = settle(evidence, dag, margin=margin)
    kept = oriented & cpdag(to_matrix(dag)).T & bool(shapes or study.spec.equal_variance)
    # Settling may turn an edge within the class, against what held only during the search.
    rules = replace(rules, forbidden=rules.forbidden & ~to_matrix(dag))
    return Found(evidence, dag, oriented, own, design, rules, margin, kept)


def _moments(study: Study, form: str) -> Pooled:
    width = MAX_WIDTH if (study.layout.observed == 1).all() else WIDTH_WITH_GAPS
    columns = min(study.consortium.max_columns, MOST_COLUMNS)
    design = Design.fitting(study.layout, columns, 1 if form == "linear" else width)
    if form != "linear" and design.width < 3 and not study.layout.levels.all():
        study.log.notice(
            f"With {len(design.widths)} variables and {study.consortium.rows} rows, the moments "
            "have little or no room for curves, so nonlinear effects may be missed."
        )
    pooled = gather(study, design)
    return complete(study, pooled if form == "linear" else better_scale(study, pooled))


def _check_continuous(study: Study) -> None:
    if discrete := [variable.name for variable in study.layout.variables if variable.levels]:
        raise InputError(f"'equal-variance' needs continuous columns, not {listing(discrete)}")


@dataclass(frozen=True)
class Start:
    """What the FedDAG strategies begin from."""

    dag: np.ndarray
    oriented: np.ndarray
    candidates: np.ndarray
    coefficients: np.ndarray
    """Least-squares weights on standardised columns."""
    noise: np.ndarray
    curved: np.ndarray
    """The children that a sum of straight lines, alike at all sites, does not describe."""


def warm_start(study: Study, form: str = "auto", mechanisms: str = "auto") -> Start:
    found = find(study, form, mechanisms)
    dag: Dag = found.dag
    score, edges, promise = found.evidence.pooled, to_matrix(dag), found.evidence.promise(dag)
    candidates = edges | strongest(np.fmax(promise, promise.T), NEAR_MISSES)
    coefficients = np.zeros(edges.shape)
    for child, parents in enumerate(dag):
        coefficients[list(parents), child] = score.fit_by_parent((child, parents), 0)[:, 0]
    noise = np.sqrt([score.noise(family) for family in enumerate(dag)])
    allowed = (candidates | candidates.T) & ~study.knowledge.forbidden
    curved = found.evidence.curved(list(enumerate(dag))) | found.own
    return Start(edges, found.oriented, allowed, coefficients, noise, curved)
