"""What every strategy returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

Shape = Literal["rising", "falling", "curved", "levels"]


@dataclass(frozen=True)
class Effects:
    """What each edge does, as [cause, effect]. The fields are those of `Edge`."""

    weight: np.ndarray
    """A DAG: not 0 exactly where there is an edge."""
    strength: np.ndarray
    shape: np.ndarray
    kinds: dict[str, str]
    """The kinds of column that the fits show, which say what a weight's unit is."""


@dataclass(frozen=True)
class Estimate:
    """A strategy's answer, over `layout.variables`."""

    effects: Effects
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
