"""What each edge of a finished graph does: its weight, strength and shape, for every strategy."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from feddag.analyses.discover.estimate import EdgeEffects
from feddag.cohort.marginals import QUANTILE_SCORES
from feddag.federation.asking import Asking, ask
from feddag.models.blocks import Blocks
from feddag.models.child import Fit, Start
from feddag.models.families import Dag, Family, with_each_dropped
from feddag.models.holders import Holders
from feddag.models.pooled import Pooled
from feddag.models.priors import AVERAGE_SHARE, BENT_SHARE, CHANCE, DECISIVE, DIP_SHARE
from feddag.models.regression import regress
from feddag.models.regression_query import Regression
from feddag.models.survey import likelihoods

FAINTEST = 1e-12  # a required edge stays in the matrix even if the data show nothing of it
MOST_NEWTON_STEPS = 6
CONVERGED = (
    0.3  # standard errors moved by the last step; what is left is of the order of its square
)


class Fitted(NamedTuple):
    moments: Pooled
    fit: Fit


def weigh(
    pooled: Pooled, values: Pooled, dag: Dag, gains: np.ndarray, holders: Holders | None = None
) -> EdgeEffects:
    """`pooled` has each number on the scale of its model, and `values` in its own units.

    `gains[cause, effect]` is what the strategy's own model of the effect owes to the edge, in 2 log
    likelihood. It can exceed what additive effects show: by products, or by effects per site.
    """
    study, blocks = pooled.study, pooled.blocks
    score, families = pooled.score, [family for family in enumerate(dag) if family[1]]
    fits, additive = _additive(pooled, families)
    gains = np.maximum(gains, additive)
    strength = np.sqrt(-np.expm1(-gains / score.scorer.rows)).clip(FAINTEST)
    slopes = _slopes(pooled, values, fits, holders or Holders(study))
    price = DECISIVE + score.scorer.column_price
    weight, shape = np.zeros(gains.shape), np.full(gains.shape, None)
    for (child, parents), (_, fit) in fits.items():
        for slot, parent in enumerate(parents):
            edge = parent, child
            # An effect that the sites or another cause turn round may have no average to speak of.
            averaged = additive[edge] > min(
                price + AVERAGE_SHARE * gains[edge], gains[edge] - price
            )
            if blocks.lead_widths[[*edge]].max() > 1 or blocks.graded[[*edge]].any():
                shape[edge] = "levels"
            elif averaged and _is_monotone(blocks, parent, fit, slot, slopes[edge]):
                shape[edge] = "rising" if slopes[edge] * _unit(blocks, parent) >= 0 else "falling"
                per = 1 if study.layout.variables[child].event else blocks.unit(child)
                weight[edge] = slopes[edge] * per / _unit(blocks, parent) or FAINTEST
            shape[edge], weight[edge] = shape[edge] or "curved", weight[edge] or strength[edge]
    kinds = {"ordinal": "ordinal", "count": "count"}
    inferred = compress(zip(study.layout.names, likelihoods(pooled), strict=True), ~blocks.graded)
    return EdgeEffects(
        weight,
        strength * (weight != 0),
        shape,
        {name: kinds[likelihood] for name, likelihood in inferred if likelihood in kinds},
    )


def _unit(blocks: Blocks, cause: int) -> float:
    """A censored time has no unit to go by: it counts in normal scores, which fall as it rises."""
    return -1.0 if blocks.layout.variables[cause].event else blocks.unit(cause)


def _additive(
    pooled: Pooled, families: Sequence[Family]
) -> tuple[dict[Family, Fitted], np.ndarray]:
    """Fit each family, with curves where they clearly pay. Also return what each edge gains."""
    score = pooled.score.changed(edge_price=0.0)
    fits: dict[Family, Fitted] = {}
    by_lines = score.with_curves(False).scores(families)
    # Selective gaps bend the moments, so there only a curve that is most of the effect counts.
    selective = np.array([pooled.selective[[c, *parents]].any() for c, parents in families], bool)
    least = score.scorer.column_price - BENT_SHARE * by_lines * selective
    bent = by_lines - score.with_curves(True).scores(families) > least
    gains = np.zeros((score.size, score.size))
    sources = pooled, pooled, pooled.lines or pooled
    for source, chosen in zip(sources, (bent, ~bent & ~selective, ~bent & selective), strict=True):
        listed = [family for family, ok in zip(families, chosen, strict=True) if ok]
        model = source.score.with_curves(chosen is bent).changed(edge_price=0.0)
        fits |= {
            f: Fitted(source, source.unbiased(model, f, fit))
            for f, fit in zip(listed, model.fit(listed), strict=True)
        }
        unpriced = model.unpriced()
        for child, parents in listed:
            scores = unpriced.scores(with_each_dropped(child, parents))
            with np.errstate(invalid="ignore"):
                gains[list(parents), child] = np.nan_to_num(scores[1:] - scores[0]).clip(0)
    return fits, gains


def _slopes(
    pooled: Pooled, values: Pooled, fits: dict[Family, Fitted], holders: Holders
) -> np.ndarray:
    """[cause, effect]: the slope between the lead columns of `values`, or the log hazard ratio."""
    layout, slopes = pooled.blocks.layout, np.zeros((len(pooled.pairs),) * 2)
    ranked = pooled.blocks.on_ranks & ~values.blocks.on_ranks
    rescaled = [family for family in fits if ranked[[family[0], *family[1]]].any()]
    steps = {}
    for family, (source, fit) in (
        fits | (_additive(values, rescaled)[0] if rescaled else {})
    ).items():
        child, parents = family
        slopes[list(parents), child] = _projected(source, parents, fit)
        # Pairwise moments are biased where gaps depend on other columns, and only a fallback.
        gaps = source.pairwise and (layout.observed[[child, *parents]] < 1).any()
        if gaps or layout.variables[child].event:
            steps[family] = _refit(values, holders, family, fit)
    refits = ask(pooled.study.federation, *steps.values())
    for (child, parents), refit in zip(steps, refits, strict=True):
        if refit:
            slopes[list(parents), child] = _projected(values, parents, refit)
        elif layout.variables[child].event:
            pooled.study.log.notice(
                f"Cox's model of {layout.names[child]!r} has too few events, or did not converge. "
                "Its edges' weights are rough log hazard ratios, from the ranks of its times."
            )
    return slopes


def _projected(moments: Pooled, parents: Sequence[int], fit: Fit) -> list[float]:
    """Each parent's coefficient, or the least-squares line through its curve."""
    slopes = []
    for slot, parent in enumerate(parents):
        first = moments.blocks.start[parent]
        along = moments.gram[first, first : first + fit.widths[slot]]
        slopes.append(float(along @ fit.coefficients[fit.span(slot)] / (along[0] or 1)))
    return slopes


