"""`search`, from the first moments to the estimate."""

import math
from dataclasses import dataclass

import numpy as np

from feddag.errors import InputError
from feddag.names import listing
from feddag.strategies.search import shape
from feddag.strategies.search.design import MAX_WIDTH, Design
from feddag.strategies.search.directions import DECISIVE, Correction, equal_variances, settle
from feddag.strategies.search.families import Dag, from_matrix, to_matrix
from feddag.strategies.search.interactions import Joint
from feddag.strategies.search.orders import strongest
from feddag.strategies.search.pooled import Pooled, complete, curved_search, gather, straight_search
from feddag.strategies.search.refinement import Evidence, refine
from feddag.strategies.search.scoring import edge_price
from feddag.strategies.search.sharing import Checkup, PerSite, check_up, residuals
from feddag.strategies.study import Estimate, Study

MOST_COLUMNS = 2000  # of the summed moments: 16 MB a site
WIDTH_WITH_GAPS = 4  # each further column is one more that every gap must be predicted in
SKEWED = 0.3  # (high + low - 2 middle) / (high - low) at 2 SD: a log-normal with a CV of 32%
PER_SITE_ROUNDS = 4
JOINT_ROUNDS = 3


@dataclass(frozen=True)
class Found:
    dag: Dag
    oriented: np.ndarray
    design: Design
    evidence: Evidence


@dataclass(frozen=True)
class Start:
    """What the FedDAG strategies begin from."""

    dag: np.ndarray
    oriented: np.ndarray
    candidates: np.ndarray
    coefficients: np.ndarray
    """Least-squares weights on standardised columns."""
    noise: np.ndarray


def find(study: Study, form: str, mechanisms: str) -> Found:
    layout, equal = study.layout, study.spec.equal_variance
    if equal and layout.levels.any():
        discrete = [
            name for name, levels in zip(layout.names, layout.levels, strict=True) if levels
        ]
        raise InputError(f"'equal-variance' needs continuous columns, not {listing(discrete)}")
    curved = form != "linear" and not equal
    width = 1 if not curved else MAX_WIDTH if (layout.observed == 1).all() else WIDTH_WITH_GAPS
    design = Design.fitting(layout, min(study.consortium.max_columns, MOST_COLUMNS), width)
    pooled = gather(study, design)
    if curved and _is_skewed(study):
        pooled = _better_scale(study, pooled)
    pooled = complete(study, pooled)
    dag = straight_search(study, pooled.score)
    study.log.report(score=pooled.score.total(dag), edges=sum(map(len, dag)))

    checkup = None
    if not layout.levels.all() and not equal:
        checkup = check_up(study, pooled.design, pooled.score, dag, pooled.discord)
    own = _own_mechanisms(study, checkup, mechanisms)
    if own.all():
        score, dag = pooled.score, from_matrix(study.knowledge.required)
    else:
        score, dag = curved_search(study, pooled.score, dag)
    evidence = Evidence(study, score)
    if own.any():
        evidence = PerSite(study, score, pooled.design, own)
        dag = refine(evidence, dag, PER_SITE_ROUNDS)
    elif score is pooled.score and (layout.observed == 1).all():
        evidence = Joint(study, score, pooled.design)
        dag = refine(evidence, dag, JOINT_ROUNDS)

    correction: Correction | None = None
    margin = DECISIVE
    if equal:
        correction, margin = equal_variances(study, score, dag), -math.inf
    elif checkup and not pooled.design.ranks and (noise := _shape_noise(study, checkup)):
        fits = None if own.any() else score
        margin += 4 * noise

        def correction(families):  # type: ignore[no-untyped-def]
            return -residuals(study, pooled.design, families, fits)["shape"]

    dag, oriented = settle(evidence, dag, correction, margin)
    return Found(dag, oriented, pooled.design, evidence)


def _is_skewed(study: Study) -> bool:
    low, middle, high = study.layout.quantiles[:, [0, 4, -1]].T
    return bool((np.abs(high + low - 2 * middle) > SKEWED * (high - low)).any())


def _better_scale(study: Study, raw: Pooled) -> Pooled:
    """Choose between values and ranks by how much dependence each one's graph explains."""
    ranked = gather(study, Design(layout=study.layout, width=raw.design.width, ranks=True))
    totals = []
    for pooled in (raw, ranked):
        dag = curved_search(study, pooled.score, straight_search(study, pooled.score))[1]
        families = [f for f in enumerate(dag) if not study.layout.levels[f[0]]]
        sums = residuals(study, pooled.design, families, None)
        total = (sums["own"] - sums["shape"] + sums["plain_shape"]).sum()
        totals.append(total + edge_price(len(dag)) * sum(map(len, dag)))
    return ranked if totals[1] < totals[0] else raw


def _own_mechanisms(study: Study, checkup: Checkup | None, mechanisms: str) -> np.ndarray:
    size = len(study.layout.variables)
    if mechanisms != "auto" or checkup is None or len(study.consortium.sites) == 1:
        return np.full(size, mechanisms == "per-site")
    if checkup.advantage[np.isfinite(checkup.advantage)].sum() > DECISIVE:
        return np.ones(size, bool)
    return checkup.advantage > DECISIVE + edge_price(size)


def _shape_noise(study: Study, checkup: Checkup) -> float:
    noise = math.sqrt(2 * shape.DEGREES * len(study.consortium.sites))
    scores = checkup.shape / noise
    return noise if scores.sum() > 5 * math.sqrt(len(scores)) or scores.max() > 8 else 0.0


def fit(study: Study) -> Estimate:
    found = find(study, study.spec.form, study.spec.mechanisms)
    score, dag = found.evidence.pooled, found.dag
    return Estimate(
        to_matrix(dag).astype(float),
        found.oriented,
        "converged",
        model={
            "ranks": found.design.ranks,
            "curved": int((score.bases(list(enumerate(dag))) > 0).sum()),
            "own": int(getattr(found.evidence, "own", np.zeros(1)).sum()),
        },
    )


def warm_start(study: Study, form: str = "auto", mechanisms: str = "auto") -> Start:
    found = find(study, form, mechanisms)
    score, edges = found.evidence.pooled, to_matrix(found.dag)
    promise = found.evidence.promise(found.dag)
    candidates = edges | strongest(np.fmax(promise, promise.T), 5)
    coefficients = np.zeros(edges.shape)
    for child, parents in enumerate(found.dag):
        coefficients[list(parents), child] = score.fit_by_parent((child, parents), 0)[:, 0]
    noise = np.sqrt([score.noise(family) for family in enumerate(found.dag)])
    allowed = (candidates | candidates.T) & ~study.knowledge.forbidden
    return Start(edges, found.oriented, allowed, coefficients, noise)
