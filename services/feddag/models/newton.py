"""Fitting regressions to convergence by Newton's method, all of them in the same rounds."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from feddag.federation.asking import Asking
from feddag.federation.interface import Consortium
from feddag.models.blocks import Blocks
from feddag.models.child import Start
from feddag.models.curves import LONG_TAIL, value_bounds
from feddag.models.expansion import Expansion, expand
from feddag.models.gram_score import curve_precisions
from feddag.models.likelihoods import LIKELIHOODS
from feddag.models.priors import PRODUCT_VARIANCES
from feddag.models.regression_design import Regression

Key = TypeVar("Key", bound=Hashable)

MOST_ROUNDS = 7
# Newton's decrement, which is the squared length of a step in standard errors. What a step leaves
# is of second order, so far smaller still.
SETTLED = 1e-2
SETTLED_AUXILIARY = 1.0
LAST_STEP = 0.1  # of a log ratio that is reported: other columns' noise must not excuse a long one
JITTER = 1.5  # times a coefficient's noise, of which a fifth of the variance is new in each round
FAILED = 1.0  # after the last round
# Of a coefficient on the scale of log odds or rates: an SD of 2, about as in Gelman et al. (2008).
WEAK_PRECISION = 0.25
SMOOTHING_STEPS = 3
SMOOTHING_RANGE = (0.1, 100.0)  # times the precision of the search's richest basis
LONGEST_TAIL = 8.0  # times the reach in the bulk
LEAST_VARIANCE = 0.1  # of a number's column, under the fit's weights. A wave usually has 0.4.
REACH = 2.0  # standard deviations of the numbers' predictor, within which a step must be modest


@dataclass(frozen=True)
class Model:
    regression: Regression
    holders: int
    auxiliary: bool = False
    """It serves for its predictions, so priors restrain it. Else it is by maximum likelihood."""
    free: tuple[int, ...] = ()
    """The parents that no prior restrains."""
    weighted_by: Hashable | None = None
    """The key of the model that gives its `weighting`."""


@dataclass(frozen=True, eq=False)
class Solved:
    """One step from an expansion, for the child's first column."""

    expansion: Expansion
    ridge: np.ndarray
    """Per column, the prior's precision, in the units of the information."""
    damping: np.ndarray | float = 0.0
    """Per column, information that only the step counts, so that the fit stays where it is."""

    @cached_property
    def inverse(self) -> np.ndarray:
        return self._inverse(self.ridge)

    def _inverse(self, ridge: np.ndarray) -> np.ndarray:
        information = self.expansion.information
        # The least ridge is for columns that repeat others, or that these rows do not have.
        return np.linalg.inv(information + np.diag(ridge + 1e-9 * information.diagonal() + 1e-7))

    @cached_property
    def step(self) -> np.ndarray:
        own = self.expansion
        scores = own.targets[:, 0] - own.information @ own.start - self.ridge * own.start
        inverse = self._inverse(self.ridge + self.damping) if np.any(self.damping) else self.inverse
        return np.asarray(inverse @ scores)

    @cached_property
    def coefficients(self) -> np.ndarray:
        """A long step is shortened: from below, that of a log rate is e^x - 1 where x is due."""
        own, levels = self.expansion, self.expansion.is_level[self.expansion.lead :]
        if own.least_squares:
            return own.start + self.step
        lengths = np.where(levels, np.abs(self.step), self._reach()).clip(1)
        factors = (1 + np.log(lengths)) / lengths
        # Columns that stand in for each other must move together, or the step may lead downhill.
        kept = factors * self.step
        return own.start + (kept if self._gain(kept) > 0 else factors.min() * self.step)

    def _reach(self) -> float:
        """How far the step moves the numbers' predictor, out where it can overshoot."""
        own, regression, blocks = self.expansion, self.expansion.regression, self.expansion.blocks
        numbers = self.step * ~own.is_level[own.lead :]
        squares = numbers @ (own.information @ numbers + self.damping * numbers)
        bulk = REACH * np.sqrt(abs(squares) / own.weight)
        if not LIKELIHOODS[regression.likelihood].log_link:
            return float(bulk)
        moves = [
            numbers[span := regression.span(blocks, v)]
            @ _range(blocks, v, int(own.rows))[: span.stop - span.start]
            for v in regression.parents
            if not blocks.layout.levels[v]
        ]
        tails = [np.abs(each - np.median(each)).max() for each in moves]
        # Numbers that go together cancel in the bulk, and in the tails too.
        return float(np.clip(np.linalg.norm(tails), bulk, LONGEST_TAIL * bulk))

    def _gain(self, step: np.ndarray) -> float:
        curvature = self.expansion.information @ step + self.ridge * step
        return float((2 * self.step - step) @ curvature)

    @cached_property
    def regression(self) -> Regression:
        """With the coefficients as its start."""
        regression = self.expansion.regression
        widths = regression.widths(self.expansion.blocks)[1:]
        start = Start(widths=widths, coefficients=self.coefficients)
        return regression.changed(start=start)

    @cached_property
    def parameters(self) -> float:
        """Effective, with the sites' intercepts."""
        return self.expansion.sites + float(np.sum(self.inverse * self.expansion.information))

    @cached_property
    def dispersion(self) -> float:
        own = self.expansion
        if not own.least_squares:
            return prior_unit(own)
        residual = np.append(np.arange(own.lead) == 0, -self.coefficients)
        return max(residual @ own.gram @ residual, 1e-12) / max(own.rows - self.parameters, 1)

    def steps_beyond_noise(self) -> np.ndarray:
        """Per column, by how much the step is longer than noise could well make it."""
        noise = self.inverse @ self.expansion.noise(self.coefficients)
        errors = np.sqrt(np.abs(np.sum(noise * self.inverse, axis=1)))
        return np.asarray(np.abs(self.step) - JITTER * errors)

    def has_settled(self, tolerance: float) -> bool:
        """Part of the noise is new in each round, so steps never fall far below it."""
        own = self.expansion
        jitter = np.sum(self.inverse * own.noise(self.coefficients))
        allowed = tolerance * self.dispersion + (1 + tolerance) * jitter
        return own.least_squares or bool(self._gain(self.step) <= allowed)


