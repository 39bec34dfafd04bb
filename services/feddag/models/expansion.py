"""A regression's total, read as a quadratic expansion of its log likelihood, with its noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from feddag.cohort.gram import square
from feddag.disclosure.columns import Block, Kind
from feddag.disclosure.products import VARIANCES
from feddag.federation.asking import Asking, summed
from feddag.federation.interface import Consortium
from feddag.models.blocks import Blocks
from feddag.models.contributions import Contributions, mended, with_variances
from feddag.models.gaps import nearest_positive
from feddag.models.likelihoods import LIKELIHOODS
from feddag.models.regression_design import Regression
from feddag.models.regression_query import Holdings, Regressions
from feddag.models.regression_rows import LEAST_WEIGHT


def mend(
    gram: np.ndarray,
    regression: Regression,
    blocks: Blocks,
    contributions: Contributions,
    weight: float,
) -> None:
    """In place, so that noise passes for no exact relation. `weight` is a row's mean one."""
    if not blocks.layout.blur:
        return
    described = regression.described(blocks, contributions)
    exact = LIKELIHOODS[regression.likelihood].least_squares
    unit, first = (1.0, 0) if exact else (max(weight, LEAST_WEIGHT), 1)
    subset = bool(regression.condition(blocks))
    # Where a fit is nearly separated, the noise on a level's count can exceed a number's weight.
    noisy = subset or (not exact and any(block.kind for block in described[first:]))
    own = with_variances(gram[first:, first:], described[first:], unit, subset)
    own = nearest_positive(own) if noisy else own
    gram[first:, first:] = mended(own, described[first:], unit)


@dataclass(frozen=True, eq=False)
class Expansion:
    """The first `lead` columns of `gram` are the child's, and the others the parents'."""

    regression: Regression
    blocks: Blocks
    described: Sequence[Block]
    gram: np.ndarray
    """Less each site's means. With a likelihood, it is laid out as least squares would have it."""
    rows: float
    sites: int
    squares: float
    weight: float
    """The sums of the rows' squared scores and of their weights."""

    @property
    def least_squares(self) -> bool:
        return LIKELIHOODS[self.regression.likelihood].least_squares

    @property
    def lead(self) -> int:
        return len(self.described[0].loadings)

    @property
    def information(self) -> np.ndarray:
        return self.gram[self.lead :, self.lead :]

    @property
    def targets(self) -> np.ndarray:
        """[column, child's column]: what the information times the best coefficients equals."""
        return self.gram[self.lead :, : self.lead]

    @cached_property
    def start(self) -> np.ndarray:
        return self.regression.coefficients(self.blocks)[self.lead :]

    @cached_property
    def is_level(self) -> np.ndarray:
        return np.concatenate([[b.kind >= Kind.LEVEL] * len(b.loadings) for b in self.described])

    @cached_property
    def terms(self) -> np.ndarray:
        """What one patient adds to the square of any combination of the columns of levels."""
        whole, at = np.zeros_like(self.gram), 0
        for block in self.described:
            own = slice(at, at := at + len(block.loadings))
            whole[own, own] = block.loadings @ block.loadings.T
        return np.asarray(whole * np.outer(self.is_level, self.is_level))

    @cached_property
    def _spreads(self) -> np.ndarray:
        """The same for the numbers, whose noise follows their covariance.

        Two variables' curves share only what goes with their lines.
        """
        lines, own, at = np.eye(len(self.gram)), np.eye(len(self.gram), dtype=bool), 0
        for block in self.described:
            span = slice(first := at, at := at + len(block.loadings))
            if block.number:
                own[span, span], lines[span, span] = True, 0
                lines[span, first] = self.gram[span, first] / max(self.gram[first, first], 1e-9)
                lines[first, first] = 1
        covariance = np.where(own, self.gram, lines @ self.gram @ lines.T) / self.weight
        sizes = np.concatenate([np.linalg.norm(b.loadings, axis=1) for b in self.described])
        sizes *= ~self.is_level
        return np.asarray(covariance * np.outer(sizes, sizes))

    @cached_property
    def _by_kind(self) -> dict[Kind, np.ndarray]:
        """The spreads and the terms, by the kind of their noise."""
        subset = bool(self.regression.condition(self.blocks))
        distinct = np.repeat(
            [block.kind_of_draws(subset) == Kind.DISTINCT for block in self.described],
            [len(block.loadings) for block in self.described],
        )
        return {
            Kind.THIN if subset else Kind.NUMBER: self._spreads,
            Kind.LEVEL: self.terms * ~distinct,
            Kind.DISTINCT: self.terms * distinct,
        }

    def _score_sizes(self, coefficients: np.ndarray, child: np.ndarray) -> list[float]:
        """The square of what a patient adds to the score, through each of those kinds."""
        if self.least_squares or self.is_level[0]:
            residual = np.append(child, -coefficients * self.least_squares)
            return [residual @ each @ residual for each in self._by_kind.values()]
        repeats = float(np.square(child @ self.described[0].loadings).sum())
        usual = max(self.squares / self.rows, self.weight / self.rows, LEAST_WEIGHT)
        return [repeats * usual, 0.0, 0.0]

    def noise(self, coefficients: np.ndarray, child: np.ndarray | None = None) -> np.ndarray:
        """The covariance that the noise on entries adds to the parents' scores at a fit.

        `child` combines the child's columns; by default, it is the first. This leaves out the
        rows' random weights, which a robust variance shows by itself.
        """
        if not self.blocks.layout.blur:
            return np.zeros_like(self.information)
        child = np.eye(self.lead)[0] if child is None else child
        kinds = list(self._by_kind)
        factors = VARIANCES[np.ix_(kinds, kinds)] @ self._score_sizes(coefficients, child)
        whole = np.tensordot(factors, list(self._by_kind.values()), 1)
        return np.asarray(whole[self.lead :, self.lead :])


