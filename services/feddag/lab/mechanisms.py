"""How a simulated variable depends on its parents: the functions of Gao et al. (2023).

Each function is drawn and applied in one step, to all the rows that share it. What it draws never
depends on the number of rows, so one seed gives one model at any sample size.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

MLP_UNITS = 100
# The features' kernel is then within about 1 / sqrt(256) = 0.06 of the RBF kernel.
FOURIER_FEATURES = 256
# Squares of squares overflow, so a quadratic's inputs stop at this many SDs.
QUADRATIC_REACH = 4.0
_BLOCK_ROWS = 512  # keeps a hidden layer in the processor's cache

# Each has mean 0 and SD 1.
NOISES: dict[str, Callable[[np.random.Generator, int], np.ndarray]] = {
    "gauss": lambda rng, rows: rng.standard_normal(rows),
    "exp": lambda rng, rows: rng.standard_exponential(rows) - 1,
    "gumbel": lambda rng, rows: (rng.gumbel(size=rows) - np.euler_gamma) * np.sqrt(6) / np.pi,
    "uniform": lambda rng, rows: rng.uniform(-np.sqrt(3), np.sqrt(3), rows),
    "logistic": lambda rng, rows: rng.logistic(size=rows) * np.sqrt(3) / np.pi,
    # Three degrees of freedom are the fewest that leave the SD finite.
    "student": lambda rng, rows: rng.standard_t(3, rows) / np.sqrt(3),
}


@dataclass(frozen=True)
class WeightLaw:
    """Sizes uniform between `low` and `high`, with a random sign."""

    low: float
    high: float
    rng: np.random.Generator

    def draw(self, *shape: int) -> np.ndarray:
        return self.rng.uniform(self.low, self.high, shape) * self.rng.choice([-1, 1], shape)


def standardised(columns: np.ndarray) -> np.ndarray:
    """Return columns of mean 0 and SD 1; a constant one becomes 0."""
    spread = columns.std(axis=0)
    return (columns - columns.mean(axis=0)) / np.where(spread > 0, spread, 1)


def level_scores(levels: int, rng: np.random.Generator) -> np.ndarray:
    """Give levels evenly spaced effects in a random order, so that no two act alike."""
    return rng.permutation(np.linspace(-1, 1, levels))


def _in_blocks(function: Callable[[np.ndarray], np.ndarray], parents: np.ndarray) -> np.ndarray:
    starts = range(0, len(parents), _BLOCK_ROWS)
    return np.concatenate([function(parents[start : start + _BLOCK_ROWS]) for start in starts])


def _gp(parents: np.ndarray, law: WeightLaw) -> np.ndarray:
    """One draw of a Gaussian process with an RBF kernel, through random Fourier features."""
    frequencies = law.rng.standard_normal((parents.shape[1], FOURIER_FEATURES), dtype=np.float32)
    phases = law.rng.uniform(0, 2 * np.pi, FOURIER_FEATURES).astype(np.float32)
    heights = law.rng.normal(0, np.sqrt(2 / FOURIER_FEATURES), FOURIER_FEATURES).astype(np.float32)
    # NumPy's cosine is several times quicker in single precision.
    single = parents.astype(np.float32)
    return _in_blocks(lambda x: np.cos(np.dot(x, frequencies) + phases) @ heights, single)


def _gp_additive(parents: np.ndarray, law: WeightLaw) -> np.ndarray:
    return np.sum([_gp(column[:, None], law) for column in parents.T], axis=0)


def _mlp(parents: np.ndarray, law: WeightLaw) -> np.ndarray:
    first, second = law.draw(parents.shape[1], MLP_UNITS), law.draw(MLP_UNITS)
    # The sigmoid, written with tanh so that it cannot overflow.
    return _in_blocks(lambda x: (1 + np.tanh(x @ first / 2)) @ second / 2, parents)


def _mim(parents: np.ndarray, law: WeightLaw) -> np.ndarray:
    a, b, c = law.draw(3, parents.shape[1])
    return np.tanh(parents @ a) + np.cos(parents @ b) + np.sin(parents @ c)


def _quadratic(parents: np.ndarray, law: WeightLaw) -> np.ndarray:
    """Each parent enters by itself, its square or both; half of the pairs enter by product."""
    inputs = standardised(parents).clip(-QUADRATIC_REACH, QUADRATIC_REACH).T
    total = np.zeros(len(parents))
    for column in inputs:
        used = law.rng.choice([[1, 0], [0, 1], [1, 1]])
        total += (used * law.draw(2)) @ [column, column**2]
    for first, second in itertools.combinations(inputs, 2):
        total += law.rng.integers(2) * law.draw(1) * first * second
    return total


NONLINEAR: dict[str, Callable[[np.ndarray, WeightLaw], np.ndarray]] = {
    "gp": _gp,
    "gp-add": _gp_additive,
    "mlp": _mlp,
    "mim": _mim,
    "quadratic": _quadratic,
}
