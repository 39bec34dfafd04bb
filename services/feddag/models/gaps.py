"""Moments from incomplete rows, by expectation-maximisation under a normal working model.

Where cells are missing completely at random, the estimate is consistent whatever the columns'
real distribution. Where that depends on other cells, it is as good as the working model.
"""

import numpy as np

from feddag.models.kernel_gaps import expect

COMPLETION_SWEEPS = 4
EM_STEPS = 3  # few suffice, since they start from the pairwise estimate and take long strides
# Of a column whose variance is about 1. A working model from few rows can expect anything.
FARTHEST, FARTHEST_MEAN = 12.0, 2.0
MOST_MEAN_STEPS = 100  # about ten are taken, unless gaps hide most of what is known of a mean
SLOWEST_RATE = 0.75  # at which steps are taken to shrink (Aitken 1926)
LONGEST_STRIDE = 1.9  # with less than 2, EM still converges (Salakhutdinov and Roweis 2003)


def fill_gaps(columns: np.ndarray, precision: np.ndarray, spread: np.ndarray | None = None) -> None:
    """Fill the NaNs of centred `columns` with expectations, whose covariance `spread` gains."""
    missing = np.isnan(columns)
    columns[missing] = 0
    if not (gappy := np.flatnonzero(missing.any(axis=0))).size:
        return
    # Rows with the same gaps are solved together.
    packed = np.ascontiguousarray(np.packbits(missing.T[gappy], axis=1))
    _, first, which, repeats = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    patterns, rows = missing.T[gappy[first]], gappy[np.argsort(which)]
    cells, sizes = missing.T[rows], patterns.sum(axis=1)
    filled = columns.T[rows]
    pulls = (filled @ precision)[cells]
    work = np.zeros((3, sizes.max() + 1, sizes.max() + 1))
    lower = np.zeros((0, 0) if spread is None else precision.shape)
    gaps, starts = np.nonzero(patterns)[1].astype(np.uint32), np.append(0, np.cumsum(sizes))
    expect(np.ascontiguousarray(precision), gaps, starts, repeats, pulls, work, lower)
    filled[cells] = -pulls.clip(-FARTHEST, FARTHEST)
    columns.T[rows] = filled
    if spread is not None:
        spread += lower + np.tril(lower, -1).T


def mean_shift(
    precision: np.ndarray, spread: np.ndarray, total: np.ndarray, rows: int, held: np.ndarray
) -> np.ndarray:
    """From the means of the observed cells, which gaps may bias, to the likeliest means.

    `spread` and `total` are the summed covariance and the sum of the filled, centred rows. A shift
    of the means moves that sum by `spread @ precision` times as much, and the two must agree.
    """
    from scipy.sparse.linalg import LinearOperator, gmres

    def unexplained(shift: np.ndarray) -> np.ndarray:
        return np.asarray(rows * shift - held * (spread @ (precision @ shift)))

    system = LinearOperator(precision.shape, unexplained, dtype=float)
    shift = gmres(system, total * held, rtol=1e-10, restart=MOST_MEAN_STEPS, maxiter=1)[0]
    return np.asarray(shift.clip(-FARTHEST_MEAN, FARTHEST_MEAN))


def pairwise_covariance(gram: np.ndarray, pairs: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """Each entry from the rows that hold both cells; 0 where there are none."""
    return gram / np.maximum(pairs, 1)[np.ix_(owner, owner)]


def positive_definite(covariance: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """A positive definite matrix near `covariance`, whose `unknown` entries claim no dependence.

    They become what the known entries imply (Hastie, Tibshirani and Friedman 2009, 17.3.1).
    """
    if not unknown.any():
        return nearest_positive(covariance)
    covariance = covariance.copy()
    patterns, which = np.unique(unknown, axis=0, return_inverse=True)
    for _ in range(COMPLETION_SWEEPS):
        for index, gap in enumerate(patterns):
            if gap.any():
                own = np.ravel(which) == index
                rest = ~(gap | own)
                inner = invert(nearest_positive(covariance[np.ix_(rest, rest)]))
                implied = covariance[np.ix_(own, rest)] @ inner @ covariance[np.ix_(rest, gap)]
                covariance[np.ix_(own, gap)], covariance[np.ix_(gap, own)] = implied, implied.T
    return nearest_positive(covariance)


def nearest_positive(covariance: np.ndarray) -> np.ndarray:
    spread = np.sqrt(np.maximum(np.diag(covariance), 1e-9))
    values, vectors = np.linalg.eigh((covariance / np.outer(spread, spread)).clip(-1, 1))
    # Negative eigenvalues show how large the noise is, so none below that size is believed.
    values = np.maximum(values, max(-values.min(initial=0) / 2, 1e-9))
    return (vectors * values) @ vectors.T * np.outer(spread, spread)


def invert(covariance: np.ndarray) -> np.ndarray:
    return np.linalg.inv(covariance + np.diag(1e-8 * np.diag(covariance) + 1e-12))


def strides(shares: np.ndarray) -> np.ndarray:
    """An EM step goes about the share of the way that is observed, so it can be stretched."""
    return np.asarray(1 / shares.clip(1 / LONGEST_STRIDE, 1))


def extrapolated(
    gram: np.ndarray, earlier: np.ndarray, last: np.ndarray, slow: np.ndarray
) -> np.ndarray:
    """Add the steps still to come for the `slow` columns, if they shrink as the last two did."""
    rates = (last * earlier).sum(axis=1) / np.maximum((earlier**2).sum(axis=1), 1e-300)
    rates = rates.clip(0, SLOWEST_RATE) * slow
    rates = np.maximum.outer(rates, rates)
    return nearest_positive(gram + last * rates / (1 - rates))


def inflation(pairs: np.ndarray, rows: int) -> np.ndarray:
    """How much noisier each entry is than if no cell were missing."""
    return (rows / np.maximum(pairs, 1)).astype(np.float32)
