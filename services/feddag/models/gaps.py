"""Moments from incomplete rows, by expectation-maximisation under a normal working model.

Where cells are missing completely at random, the estimate is consistent whatever the columns'
real distribution. Where that depends on other cells, it is as good as the working model.
"""

import numpy as np

from feddag.kernels import entry

COMPLETION_SWEEPS = 4
EM_STEPS = 3  # few suffice, since they start from the pairwise estimate and take long strides
# Of a column whose variance is about 1. A working model from few rows can expect anything.
FARTHEST, FARTHEST_MEAN = 12.0, 2.0
SLOWEST_RATE = 0.75  # at which steps are taken to shrink (Aitken 1926)
LONGEST_STRIDE = 1.9  # with less than 2, EM still converges (Salakhutdinov and Roweis 2003)


def expected_gram(columns: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Fill the NaNs of centred `columns` with expectations, and return their summed covariance."""
    missing = np.isnan(columns)
    np.nan_to_num(columns, copy=False)
    covariance = np.zeros_like(precision)
    gappy = np.flatnonzero(missing.any(axis=0))
    pull = precision @ columns[:, gappy]
    # Rows with equally many gaps are solved together, and each distinct pattern only once.
    counts = missing[:, gappy].sum(axis=0)
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        for part in np.array_split(alike, 1 + len(alike) * count**2 // 2**21):
            gaps = np.nonzero(missing[:, gappy[part]].T)[1].reshape(len(part), count)
            patterns, which, repeats = np.unique(
                gaps, axis=0, return_inverse=True, return_counts=True
            )
            inverses = np.linalg.inv(precision[patterns[:, :, None], patterns[:, None, :]])
            filled = -np.einsum("rij,rj->ri", inverses[which.ravel()], pull[gaps, part[:, None]])
            columns[gaps, gappy[part, None]] = filled.clip(-FARTHEST, FARTHEST)
            _scatter(inverses * repeats[:, None, None], np.ascontiguousarray(patterns), covariance)
    return covariance


@entry
def _scatter(blocks: np.ndarray, places: np.ndarray, into: np.ndarray) -> None:
    for block in range(len(blocks)):
        for i in range(places.shape[1]):
            for j in range(places.shape[1]):
                into[places[block, i], places[block, j]] += blocks[block, i, j]


def mean_shift(
    precision: np.ndarray, spread: np.ndarray, total: np.ndarray, rows: int, held: np.ndarray
) -> np.ndarray:
    """From the means of the observed cells, which gaps may bias, to the likeliest means.

    `spread` and `total` are the summed covariance and the sum of the filled, centred rows.
    """
    information = (rows * precision - precision @ spread @ precision)[np.ix_(held, held)]
    shift = np.zeros(len(total))
    shift[held] = invert(information) @ (precision @ total)[held]
    return shift.clip(-FARTHEST_MEAN, FARTHEST_MEAN)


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
