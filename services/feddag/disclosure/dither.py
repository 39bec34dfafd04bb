"""Noise for training, whose steps are no sums: that of levels moves into their columns."""

import math

import numpy as np

from feddag.disclosure.columns import Kind
from feddag.disclosure.labels import label
from feddag.disclosure.noise import Amount
from feddag.disclosure.products import pair_amounts
from feddag.disclosure.protection import Protection

FEW_SITES = 5


def dither(
    protection: Protection, columns: np.ndarray, labels: np.ndarray, steps: np.ndarray
) -> None:
    """In place. `steps` is what a level adds to its column, and 0 for a number.

    Any sum of products of the columns then has about the noise that the Gram matrix would get.
    """
    if protection.exact or not (levels := np.flatnonzero(steps)).size:
        return
    centred = columns - columns.mean(axis=1, keepdims=True)
    # Along these, a column's sum with another moves by one patient's term. Two more patients
    # in the divisor keep a site's only case from turning into its opposite.
    squares = np.square(centred).sum(axis=1) + 2 * steps**2
    along = centred * (np.where(steps, steps, 1) / squares.clip(1))[:, None]
    (amounts,) = pair_amounts(np.array([Kind.LEVEL]), np.array([Kind.NUMBER, Kind.LEVEL]))
    # Against numbers, the fresh part is drawn for each patient instead.
    by_patient, amounts[0, 1] = amounts[0, 1], 0
    amount = Amount(*amounts[(steps != 0).astype(int)].T)
    shifts = protection.noise(0).draw("products", labels[levels, None] + labels, amount) @ along
    # Steps are not linear in the rows, so among a few sites one can be told from the others.
    shifts *= math.sqrt(min(protection.sites, FEW_SITES))
    for at, shift in zip(levels.tolist(), shifts, strict=True):
        own = protection.by_patient(label("dither", labels[at])) / math.sqrt(protection.patients)
        columns[at] += steps[at] * (shift + by_patient * own)
