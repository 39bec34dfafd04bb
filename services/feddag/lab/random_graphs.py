"""The random DAGs of the standard benchmark."""

import numpy as np


def random_dag(kind: str, size: int, degree: float, rng: np.random.Generator) -> np.ndarray:
    """Draw a skeleton of about `degree * size` edges and direct it along a random order."""
    skeleton = {"ER": _erdos_renyi, "SF": _barabasi_albert}[kind](size, degree, rng)
    # Shuffled, so that neither a hub nor a cause can be told from its column's position.
    shuffle, rank = rng.permutation(size), rng.permutation(size)
    return (skeleton | skeleton.T)[np.ix_(shuffle, shuffle)] & (rank[:, None] < rank)


def _erdos_renyi(size: int, degree: float, rng: np.random.Generator) -> np.ndarray:
    rows, columns = np.triu_indices(size, k=1)
    chosen = rng.choice(len(rows), min(round(degree * size), len(rows)), replace=False)
    skeleton = np.zeros((size, size), dtype=bool)
    skeleton[rows[chosen], columns[chosen]] = True
    return skeleton


def _barabasi_albert(size: int, degree: float, rng: np.random.Generator) -> np.ndarray:
    """Join each new variable to earlier ones, in proportion to the edges that they have."""
    skeleton = np.zeros((size, size), dtype=bool)
    appeal = np.ones(size)
    for node in range(1, size):
        # Rounding the running total honours a degree that is not a whole number.
        count = min(round(degree * (node + 1)) - round(degree * node), node)
        chosen = rng.choice(node, count, replace=False, p=appeal[:node] / appeal[:node].sum())
        skeleton[chosen, node] = True
        appeal[chosen] += 1
        appeal[node] = max(count, 1)
    return skeleton
