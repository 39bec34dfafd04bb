"""The coordinator's half of a regression: any subset of its parents, fitted from its sums."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feddag.cohort.gram import square
from feddag.cohort.study import Study
from feddag.federation.asking import Asking, summed
from feddag.models.blocks import Blocks
from feddag.models.child import FamilyModel, Fit
from feddag.models.contributions import Contributions
from feddag.models.expansion import mend
from feddag.models.families import Family, Parents
from feddag.models.gram_score import GramScore, curve_precisions
from feddag.models.holders import Holders
from feddag.models.likelihoods import LIKELIHOODS
from feddag.models.priors import (
    BASES,
    LEVEL_RIDGE,
    PRODUCT_DECAY,
    PRODUCT_VARIANCES,
    PRODUCTS_PRICE,
    column_price,
)
from feddag.models.products import products_of
from feddag.models.regression_design import Regression
from feddag.models.regression_query import Regressions

# With so many rows, n log(1 - q / n) is -q: the Gaussian score then gives a Wald statistic.
WALD_ROWS = 1e10


class Regressed(FamilyModel):
    """Its terms are each parent's lead columns and its curves, then the groups of products."""

    def __init__(
        self,
        blocks: Blocks,
        regression: Regression,
        gram: np.ndarray,
        rows: float,
        design_effect: float,
    ) -> None:
        self.regression, self.design_effect = regression, design_effect
        self.patients = rows = rows / design_effect
        members = [regression.child, *regression.parents]
        widths, leads = regression.widths(blocks), blocks.lead_widths[members]
        crossed, firsts = products_of(blocks, regression.crossed), np.cumsum(widths) - widths
        is_level = np.repeat(blocks.nominal[members], widths)
        slots = (np.arange(widths.sum()) - np.repeat(firsts, widths)) * ~is_level
        exact = LIKELIHOODS[regression.likelihood].least_squares
        gram = gram / design_effect
        gram[0, 0] = gram[0, 0] if exact else WALD_ROWS
        gram[np.diag_indices(len(slots))] *= 1 + LEVEL_RIDGE * is_level
        curves = [np.maximum(widths.clip(max=most) - leads, 0)[1:] for most, _, _ in BASES]
        width = [
            np.concatenate(
                [leads[:1], np.ravel([leads[1:], each], "F"), crossed.sizes.clip(max=most)]
            )
            for each, (most, _, _) in zip(curves, BASES, strict=True)
        ]
        start = np.ravel([firsts[1:], (firsts + leads)[1:]], "F")
        start = np.concatenate([[0], start, len(slots) + np.cumsum(crossed.sizes) - crossed.sizes])
        decay = PRODUCT_DECAY ** (crossed.degrees - 2.0)
        products = [0 * decay, *(1 / (variance * decay) for variance in PRODUCT_VARIANCES)]
        ridge = np.hstack([curve_precisions(slots), products])
        score = GramScore.over(gram, rows if exact else WALD_ROWS, start, np.array(width), ridge)
        self._score = score.changed(column_price=column_price(rows))
        self._columns = leads[0] * leads[1:]
        self._slot = {parent: slot for slot, parent in enumerate(regression.parents)}
        self._groups = np.zeros((len(crossed.groups), len(regression.parents)), np.int32)
        for marks, group in zip(self._groups, crossed.groups, strict=True):
            marks[[self._slot[regression.crossed[member]] for member in group]] = 1

    def _marks(self, subsets: Sequence[Parents]) -> np.ndarray:
        marks = np.zeros((len(subsets), len(self._slot)), bool)
        for row, parents in zip(marks, subsets, strict=True):
            row[[self._slot[parent] for parent in parents]] = True
        return marks

    def _scores(self, lines: np.ndarray, curves: np.ndarray, crossed: np.ndarray) -> np.ndarray:
        """Each argument marks, per model, the parents that have such terms."""
        groups = ~crossed @ self._groups.T == 0
        terms = np.hstack([np.stack([lines, curves], 2).reshape(len(lines), -1), groups])
        order = 1 + np.argsort(~terms, axis=1, kind="stable")
        rows = np.column_stack([terms.sum(axis=1), order]).astype(np.int32)
        scores = self._score.packed(np.zeros(len(rows), np.int32), rows)[0]
        return np.asarray(scores + PRODUCTS_PRICE * groups.any(axis=1))

    def scores(self, subsets: Sequence[Parents], products: bool) -> np.ndarray:
        """With the prices of the coefficients, and none for edges."""
        marks = self._marks(subsets)
        return self._scores(marks, marks, marks & products)

    def gains(self) -> np.ndarray:
        """What each parent adds to all the others: a chi-square, net of the price of any curves."""
        size = len(self._slot)
        everyone, nobody = np.ones((size, size), bool), np.zeros((size, size), bool)
        others = ~np.eye(size, dtype=bool)
        options = [
            (others, others, nobody),
            (others, others, others),
            (everyone, others, nobody),
            (everyone, others, others),
            (everyone, ~others, nobody),
            (everyone, everyone, nobody),
            (everyone, everyone, everyone),
        ]
        scores = self._scores(*np.concatenate(options, axis=1)).reshape(len(options), size)
        line = self._columns * self._score.scorer.column_price
        return np.asarray(scores[:2].min(axis=0) - scores[2:].min(axis=0) + line)

    def fit(self, families: Sequence[Family]) -> list[Fit]:
        """Additive fits of the child on subsets of the parents, each in the regression's order."""
        terms = [
            (0, tuple(1 + 2 * self._slot[parent] + term for parent in parents for term in (0, 1)))
            for _, parents in families
        ]
        return [
            replace(fit, widths=fit.widths.reshape(-1, 2).sum(axis=1), patients=self.patients)
            for fit in self._score.fit(terms)
        ]


def regress(
    study: Study, blocks: Blocks, holders: Holders, regressions: Sequence[Regression]
) -> Asking[list[Regressed | None]]:
    """None stands for a regression that too few rows or sites hold."""
    consortium, found = study.consortium, dict.fromkeys(range(len(regressions)))
    rows = yield from holders.rows([(each.child, each.parents) for each in regressions])
    most = rows * consortium.max_columns / consortium.rows
    asked = [at for at, each in enumerate(regressions) if each.size(blocks) <= most[at]]
    if asked:
        listed = tuple(regressions[at] for at in asked)
        sharing = tuple(holders.sites((each.child, each.parents)) for each in listed)
        query = Regressions(blocks=blocks, regressions=listed, holders=sharing)
        sums, contributions = (yield from summed(query)), Contributions(blocks, consortium)
        for index, (at, totals) in enumerate(zip(asked, sums["totals"], strict=True)):
            (count, sites, squares, weight), gram = totals, square(sums[str(index)])
            exact = LIKELIHOODS[regressions[at].likelihood].least_squares
            enough = round(sites) >= consortium.floors.min_partners and count > sites + 1
            if not enough or not (exact or squares > 0 < weight):
                continue
            mend(gram, regressions[at], blocks, contributions, weight / count)
            gram *= 1 if exact else weight / squares
            effects = study.layout.design_effects[regressions[at].child, regressions[at].parents]
            effect = study.design_effect * float(effects.mean())
            found[at] = Regressed(blocks, regressions[at], gram, count - sites + 1, effect)
    return list(found.values())
