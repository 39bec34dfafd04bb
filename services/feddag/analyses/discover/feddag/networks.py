"""One site's networks, a small one per variable, run together as one batched product."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import leaky_relu_

from feddag.analyses.discover.feddag.batches import Batches
from feddag.analyses.discover.feddag.design import Design
from feddag.analyses.discover.feddag.network_rows import NetworkRows
from feddag.tables.parts import chunks

LEAK = 0.05  # the slope of LeakyReLU below zero, as in the paper
LEAKY_BACKWARD = torch.ops.aten.leaky_relu_backward.grad_input
VARIANCE_FLOOR = 1e-4


class Layer:
    """A layer of every network, on batches of one size. Tensors are variables x units x rows.

    A call into torch costs as much as its arithmetic here, so buffers and views are made once.
    """

    def __init__(
        self,
        inputs: torch.Tensor,
        parameters: Sequence[torch.Tensor],
        gradients: Sequence[torch.Tensor],
        fitting: int,
    ) -> None:
        self.inputs = inputs
        self.weights, self._biases = parameters
        self.by_weights, self._by_biases = gradients
        self.outputs = inputs.new_empty(*self.weights.shape[:2], inputs.shape[2])
        """On the way back, the gradient by the outputs takes their place."""
        self._transposed = self.weights.mT
        self._fitted = self.outputs[:, :, :fitting], inputs[:, :, :fitting].mT
        self.judged = self.outputs[:, :, fitting:], inputs[:, :, fitting:].mT

    def forward(self) -> torch.Tensor:
        return torch.baddbmm(self._biases, self.weights, self.inputs, out=self.outputs)

    def differentiate(self) -> None:
        torch.bmm(*self._fitted, out=self.by_weights)
        torch.sum(self._fitted[0], 2, keepdim=True, out=self._by_biases)

    def backward(self, scratch: torch.Tensor) -> None:
        """Replace the inputs, which came from a LeakyReLU, with the gradient before it."""
        product = torch.mul if self.weights.shape[1] == 1 else torch.bmm
        product(self._transposed, self.outputs, out=scratch)
        LEAKY_BACKWARD(scratch, self.inputs, LEAK, True, grad_input=self.inputs)


class MaskedNetworks:
    """The gradient is written out: for such small products, autograd would double the time."""

    def __init__(
        self,
        design: Design,
        rows: NetworkRows,
        usable: np.ndarray,
        parameters: torch.Tensor,
        batches: Batches,
    ) -> None:
        self.design, self.usable, self._rows = design, usable, rows
        self._batches, self._waiting = batches, iter(batches.rows)
        self._complete = bool(usable.all())
        self.gradient = torch.zeros_like(parameters)
        self._dtype, self._device = parameters[:0].cpu().numpy().dtype, parameters.device
        self.graph, self._unmasked, *others = self._split(parameters)
        self.graph_gradient, *gradients = self._split(self.gradient)
        # Masking the first weights is masking the inputs, at a cost that is free of the rows.
        used = [torch.empty_like(self._unmasked), *others]
        inputs = parameters.new_empty(*design.inputs.shape, batches.rows.shape[1])
        self._inputs, self._layers = inputs.flatten(0, 1), list[Layer]()
        for layer in chunks(len(used), 2):
            self._layers.append(Layer(inputs, used[layer], gradients[layer], batches.fitting))
            inputs = self._layers[-1].outputs
        self._scratch = torch.empty_like(self._layers[0].outputs)

        columns = np.where(design.inputs < 0, len(design.owners), design.inputs)
        self._input_columns = torch.as_tensor(columns.ravel(), device=parameters.device)
        position = np.zeros(design.candidates.shape, np.int64)
        position[design.entries] = np.arange(design.graph_size)
        # Padding reads zeros, so it may borrow any gate: it adds nothing to that one's gradient.
        gates = position[design.owners[design.inputs], np.arange(design.size)[:, None]]
        self._input_gates = gates[:, None, :]

        discrete = np.flatnonzero(design.levels)
        self._discrete = torch.as_tensor(discrete, device=parameters.device)
        absent = np.arange(design.network_shapes[-1][1]) >= design.levels[discrete, None]
        self._absent_levels = self.tensor(np.where(absent, -np.inf, 0)[:, :, None])

    def _split(self, flat: torch.Tensor) -> list[torch.Tensor]:
        shapes = [(self.design.graph_size,), *self.design.network_shapes]
        parts = flat.split([math.prod(shape) for shape in shapes])
        return [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array.astype(self._dtype, copy=False)).to(self._device)

    def losses(self, mask: np.ndarray) -> np.ndarray:
        """Each variable's mean loss on the next batch, with `mask` on the candidate edges."""
        return self._forward(self.tensor(mask[self._input_gates])).cpu().numpy()

    def backpropagate(self, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fill in the networks' gradients. Return each variable's loss, and the mask's gradient."""
        input_mask = self.tensor(mask[self._input_gates])
        losses = self._forward(input_mask)
        first = self._layers[0]
        for layer in self._layers[:0:-1]:
            layer.differentiate()
            layer.backward(self._scratch)
        first.differentiate()
        fitting, judging = self._batches.fitting, self._batches.judging
        by_used = torch.bmm(*first.judged) if judging else first.by_weights
        by_input = (by_used * self._unmasked).sum(1).cpu().numpy()
        first.by_weights.mul_(input_mask)
        by_mask = np.bincount(self._input_gates.ravel(), by_input.ravel(), len(mask))
        return losses.cpu().numpy(), by_mask * (1 + fitting / judging if judging else 1)

    def _load(self, batch: np.ndarray) -> None:
        columns = self.tensor(self._rows.inputs.take(batch, axis=1))
        torch.index_select(columns, 0, self._input_columns, out=self._inputs)
        self._targets = self.tensor(self._rows.targets.take(batch, axis=1)[:, None])
        self._shares: torch.Tensor | float = 1 / len(batch)
        if not self._complete:
            usable = self.usable.take(batch, axis=1)[:, None]
            self._shares = self.tensor(usable / np.maximum(usable.sum(axis=2, keepdims=True), 1))

    def _forward(self, input_mask: torch.Tensor) -> torch.Tensor:
        if (batch := next(self._waiting, None)) is not None:
            self._load(batch)
        torch.mul(self._unmasked, input_mask, out=self._layers[0].weights)
        for layer in self._layers[:-1]:
            leaky_relu_(layer.forward(), LEAK)
        return self._loss(self._layers[-1].forward())

    def _loss(self, outputs: torch.Tensor) -> torch.Tensor:
        """Return each variable's loss, and replace `outputs` with the gradient of their sum."""
        if not len(self._discrete):
            return self._regress(outputs)

        log_chances = (outputs[self._discrete] + self._absent_levels).log_softmax(1)
        losses = self._regress(outputs[:, :1])
        outputs[:, 1:] = 0
        targets, shares = self._targets, self._shares
        if isinstance(shares, torch.Tensor):
            shares = shares[self._discrete]
        levels = targets[self._discrete].long()
        losses[self._discrete] = -(log_chances.gather(1, levels) * shares).sum((1, 2))
        errors = log_chances.exp_().scatter_add_(1, levels, -torch.ones_like(targets))
        outputs[self._discrete] = errors * shares
        return losses

    def _regress(self, outputs: torch.Tensor) -> torch.Tensor:
        residuals = outputs - self._targets
        torch.mul(residuals, self._shares, out=outputs)
        losses = residuals.mul_(outputs).sum(2, keepdim=True)
        if not self.design.squared_error:
            # A variable without a usable row has no loss.
            losses += torch.where(losses > 0, VARIANCE_FLOOR, 1)
            outputs /= losses
            losses.log_()
        return losses.view(-1).mul_(0.5)