def _range(blocks: Blocks, number: int, rows: int) -> np.ndarray:
    """A number's columns, from the far end of one tail to that of the other."""
    knots = blocks.knots[[number]]
    values = np.hstack([knots, LONG_TAIL * value_bounds(knots, rows)])
    return blocks.columns(values, rows, [number])


def prior_unit(expansion: Expansion) -> float:
    """The factor between a prior's precision and the information."""
    known = expansion.least_squares or LIKELIHOODS[expansion.regression.likelihood].unit_dispersion
    return 1.0 if known else expansion.squares / expansion.weight


def _owners(expansion: Expansion) -> np.ndarray:
    """The parent of each column, and -1 for a product."""
    regression = expansion.regression
    owners = np.repeat(np.array(regression.parents, int), regression.widths(expansion.blocks)[1:])
    return np.pad(owners, (0, len(expansion.information) - len(owners)), constant_values=-1)


def curve_ridge(expansion: Expansion) -> np.ndarray:
    """The search's weakest priors on curves and products, and none on the other columns."""
    owners = _owners(expansion)
    firsts = np.flatnonzero(np.diff(owners, prepend=-2))
    slots = np.arange(len(owners)) - np.repeat(firsts, np.diff(firsts, append=len(owners)))
    curves = curve_precisions(slots * ~expansion.blocks.nominal[owners])[-1]
    return np.where(owners < 0, 1 / PRODUCT_VARIANCES[-1], curves) * prior_unit(expansion)


def noise_ridge(expansion: Expansion) -> np.ndarray:
    """With this, noise adds no more error than sampling does, however alike the columns are."""
    noise = expansion.noise(np.zeros(len(expansion.information))).diagonal()
    return np.asarray(noise / 4 / prior_unit(expansion))


def solve(expansion: Expansion, model: Model) -> Solved:
    owners, levels = _owners(expansion), expansion.is_level[expansion.lead :]
    ridge, usual = np.zeros(len(owners)), curve_ridge(expansion)
    curves, factors = usual > 0, np.ones(len(owners))
    least = noise_ridge(expansion) * ~np.isin(owners, model.free)
    if not expansion.least_squares:
        # Noise can leave the score of a rare level with no root.
        restrained = (model.auxiliary | (levels & (least > 0))) & ~np.isin(owners, model.free)
        ridge = restrained * WEAK_PRECISION * prior_unit(expansion)
    if not model.auxiliary:
        return Solved(expansion, ridge)
    # With few events, noise can take all of a number's information, and the step would run off.
    lacking = LEAST_VARIANCE * expansion.weight - expansion.information.diagonal()
    noisy = bool(expansion.blocks.layout.blur) and not expansion.least_squares
    damping = lacking.clip(0) * ~levels * noisy
    groups = np.unique(owners, return_inverse=True)[1]
    # Each parent's curves are as smooth as the evidence says (MacKay 1992).
    for _ in range(SMOOTHING_STEPS * curves.any()):
        trial = Solved(expansion, np.where(curves, usual * factors, ridge) + least, damping)
        used = np.bincount(groups, curves * (1 - trial.ridge * trial.inverse.diagonal()))
        sizes = np.bincount(groups, usual * (expansion.start + trial.step) ** 2) / trial.dispersion
        factors = (used / sizes.clip(1e-12)).clip(*SMOOTHING_RANGE)[groups]
    return Solved(expansion, np.where(curves, usual * factors, ridge) + least, damping)


def _is_done(solved: Solved, model: Model) -> bool:
    if model.auxiliary or solved.expansion.least_squares:
        return solved.has_settled(SETTLED_AUXILIARY)
    free = np.isin(_owners(solved.expansion), model.free)
    return solved.has_settled(SETTLED) and all(solved.steps_beyond_noise()[free] < LAST_STEP)


def fit_models(
    blocks: Blocks,
    consortium: Consortium,
    models: Mapping[Key, Model],
    auxiliary_rounds: int = MOST_ROUNDS,
) -> Asking[dict[Key, Solved]]:
    """Step each model until it has settled, or the rounds are used up."""
    solved: dict = {}
    waiting = list(models)
    for number in range(1, MOST_ROUNDS + 1):
        if not waiting:
            break
        regressions = []
        for key in waiting:
            regression = solved[key].regression if key in solved else models[key].regression
            if (weights := models[key].weighted_by) in solved:
                regression = regression.changed(weighting=(solved[weights].regression,))
            regressions.append(regression.changed(rough=False))
        holders = [models[key].holders for key in waiting]
        expansions = yield from expand(blocks, consortium, regressions, holders)
        for key, expansion in zip(waiting, expansions, strict=True):
            solved[key] = solve(expansion, models[key])
        waiting = [
            key
            for key in waiting
            if (number < auxiliary_rounds or not models[key].auxiliary)
            and (models[key].weighted_by in waiting or not _is_done(solved[key], models[key]))
        ]
    return solved
