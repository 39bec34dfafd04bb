"""What the values of a column of numbers show of how they were recorded."""

from typing import NamedTuple

import numpy as np

from feddag.cohort.marginals import Marginals
from feddag.tables.patients import Patients

HEAP_SHARE = 0.02  # of a site's rows, at its lowest or highest value
# A count's zeros seldom outnumber its ones so many times; the rows at a limit nearly always do.
LIMIT_RATIO = 3.0
SKEWED = 0.3  # (high + low - 2 middle) / (high - low) at 2 SD: a log-normal with a CV of 32%
TAILED = 0.15
COARSE_ROWS = 5  # per distinct value
SHOWN_SHARE = 1 / 3  # of the rows, at sites that show a trait: a small site cannot show a heap


class Traits(NamedTuple):
    heaped_low: bool = False
    """Many rows share the lowest value."""
    heaped_high: bool = False
    limited: bool = False
    """A heap towers over the next value: a cap, a detection limit or a mass at zero."""
    tied: bool = False
    """Some values repeat, as rounded ones do."""
    positive: bool = False
    coarse: bool = False
    """Most values repeat many times."""
    skewed: bool = False
    tailed: bool = False
    """The upper tail is the longer one, if only mildly."""
    levelled: bool = False
    """It had levels or a heap, until each subject's baseline was taken off."""

    @property
    def point_mass(self) -> bool:
        """Or many of them, as in a count that is too large to have zeros."""
        return self.heaped_low or self.heaped_high or self.levelled or (self.coarse and self.tailed)


SITE_TRAITS = Traits._fields.index("skewed")  # the others are not for a site to say


def heaps(own: Marginals) -> np.ndarray:
    """[variable, end]: whether many of the site's rows share the lowest value, and the highest."""
    return own.ends[:, :, 0] >= np.maximum(HEAP_SHARE * own.rows, 1)[:, None]


def limits(own: Marginals) -> np.ndarray:
    """[variable, end]: whether that heap is a limit."""
    return heaps(own) & (own.ends[:, :, 0] > LIMIT_RATIO * own.ends[:, :, 1])


def site_traits(own: Marginals, positive: np.ndarray) -> np.ndarray:
    """[variable, trait]: those that this site's values show."""
    shown = *heaps(own).T, limits(own).any(axis=1), own.distinct < own.rows, positive
    return np.column_stack([*shown, COARSE_ROWS * own.distinct < own.rows])


def pooled_traits(
    shares: np.ndarray, quantiles: np.ndarray, levelled: list[bool]
) -> tuple[Traits, ...]:
    """From the share of the rows whose sites show each trait, and the pooled quantiles."""
    low, middle, high = quantiles[:, [0, quantiles.shape[1] // 2, -1]].T
    skew, spread = high + low - 2 * middle, high - low
    pooled = np.abs(skew) > SKEWED * spread, skew > TAILED * spread, levelled
    return tuple(Traits(*row) for row in np.column_stack([shares > SHOWN_SHARE, *pooled]).tolist())


def same_patient_products(values: np.ndarray, patients: Patients) -> np.ndarray:
    """Per variable, the summed products of standardised values over pairs of one patient's rows.

    Over the number of rows, this is the intraclass correlation times a row's mean number of mates.
    """
    products = np.zeros(len(values))
    if patients.subjects is None:
        return products
    for index, column in enumerate(values):
        held = ~np.isnan(column)
        if held.any() and (spread := column[held].std()):
            scores = (column[held] - column[held].mean()) / spread
            totals = np.bincount(patients.subjects[held], scores)
            products[index] = totals @ totals - len(scores)
    return products


def same_patient_pairs(patients: Patients) -> int:
    """The ordered pairs of rows that belong to one patient."""
    sizes = np.bincount(() if patients.subjects is None else patients.subjects)
    return int(sizes @ (sizes - 1))
