"""One site's networks, a small one per variable, run together as one batched product."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import leaky_relu_

from feddag.strategies.feddag.design import Design
from feddag.strategies.feddag.rows import Rows

LEAK = 0.05  # the slope of LeakyReLU below zero, as in the paper
VARIANCE_FLOOR = 1e-4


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
            layout, owners = design.layout, design.owners[:, None]
            columns = (columns * layout.scale[owners] + layout.centre[owners]) * observed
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


class MaskedNetworks:
    """The gradient is written out: for such small products, autograd would double the time."""

    def __init__(
        self, design: Design, rows: NetworkRows, usable: np.ndarray, parameters: torch.Tensor
    ) -> None:
        self.design, self.usable, self._rows = design, usable, rows
        self.gradient = torch.zeros_like(parameters)
        self.graph, *self._layers = self._split(parameters)
        self.graph_gradient, *self._layer_gradients = self._split(self.gradient)
        self._complete = bool(usable.all())

        columns = np.where(design.inputs < 0, len(design.owners), design.inputs)
        self._input_columns = torch.as_tensor(columns.ravel(), device=parameters.device)
        position = np.zeros(design.candidates.shape, np.int64)
        position[design.entries] = np.arange(design.graph_size)
        # Padding reads zeros, so it may borrow any gate: it adds nothing to that one's gradient.
        self._input_gates = position[design.owners[design.inputs], np.arange(design.size)[:, None]]

        discrete = np.flatnonzero(design.levels)
        self._discrete = torch.as_tensor(discrete, device=parameters.device)
        absent = np.arange(design.network_shapes[-1][1]) >= design.levels[discrete, None]
        self._absent_levels = self.tensor(np.where(absent, -np.inf, 0)[:, :, None])

    def _split(self, flat: torch.Tensor) -> list[torch.Tensor]:
        shapes = [(self.design.graph_size,), *self.design.network_shapes]
        parts = flat.split([math.prod(shape) for shape in shapes])
        return [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.gradient)

    def losses(self, mask: np.ndarray, batch: np.ndarray) -> np.ndarray:
        """Each variable's mean loss on the rows of `batch`, with `mask` on the candidate edges."""
        return self._loss(self._forward(mask, batch)[1][-1], batch)[0].cpu().numpy()

    def backpropagate(
        self, mask: np.ndarray, batch: np.ndarray, fitting: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fill in the networks' gradients. Return each variable's loss, and the mask's gradient.

        The first `fitting` rows train the networks. Any others alone give the mask's gradient.
        """
        used, (*activations, outputs) = self._forward(mask, batch)
        losses, upstream = self._loss(outputs, batch)
        by_weights, by_biases = self._layer_gradients[::2], self._layer_gradients[1::2]
        for layer in reversed(range(len(used))):
            fitted, inputs = upstream[:, :, :fitting], activations[layer]
            torch.bmm(fitted, inputs[:, :, :fitting].mT, out=by_weights[layer])
            torch.sum(fitted, 2, keepdim=True, out=by_biases[layer])
            if layer:
                upstream = torch.bmm(used[layer].mT, upstream)
                upstream = torch.ops.aten.leaky_relu_backward(upstream, inputs, LEAK, True)
        by_used = by_weights[0]
        if judging := len(batch) - fitting:
            by_used = torch.bmm(upstream[:, :, fitting:], inputs[:, :, fitting:].mT)
            by_used *= len(batch) / judging
        by_input = (by_used * self._layers[0]).sum(1).cpu().numpy()
        by_weights[0].mul_(self._input_mask(mask))
        by_mask = np.bincount(self._input_gates.ravel(), by_input.ravel(), len(mask))
        return losses.cpu().numpy(), by_mask

    def _input_mask(self, mask: np.ndarray) -> torch.Tensor:
        return self.tensor(mask[self._input_gates][:, None, :])

    def _forward(
        self, mask: np.ndarray, batch: np.ndarray
    ) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        """Return the weights as used, and the inputs followed by each layer's outputs."""
        inputs = self.tensor(self._rows.inputs.take(batch, axis=1))
        inputs = inputs.index_select(0, self._input_columns).view(self.design.size, -1, len(batch))
        # Masking the first weights is masking the inputs, at a cost that is free of the rows.
        used = [self._layers[0] * self._input_mask(mask), *self._layers[2::2]]
        activations = [inputs]
        for weight, bias in zip(used, self._layers[1::2], strict=True):
            outputs = torch.bmm(weight, activations[-1]).add_(bias)
            activations.append(outputs if weight is used[-1] else leaky_relu_(outputs, LEAK))
        return used, activations

    def _loss(self, outputs: torch.Tensor, batch: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """Return each variable's loss, and the gradient of their sum by `outputs`."""
        targets = self.tensor(self._rows.targets.take(batch, axis=1))
        shares: torch.Tensor | float = 1 / len(batch)
        if not self._complete:
            usable = self.usable.take(batch, axis=1)
            shares = self.tensor(usable / np.maximum(usable.sum(axis=1, keepdims=True), 1))
        residuals = outputs[:, 0] - targets
        slopes = residuals * shares
        losses = (slopes * residuals).sum(1)
        if not self.design.squared_error:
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
        errors = log_chances.exp_().scatter_add_(1, levels, -torch.ones_like(targets[:, None]))
        by_outputs[self._discrete] = errors * shares
        return losses, by_outputs
