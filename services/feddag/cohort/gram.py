"""Sums of products of columns, gathered from a few rows at a time."""

from collections.abc import Iterable

import numpy as np

CHUNK_ROWS = 4096  # rows handled at a time, which keeps copies small beside the table


def chunks(rows: int, size: int = CHUNK_ROWS) -> list[slice]:
    return [slice(start, start + size) for start in range(0, rows, size)]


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


def triangle(matrix: np.ndarray) -> np.ndarray:
    return matrix[~np.tri(len(matrix), k=-1, dtype=bool)]


def square(entries: np.ndarray) -> np.ndarray:
    """The symmetric matrix whose `triangle` this is."""
    size = int(np.sqrt(2 * len(entries)))
    matrix, upper = np.empty((size, size)), ~np.tri(size, k=-1, dtype=bool)
    matrix[upper] = matrix.T[upper] = entries
    return matrix
