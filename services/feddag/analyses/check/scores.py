"""Score tests of independence: does a variable add to another's fit on the given ones?

One regression serves all variables that are tested on the same rows against the same fit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from feddag.federation.asking import Asking
from feddag.federation.interface import Consortium
from feddag.models.expansion import Expansion
from feddag.models.influence import spreads
from feddag.models.influence_query import Directions
from feddag.models.newton import Solved, curve_ridge, noise_ridge

HELD_AT_ZERO = 1e15  # a prior's precision
ALIASED = 1e-6  # of a column's variance: if the given ones leave less, it has nothing to test
TESTED_CURVES = 2  # a U and an S
CURVES_SHARE = 0.2  # of a test's level, which is spent on departures that are not along a line


class Departure(NamedTuple):
    p: float
    strength: float


@dataclass(frozen=True, eq=False)
class Tested:
    expansion: Expansion
    candidates: Sequence[int]

    def _columns(self, candidate: int) -> np.ndarray:
        span = self.expansion.regression.span(self.expansion.blocks, candidate)
        return np.arange(span.start, span.stop)

    @cached_property
    def null(self) -> Solved:
        """The fit without the candidates. Its curves are only lightly restrained."""
        ridge = curve_ridge(self.expansion)
        ridge += noise_ridge(self.expansion) * (ridge > 0)
        ridge[np.concatenate(list(map(self._columns, self.candidates)))] = HELD_AT_ZERO
        return Solved(self.expansion, ridge)

    def _directions(self, candidate: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What the given variables leave of its columns, made orthonormal in turn.

        Also returns the column of each, and marks those that are no curves.
        """
        information, blocks = self.expansion.information, self.expansion.blocks
        lead, found, kept = blocks.lead_widths[candidate], list[np.ndarray](), []
        columns = self._columns(candidate)[: lead + TESTED_CURVES]
        for column in columns.tolist():
            direction = -self.null.inverse @ information[column]
            direction[column] += 1
            for earlier in found:
                direction -= earlier * (earlier @ information @ direction)
            if (size := direction @ information @ direction) > ALIASED * (
                information[column, column] + 1
            ):
                found.append(direction / np.sqrt(size))
                kept.append(column)
        own = np.array(kept, int)
        return np.reshape(found, (len(own), len(information))), own, own < columns[0] + lead

    @cached_property
    def _all(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        return list(map(self._directions, self.candidates))

    @property
    def directions(self) -> Directions:
        combinations, columns, _ = map(np.concatenate, zip(*self._all, strict=True))
        return Directions(combinations=combinations, columns=columns)

    @cached_property
    def _scores(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Per residual of the child, of variance 1: each column's score, and its noise."""
        own, null = self.expansion, self.null
        if not own.least_squares:
            fits, whitening = (own.start + null.step)[:, None], np.array([[null.dispersion**-0.5]])
        else:
            fits = null.inverse @ own.targets
            left = np.vstack([np.eye(own.lead), -fits])
            sizes, axes = np.linalg.eigh(left.T @ own.gram @ left)
            kept = sizes > ALIASED * own.gram.diagonal()[: own.lead].max()
            whitening = axes[:, kept] / np.sqrt(sizes[kept] / max(own.rows - null.parameters, 1))
        scores = own.targets - own.information @ fits
        return [(scores @ each, own.noise(fits @ each, each)) for each in whitening.T]

    def departures(self, ratios: np.ndarray) -> Iterator[Departure]:
        """`ratios` are those of each direction's variance to the model's."""
        at = 0
        for directions, _, lead in self._all:
            inflation = ratios[at : (at := at + len(lead))]
            line = self._test(directions[lead], inflation[lead])
            if lead.all():
                yield line
                continue
            curves = self._test(directions, inflation)
            yield min(
                line._replace(p=min(line.p / (1 - CURVES_SHARE), 1)),
                curves._replace(p=curves.p / CURVES_SHARE),
            )

    def _test(self, directions: np.ndarray, inflation: np.ndarray) -> Departure:
        if not (df := len(directions) * len(self._scores)):
            return Departure(1.0, 0.0)
        statistic = plain = 0.0
        for scores, noise in self._scores:
            own = directions @ scores
            covariance = np.diag(inflation) + directions @ noise @ directions.T
            statistic += own @ np.linalg.solve(covariance, own)
            plain += own @ own
        shared = self.expansion.rows * min(len(directions), len(self._scores))
        return Departure(float(chdtrc(df, statistic)), min(float(plain / shared), 1.0) ** 0.5)


def departures(consortium: Consortium, tested: Sequence[Tested]) -> Asking[list[list[Departure]]]:
    asked = [each for each in tested if len(each.directions.columns)]
    found = yield from spreads(consortium, [(each.null, each.directions) for each in asked])
    # Few patients can make either variance too small, but seldom both.
    ratios = {
        each: np.maximum(own.robust / own.expected, 1)
        for each, own in zip(asked, found, strict=True)
    }
    return [list(each.departures(ratios.get(each, np.ones(0)))) for each in tested]
