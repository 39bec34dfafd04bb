"""Compiled expectations of a row's missing cells, given its other cells, under a normal model.

With P the precision matrix and m the row's gaps, their covariance is the inverse of P[m, m], and
their expectation is minus that times (P x)[m], where x has zeros for the gaps.
"""

import numpy as np

from feddag.kernels import entry, vectorised

SMALLEST_PIVOT = 1e-13  # of its diagonal entry; below this, rounding is all that is left


@vectorised
def _add_rows(
    target: np.ndarray, weights: np.ndarray, rows: np.ndarray, first: int, last: int, start: int
) -> None:
    """Add these of the weighted `rows`, from column `start`. Four at once save loads and stores."""
    end, blocked = start + len(target), last - (last - first) % 4
    for at in range(first, blocked, 4):
        a, b, c, d = weights[at], weights[at + 1], weights[at + 2], weights[at + 3]
        one, two = rows[at, start:end], rows[at + 1, start:end]
        three, four = rows[at + 2, start:end], rows[at + 3, start:end]
        for j in range(len(target)):
            target[j] += a * one[j] + b * two[j] + c * three[j] + d * four[j]
    for at in range(blocked, last):
        a, one = weights[at], rows[at, start:end]
        for j in range(len(target)):
            target[j] += a * one[j]


@vectorised
def _factor(precision: np.ndarray, gaps: np.ndarray, upper: np.ndarray, spare: np.ndarray) -> None:
    """The upper Cholesky factor of `precision` among the `gaps`."""
    for i in range(len(gaps)):
        source, row, later = precision[gaps[i]], upper[i, i : len(gaps)], gaps[i:]
        for j in range(len(row)):
            row[j] = source[later[j]]
        for earlier in range(i):
            spare[earlier] = -upper[earlier, i]
        _add_rows(row, spare, upper, 0, i, i)
        row[0] = max(row[0], SMALLEST_PIVOT * source[gaps[i]])
        scale = 1 / np.sqrt(row[0])
        for j in range(len(row)):
            row[j] *= scale


@vectorised
def _solve(upper: np.ndarray, values: np.ndarray) -> None:
    """In place: multiply `values` by the inverse of the matrix that has this factor."""
    size = len(values)
    for i in range(size):
        values[i] = value = values[i] / upper[i, i]
        row, later = upper[i, i + 1 : size], values[i + 1 :]
        for j in range(len(row)):
            later[j] -= value * row[j]
    for i in range(size - 1, -1, -1):
        value, row, later = values[i], upper[i, i + 1 : size], values[i + 1 :]
        for j in range(len(row)):
            value -= row[j] * later[j]
        values[i] = value / upper[i, i]


@vectorised
def _invert_factor(upper: np.ndarray, size: int, lower: np.ndarray, spare: np.ndarray) -> None:
    """The inverse of the factor's transpose. `lower` must hold zeros above its diagonal."""
    for i in range(size):
        lower[i, i] = 1 / upper[i, i]
        for earlier in range(i):
            lower[i, earlier], spare[earlier] = 0.0, -upper[earlier, i] * lower[i, i]
        for first in range(0, i, 16):  # a band of rows at a time, to leave out most of the zeros
            last = min(first + 16, i)
            _add_rows(lower[i, :last], spare, lower, first, last, 0)


@vectorised
def _add_inverse(
    lower: np.ndarray, gaps: np.ndarray, times: int, spare: np.ndarray, into: np.ndarray
) -> None:
    """Add to the lower triangle of `into`, so many `times`, the gaps' covariance."""
    for i in range(len(gaps)):
        weights, row, target = spare[0], spare[1, : i + 1], into[gaps[i]]
        for later in range(i, len(gaps)):
            weights[later] = times * lower[later, i]
        for j in range(len(row)):
            row[j] = 0.0
        _add_rows(row, weights, lower, i, len(gaps), 0)
        for j in range(len(row)):
            target[gaps[j]] += row[j]


@entry
def expect(
    precision: np.ndarray,
    gaps: np.ndarray,
    starts: np.ndarray,
    repeats: np.ndarray,
    pulls: np.ndarray,
    work: np.ndarray,
    covariance: np.ndarray,
) -> None:
    """Solve each row's `pulls` in place, and sum the lower triangle of a `covariance` that has one.

    `gaps` holds each distinct pattern in turn, from its `starts`, and `pulls` the `repeats` rows of
    each. `work` is three squares of zeros, each with room for the longest pattern and two rows.
    """
    upper, lower, spare, at = work[0], work[1], work[2], 0
    for pattern in range(len(repeats)):
        own = gaps[starts[pattern] : starts[pattern + 1]]
        _factor(precision, own, upper, spare[0])
        for _ in range(repeats[pattern]):
            _solve(upper, pulls[at : at + len(own)])
            at += len(own)
        if len(covariance):
            _invert_factor(upper, len(own), lower, spare[0])
            _add_inverse(lower, own, repeats[pattern], spare, covariance)
