"""What every strategy starts from, and what it returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import BaseModel

from feddag.federation.interface import Consortium, Federation
from feddag.federation.rounds import RunLog
from feddag.graph.knowledge import Knowledge
from feddag.spec.run import RunSpec
from feddag.strategies.layout import Layout


class ColumnSummary(BaseModel):
    """One variable of the pooled data, and how much informed it."""

    name: str
    kind: str
    rows: int
    sites: int
    mean: float | None = None
    sd: float | None = None
    levels: dict[str, int] = {}
    """Rows at each level of a discrete variable."""


@dataclass(frozen=True)
class Study:
    """A run after the preparing rounds. Matrices are over `layout.variables`."""

    spec: RunSpec
    federation: Federation
    log: RunLog
    consortium: Consortium
    layout: Layout
    """The variables that can be modelled; a constant column, for one, is not among them."""
    knowledge: Knowledge
    columns: tuple[ColumnSummary, ...]
    """All variables of the result, in its order."""
    design_effect: float = 1.0
    """How many rows are worth one independent row; above 1 once baselines are removed."""
    assumptions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Estimate:
    """A strategy's answer, over `layout.variables`."""

    weights: np.ndarray
    """A DAG: coefficients in the data's units for linear edges, else positive strengths."""
    oriented: np.ndarray
    """True for each edge whose direction the data and the knowledge settle."""
    stop_reason: str
    raw_weights: np.ndarray | None = None
    model: dict[str, Any] = field(default_factory=dict)
    """What was chosen from the data."""
    resolved: dict[str, Any] = field(default_factory=dict)
    """Run-spec keys whose defaults the strategy filled in."""
    assumptions: tuple[str, ...] = ()
    stability: np.ndarray | None = None
    direction_stability: np.ndarray | None = None
    site_support: np.ndarray | None = None
