"""Rows that break a relation which all others obey, as a slip in a total does."""

import math
from collections.abc import Iterator

import numpy as np

from feddag.tables.parts import chunks

ORDINARY = 2.5  # standard deviations
# A total gives a row away with a correlation of the root of its leverage.
MOST_LEVERAGE = 0.1
SET_ASIDE = 0.5  # a row with less weight is left out of whatever cannot be weighted
PASSES = 3  # a large slip hides a smaller one
MOST_SUSPECT = 0.05  # of the rows: more than that make a relation of their own
COMPLETE_SHARES = (0.6, 0.3, 0.1)  # of the rows, for which relations among whole rows are checked


def weigh_slips(
    scores: np.ndarray, held: np.ndarray, allowed: np.ndarray, chosen: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows' weights, and marks on the columns in the relations that rows break.

    If some columns are `chosen`, a row is only as far off as one of them is from all the others.
    """
    weights, slipped = np.ones(scores.shape[1]), np.zeros(len(scores), bool)
    for part in visible(scores) if allowed.min() < math.inf else ():
        for members, among in _views(held[part]) if chosen is None or chosen[part].any() else ():
            # Many rows with the same gap are all off a relation, and must not be worn down.
            view, whole = scores[part][members][:, among], held[part][members][:, among].all()
            distances, precision = _distances(view, PASSES if whole else 1)
            if chosen is not None:
                concerned = chosen[part][members]
                apart = (precision[concerned] @ view).T ** 2 / precision.diagonal()[concerned]
                apart -= view[concerned].T ** 2  # a value that is merely far out is damped
                distances = np.minimum(distances, apart.max(axis=1, initial=0))
            with np.errstate(divide="ignore"):
                own = np.minimum(allowed[among] / distances, 1) ** 2
            weights[among] = np.minimum(weights[among], own)
            residuals = np.abs(precision @ view[:, own < SET_ASIDE]).T / precision.diagonal() ** 0.5
            largest = residuals.max(axis=1, keepdims=True)
            slipped[part][members] |= (residuals > 0.7 * largest).any(axis=0)
    return weights, slipped


def mend_slips(scores: np.ndarray, held: np.ndarray, beyond: np.ndarray) -> None:
    """A lone outlier that its row does not bear out gets the value that the row leads to expect."""
    if not (lone := np.flatnonzero(beyond.sum(axis=0) == 1)).size:
        return
    flawed = scores[:, beyond.any(axis=0)]
    precision = _precision(scores @ scores.T - flawed @ flawed.T, scores.shape[1])
    for row in lone.tolist():
        unknown = beyond[:, row] | ~held[:, row]
        pull = precision[np.ix_(unknown, ~unknown)] @ scores[~unknown, row]
        expected = -np.linalg.solve(precision[np.ix_(unknown, unknown)], pull)
        if abs(value := expected[beyond[unknown, row]].item()) <= ORDINARY:
            scores[beyond[:, row], row] = value


def visible(scores: np.ndarray) -> list[slice]:
    """Sets of columns. A site can see relations only among fewer of them than it has rows."""
    return list(chunks(len(scores), max(scores.shape[1] // 3, 1)))


def _precision(gram: np.ndarray, rows: int) -> np.ndarray:
    return np.linalg.inv(gram / rows + 1e-10 * np.eye(len(gram)))


def _views(held: np.ndarray) -> Iterator[tuple[slice | np.ndarray, slice | np.ndarray]]:
    """All columns and rows, then the best filled columns on the rows that hold them all."""
    yield slice(None), slice(None)
    if held.all():
        return
    order = np.argsort(-held.sum(axis=1), kind="stable")
    whole = np.logical_and.accumulate(held[order])
    rows = whole.sum(axis=1)
    roomy = rows >= 3 * np.arange(1, len(rows) + 1) + 10
    for size in {int((roomy & (rows >= s * held.shape[1])).sum()) for s in COMPLETE_SHARES}:
        if size > 1:
            yield order[:size], np.flatnonzero(whole[size - 1])


def _distances(scores: np.ndarray, passes: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's squared Mahalanobis distance, beyond what its values have one by one, and chance.

    Rows of high leverage are judged by the others alone, since a few slips would hide each other.
    Also returns the precision matrix of those others.
    """
    (size, rows), found = scores.shape, np.zeros(scores.shape[1])
    whole, total, usual = scores @ scores.T, scores.sum(axis=1), size + 6 * math.sqrt(2 * size)
    suspect = np.zeros(rows, bool)
    for _ in range(passes + 1):
        apart, left = scores[:, suspect], rows - int(suspect.sum())
        mean = (total - apart.sum(axis=1))[:, None] / left
        gram = whole - apart @ apart.T - left * mean * mean.T
        # A column whose few values those rows hold is no relation that they break.
        np.fill_diagonal(gram, np.maximum(gram.diagonal(), whole.diagonal() / 4))
        precision = _precision(gram, left)
        for part in chunks(rows):
            centred = scores[:, part] - mean
            found[part] = np.einsum("ij,ij->j", precision @ centred, centred)
        found[suspect] *= (left - size) / left  # what they would have within the sample
        more = suspect | (found > min(max(MOST_LEVERAGE * rows, usual), (size + rows) / 2))
        if not suspect.sum() < more.sum() <= MOST_SUSPECT * rows + 3:
            break
        suspect = more
    singly = np.einsum("ij,ij,i->j", scores, scores, left / gram.diagonal().clip(1e-9 * left))
    return (found - singly - (usual - size)).clip(0), precision
