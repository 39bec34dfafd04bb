"""How far a sample is from normal, on the scale of the score."""

import math
from statistics import NormalDist

import numpy as np

CUTS = np.array([NormalDist().cdf(z) for z in (-2.4, -1.7, -1, -0.45, 0, 0.45, 1, 1.7, 2.4)])
DEGREES = len(CUTS) - 2  # of freedom, with the mean and the spread fitted
FEWEST_ROWS = 20


def departure_from_normal(sample: np.ndarray) -> float:
    """What a histogram gains over a normal density in 2 log likelihood, less its gain by chance."""
    rows = len(sample)
    if rows < FEWEST_ROWS or not (spread := sample.std()):
        return 0.0
    ordered = np.sort(sample)
    ends = np.append(np.flatnonzero(np.diff(ordered)), rows - 1)
    # Each distinct value stands mid-way through its ties, so rounding does not pass for shape.
    shares = (ends + 1 - np.diff(ends, prepend=-1) / 2) / rows
    cuts = CUTS[np.minimum(CUTS, 1 - CUTS) * rows >= 2]
    edges = (np.interp(cuts, shares, ordered[ends]) - sample.mean()) / spread
    normal = np.diff([0, *(math.erfc(-edge / math.sqrt(2)) / 2 for edge in edges), 1])
    seen = np.diff([0, *cuts, 1])
    return float(2 * rows * seen @ np.log(seen / np.maximum(normal, seen / 1e3)) - len(cuts) + 2)
