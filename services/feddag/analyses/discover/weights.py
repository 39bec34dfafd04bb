"""What each edge of a finished graph does: its weight, strength and shape, for every strategy."""

from collections.abc import Sequence

import numpy as np

from feddag.analyses.discover.estimate import Effects
from feddag.cohort.marginals import QUANTILE_SCORES
from feddag.federation.asking import Asking, ask
from feddag.models.blocks import Blocks
from feddag.models.child import Fit, Start
from feddag.models.families import Dag, Family, minus
from feddag.models.gram_score import GramScore
from feddag.models.holders import Holders
from feddag.models.pooled import Pooled
from feddag.models.priors import AVERAGE_SHARE, CHANCE, DECISIVE, DIP_SHARE
from feddag.models.regression import regress
from feddag.models.regression_query import Regression
from feddag.models.survey import likelihoods

FAINTEST = 1e-12  # a required edge stays in the matrix even if the data show nothing of it
MOST_NEWTON_STEPS = 6
CONVERGED = (
    0.3  # standard errors moved by the last step; what is left is of the order of its square
)


def weigh(
    pooled: Pooled, values: Pooled, dag: Dag, gains: np.ndarray, holders: Holders | None = None
) -> Effects:
    """`pooled` has each number on the scale of its model, and `values` in its own units.

    `gains[cause, effect]` is what the strategy's own model of the effect owes to the edge, in 2 log
    likelihood. It can exceed what additive effects show: by products, or by effects per site.
    """
    study, blocks = pooled.study, pooled.blocks
    families = [family for family in enumerate(dag) if family[1]]
    score = pooled.score.changed(edge_price=0.0)
    fits, additive = _additive(score, families)
    gains = np.maximum(gains, additive)
    strength = np.sqrt(-np.expm1(-gains / score.scorer.rows)).clip(FAINTEST)
    slopes = _slopes(pooled, values, fits, holders or Holders(study))
    price = DECISIVE + score.scorer.column_price
    weight, shape = np.zeros(gains.shape), np.full(gains.shape, None)
    for (child, parents), fit in fits.items():
        for slot, parent in enumerate(parents):
            edge = parent, child
            # An effect that the sites or another cause turn round may have no average to speak of.
            averaged = additive[edge] > min(
                price + AVERAGE_SHARE * gains[edge], gains[edge] - price
            )
            if blocks.lead_widths[[child, parent]].max() > 1:
                shape[edge] = "levels"
            elif averaged and _is_monotone(blocks, parent, fit, slot, slopes[edge]):
                shape[edge] = "rising" if slopes[edge] * _unit(blocks, parent) >= 0 else "falling"
                per = 1 if study.layout.variables[child].event else blocks.unit(child)
                weight[edge] = slopes[edge] * per / _unit(blocks, parent) or FAINTEST
            shape[edge], weight[edge] = shape[edge] or "curved", weight[edge] or strength[edge]
    kinds = {"ordinal": "ordinal", "count": "count"}
    inferred = zip(study.layout.names, likelihoods(pooled), strict=True)
    return Effects(
        weight,
        strength * (weight != 0),
        shape,
        {name: kinds[likelihood] for name, likelihood in inferred if likelihood in kinds},
    )


def _unit(blocks: Blocks, cause: int) -> float:
    """A censored time has no unit to go by: it counts in normal scores, which fall as it rises."""
    return -1.0 if blocks.layout.variables[cause].event else blocks.unit(cause)


def _additive(score: GramScore, families: Sequence[Family]) -> tuple[dict[Family, Fit], np.ndarray]:
    """Fit each family, with curves where they clearly pay. Also return what each edge gains."""
    curves, lines = score.with_curves(True), score.with_curves(False)
    bent = lines.scores(families) - curves.scores(families) > score.scorer.column_price
    fits: dict[Family, Fit] = {}
    gains = np.zeros((score.size, score.size))
    for model, chosen in ((lines, ~bent), (curves, bent)):
        listed = [family for family, ok in zip(families, chosen, strict=True) if ok]
        fits.update(zip(listed, model.fit(listed), strict=True))
        if edges := [(parent, child, parents) for child, parents in listed for parent in parents]:
            whole = [(child, parents) for _, child, parents in edges]
            without = [(child, minus(parents, parent)) for parent, child, parents in edges]
            unpriced = model.changed(column_price=0.0, curve_price=0.0)
            with np.errstate(invalid="ignore"):
                gain = np.nan_to_num(unpriced.scores(without) - unpriced.scores(whole))
            gains[tuple(np.transpose([edge[:2] for edge in edges]))] = gain.clip(0)
    return fits, gains


def _slopes(
    pooled: Pooled, values: Pooled, fits: dict[Family, Fit], holders: Holders
) -> np.ndarray:
    """[cause, effect]: the slope between the lead columns of `values`, or the log hazard ratio."""
    layout, slopes = pooled.blocks.layout, np.zeros((len(pooled.pairs),) * 2)
    ranked = pooled.blocks.on_ranks & ~values.blocks.on_ranks
    rescaled = [family for family in fits if ranked[[family[0], *family[1]]].any()]
    refits = _additive(values.score.changed(edge_price=0.0), rescaled)[0] if rescaled else {}
    steps = {}
    for (child, parents), fit in (fits | refits).items():
        source = values if (child, parents) in refits else pooled
        slopes[list(parents), child] = _projected(source, parents, fit)
        # Pairwise moments are biased where gaps depend on other columns, and only a fallback.
        gaps = source is values and (layout.observed[[child, *parents]] < 1).any()
        if gaps or layout.variables[child].event:
            steps[child, parents] = _refit(values, holders, (child, parents), fit)
    for (child, parents), fit in zip(
        steps, ask(pooled.study.federation, *steps.values()), strict=True
    ):
        if fit:
            slopes[list(parents), child] = _projected(values, parents, fit)
        elif layout.variables[child].event:
            pooled.study.log.notice(
                f"Too few patients have all the causes of {layout.names[child]!r} for Cox's model. "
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
            break
    return fit


def _is_monotone(blocks: Blocks, parent: int, fit: Fit, slot: int, slope: float) -> bool:
    """Whether the parent's curve goes the way of `slope`, but for dips that are small or chance."""
    span = fit.span(slot)
    if fit.widths[slot] == 1:
        return True
    if levels := blocks.layout.levels[parent]:
        points = np.arange(float(levels))
    else:
        points = QUANTILE_SCORES if blocks.on_ranks[parent] else blocks.layout.quantiles[parent]
    unranked = {parent: blocks.layout.quantiles[parent]} if parent in blocks.ranked else {}
    columns = blocks.columns(points[None], round(fit.patients), unranked, [parent])[
        : fit.widths[slot]
    ]
    curve = np.sign(slope) * fit.coefficients[span] @ columns
    covariance = columns.T @ fit.covariance[span, span] @ columns
    errors = np.sqrt((np.add.outer(*[covariance.diagonal()] * 2) - 2 * covariance).clip(0))
    dips = np.triu(np.subtract.outer(curve, curve) - CHANCE * errors)
    return bool(dips.max() <= DIP_SHARE * np.ptp(curve))
