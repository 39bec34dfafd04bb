"""Removing each subject's own level, without the bias of plain centring.

Subtracting a subject's mean over T steps also subtracts 1/T of every later value, so a variable's
noise comes to depend on its own past (Nickell's bias). That invents lagged edges. What centring
takes is the series' slowest movement. So the next slowest cosines are amplified to stand in for it,
by as much as cancels the bias at short distances in time.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

# Chosen on simulations with seeds under 1000.
WAVES = 3
PERSISTENCE = 0.6  # the share of an effect that is taken to be left one step later
RESTRAINT = 0.02  # amplifying costs precision


@dataclass(frozen=True, eq=False)
class Filter:
    """For series of one length. Products of filtered columns are x' M y."""

    waves: np.ndarray
    """Orthonormal cosines, a row each."""
    gains: np.ndarray
    """M's eigenvalue for each wave. It is 0 for a constant, and 1 for all the rest."""
    bias: float
    """The size of what M still mixes in from other steps, in rows."""

    def moment(self, power: int) -> float:
        """The trace of that power of M."""
        return float(self.waves.shape[1] - 1 + (self.gains**power - 1).sum())

    def apply(self, centred: np.ndarray) -> np.ndarray:
        return centred + (centred @ self.waves.T * (np.sqrt(self.gains) - 1)) @ self.waves


@lru_cache(maxsize=256)
def filter_for(length: int, ordered: bool) -> Filter:
    """Without lags, rows are not `ordered`, and plain centring has no bias."""
    count = min(WAVES, length - 1) * ordered
    angles = np.outer(np.arange(1, count + 1), np.arange(length) + 0.5) * np.pi / length
    waves = np.sqrt(2 / length) * np.cos(angles)
    if not count:
        return Filter(waves, np.ones(0), 0.0)
    distances = np.arange(1, min(length, 20))
    weights = PERSISTENCE ** (distances - 1)
    # The sums of M's diagonals: centring's share, and each wave's.
    taken = weights * (1 - distances / length)
    given = weights[:, None] * [(waves[:, k:] * waves[:, :-k]).sum(axis=1) for k in distances]
    extra = np.linalg.solve(given.T @ given + RESTRAINT * np.eye(count), given.T @ taken).clip(-1)
    return Filter(waves, 1 + extra, float(np.linalg.norm(given @ extra - taken)))


def by_length(subjects: np.ndarray) -> Iterator[np.ndarray]:
    """For rows sorted by subject, yield a subjects x steps array of rows for each length."""
    _, starts, lengths = np.unique(subjects, return_index=True, return_counts=True)
    for length in np.unique(lengths):
        yield starts[lengths == length, None] + np.arange(length)


def without_baselines(column: np.ndarray, subjects: np.ndarray, ordered: bool) -> np.ndarray:
    """Return the column with all subjects at the site's mean. Missing cells stay missing."""
    present, within = ~np.isnan(column), np.zeros(len(column))
    for rows in by_length(subjects):
        held = present[rows]
        # Taking a value of the series first leaves a constant one at exactly 0.
        values = np.where(held, column[rows] - np.fmax.reduce(column[rows], axis=1)[:, None], 0)
        values -= held * (values.sum(axis=1) / np.maximum(held.sum(axis=1), 1))[:, None]
        within[rows] = filter_for(rows.shape[1], ordered).apply(values)
    return np.where(present, within + column[present].sum() / max(present.sum(), 1), np.nan)
