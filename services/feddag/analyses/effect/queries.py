"""The sums over patients who are weighted so that each arm stands for all of them."""

from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from pydantic import Field as Bounded
from pydantic import model_validator

from feddag.cohort.fields import counts, room_for, votes
from feddag.disclosure.columns import Kind
from feddag.disclosure.labels import label, numbered
from feddag.disclosure.noise import COUNT, FIGURE, Amount
from feddag.disclosure.products import pair_amount
from feddag.disclosure.terms import Sums, Tally, Terms, Votes
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, Query, SiteData
from feddag.models.blocks import Blocks
from feddag.models.influence_query import WEIGHT_DOUBT, by_patient
from feddag.models.likelihoods import LIKELIHOODS
from feddag.models.regression_design import Regression
from feddag.models.regression_rows import HEAVIEST, RegressionRows, reach_of
from feddag.models.site_columns import SiteColumns

# The propensities that part the bins: an arm's usual share over these, and the same for the other.
RARITIES = np.array([HEAVIEST, 6.0, 2.5, 1.5])
BINS = 2 * len(RARITIES) + 2
MOST_INTERVALS = 12
UNIT = Amount(0.7, 0.7)
# In patients' terms. Two runs that differ by one patient's arm show that patient in the regression,
# in the difference and in each arm's squares. With these, all together keep the bounds.
ARM_SQUARE, DIFFERENCE = 1.5, 1.25


class OverArms(Query):
    blocks: Blocks
    propensity: Regression
    """Of the exposure, which is its child."""
    share: float = Bounded(gt=0, lt=1)
    """Of the consortium's rows that are exposed."""

    @model_validator(mode="after")
    def _check_regressions(self) -> Self:
        for name in type(self).model_fields:
            if isinstance(each := getattr(self, name), Regression):
                each.check(self.blocks)
        return self

    def labels(self, count: int, *about: Regression) -> np.ndarray:
        """Covariates do not enter, so that runs which differ in them cannot be averaged."""
        layout, all_of = self.blocks.layout, (self.propensity, *about)
        whole = [label(self.phase), all_of[-1].condition(self.blocks)]
        return numbered(np.append(layout.labels[[r.child for r in all_of]], whole).sum(), count)


class Arms:
    """A site's eligible rows. All arrays run over all of its rows, and are 0 in the others."""

    def __init__(self, query: OverArms, site: SiteData) -> None:
        self.columns = SiteColumns.of(query.blocks, site)
        self._query, self._site = query, site
        self.rows = RegressionRows(query.propensity, self.columns)
        self.exposure = self.rows.values(query.propensity.child)
        self.shares = np.array([1 - query.share, query.share])

    @cached_property
    def eligible(self) -> int:
        """The rows with a known exposure, whether or not they hold the covariates."""
        own = self._query.propensity
        return RegressionRows(
            Regression(child=own.child, parents=(), within=own.within), self.columns
        ).count

    @cached_property
    def standing(self) -> np.ndarray:
        """For how many eligible rows each one with all covariates stands."""
        weights = self._site.protection.weights * self.rows.marks
        if self.rows.weighting is not None:
            weights[self.rows.marks] *= self.rows.weighting
        return np.asarray(weights * self.eligible / weights.sum())

    def weights(
        self, seen: RegressionRows, chance: RegressionRows | None = None
    ) -> np.ndarray | None:
        """[arm, row]: for the rows that are `seen`. None if they lack an arm."""
        marks = (seen.marks & self.rows.marks) * (self.exposure == np.arange(2)[:, None])
        if not marks.any(axis=1).all():
            return None
        rarity = self.rows.rarity() * (chance.rarity() if chance else 1)
        weights = marks * self.standing * rarity.clip(max=HEAVIEST)
        weights *= self.eligible / weights.sum(axis=1, keepdims=True)
        return np.asarray(weights.clip(max=HEAVIEST / self.shares[:, None]))

    def overlap_weights(self) -> np.ndarray:
        """Each row's chance of the other arm, over the usual (Li, Morgan and Zaslavsky 2018).

        They make the arms alike even where overlap is poor, and are 0 at a site with one arm.
        """
        weights, marks = np.zeros(len(self.exposure)), self.rows.marks
        if self.rows.count:
            other = 1 - self.exposure[marks].astype(int)
            weights[marks] = np.abs(self.rows.residuals()[marks]) / self.shares[other]
        return weights.clip(max=HEAVIEST)

    def reach(self, weights: np.ndarray) -> float:
        usual = self.shares @ weights
        return reach_of(usual[usual > 0])


def bin_edges(share: float) -> np.ndarray:
    return np.concatenate([[0], share / RARITIES, [share], 1 - (1 - share) / RARITIES[::-1], [1]])


class Propensities(OverArms):
    """Each arm's rows by their chance of exposure, at the sites that have both arms."""

    phase: ClassVar[str] = "propensities"

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return {"rows": counts(consortium, 2, BINS)}

    def answer(self, site: SiteData) -> Terms:
        arms, found = Arms(self, site), np.zeros((2, BINS))
        if arms.rows.count and np.ptp(exposure := arms.exposure[arms.rows.marks]):
            bins = np.digitize(arms.rows.means()[arms.rows.marks], bin_edges(self.share)[1:-1])
            np.add.at(found, (exposure.astype(int), bins), 1)
        return {"rows": Tally(found, self.labels(found.size).reshape(found.shape))}


def difference_amount(outcome: Regression, blocks: Blocks) -> Amount:
    """That of the exposure's product with the outcome, which the difference of the arms repeats."""
    layout, whole = blocks.layout, not outcome.condition(blocks)

    def kind(at: int) -> Kind:
        if not layout.levels[at]:
            return Kind.NUMBER if whole else Kind.THIN
        return Kind.DISTINCT if whole and layout.names[at] in layout.distinct else Kind.LEVEL

    return pair_amount(kind(outcome.child), kind(outcome.parents[0]))


