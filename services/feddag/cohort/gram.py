"""Sums of products of columns, gathered from a few rows at a time."""

from collections.abc import Iterable

import numpy as np


def centred_gram(
    parts: Iterable[tuple[np.ndarray, np.ndarray | None]], size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the Gram matrix of `size` columns about their means, and those means.

    A part is columns x rows, which this overwrites, and the rows' weights or None. Each is centred
    by itself and then merged (Chan, Golub and LeVeque 1979), so a large mean costs no digits.
    """
    gram, mean, seen = None, np.zeros(size), 0.0
    for columns, weights in parts:
        added = float(columns.shape[1] if weights is None else weights.sum())
        if not added > 0:
            continue
        shares = np.ones(columns.shape[1]) if weights is None else weights
        centre = columns @ (shares / added).astype(columns.dtype)
        columns -= centre[:, None]
        if weights is not None:
            columns *= np.sqrt(weights, dtype=columns.dtype)
        if gram is None:
            gram = (columns @ columns.T).astype(np.float64, copy=False)
        else:
            gram += np.outer(centre - mean, (centre - mean) * (seen * added / (seen + added)))
            gram += columns @ columns.T
        seen += added
        mean += (centre - mean) * (added / seen)
    return np.zeros((size, size)) if gram is None else gram, mean


def with_eigenvalues_above(gram: np.ndarray, floors: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Mend a Gram matrix whose columns with a floor have noise of about that size.

    With the `given` columns held fixed, no combination of them then varies by less. The noise
    could else pass for an exact relation.
    """
    noisy, plain, units = floors > 0, given & (floors == 0), np.sqrt(floors[floors > 0])
    if not noisy.any():
        return gram
    rest, cross = gram[np.ix_(plain, plain)], gram[np.ix_(plain, noisy)]
    rest = rest + np.diag(1e-8 * rest.diagonal() + 1e-6)
    left = gram[np.ix_(noisy, noisy)] - cross.T @ np.linalg.solve(rest, cross)
    values, vectors = np.linalg.eigh(left / np.outer(units, units))
    low = units[:, None] * vectors[:, values < 1]
    gram = gram.copy()
    gram[np.ix_(noisy, noisy)] += low * (1 - values[values < 1]) @ low.T
    return gram


def triangle(matrix: np.ndarray) -> np.ndarray:
    return matrix[~np.tri(len(matrix), k=-1, dtype=bool)]


def square(entries: np.ndarray) -> np.ndarray:
    """The symmetric matrix whose `triangle` this is."""
    size = int(np.sqrt(2 * len(entries)))
    matrix, upper = np.empty((size, size)), ~np.tri(size, k=-1, dtype=bool)
    matrix[upper] = matrix.T[upper] = entries
    return matrix