class Holding(NamedTuple):
    """What stands behind a regression. The counts have noise, unless they are of all rows."""

    rows: int
    patients: int
    holders: int
    """The sites that have its columns."""
    sites: int
    """Those that have rows with all of them."""
    informing: int
    """Those at which the child and the first parent vary."""

    def most_columns(self, consortium: Consortium) -> int:
        """That its sums may have."""
        if self.informing < consortium.floors.min_partners:
            return 0
        return min(self.rows * consortium.max_columns // consortium.rows, self.rows - self.sites)


def holdings(
    blocks: Blocks, consortium: Consortium, regressions: Sequence[Regression]
) -> Asking[list[Holding]]:
    sums = yield from summed(Holdings(blocks=blocks, regressions=tuple(regressions)))
    rows, patients = sums["rows"], sums["patients" if consortium.subjects else "rows"]
    counts = (rows.clip(0, consortium.rows), patients.clip(0, consortium.patients))
    figures = np.rint([*counts, sums["holders"], sums["sites"], sums["informing"]]).astype(int)
    figures[:2] *= figures[3] > 0
    return [Holding(*each) for each in figures.T.tolist()]


def expand(
    blocks: Blocks,
    consortium: Consortium,
    regressions: Sequence[Regression],
    holders: Sequence[int],
) -> Asking[list[Expansion]]:
    """Each regression at its start. `holdings` must have shown that enough stands behind it."""
    query = Regressions(blocks=blocks, regressions=tuple(regressions), holders=tuple(holders))
    sums = yield from summed(query)
    contributions, found = Contributions(blocks, consortium), []
    for at, (regression, totals) in enumerate(zip(regressions, sums["totals"], strict=True)):
        rows, sites, squares, weight = totals.tolist()
        gram, start, rows = square(sums[str(at)]), regression.coefficients(blocks), max(rows, 1)
        exact = LIKELIHOODS[regression.likelihood].least_squares
        scores = gram[0] - gram @ start
        mend(gram, regression, blocks, contributions, weight / rows)
        if not exact:  # mending the information must not move the root of the scores
            gram[0, 1:] = gram[1:, 0] = (scores + gram @ start)[1:]
        least = 1.0 if blocks.layout.blur else 1e-12  # noise can take a few events' sums below 0
        squares, weight = (rows, rows) if exact else (max(squares, least), max(weight, least))
        described = regression.described(blocks, contributions)
        found.append(
            Expansion(regression, blocks, described, gram, rows, round(sites), squares, weight)
        )
    return found
