"""The best reading of a secret from its clues, judged on seeds that the reader has not seen.

A reader learns how each clue depends on the secret from runs of its own with exact totals, or from
other runs like the one it reads. Those also show how the clues' errors go together. Its reading is
the posterior mean under normal errors, which for linear clues is generalised least squares.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import stats

from benchmarks.disclosure.clues import Clues, Label

FOLDS = 4
FEWEST = 12  # readings that must have a clue before its curve is fitted
CHANCE = 0.01  # that any clue is taken which does not depend on the secret
WAVES = 4  # beside a line and a square: the first curves of the moments
GRID = 41
MOST_CLUES = (1, 8, 30, 100)
SHRINKAGES = (0.02, 0.2, 0.6)  # of the errors' correlations


class Case(NamedTuple):
    """One secret of one planted patient."""

    seed: int
    truth: float
    clues: Clues


@dataclass(frozen=True)
class Reading:
    truths: np.ndarray
    guesses: np.ndarray
    telling: tuple[Label, ...] = ()
    """The clues that say most."""

    @property
    def score(self) -> float:
        """The correlation with the truth, or for a flag the area under the curve."""
        if set(self.truths) == {0, 1}:
            held, lacking = self.guesses[self.truths == 1], self.guesses[self.truths == 0]
            return float(np.sign(np.subtract.outer(held, lacking)).mean() + 1) / 2
        return float(np.corrcoef(self.truths, self.guesses)[0, 1]) if np.ptp(self.guesses) else 0.0


def best_reading(cases: Sequence[Case], rehearsed: Sequence[Case] = ()) -> Reading:
    """The best of several readers, which errs on the side of too high a score.

    `rehearsed` are cases of other seeds, with exact totals.
    """
    counts = Counter(label for case in cases for label in case.clues)
    labels = [label for label, count in counts.items() if count >= FEWEST]
    truths, clues = _arrays(cases, labels)
    grid = np.quantile(truths, (np.arange(GRID) + 0.5) / GRID, method="nearest")
    folds = np.unique([case.seed for case in cases], return_inverse=True)[1] % FOLDS
    taught = [_curves(grid, *_arrays(rehearsed, labels))] if rehearsed else []
    guesses = np.zeros((len(taught) + 1, len(MOST_CLUES) * len(SHRINKAGES), len(cases)))
    telling: list[np.ndarray] = []
    for fold in range(FOLDS):
        seen, telling = folds != fold, []
        for at, curves in enumerate([*taught, _curves(grid, truths[seen], clues[seen])]):
            errors = clues[seen] - _basis(grid, truths[seen]) @ curves
            guesses[at][:, ~seen], order = _guess(grid, curves, errors, clues[~seen])
            telling.append(order[:3])
    readings = [
        Reading(truths, guess, tuple(labels[at] for at in order))
        for group, order in zip(guesses, telling, strict=True)
        for guess in group
    ]
    # Where even exact totals say little, few cases are not enough to learn from.
    readings += [
        Reading(truths, np.nan_to_num(guess), (label,))
        for label, guess in zip(labels, clues.T, strict=True)
        if label.is_estimate
    ]
    return max(readings, key=lambda reading: reading.score)


def _arrays(cases: Sequence[Case], labels: Sequence[Label]) -> tuple[np.ndarray, np.ndarray]:
    clues = [[case.clues.get(label, np.nan) for label in labels] for case in cases]
    return np.array([case.truth for case in cases]), np.array(clues)


def _basis(grid: np.ndarray, values: np.ndarray) -> np.ndarray:
    """[value, function]: no more functions than the secret has values."""
    scores = (values - grid.mean()) / grid.std()
    angles = np.pi * (scores.clip(-2.5, 2.5) + 2.5) / 5
    functions = [scores**0, scores, scores**2, *np.cos(np.outer(2 + np.arange(WAVES), angles))]
    return np.array(functions[: len(set(grid))]).T


def _curves(grid: np.ndarray, truths: np.ndarray, clues: np.ndarray) -> np.ndarray:
    """[function, clue]: a line, or a curve if that clearly fits better. NaN if neither shows."""
    basis = _basis(grid, truths)
    curves = np.full((basis.shape[1], clues.shape[1]), np.nan)
    patterns, which = np.unique(~np.isnan(clues), axis=1, return_inverse=True)
    for at, held in enumerate(patterns.T):
        if (rows := held.sum()) < FEWEST:
            continue
        chosen = np.flatnonzero(which.ravel() == at)
        values = clues[np.ix_(held, chosen)]
        left, used = values.var(axis=0) + 1e-300, np.ones(len(chosen))
        for size in sorted({2, min(3, len(curves)), len(curves)}):
            fit = np.linalg.lstsq(basis[held, :size], values)[0]
            now = (values - basis[held, :size] @ fit).var(axis=0) + 1e-12 * values.var(axis=0)
            ratio = (left - now) / (now + 1e-300) * (rows - size) / (size - used)
            # Once a clue is known to tell, a bend needs less evidence.
            chance = np.where(used > 1, CHANCE, CHANCE / clues.shape[1])
            better = stats.f.sf(ratio, size - used, rows - size) < chance
            better &= np.ptp(values, axis=0) > 1e-9 * np.abs(values).max(axis=0)
            curves[:, chosen[better]] = np.pad(fit[:, better], ((0, len(curves) - size), (0, 0)))
            left[better], used[better] = now[better], size
    return curves


def _guess(
    grid: np.ndarray, curves: np.ndarray, errors: np.ndarray, clues: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each reader's guesses, and the clues that they used, best first."""
    usable = np.flatnonzero((~np.isnan(errors)).sum(axis=0) >= FEWEST)
    expected = _basis(grid, grid) @ curves[:, usable] + np.nanmean(errors[:, usable], axis=0)
    errors = errors[:, usable] - np.nanmean(errors[:, usable], axis=0)
    spread = np.nanstd(errors, axis=0) + 1e-6 * expected.std(axis=0)
    held = np.mean(~np.isnan(errors), axis=0)
    order = np.argsort(-expected.std(axis=0) / spread * np.sqrt(held))[: max(MOST_CLUES)]
    expected, errors = expected[:, order] / spread[order], errors[:, order] / spread[order]
    errors = np.nan_to_num(errors) / np.sqrt(held[order] * len(errors))
    correlation, clues = errors.T @ errors, clues[:, usable[order]] / spread[order]
    guesses = np.full((len(MOST_CLUES) * len(SHRINKAGES), len(clues)), grid.mean())
    patterns, which = np.unique(~np.isnan(clues), axis=0, return_inverse=True)
    for at, pattern in enumerate(patterns):
        for guess, (most, shrinkage) in zip(guesses, product(MOST_CLUES, SHRINKAGES), strict=True):
            own, alike = np.flatnonzero(pattern)[:most], which.ravel() == at
            shrunk = (1 - shrinkage) * correlation[np.ix_(own, own)] + shrinkage * np.eye(len(own))
            signal = expected[:, own] - (centre := expected[:, own].mean(axis=0))
            weights = np.linalg.solve(shrunk, signal.T)
            logs = (clues[alike][:, own] - centre) @ weights - (signal.T * weights).sum(axis=0) / 2
            posterior = np.exp(logs - logs.max(axis=1, keepdims=True))
            guess[alike] = posterior @ grid / posterior.sum(axis=1)
    return guesses, usable[order]