class Means(OverArms):
    """The augmented inverse-probability-weighted means (Robins, Rotnitzky and Zhao 1994)."""

    phase: ClassVar[str] = "means"

    outcome: Regression
    """Its first parent is the exposure."""
    observed: Regression | None = None
    """Of whether a row has an outcome."""
    sharing: int = Bounded(ge=1)
    """The sites that have both arms, and so can size their share of the noise."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        """The totals' `difference` is the exposed arm's less the other's."""
        return {
            "rows": counts(consortium),
            "sites": votes(),
            "overall": Field.wide(),
            "difference": Field.wide(),
            "squares": Field.wide(3),
            "weights": Field.wide(2),
            "sizes": Field.wide(),
        }

    def answer(self, site: SiteData) -> Terms:
        arms = Arms(self, site)
        fit, labels = RegressionRows(self.outcome, arms.columns), self.labels(9, self.outcome)
        chance = RegressionRows(self.observed, arms.columns) if self.observed else None
        totals, squares, heaviness, size = np.zeros(2), np.zeros((2, 2)), np.zeros(2), 0.0
        flag = bool(self.blocks.layout.levels[self.outcome.child])
        if (weights := arms.weights(fit, chance)) is not None:
            effect, residuals = self.outcome.coefficients(self.blocks)[1], fit.residuals()
            expected = np.nan_to_num([fit.means(effect * (arm - arms.exposure)) for arm in (0, 1)])
            if not LIKELIHOODS[self.outcome.likelihood].least_squares:  # a log link runs far
                expected = expected.clip(max=max(2 * fit.outcome.values.max(), 1))
            means = expected @ arms.standing / arms.eligible
            parts = arms.standing * (expected - means[:, None]) + weights * residuals
            totals = arms.eligible * means + weights @ residuals
            parts = by_patient(site, arms.rows.marks, parts[:, arms.rows.marks])
            squares, heaviness = parts @ parts.T, np.square(weights).sum(axis=1)
            size = arms.reach(weights) * (1 if flag else residuals[fit.marks].std())
            size *= site.protection.repeats**0.5
        share, terms = np.sqrt(max(site.protection.sites / self.sharing, 1)), size / arms.shares
        amount, pairs = difference_amount(self.outcome, self.blocks), np.triu_indices(2)
        square_sizes = share * ARM_SQUARE * np.outer(terms, terms)[pairs]

        def noisy(
            values: object, at: int | slice, sizes: float | np.ndarray, amount: Amount
        ) -> Sums:
            return Sums(values, np.asarray(labels[at]), sizes, amount, self.phase)

        return {
            "rows": Tally(arms.eligible * (weights is not None), np.asarray(labels[0])),
            "sites": Votes(weights is not None),
            "overall": noisy(arms.shares @ totals, 1, share * size, COUNT),
            "difference": noisy(totals[1] - totals[0], 2, share * DIFFERENCE * terms.sum(), amount),
            "squares": noisy(squares[pairs], slice(3, 6), square_sizes, FIGURE),
            "weights": noisy(heaviness, slice(6, 8), WEIGHT_DOUBT * heaviness, UNIT),
            "sizes": noisy(size**2 / self.sharing, 8, WEIGHT_DOUBT * size**2 / self.sharing, UNIT),
        }


class LifeTable(Query):
    """Events and losses in coarse intervals, at each level of the exposure. No time leaves."""

    phase: ClassVar[str] = "life table"

    blocks: Blocks
    survival: Regression
    """Its first parent is the exposure."""
    step: float = Bounded(gt=0)
    intervals: int = Bounded(ge=1, le=MOST_INTERVALS)
    weighted: Propensities | None = None

    @model_validator(mode="after")
    def _check_regression(self) -> Self:
        self.survival.check(self.blocks)
        if not self.blocks.layout.variables[self.survival.child].event or not self.survival.parents:
            raise ValueError("not a time to event by an exposure")
        return self

    @property
    def _shape(self) -> tuple[int, ...]:
        """[events, losses, the share of the interval that those saw; level; interval and beyond]"""
        levels = max(int(self.blocks.layout.levels[self.survival.parents[0]]), 1)
        return 3, levels, self.intervals + 1

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return {"cells": Field(self._shape, HEAVIEST * room_for(consortium))}

    def answer(self, site: SiteData) -> Terms:
        survival, cells, reach = self.survival, np.zeros(self._shape), 1.0
        rows = RegressionRows(survival, SiteColumns.of(self.blocks, site))
        marks, weights = rows.marks, np.ones(site.table.rows)
        if self.weighted:
            arms = Arms(self.weighted, site)
            weights = arms.overlap_weights()
            reach = reach_of(weights[weights > 0]) if weights.any() else reach
        if rows.count:
            steps = (rows.values(survival.child)[marks] / self.step).clip(0, self.intervals + 1)
            interval = (np.ceil(steps) - 1).clip(0).astype(int)
            level = (rows.values(survival.parents[0])[marks] * (cells.shape[1] > 1)).astype(int)
            seen = (rows.outcome.censored == 0) & (interval < self.intervals)
            for cell, part in zip(cells, (seen, ~seen, ~seen * (steps - interval)), strict=True):
                np.add.at(cell, (level, interval), part * weights[marks])
        about = self.blocks.layout.labels[[survival.child, survival.parents[0]]]
        named = label(self.phase, self.step, bool(self.weighted)), survival.condition(self.blocks)
        labels = numbered(np.append(about, named).sum(), cells.size).reshape(cells.shape)
        return {"cells": Tally(cells, labels, reach)}
