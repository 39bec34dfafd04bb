"""The coordinator half: how a run's budget buys one good covariance matrix.

Noise of one size drowns the small variances that strong effects leave. So rough releases come
first, and each makes the next one's rows rounder (the idea of CoinPress). On round rows the noise
is as small along every regression as it is across the columns.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feddag.cohort.private.queries import (
    BINS,
    LARGEST,
    OFF_DIAGONAL,
    ONE_PATIENT,
    PARTS,
    RADIUS,
    ClippedMoments,
    Histograms,
)
from feddag.federation.interface import Federation
from feddag.spec.run import RunSpec
from feddag.tables.schema import Variable

# Chosen on simulations with seeds under 1000.
HISTOGRAM_PARTS = 40
MOST_ZOOMS = 4
ROUGH_PARTS = (120, 180)
CLEAR = 3.5  # SDs of noise, for a count to be believed
NARROW = 4  # bins: a column that fills no more of them is looked at again, closer
OFFSET_DOUBT = 0.1  # the most variance that a site's error about its own means is taken to have


@dataclass(frozen=True)
class RoughMoments:
    """What the histograms say of one step's model columns."""

    mean: np.ndarray
    spread: np.ndarray
    counts: list[np.ndarray]
    """Per variable, the patients in each bin or at each level."""
    short: float
    long: float
    """The patients with too few usable rows for baselines to be removed, and with enough."""
    noise: float
    parts: int


@dataclass(frozen=True)
class NoisyMoments:
    """Moments of the model columns, with bounds at -1 and 1."""

    mean: np.ndarray
    covariance: np.ndarray
    patients: float
    """An estimate of how many had a usable row."""
    blur: np.ndarray
    """The noise in u' covariance v has variance (u' blur u) (v' blur v)."""


def ask_rough_moments(
    spec: RunSpec, federation: Federation, variables: Sequence[Variable]
) -> RoughMoments:
    """Find where each column's values lie within its bounds."""
    discrete = np.array([bool(variable.levels) for variable in variables])
    low, width = np.where(discrete, 0.0, -1.0), np.where(discrete, 1.0, 2 / BINS)
    spent = 0
    for _ in range(MOST_ZOOMS):
        spent += HISTOGRAM_PARTS
        query = Histograms(variables=tuple(variables), parts=HISTOGRAM_PARTS, low=low, width=width)
        noisy = federation.sum(query)["noisy"] / ONE_PATIENT
        *counts, (short, long) = np.split(noisy, np.cumsum(query.sizes)[:-1])
        noise = query.noise(spec) / ONE_PATIENT
        low, width = low.copy(), width.copy()
        for index in np.flatnonzero(~discrete):
            filled = np.flatnonzero(counts[index] > CLEAR * noise)
            # Thin bins may hide much of a column, which is then not narrow at all.
            most = counts[index][filled].sum() > 0.8 * (short + long)
            if len(filled) and most and filled[-1] - filled[0] < NARROW:
                low[index] += (filled[0] - 0.5) * width[index]
                width[index] *= (filled[-1] - filled[0] + 2) / BINS
        if np.array_equal(width, query.width):
            break
    blocks = [
        _level_moments(each, noise) if is_discrete else _bin_moments(each, noise, *bins)
        for each, is_discrete, *bins in zip(counts, discrete, query.low, query.width, strict=True)
    ]
    mean, spread = np.concatenate(blocks, axis=1)
    return RoughMoments(mean, spread, counts, short, long, noise, spent)


def _bin_moments(counts: np.ndarray, noise: float, low: float, width: float) -> np.ndarray:
    believed = np.where(counts > 2 * noise, counts, 0) if counts.max() > 3 * noise else None
    middles = low + width * (np.arange(BINS) + 0.5)
    mean = np.average(middles, weights=believed)
    variance = np.average((middles - mean) ** 2, weights=believed) + width**2 / 12
    return np.array([[mean], [math.sqrt(variance)]])


def _level_moments(counts: np.ndarray, noise: float) -> np.ndarray:
    shares = counts.clip(max(noise, 1)) / counts.clip(max(noise, 1)).sum()
    return np.array([shares[1:], np.sqrt(shares * (1 - shares))[1:]])


def release(
    spec: RunSpec,
    federation: Federation,
    variables: Sequence[Variable],
    first: RoughMoments,
    levelled: bool,
) -> NoisyMoments:
    """Spend the rest of the budget."""
    mean, colouring = (
        np.tile(first.mean, spec.lags + 1),
        np.diag(np.tile(first.spread, spec.lags + 1)),
    )
    centre, size = np.zeros_like(mean) if levelled else mean, len(mean)
    sizes = np.array([site.rows for site in federation.describe()])
    last = PARTS - first.parts - sum(ROUGH_PARTS)
    for parts in (*ROUGH_PARTS, last):
        constant = math.sqrt(1 + size / 10)
        radius = math.sqrt(constant**2 + _reach(size, final=parts == last))
        query = ClippedMoments(
            variables=tuple(variables),
            parts=parts,
            centre=centre,
            whitening=(np.linalg.inv(colouring) / radius).clip(-LARGEST, LARGEST),
            constant=constant / radius,
            levelled=levelled,
        )
        gram = np.zeros((size + 1, size + 1))
        total = federation.sum(query)
        gram[np.triu_indices(size + 1)] = total["noisy"] / query.weights
        gram = (gram + np.triu(gram, 1).T) * (radius / RADIUS) ** 2
        noise = query.noise(spec) / OFF_DIAGONAL * (radius / RADIUS) ** 2
        patients = float(np.clip(gram[0, 0] / constant**2, 1, sizes.sum()))
        patients = max(patients, noise)
        shift = gram[0, 1:] / constant / patients
        values, vectors = np.linalg.eigh(gram[1:, 1:] / patients - np.outer(shift, shift))
        error = noise / patients
        if not levelled:
            doubt = (query.offset_noise(spec) * radius / RADIUS / sizes) ** 2
            error = math.hypot(error, *(sizes / sizes.sum() * doubt.clip(max=OFFSET_DOUBT)))
        centre = (centre + colouring @ shift).clip(-2, 2)
        blur = error * colouring @ colouring.T
        # Noise moves an eigenvalue by up to 2 sqrt(size) times an entry's error.
        floor = max(error * math.sqrt(size), 1e-3 if parts != last else 1e-6)
        values = values.clip(floor) if parts == last else values.clip(0) + floor
        colouring = colouring @ vectors * np.sqrt(values)
    patients = min(patients, float(sizes.sum()))
    if not levelled:
        mean = centre + total["offsets"] / sizes.sum()
    return NoisyMoments(mean, colouring @ colouring.T, patients, blur)


def _reach(size: int, final: bool) -> float:
    """The squared length at which a round row is clipped. Rough releases can bear more bias."""
    spread = math.sqrt(2 * size)
    return size + 2 * spread + 6 if final else size + spread
