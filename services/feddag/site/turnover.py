"""What it does to a table's counts, and to its order, when some patients leave and others come."""

import numpy as np

DRAWS = 64  # they give a standard deviation to about a tenth


def distance(shift: np.ndarray) -> int:
    """The fewest rows that can be behind a change of counts. An edit counts once."""
    return int(max(shift[shift > 0].sum(), -shift[shift < 0].sum()))


def by_chance(pools: list[np.ndarray], come: int, gone: int) -> np.ndarray:
    """[pool, draw]: the distance if rows drawn at random from each pool of counts come and go."""
    random, distances = np.random.default_rng(0), np.zeros((len(pools), DRAWS))
    for row, pool in zip(distances, pools, strict=True):
        drawn = random.multivariate_hypergeometric(pool[pool > 0], come + gone, DRAWS)
        row[:] = [distance(2 * random.multivariate_hypergeometric(d, come) - d) for d in drawn]
    return distances


def among_lookalikes(now: np.ndarray, then: np.ndarray, net: int) -> bool:
    """Whether `net` changed rows can be what is left of many patients, who mostly cancelled.

    Where all columns are coarse, a patient who comes can equal one who left. `now` and `then`
    are the hashes of the rows, in the files' order.
    """
    pool = np.unique(np.concatenate([now, then]), return_counts=True)[1]
    if net == 1 or 2 * len(pool) > len(now) or _start(now, then) is not None:
        return False
    if _start(now[::-1], then[::-1]) is not None:
        return False
    return bool(2 * net >= by_chance([pool], len(now), len(then)).min())


def window(now: np.ndarray, then: np.ndarray) -> int:
    """Count the patients of a rolling window, if rows left at one end and came at the other."""
    return max(_rolled(now, then), _rolled(now[::-1], then[::-1]))


def _rolled(now: np.ndarray, then: np.ndarray) -> int:
    gone, stayed = np.split(then, [_start(now, then) or 0])
    if not np.array_equal(stayed, now[: len(stayed)]):
        return 0
    come = now[len(stayed) :]
    # A row that left and came, and is like none of those that stayed, has only moved.
    moved = np.setdiff1d(np.intersect1d(gone, come), stayed)
    return max(len(gone), len(come)) - int(np.isin(come, moved).sum())


def _start(now: np.ndarray, then: np.ndarray) -> int | None:
    """Where the first quarter of `now` stands in `then`."""
    found = then.tobytes().find(now[: len(now) // 4].tobytes())
    return None if found < 0 else found // then.itemsize
