"""From the graph's parameters to its edges and to h. Sites and coordinator both use this."""

import numpy as np
from scipy.special import expit

from feddag.analyses.discover.feddag.acyclicity import ValueAndGradient, acyclicity
from feddag.analyses.discover.feddag.design import Design

REQUIRED_LOGIT = 100.0  # beyond the reach of any noise
AJAR = 0.04
DRAWS = 8  # masks over which the coordinator averages a random h


class Structure:
    """Methods take the graph's parameters, and give one number for each, unless they say more."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.required = design.required[design.edges]
        self._cells = np.ravel_multi_index(design.edges, design.candidates.shape)

    def matrix(self, values: np.ndarray) -> np.ndarray:
        """Add up non-negative `values` into a d x d matrix without self-loops."""
        size = self.design.size
        matrix = np.bincount(self._cells, values, size * size).astype(float).reshape(size, size)
        np.fill_diagonal(matrix, 0)
        return matrix

    def constraint(self, adjacency: np.ndarray) -> ValueAndGradient:
        """Return h, and its gradient by the entries of `adjacency`."""
        design = self.design
        h, gradient = acyclicity(self.matrix(adjacency), design.acyclicity, not design.published)
        np.fill_diagonal(gradient, 0)
        return h, gradient.take(self._cells)

    def h(self, graph: np.ndarray) -> float:
        raise NotImplementedError

    def strengths(self, graph: np.ndarray) -> np.ndarray:
        """The d x d matrix to which `graph-thres` applies."""
        raise NotImplementedError


class Coefficients(Structure):
    """A linear model. An edge that touches a discrete variable has several coefficients."""

    def h(self, graph: np.ndarray) -> float:
        return self.constraint(np.square(graph, dtype=float))[0]

    def strengths(self, graph: np.ndarray) -> np.ndarray:
        return np.sqrt(self.matrix(np.square(graph, dtype=float)))


class Gates(Structure):
    """The logits U of the networks' masks."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        assert design.networks
        self.temperature, self.gumbel = design.networks.temperature, design.networks.gumbel

    def logits(self, graph: np.ndarray) -> np.ndarray:
        return np.where(self.required, REQUIRED_LOGIT, graph.astype(float))

    def mask(self, logits: np.ndarray, random: np.random.Generator) -> np.ndarray:
        noise = random.logistic(size=len(logits)) if self.gumbel else 0
        return expit((logits + noise) / self.temperature)

    def adjacency(self, logits: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the L1 penalty and h are taken of, and its slope by the logits.

        That is the mask in the paper. The chance that a gate is open has no noise, and it is
        counted from `AJAR`, so that a gate may open now and then, and learn, while h is zero.
        """
        if self.design.published:
            return mask, mask * (1 - mask) / self.temperature
        chance = expit(logits) if self.gumbel else mask
        slope = chance * (1 - chance) / (1 if self.gumbel else self.temperature)
        return np.maximum(chance - AJAR, 0), slope

    def h(self, graph: np.ndarray) -> float:
        logits, random = self.logits(graph), np.random.default_rng(self.design.seed)
        draws = DRAWS if self.design.published and self.gumbel else 1
        drawn = (self.adjacency(logits, self.mask(logits, random))[0] for _ in range(draws))
        return sum(self.constraint(adjacency)[0] for adjacency in drawn) / draws

    def strengths(self, graph: np.ndarray) -> np.ndarray:
        return self.matrix(expit(self.logits(graph) / self.temperature))


class Penalty:
    """The slope of alpha h + rho h^2 / 2. h costs d^3, so it is renewed only now and then."""

    def __init__(self, structure: Structure, rho: float, alpha: float) -> None:
        self._structure, self._rho, self._alpha = structure, rho, alpha
        design = structure.design
        self._period = 1 if design.published else max(5, design.size // 10)
        self._calls = 0

    def slope(self, adjacency: np.ndarray) -> np.ndarray:
        if self._calls % self._period == 0:
            h, gradient = self._structure.constraint(adjacency)
            self._slope = (self._alpha + self._rho * h) * gradient
        self._calls += 1
        return self._slope
