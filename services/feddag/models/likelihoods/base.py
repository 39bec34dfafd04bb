"""What a likelihood must say, so that the one regression query can fit it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feddag.cohort.traits import Traits
from feddag.tables.schema import Variable


class Column(NamedTuple):
    """What the coordinator knows of a variable."""

    variable: Variable
    traits: Traits
    ordinal: bool


@dataclass(frozen=True)
class Outcome:
    """A child's rows at one site."""

    values: np.ndarray
    """In pooled standard deviations above `zero`, or the indices of levels."""
    scaled: np.ndarray
    """The same as the model sees them: centred, and perhaps ranked."""
    censored: np.ndarray
    """-1 where the true value is this or less, 1 where it is this or more, and else 0."""
    typical: float
    """The pooled mean of `values`."""
    weights: np.ndarray | None = None
    """With which a likelihood that has a `mean_function` fits its intercept."""


class Working(NamedTuple):
    """Per row, the log likelihood's derivative by the predictor, and minus its second derivative.

    Both may be off by one factor that is alike at all sites: the dispersion is estimated. Keep the
    weights' mean near 1 or below, or their sums may leave the range of a reply.
    """

    score: np.ndarray
    weight: np.ndarray


class Likelihood:
    name: str
    precedence: int = 1
    """Of the likelihoods that suit a column, it gets the highest."""
    least_squares: bool = False
    """The child's own columns enter the moments, so that one round gives the fit."""
    log_link: bool = False
    """Weights grow without bound with the predictor, so a step of Newton's can overshoot far."""
    unit_dispersion: bool = False
    """The variance of a score is its weight, and not merely in proportion to it."""

    def suits(self, column: Column) -> bool:
        raise NotImplementedError

    def working(self, outcome: Outcome, predictor: np.ndarray) -> Working:
        """Fit what the site keeps to itself, such as its intercept, and differentiate there."""
        raise NotImplementedError

    def mean_function(
        self, outcome: Outcome, predictor: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Fit the site's intercept, and return what any predictor then leads one to expect.

        That is the mean of `values`, or for least squares of `scaled`.
        """
        raise NotImplementedError

    def influence(
        self, outcome: Outcome, predictor: np.ndarray, working: Working, columns: np.ndarray
    ) -> np.ndarray:
        """Each row's part in the score of centred columns. Different rows' are independent."""
        return np.asarray(columns * working.score)

    def baseline_information(
        self, outcome: Outcome, predictor: np.ndarray, columns: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray | float:
        """What the site's own parameters take from the information, beyond an intercept's share.

        `columns` gives the model columns of some rows.
        """
        return 0.0
