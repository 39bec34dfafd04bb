"""What is trained: the model's shape, and where each parameter lies in one flat vector."""

import math
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import Field as Bounded
from pydantic import model_validator

from feddag.cohort.coding import column_owners
from feddag.cohort.layout import Layout
from feddag.federation.interface import Value
from feddag.spec.training import MAX_HIDDEN_LAYERS, MAX_HIDDEN_SIZE, Acyclicity

FIRST_WEIGHT, FAINT_WEIGHT = 0.7, 0.2
MAX_PARAMETERS = 20_000_000  # with Adam's moments and a rollback copy, about 0.7 GB at a site


def level_spans(levels: np.ndarray) -> np.ndarray:
    """Per model column, its scale against `search`'s: a level is -1 or 1 here, and 0 or 1 there."""
    return np.where(levels, 2, 1)[column_owners(levels)]


def check_edges(layout: Layout, *matrices: np.ndarray) -> None:
    if any(m.shape != (len(layout.variables),) * 2 or m.dtype != bool for m in matrices):
        raise ValueError("a set of edges is a d x d matrix of bools")


class Networks(Value):
    """One masked network per variable."""

    shared: bool
    hidden_size: int = Bounded(ge=1, le=MAX_HIDDEN_SIZE)
    hidden_layers: int = Bounded(ge=1, le=MAX_HIDDEN_LAYERS)
    temperature: float = Bounded(gt=0)
    gumbel: bool


class Design(Value):
    """The part of a query that stays the same throughout a run.

    The parameters begin with those of the graph: a logit per candidate edge, or a coefficient
    per pair of model columns. The networks' weights and biases follow, layer by layer.
    """

    layout: Layout
    candidates: np.ndarray
    required: np.ndarray
    favoured: np.ndarray
    """The edges of the start, which the penalty on h presses less."""
    firm: np.ndarray
    """Those of them whose direction no network can judge, and which it does not press at all."""
    networks: Networks | None
    published: bool
    """The objective of the paper: raw units, squared error and the plain h."""
    units: np.ndarray
    """Per variable, the unit in which it is trained, in standard deviations."""
    squared_error: bool
    """Else the loss is the log of each variable's mean squared error."""
    sparsity: float = Bounded(ge=0)
    acyclicity: Acyclicity
    seed: int = Bounded(ge=0)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        check_edges(self.layout, self.candidates, self.required, self.favoured, self.firm)
        if self.candidates.diagonal().any() or (self.required & ~self.candidates).any():
            raise ValueError("a required edge is a candidate, and a self-loop is not")
        if self.units.shape != (self.size,) or not (self.units > 0).all():
            raise ValueError("each variable needs a positive unit")
        if max(len(self.owners) ** 2, self.graph_size + self.network_size) > MAX_PARAMETERS:
            raise ValueError(f"the model would have more than {MAX_PARAMETERS:,} parameters")
        return self

    @property
    def size(self) -> int:
        return len(self.layout.variables)

    @property
    def levels(self) -> np.ndarray:
        return self.layout.levels

    @cached_property
    def owners(self) -> np.ndarray:
        return column_owners(self.levels)

    @cached_property
    def entries(self) -> tuple[np.ndarray, ...]:
        """The rows and columns of the graph's parameters in their matrix."""
        if self.networks:
            return np.nonzero(self.candidates)
        # A level also regresses on the earlier levels of its own variable. The likelihood of a
        # linear model is then the same for all graphs of one equivalence class.
        within = np.triu(self.owners[:, None] == self.owners, 1)
        return np.nonzero(self.candidates[np.ix_(self.owners, self.owners)] | within)

    @cached_property
    def edges(self) -> tuple[np.ndarray, ...]:
        """The cause and the effect of each of the graph's parameters."""
        return self.entries if self.networks else tuple(self.owners[x] for x in self.entries)

    @property
    def graph_size(self) -> int:
        return len(self.entries[0])

    @cached_property
    def inputs(self) -> np.ndarray:
        """Per variable, the model columns of its candidate parents, padded with -1."""
        wanted = self.candidates[self.owners].T
        counts = wanted.sum(axis=1)
        columns = np.argsort(~wanted, axis=1, kind="stable")[:, : max(counts.max(), 1)]
        return np.where(np.arange(columns.shape[1]) < counts[:, None], columns, -1)

    @cached_property
    def network_shapes(self) -> list[tuple[int, int, int]]:
        """Weights, then biases, of each layer: variables x outputs x inputs."""
        if not self.networks:
            return []
        hidden = [self.networks.hidden_size] * self.networks.hidden_layers
        widths = [self.inputs.shape[1], *hidden, max(int(self.levels.max()), 1)]
        return [
            (self.size, outputs, fan_in)
            for inputs, outputs in pairwise(widths)
            for fan_in in (inputs, 1)
        ]

    @property
    def network_size(self) -> int:
        return sum(map(math.prod, self.network_shapes))

    @property
    def shares_networks(self) -> bool:
        return bool(self.networks and self.networks.shared)

    @cached_property
    def is_weight(self) -> np.ndarray:
        """Marks the networks' weights among all parameters."""
        sizes = [self.graph_size, *map(math.prod, self.network_shapes)]
        return np.repeat(np.arange(len(sizes)) % 2 == 1, sizes)

    @cached_property
    def sent(self) -> np.ndarray:
        """The positions of the parameters that are averaged. Padding is never among them."""
        if not self.networks:
            return np.arange(self.graph_size)
        parts = [~self.required[self.entries]]
        if self.shares_networks:
            layers = [np.ones(shape, bool) for shape in self.network_shapes]
            layers[0] &= (self.inputs >= 0)[:, None, :]
            outputs = np.arange(layers[-1].shape[1]) < np.maximum(self.levels, 1)[:, None]
            layers[-2] &= outputs[:, :, None]
            # A site keeps its own intercepts, or differences between sites would act as causes.
            layers[-1] &= outputs[:, :, None] & self.published
            parts += [layer.ravel() for layer in layers]
        return np.flatnonzero(np.concatenate(parts))

    def fresh_parameters(self, random: np.random.Generator) -> np.ndarray:
        """Zeros for the graph and the biases; Glorot's uniform law for the weights."""
        bounds: list[float | np.ndarray] = [
            0 if position % 2 else math.sqrt(6 / (outputs + inputs))
            for position, (_, outputs, inputs) in enumerate(self.network_shapes)
        ]
        if bounds and not self.published:
            # Few inputs matter, so the first units' bends are spread over the data from the
            # outset. A mere candidate starts faint, or opening its gate would only add noise.
            favoured = np.take_along_axis(self.favoured[self.owners].T, self.inputs, axis=1)
            bounds[:2] = np.where(favoured, FIRST_WEIGHT, FAINT_WEIGHT)[:, None, :], FIRST_WEIGHT
        layers = [
            (random.uniform(-1, 1, shape) * bound).ravel()
            for shape, bound in zip(self.network_shapes, bounds, strict=True)
        ]
        return np.concatenate([np.zeros(self.graph_size), *layers]).astype(np.float32)
