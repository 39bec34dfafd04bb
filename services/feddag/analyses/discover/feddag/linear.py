"""The linear model of `AS_FedDAG_linear` at one site."""

import numpy as np
import torch

from feddag.analyses.discover.feddag.rows import TrainingRows
from feddag.analyses.discover.feddag.structure import Coefficients, Penalty

MAX_GAPPY_ROWS = 2048  # drawn each round where gaps keep the rows from being summarised
TIE_BREAK = 0.1
VARIANCE_FLOOR = 1e-6  # of a column's own: the log stays finite where a column copies another


class LinearModel:
    """The gradient is written out: for so small a model, autograd would take most of the time."""

    def __init__(
        self,
        structure: Coefficients,
        columns: np.ndarray,
        usable: np.ndarray | None,
        parameters: torch.Tensor,
    ) -> None:
        """`columns` are centred model columns x rows, and `usable` has each cell's weight.

        Without `usable`, `columns` may be any root R of their covariance matrix R R'.
        """
        self.structure = structure
        design = self._design = structure.design
        self._parameters, self._new = parameters, parameters.new_tensor
        self.gradient = torch.zeros_like(parameters)
        units = design.units[design.owners]
        self._columns = self._new(columns / units[:, None])
        self._floor = self._new(VARIANCE_FLOOR / units[:, None] ** 2)
        causes, effects = design.entries
        self._cells = torch.as_tensor(effects * len(units) + causes, device=parameters.device)
        self._complement = self._new(np.eye(len(units)))  # I - W'
        self._weights: torch.Tensor | None = None
        informed: np.ndarray = np.ones(len(units), bool)
        if usable is not None:
            self._weights = self._new(usable / usable.sum(axis=1, keepdims=True).clip(1e-9))
            informed = usable.sum(axis=1) > 0
        self._informed = self._new(informed[:, None])
        self._pressed = informed[effects]
        # A pair can be perfectly symmetric, and would then lose both of its directions.
        self._pressure = self._pressed * (
            1 + TIE_BREAK * (causes > effects) * (not design.published)
        )
        free = structure.required | (design.edges[0] == design.edges[1])
        self._sparsity = self._new(design.sparsity * (self._pressed & ~free))

    def differentiate(self, penalty: Penalty) -> float:
        """Fill `gradient` with that of the whole objective, and return the loss on the rows."""
        graph = self._parameters
        residuals = self._complement.put_(self._cells, -graph) @ self._columns
        weighted = residuals
        if self._weights is not None:
            residuals -= (residuals * self._weights).sum(1, keepdim=True)
            weighted = residuals * self._weights
        loss = (weighted * residuals).sum(1, keepdim=True)
        if not self._design.squared_error:
            loss += self._floor
            weighted /= loss
            loss = loss.log_() * self._informed
        torch.take(weighted @ self._columns.T, self._cells, out=self.gradient).neg_()
        slope = penalty.slope(np.square(graph.cpu().numpy(), dtype=float)) * self._pressure
        self._ridge = self._new(2 * slope)
        if self._design.published:
            self.gradient.addcmul_(self._sparsity, graph.sign()).addcmul_(self._ridge, graph)
        return float(loss.sum()) / 2

    def shrink(self, step_sizes: torch.Tensor) -> None:
        """Apply the penalties as a proximal step, which is stable at any rho and reaches zero."""
        if not self._design.published:
            graph, margin = self._parameters, step_sizes * self._sparsity
            graph.sub_(graph.clamp(-margin, margin)).div_(step_sizes * self._ridge + 1)


def covariance_root(rows: TrainingRows) -> np.ndarray:
    """What stands for complete rows in the loss, so a step's cost is free of their number."""
    return np.transpose(
        np.linalg.qr((rows.centred() * np.sqrt(rows.weights)).T, mode="r")
    ) / np.sqrt(rows.count)
