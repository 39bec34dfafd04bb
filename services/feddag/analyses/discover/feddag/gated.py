"""The model of `GS_FedDAG` and `AS_FedDAG` at one site: what an edge gains, and what it costs.

The constants are the default preset's. They were chosen on simulations with seeds under 1000.
"""

import numpy as np
import torch

from feddag.analyses.discover.feddag.networks import MaskedNetworks
from feddag.analyses.discover.feddag.structure import Gates, Penalty

# A shut gate still opens 1% of the time, so it can come back, unless that would close a cycle:
# the effect would then learn from its own descendants, and draw edges from their other causes.
HIGHEST_LOGIT, LOWEST_LOGIT, LOWEST_ON_CYCLE = 6.0, -4.5, -8.5
FIRM_PRESSURE = 0.5  # nats: the slope of the penalty on h at which an edge counts as on a cycle
SHUT_LOGIT, SHUT_PRESSURE = -2.0, 4.0

# The start has weighed whole graphs, which a gradient cannot. So the penalties press its edges
# less, and the L1 penalty presses the edges that it rejected more.
START_PRESSURE, START_SPARSITY, REJECTED_SPARSITY = 0.5, 0.3, 1.5

# What a small network fails to fit grows with what it explains, and any correlated column then
# seems to help. So an edge's price rises with the square of the nats that its effect has gained.
MISFIT_PRICE, MISFIT_NATS = 0.015, 1.6


class GatedModel:
    def __init__(
        self, gates: Gates, networks: MaskedNetworks, random: np.random.Generator, strictness: float
    ) -> None:
        """`strictness` rises from 0 to 1 as the networks learn, and scales the price of an edge."""
        design = self._design = gates.design
        self.structure, self._networks, self._random = gates, networks, random
        self._strictness = strictness
        self.gradient = networks.gradient
        self._effects = design.edges[1]
        self._informed = networks.usable.sum(axis=1)[self._effects] > 0
        favoured = design.favoured[design.entries]
        firm = design.firm[design.entries]
        self._pressure = np.where(favoured, START_PRESSURE, 1) * ~firm
        self._misfit = MISFIT_PRICE * ~firm
        self._sparsity = design.sparsity * np.where(
            favoured, START_SPARSITY, REJECTED_SPARSITY if favoured.any() else 1
        )

    def differentiate(self, penalty: Penalty) -> float:
        """Fill `gradient` with that of the whole objective, and return the loss on a batch."""
        gates, networks = self.structure, self._networks
        logits = gates.logits(networks.graph.cpu().numpy())
        mask = gates.mask(logits, self._random)
        losses, by_mask = networks.backpropagate(mask)
        adjacency, adjacency_slope = gates.adjacency(logits, mask)
        pressure = penalty.slope(adjacency)
        if self._design.published:
            price = self._design.sparsity + pressure
        else:
            pressure = pressure * self._pressure * np.where(logits < SHUT_LOGIT, SHUT_PRESSURE, 1)
            price = self._strictness * self._price(losses) + pressure
            self._on_cycle = np.minimum(pressure / FIRM_PRESSURE, 1)
        by_logits = by_mask * mask * (1 - mask) / gates.temperature
        by_logits += self._informed * price * adjacency_slope
        networks.graph_gradient.copy_(networks.tensor(by_logits))
        return float(losses.sum())

    def shrink(self, step_sizes: torch.Tensor) -> None:
        """Keep the gates within reach of the data."""
        if not self._design.published:
            lowest = LOWEST_LOGIT + (LOWEST_ON_CYCLE - LOWEST_LOGIT) * self._on_cycle
            self._networks.graph.clamp_(min=self._networks.tensor(lowest)).clamp_(max=HIGHEST_LOGIT)

    def appraise(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Per chosen edge: the nats a held-out row loses when it alone is shut, and its price."""
        whole = self._networks.losses(chosen.astype(float))
        gains, waiting = np.zeros(len(chosen)), np.flatnonzero(chosen)
        while len(waiting):  # networks are separate, so each can lose an edge in the same pass
            effects, first = np.unique(self._effects[waiting], return_index=True)
            mask = chosen.astype(float)
            mask[waiting[first]] = 0
            gains[waiting[first]] = (self._networks.losses(mask) - whole)[effects]
            waiting = np.delete(waiting, first)
        return gains[chosen], (self._price(whole) * self._informed)[chosen]

    def _price(self, losses: np.ndarray) -> np.ndarray:
        gained = np.minimum(np.maximum(-losses, 0), MISFIT_NATS)
        return self._sparsity + self._misfit * np.square(gained)[self._effects]
