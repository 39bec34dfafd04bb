"""How much each patient moves a fit, from which come robust errors and the sites' agreement.

The coordinator names a few combinations of a regression's columns. Only their sums leave a site.
"""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from feddag.disclosure.columns import Block, Kind
from feddag.disclosure.labels import label, numbered
from feddag.disclosure.noise import FIGURE
from feddag.disclosure.terms import Computed, Sums, Term, Terms, Votes
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, SiteData, Value
from feddag.models.contributions import Contributions
from feddag.models.regression_query import OverRegressions
from feddag.models.regression_rows import RegressionRows
from feddag.models.site_columns import SiteColumns

# A patient who changes level has a square at either, so their sum moves by less than a whole one.
SQUARE_SHARE = 0.7
WEIGHT_DOUBT = 0.1  # of a site's weight in Cochran's Q, which a single patient hardly moves


class Directions(Value):
    combinations: np.ndarray
    """[direction, column of a parent]"""
    columns: np.ndarray
    """Per direction, the column that it is about: the others only adjust it."""
    by_site: bool = False


def by_patient(site: SiteData, rows: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Add up each patient's parts, whose last axis runs over the marked rows."""
    if site.patients.subjects is None:
        return parts
    subjects = np.unique(site.patients.subjects[rows], return_inverse=True)[1]
    return np.array([np.bincount(subjects, each) for each in parts])


class Influences(OverRegressions):
    phase: ClassVar[str] = "influences"

    directions: tuple[Directions, ...]

    @model_validator(mode="after")
    def _check_directions(self) -> Self:
        for regression, own in zip(self.regressions, self.directions, strict=True):
            size = regression.size(self.blocks) - regression.widths(self.blocks)[0]
            if own.combinations.shape != (len(own.columns), size):
                raise ValueError("not combinations of the regression's columns")
        return self

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        """Per direction: the summed squares; and the sums of w, w x, w x^2 and 1 over the sites."""
        return {
            str(at): Field.wide(5 if each.by_site else 1, len(each.columns))
            for at, each in enumerate(self.directions)
        }

    def answer(self, site: SiteData) -> Terms:
        return {str(at): self._term(at, site) for at in range(len(self.regressions))}

    def _term(self, at: int, site: SiteData) -> Term:
        regression, own, blocks = self.regressions[at], self.directions[at], self.blocks
        rows = RegressionRows(regression, SiteColumns.of(blocks, site))
        child, *parents = regression.described(blocks, Contributions(blocks, site.consortium))
        (scores, squares, information, usual), spread = np.zeros((4, len(own.columns))), 0.0
        if rows.count:
            combinations = np.pad(own.combinations, ((0, 0), (len(child.loadings), 0)))
            parts, information, working = rows.influence(combinations)
            parts = by_patient(site, rows.marks, parts)
            scores, squares = parts.sum(axis=1), np.square(parts).sum(axis=1)
            usual, spread = information / max(working.weight.sum(), 1), working.score.var()
        flag = child.kind == Kind.LEVEL or blocks.layout.variables[regression.child].event
        sizes = (level_terms(parents, own.combinations) + usual.clip(0)) * (1 if flag else spread)
        sizes *= site.protection.repeats
        about = np.concatenate([block.labels[: len(block.loadings)] for block in parents])
        labels = about[own.columns] + child.labels[0] + regression.condition(blocks)
        labels, form = numbered(labels + label("influence"), 3).T, blocks.form
        noisy = Sums(squares[None], labels[:1], SQUARE_SHARE * sizes, form=form)
        if not own.by_site:
            return noisy
        informs = rows.informs & (information > 1e-9) & (squares > 0)
        share = 0 if site.protection.exact else FIGURE.variance / site.protection.sites
        variances = np.where(informs, squares + share * sizes, np.inf)
        standardised = Sums(
            scores / variances**0.5, labels[1], (sizes / variances) ** 0.5, form=form
        )
        roots = information / variances**0.5
        roots_noisy = Sums(roots, labels[2], WEIGHT_DOUBT * roots, form=form)
        return Computed(_cochran, noisy, standardised, roots_noisy, Votes(informs))


def level_terms(parents: Sequence[Block], combinations: np.ndarray) -> np.ndarray:
    """The square of what one patient adds to each combination, through its levels."""
    ends = np.cumsum([len(block.loadings) for block in parents])[:-1]
    return sum(
        (
            np.square(part @ block.loadings).sum(axis=1)
            for block, part in zip(parents, np.split(combinations, ends, axis=1), strict=True)
            if block.kind >= Kind.LEVEL
        ),
        np.zeros(len(combinations)),
    )


def _cochran(
    squares: np.ndarray, standardised: np.ndarray, roots: np.ndarray, informs: np.ndarray
) -> np.ndarray:
    return np.vstack([squares, roots**2, roots * standardised, standardised**2, informs])
