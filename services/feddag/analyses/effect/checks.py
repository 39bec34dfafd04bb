"""What a reviewer asks to see beside an estimate: balance, overlap, E-values and survival."""

import math
from collections.abc import Iterator

import numpy as np

from feddag.analyses.effect.output import Balance, Curve, Effect, EValue, Overlap
from feddag.analyses.effect.plan import Counted, Plan
from feddag.analyses.effect.queries import MOST_INTERVALS, LifeTable, Propensities, bin_edges
from feddag.disclosure.noise import LEVEL_BY_NUMBER
from feddag.federation.asking import Asking, summed
from feddag.models.expansion import Expansion, expand
from feddag.models.newton import Solved
from feddag.models.regression_rows import BALANCE_NOISE

RARE = (
    0.15  # of the patients: below it, odds and hazards stand for risks (VanderWeele and Ding 2017)
)
SD_TO_LOG_RISK = 0.91  # from the same source
EVENTS_PER_CELL = 20
FEWEST_AT_RISK = 15  # a curve ends where fewer are left
LAST_QUANTILE = -2  # of the layout's: 93% of the times lie below it


def overlap(query: Propensities) -> Asking[Overlap]:
    rows = (yield from summed(query))["rows"]
    unexposed, exposed = np.rint(rows.clip(0)).astype(int).tolist()
    return Overlap(
        lacking=float(np.clip(rows[:, [0, -1]].sum() / max(rows.sum(), 1), 0, 1)),
        edges=tuple(bin_edges(query.share).tolist()),
        unexposed=unexposed,
        exposed=exposed,
    )


def balance(counted: Counted, query: Propensities) -> Asking[list[Balance]]:
    """From the moments of the exposure and the covariates, without and with the weights."""
    propensity = query.propensity
    before = propensity.changed(likelihood="table", curved=(), start=None, weighting=())
    after = before.changed(weighting=(*propensity.weighting, propensity))
    holders, layout = [counted.held["propensity"].holders] * 2, query.blocks.layout
    consortium = counted.plan.study.consortium
    plain, weighted = yield from expand(query.blocks, consortium, [before, after], holders)
    noise = bool(layout.blur) * BALANCE_NOISE * LEVEL_BY_NUMBER.variance**0.5
    noise *= consortium.rows / consortium.patients  # it hides all of a patient's rows
    found, noise = [], noise / max(weighted.gram[0, 0], 1)
    for covariate in before.parents:
        variable, span = layout.variables[covariate], before.span(query.blocks, covariate)
        names, combinations = [variable.name], np.eye(span.stop - span.start)
        if len(variable.levels) > 2:  # the first level is what the others leave
            combinations = np.vstack([-np.ones(len(combinations)), combinations])
        if variable.levels:
            levels = counted.plan.levels(covariate)
            names = [f"{variable.name} = {x}" for x in levels[-len(combinations) :]]
        squares = np.einsum("ij,ij->i", combinations @ plain.information[span, span], combinations)
        gaps = [combinations @ _gaps(each)[span] for each in (plain, weighted)]
        within = (squares - gaps[0] ** 2 * plain.gram[0, 0]) / plain.rows
        found += [
            Balance(covariate=name, before=first / sd, after=second / sd, noise=noise / sd)
            for name, first, second, sd in zip(names, *gaps, within.clip(0) ** 0.5, strict=True)
            if sd > 1e-4
        ]
    return found


def _gaps(moments: Expansion) -> np.ndarray:
    return np.asarray(moments.targets[:, 0] / max(moments.gram[0, 0], 1e-9))


def e_value(plan: Plan, effect: Effect, events: float) -> EValue:
    """`events` is the share of the patients who have one."""
    assert effect.estimate is not None and effect.low is not None and effect.high is not None
    figures = np.array([effect.estimate, effect.low, effect.high])
    if effect.measure == "mean-difference":
        logs = SD_TO_LOG_RISK * figures / plan.study.layout.scale[plan.outcome]
    elif effect.measure == "odds-ratio" and events >= RARE:
        logs = np.log(figures) / 2
    elif effect.measure == "hazard-ratio" and events >= RARE:
        risks = -np.expm1(math.log(0.5) * figures[:, None] ** np.array([0.5, -0.5]))
        logs = np.log(risks[:, 0] / risks[:, 1])
    else:
        logs = np.log(figures)
    nearer = np.abs(logs[1:]).min() * (logs[1] * logs[2] > 0)
    ratios = np.exp(np.minimum([abs(logs[0]), nearer], 300))
    estimate, limit = (ratios + np.sqrt(ratios * (ratios - 1))).tolist()
    return EValue(
        measure=effect.measure,
        method=effect.method,
        contrast=effect.contrast,
        estimate=estimate,
        limit=limit,
        approximate=effect.measure not in ("risk-ratio", "rate-ratio"),
    )


def curves(counted: Counted, crude: Solved, weighted: Propensities | None) -> Asking[list[Curve]]:
    """Life tables, in which a patient who is lost counts for the share of the interval seen."""
    plan, layout = counted.plan, counted.blocks.layout
    levels = plan.levels(plan.exposure) or ["all"]
    quantile = layout.quantiles[plan.outcome, LAST_QUANTILE]
    if (end := layout.centre[plan.outcome] + layout.scale[plan.outcome] * quantile) <= 0:
        return []
    # In Cox's model the rows' weights add up to the events.
    wanted = np.clip(crude.expansion.weight / EVENTS_PER_CELL / len(levels), 1, MOST_INTERVALS - 2)
    decade = 10.0 ** math.floor(math.log10(end / wanted))
    step = next(decade * size for size in (1, 2, 2.5, 5, 10) if decade * size >= end / wanted)
    query = LifeTable(
        blocks=counted.blocks,
        survival=plan.regressions["crude"],
        step=step,
        intervals=max(round(end / step), 1),
        weighted=weighted,
    )
    cells = (yield from summed(query))["cells"]
    found = zip(levels, cells.transpose(1, 0, 2), strict=True)
    return [curve for level, own in found for curve in _curve(level, own, step)]


def _curve(level: str, cells: np.ndarray, step: float) -> Iterator[Curve]:
    events, lost, seen = cells
    entering = np.minimum.accumulate(np.cumsum((events + lost)[::-1])[::-1])
    at_risk = (entering - (lost - seen).clip(0))[:-1]
    if kept := int(np.logical_and.accumulate(at_risk >= FEWEST_AT_RISK).sum()):
        survival = np.cumprod(1 - (events[:kept] / at_risk[:kept]).clip(0, 1))
        yield Curve(
            level=level,
            times=tuple(step * np.arange(kept + 1.0)),
            survival=(1.0, *survival),
            at_risk=tuple(np.rint(entering[: kept + 1].clip(0)).astype(int).tolist()),
        )
