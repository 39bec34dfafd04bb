"""The masked networks of `GS_FedDAG` and `AS_FedDAG` at one site."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import leaky_relu_

from feddag.strategies.feddag.design import Design
from feddag.strategies.feddag.rows import Rows
from feddag.strategies.feddag.structure import Gates, Penalty

LEAK = 0.05  # the slope of LeakyReLU below zero, as in the paper
BATCH_ROWS = 64
FULL_BATCH_ROWS = 4096  # the paper takes all rows at each step; its sites have 600
MAX_ACTIVATIONS = 100_000_000
VARIANCE_FLOOR = 1e-4

# The constants below were chosen on simulations with seeds under 1000.
LOGIT_RANGE = (-4.5, 6.0)  # a gate opens 1% of the time at least, so it can always come back
# The start has weighed whole graphs, which a gradient cannot. The reverse of one of its edges
# must explain 1 / START_PRESSURE times as much in order to replace it.
START_PRESSURE = 0.6
# What a small network fails to fit grows with what it explains, and any correlated column then
# seems to help. So an edge's price rises with the square of the nats that its effect has gained.
MISFIT_PRICE, MISFIT_NATS = 0.015, 1.6
DECAY = 0.0


@dataclass(frozen=True)
class NetworkRows:
    """What the networks read and predict, in the units of training."""

    inputs: np.ndarray
    """Model columns x rows, and a last row of zeros for the padding."""
    targets: np.ndarray
    """Variables x rows: a value or the index of a level."""

    @classmethod
    def of(cls, design: Design, rows: Rows) -> "NetworkRows":
        assert design.networks
        columns, observed = rows.columns, rows.observed[design.owners]
        continuous = (design.levels == 0)[design.owners, None]
        if design.published:
            layout, owners = design.layout, design.owners
            columns = (
                columns * layout.scale[owners, None] + layout.centre[owners, None]
            ) * observed
        elif not design.networks.shared:
            centred = rows.centred()
            variance = np.square(centred).sum(axis=1) / np.maximum(observed.sum(axis=1), 1)
            spread = np.sqrt(np.maximum(variance, 1e-12))[:, None]
            columns = np.where(continuous, centred / spread, columns)
        first = np.searchsorted(design.owners, np.arange(design.size))
        level = np.arange(len(columns)) - first[design.owners] + 1
        targets = np.add.reduceat(
            np.where(continuous, columns, (columns > 0) * level[:, None]), first
        )
        with np.errstate(over="ignore"):  # reported as divergence
            inputs = np.vstack([columns, np.zeros(rows.count)]).astype(np.float32)
            return cls(inputs, targets.astype(np.float32))


class NetworkModel:
    """All variables' networks as one batched product, with the gradient written out."""

    def __init__(
        self,
        gates: Gates,
        rows: NetworkRows,
        usable: np.ndarray,
        parameters: torch.Tensor,
        random: np.random.Generator,
        strictness: float,
    ) -> None:
        """`strictness` rises from 0 to 1 as the networks learn, and scales the price of an edge."""
        design = self._design = gates.design
        self._gates, self._rows, self._usable, self._random = gates, rows, usable, random
        self._new, self._device = parameters.new_tensor, parameters.device
        self.gradient = torch.zeros_like(parameters)
        self._graph, *self._layers = self._split(parameters)
        self._graph_gradient, *self._layer_gradients = self._split(self.gradient)

        padding = design.inputs < 0
        columns = np.where(padding, len(design.owners), design.inputs)
        self._input_columns = torch.as_tensor(columns.ravel(), device=self._device)
        position = np.zeros(design.candidates.shape, np.int64)
        position[design.entries] = np.arange(design.graph_size)
        # Padding reads zeros, so it may borrow any gate: it adds nothing to that one's gradient.
        self._input_gates = position[design.owners[design.inputs], np.arange(design.size)[:, None]]
        self._pressed = usable.sum(axis=1)[design.edges[1]] > 0
        self._pressure = np.where(design.favoured[design.entries], START_PRESSURE, 1)
        self._strictness = strictness
        self._all = parameters
        self._complete = bool(usable.all())

        discrete = np.flatnonzero(design.levels)
        self._discrete = torch.as_tensor(discrete, device=self._device)
        absent = np.arange(design.network_shapes[-1][1]) >= design.levels[discrete, None]
        self._absent_levels = self._new(np.where(absent, -np.inf, 0)[:, :, None])
        per_row = sum(size * (outputs + inputs) for size, outputs, inputs in design.network_shapes)
        wanted = FULL_BATCH_ROWS if design.published else BATCH_ROWS
        self._batch_size = min(wanted, usable.shape[1], max(MAX_ACTIVATIONS // per_row, 16))
        self._waiting = np.arange(0)

    def _split(self, flat: torch.Tensor) -> list[torch.Tensor]:
        shapes = [(self._design.graph_size,), *self._design.network_shapes]
        parts = flat.split([math.prod(shape) for shape in shapes])
        return [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]

    def differentiate(self, penalty: Penalty) -> torch.Tensor:
        """Fill `gradient` with that of the whole objective, and return the loss on a batch."""
        gates, design = self._gates, self._design
        logits = gates.logits(self._graph.cpu().numpy())
        mask = gates.mask(logits, self._random)
        losses, by_mask = self._backpropagate(mask, self._next_batch())
        adjacency, adjacency_slope = gates.adjacency(logits, mask)
        if design.published:
            price = design.sparsity + penalty.slope(adjacency)
        else:
            gained = (-losses.cpu().numpy()).clip(0, MISFIT_NATS)[design.edges[1]]
            price = self._strictness * (design.sparsity + MISFIT_PRICE * gained**2)
            price += self._pressure * penalty.slope(adjacency)
        by_logits = by_mask * mask * (1 - mask) / gates.temperature
        self._graph_gradient.copy_(
            self._tensor(by_logits + self._pressed * price * adjacency_slope)
        )
        return losses.sum()

    def shrink(self, step_sizes: torch.Tensor) -> None:
        """Keep the gates within reach of the data."""
        if not self._design.published:
            self._graph.clamp_(*LOGIT_RANGE)
            if DECAY:
                self._all[len(self._graph) :] *= 1 - DECAY

    def _next_batch(self) -> np.ndarray:
        if len(self._waiting) < self._batch_size:
            self._waiting = self._random.permutation(self._usable.shape[1])
        batch, self._waiting = self._waiting[: self._batch_size], self._waiting[self._batch_size :]
        return batch

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.gradient)

    def _backpropagate(
        self, mask: np.ndarray, batch: np.ndarray
    ) -> tuple[torch.Tensor, np.ndarray]:
        """Fill in the networks' gradients. Return each variable's loss, and the mask's gradient."""
        weights, biases = self._layers[::2], self._layers[1::2]
        inputs = self._tensor(self._rows.inputs.take(batch, axis=1))
        inputs = inputs.index_select(0, self._input_columns).view(self._design.size, -1, len(batch))
        # Masking the first weights is masking the inputs, at a cost that is free of the rows.
        input_mask = self._tensor(mask[self._input_gates][:, None, :])
        used = [weights[0] * input_mask, *weights[1:]]
        activations = [inputs]
        for weight, bias in zip(used[:-1], biases, strict=False):
            activations.append(leaky_relu_(torch.bmm(weight, activations[-1]).add_(bias), LEAK))
        losses, upstream = self._loss(torch.bmm(used[-1], activations[-1]).add_(biases[-1]), batch)

        for layer in reversed(range(len(used))):
            torch.bmm(upstream, activations[layer].mT, out=self._layer_gradients[2 * layer])
            torch.sum(upstream, 2, keepdim=True, out=self._layer_gradients[2 * layer + 1])
            if layer:
                weight = used[layer].mT
                upstream = (
                    weight * upstream if weight.shape[2] == 1 else torch.bmm(weight, upstream)
                )
                upstream = torch.ops.aten.leaky_relu_backward(
                    upstream, activations[layer], LEAK, True
                )
        by_input = (self._layer_gradients[0] * weights[0]).sum(1).cpu().numpy()
        self._layer_gradients[0].mul_(input_mask)
        return losses, np.bincount(self._input_gates.ravel(), by_input.ravel(), len(mask))

    def _loss(self, outputs: torch.Tensor, batch: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """Return each variable's loss, and the gradient of their sum by `outputs`."""
        targets = self._tensor(self._rows.targets.take(batch, axis=1))
        shares: torch.Tensor | float = 1 / len(batch)
        if not self._complete:
            usable = self._usable.take(batch, axis=1)
            shares = self._tensor(usable / np.maximum(usable.sum(axis=1, keepdims=True), 1))
        residuals = outputs[:, 0] - targets
        slopes = residuals * shares
        losses = (slopes * residuals).sum(1)
        if not self._design.squared_error:
            empty = losses == 0
            losses = (losses + VARIANCE_FLOOR).masked_fill_(empty, 1)
            slopes /= losses[:, None]
            losses.log_()
        losses /= 2
        if not len(self._discrete):
            return losses, slopes[:, None]

        by_outputs = torch.zeros_like(outputs)
        by_outputs[:, 0] = slopes
        if isinstance(shares, torch.Tensor):
            shares = shares[self._discrete, None]
        levels = targets[self._discrete, None].long()
        log_chances = (outputs[self._discrete] + self._absent_levels).log_softmax(1)
        losses[self._discrete] = -(log_chances.gather(1, levels) * shares).sum((1, 2))
        errors = log_chances.exp_().scatter_(1, levels, -1, reduce="add")
        by_outputs[self._discrete] = errors * shares
        return losses, by_outputs
