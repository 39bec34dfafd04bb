"""What every strategy returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

Shape = Literal["rising", "falling", "curved", "levels"]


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
