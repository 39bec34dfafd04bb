"""Sampling and accounting, both by OpenDP.

Budgets are kept as rho, of zero-concentrated differential privacy, because rhos simply add up.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

LARGEST_RHO = 1e4  # not far beyond, OpenDP's conversion overflows


def noise_scale(sensitivity: float, rho: float) -> float:
    """The SD of the Gaussian noise that makes a sum of this L2 sensitivity cost `rho`."""
    return sensitivity / math.sqrt(2 * rho)


def gaussian(scale: float) -> Any:
    """OpenDP's exact discrete Gaussian on integer vectors. It cannot be seeded."""
    from opendp import domains, measurements, metrics, mod

    mod.enable_features("contrib")
    integers = domains.vector_domain(domains.atom_domain(T="i64"))
    return measurements.make_gaussian(integers, metrics.l2_distance(T="f64"), float(scale))


def with_noise(values: np.ndarray, scale: float) -> np.ndarray:
    return np.array(gaussian(scale)(values.astype(np.int64, casting="safe")), np.int64)


def epsilon_of(rho: float, delta: float) -> float:
    from opendp.combinators import make_zCDP_to_approxDP

    if rho <= 0:
        return 0.0
    if rho > LARGEST_RHO:  # Bun and Steinke (2016), proposition 1.3
        return rho + 2 * math.sqrt(-rho * math.log(delta))
    profile = make_zCDP_to_approxDP(gaussian(noise_scale(1, rho))).map(1.0)
    return float(profile.epsilon(delta))


@lru_cache(maxsize=64)
def rho_of(epsilon: float, delta: float) -> float:
    """The largest rho, to six digits, that gives (epsilon, delta)."""
    # The low end solves epsilon = rho + 2 sqrt(rho log(1 / delta)), a looser bound than OpenDP's.
    low = (math.sqrt(epsilon - math.log(delta)) - math.sqrt(-math.log(delta))) ** 2
    high = epsilon
    while high > low * (1 + 1e-6):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if epsilon_of(middle, delta) <= epsilon else (low, middle)
    return low
