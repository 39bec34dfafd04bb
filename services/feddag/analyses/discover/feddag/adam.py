"""A site's local steps: Adam on one flat vector of parameters."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from feddag.analyses.discover.feddag.design import Design
from feddag.analyses.discover.feddag.gated import GatedModel
from feddag.analyses.discover.feddag.linear import LinearModel
from feddag.analyses.discover.feddag.structure import Penalty

MEAN_DECAY, SQUARE_DECAY, EPSILON = 0.9, 0.999, 1e-8  # from Kingma and Ba (2015)

# The rest is the default preset's, chosen on simulations with seeds under 1000.
# Adam would scale up the faint gradient behind a shut gate, and those weights would run away.
NETWORK_EPSILON = 3e-3
# What an edge gains changes a hundredfold as other edges move; a long memory would freeze its gate.
NETWORK_SQUARE_DECAY = 0.99
# At an optimum the gradient vanishes. Adam's step size must not grow past the inverse of the
# curvature, which is about 1, or the proximal step would wipe out good edges.
LINEAR_EPSILON = 3e-2
# Held-out rows would shut even the true inputs of a network that overfits. So its weights decay
# (Loshchilov and Hutter 2019), at this many rows over those that it learns from.
DECAY_ROWS, MOST_DECAY = 240, 0.4


@dataclass(frozen=True)
class Adam:
    rates: np.ndarray
    epsilon: np.ndarray
    square_decay: float = SQUARE_DECAY
    retained: np.ndarray | None = None
    """The share of each parameter that weight decay leaves at a step."""

    @classmethod
    def of(cls, design: Design, rates: np.ndarray, rows: int) -> "Adam":
        """`rows` are all that the networks learn from: the site's, or every site's."""
        epsilon = np.full(len(rates), EPSILON)
        if design.published:
            return cls(rates, epsilon)
        if not design.networks:
            return cls(rates, np.full(len(rates), LINEAR_EPSILON))
        epsilon[design.graph_size :] = NETWORK_EPSILON
        decay = min(DECAY_ROWS / rows, MOST_DECAY) * design.is_weight
        return cls(rates, epsilon, NETWORK_SQUARE_DECAY, np.exp(-rates * decay))

    def descend(
        self,
        model: LinearModel | GatedModel,
        penalty: Penalty,
        steps: range,
        parameters: torch.Tensor,
        mean: torch.Tensor,
        square: torch.Tensor,
    ) -> float:
        """Take the steps, which count from 1, in place. Return their mean loss."""
        rates, epsilon = parameters.new_tensor(self.rates), parameters.new_tensor(self.epsilon)
        retained = None if self.retained is None else parameters.new_tensor(self.retained)
        step_sizes, total = torch.empty_like(parameters), 0.0
        for step in steps:
            total += model.differentiate(penalty)
            mean.lerp_(model.gradient, 1 - MEAN_DECAY)
            square.lerp_(torch.square(model.gradient, out=step_sizes), 1 - self.square_decay)
            torch.sqrt(square, out=step_sizes)
            unbiasing = 1 / math.sqrt(1 - self.square_decay**step)
            torch.div(rates, torch.add(epsilon, step_sizes, alpha=unbiasing), out=step_sizes)
            if retained is not None:
                parameters.mul_(retained)
            parameters.addcmul_(mean, step_sizes, value=-1 / (1 - MEAN_DECAY**step))
            model.shrink(step_sizes)
        return total / len(steps)