def _refit(values: Pooled, holders: Holders, family: Family, fit: Fit) -> Asking[Fit | None]:
    """Fit a family on its complete rows: by least squares, or a time to event by Cox's model."""
    (child, parents), blocks = family, values.blocks
    timed = blocks.layout.variables[child].event is not None
    curved = tuple(np.compress(fit.widths > blocks.lead_widths[list(parents)], parents).tolist())
    for step in range(MOST_NEWTON_STEPS):
        regression = Regression(
            child=child,
            parents=parents,
            likelihood="survival" if timed else "gaussian",
            curved=curved,
            start=Start(widths=fit.widths, coefficients=fit.coefficients) if timed else None,
            rough=not step,
        )
        (regressed,) = yield from regress(values.study, blocks, holders, [regression])
        if regressed is None:
            return None
        earlier, (fit,) = fit, regressed.fit([family])
        moved = np.subtract(_projected(values, parents, fit), _projected(values, parents, earlier))
        errors = np.sqrt(fit.covariance.diagonal())[np.cumsum(fit.widths) - fit.widths]
        if not timed or (step and (np.abs(moved) < CONVERGED * errors).all()):
            return fit
    return None


def _is_monotone(blocks: Blocks, parent: int, fit: Fit, slot: int, slope: float) -> bool:
    """Whether the parent's curve goes the way of `slope`, but for dips that are small or chance."""
    span = fit.span(slot)
    if fit.widths[slot] == 1:
        return True
    if levels := blocks.layout.levels[parent]:
        points = np.arange(float(levels))
    else:
        points = QUANTILE_SCORES if blocks.on_ranks[parent] else blocks.layout.quantiles[parent]
    columns = blocks.columns(points[None], round(fit.patients), [parent])[: fit.widths[slot]]
    curve = np.sign(slope) * fit.coefficients[span] @ columns
    covariance = columns.T @ fit.covariance[span, span] @ columns
    errors = np.sqrt((np.add.outer(*[covariance.diagonal()] * 2) - 2 * covariance).clip(0))
    dips = np.triu(np.subtract.outer(curve, curve) - CHANCE * errors)
    return bool(dips.max() <= DIP_SHARE * np.ptp(curve))
