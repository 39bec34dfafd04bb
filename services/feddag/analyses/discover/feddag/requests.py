"""What a round of training, and the appraisal after it, tell a site and expect back."""

import math
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field as Bounded
from pydantic import model_validator

from feddag.analyses.discover.feddag.design import Design, check_edges
from feddag.cohort.fields import votes
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, Query
from feddag.spec.training import DEVICE_PATTERN, MAX_LOCAL_STEPS, UpdateBits

Checkpoint = Literal["begin", "keep", "restore", "none"]

# Adam moves a parameter by about its rate per step at most, and by more only while the gradient
# jumps. What exceeds this many times that reach waits for the next round.
HEADROOM = {8: 2, 16: 8, 32: 64}


def selection_size(fraction: float, consortium: Consortium) -> int:
    return max(
        math.ceil(round(fraction * len(consortium.sites), 9)), consortium.floors.min_partners
    )


class Steps(Query):
    """Train from `shared`. The sum is the change of the row-weighted average."""

    phase: ClassVar[str] = "train"

    design: Design
    shared: np.ndarray
    parents: np.ndarray
    """The edges whose cause a row must hold in order to count for the effect."""
    number: int = Bounded(ge=0)
    checkpoint: Checkpoint
    """What to do with the private state first: make it, copy it, or go back to the copy."""
    rho: float = Bounded(ge=0)
    alpha: float = Bounded(ge=0)
    steps: int = Bounded(ge=1, le=MAX_LOCAL_STEPS)
    graph_rate: float = Bounded(gt=0)
    network_rate: float = Bounded(gt=0)
    strictness: float = Bounded(ge=0, le=1)
    selected: tuple[str, ...]
    selected_rows: int = Bounded(ge=1)
    largest_share: float = Bounded(gt=0, le=1)
    bits: UpdateBits
    device: str = Bounded(pattern=DEVICE_PATTERN)

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if self.shared.shape != self.design.sent.shape or self.shared.dtype != np.float32:
            raise ValueError("the shared parameters do not fit the design")
        check_edges(self.design.layout, self.parents)
        return self

    def rates(self, positions: np.ndarray) -> np.ndarray:
        return np.where(positions < self.design.graph_size, self.graph_rate, self.network_rate)

    def quantiser(self, consortium: Consortium) -> tuple[int, np.ndarray]:
        """The largest integer that a site may send, and what 1 stands for in each entry."""
        room = (2 ** (self.bits - 1) - 1) // len(consortium.sites)
        reach = self.rates(self.design.sent) * self.steps * HEADROOM[self.bits]
        return room, reach * self.largest_share / room

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        gaps = (self.design.layout.observed < 1).any()
        return {
            "update": Field(self.shared.shape, self.quantiser(consortium)[0], self.bits),
            "loss": Field.wide(1),
            "diverged": votes(1),
            "informed": votes(self.design.size if gaps else 0),
        }


class Appraisal(Query):
    """After training: what the networks lose, on held-out rows, without each of `edges`."""

    phase: ClassVar[str] = "appraise"
    MOST_NATS: ClassVar[float] = 32.0

    design: Design
    edges: np.ndarray
    parents: np.ndarray

    @model_validator(mode="after")
    def _check_edges(self) -> Self:
        check_edges(self.design.layout, self.edges, self.parents)
        if not self.design.networks or (self.edges & ~self.design.candidates).any():
            raise ValueError("only a network's candidate edges can be appraised")
        return self

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        nats = Field((int(self.edges.sum()),), self.MOST_NATS, 32)
        return {"gains": nats, "prices": nats}
