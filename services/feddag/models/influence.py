"""Robust variances of a fit's scores, and whether the sites agree, from the sums of influences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feddag.disclosure.noise import FIGURE
from feddag.federation.asking import Asking, summed
from feddag.federation.interface import Consortium
from feddag.models.influence_query import SQUARE_SHARE, Directions, Influences, level_terms
from feddag.models.newton import Solved

USUAL_EXCESS = 1.0  # of a robust variance over the model's, as a share of that
NOISE_ALLOWED = 2.0  # standard deviations, by which noise may have shrunk a robust variance


@dataclass(frozen=True)
class Spread:
    """Of the scores in some directions."""

    expected: np.ndarray
    """Their variance if the model is true, and each row is a patient."""
    robust: np.ndarray
    """Their variance as the patients show it, with what their random weights add."""
    heterogeneity: np.ndarray | None
    """Cochran's Q of each, from the sites' scores at the common fit."""
    sites: np.ndarray | None
    """Those that it compares."""


def spreads(
    consortium: Consortium, asked: Sequence[tuple[Solved, Directions]]
) -> Asking[list[Spread]]:
    if not asked:
        return []
    query = Influences(
        blocks=asked[0][0].expansion.blocks,
        regressions=tuple(solved.regression for solved, _ in asked),
        directions=tuple(directions for _, directions in asked),
    )
    sums = yield from summed(query)
    return [
        _spread(sums[str(at)].astype(float), *each, consortium) for at, each in enumerate(asked)
    ]


def _spread(sums: np.ndarray, solved: Solved, asked: Directions, consortium: Consortium) -> Spread:
    own, combinations = solved.expansion, asked.combinations
    information = np.einsum("ij,ij->i", combinations @ own.information, combinations)
    expected = information * solved.dispersion
    robust = sums[0] * sandwich_factor(own.rows, solved.parameters, consortium)
    if own.blocks.layout.blur:
        sizes = level_terms(own.described[1:], combinations) + information / own.weight
        flag = own.is_level[0] or own.blocks.layout.variables[own.regression.child].event
        sizes *= 1 if flag else solved.dispersion * own.weight / own.rows
        sizes *= SQUARE_SHARE * consortium.rows / consortium.patients
        robust = guarded(robust, expected, sizes, consortium)
    if not asked.by_site:
        return Spread(expected, robust, None, None)
    _, weights, products, squares, sites = sums
    heterogeneity = (squares - products**2 / weights.clip(1e-300)).clip(0)
    return Spread(expected, robust, heterogeneity, np.rint(sites))


def guarded(
    robust: np.ndarray, expected: np.ndarray, sizes: np.ndarray, consortium: Consortium
) -> np.ndarray:
    """Where few patients bear on a variance, the noise on their squares is large against it.

    An excess over the `expected` one then counts only in part, and a shortfall only beyond what
    the noise can do, since it would fake certainty. `sizes` are those of the noise's terms.
    """
    noise = FIGURE.variance**0.5 * sizes
    plausible = np.square(USUAL_EXCESS * expected * (consortium.rows / consortium.patients) ** 2)
    excess = (robust - expected) * plausible / (plausible + noise**2).clip(1e-300)
    floor = np.minimum(expected, robust.clip(0) + NOISE_ALLOWED * noise)
    return np.where(robust > expected, expected + excess, floor)


def sandwich_factor(rows: float, parameters: float, consortium: Consortium) -> float:
    """For small samples, as in the robust and the clustered errors of Stata and statsmodels."""
    factor = rows / max(rows - parameters, 1)
    if consortium.subjects:
        factor *= (1 - 1 / rows) / max(1 - consortium.rows / consortium.patients / rows, 0.5)
    return factor
