"""What every strategy returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

Shape = Literal["rising", "falling", "curved", "levels"]


@dataclass(frozen=True)
class EdgeEffects:
    """What each edge does, as [cause, effect]. The fields are those of `Edge`."""

    weight: np.ndarray
    """A DAG: not 0 exactly where there is an edge."""
    strength: np.ndarray
    shape: np.ndarray
    kinds: dict[str, str]
    """The kinds of column that the fits show, which say what a weight's unit is."""


class GraphFit(BaseModel):
    """How well the independences that a graph implies hold."""

    misfit: float | None
    """Their mean chi-square per degree of freedom: about 1 for a true graph. None without any."""
    tests: int
    poor: tuple[str, ...] = ()
    """The variables between which the data settle no direction, since they fit too badly."""


@dataclass(frozen=True)
class Verdict:
    """The graph to report, and how sure it is. Matrices are [cause, effect]."""

    dag: np.ndarray
    oriented: np.ndarray
    imposed: np.ndarray
    direct: np.ndarray
    """The probability of a direct effect, confounded or not."""
    hidden: np.ndarray
    """That of a hidden cause with no direct effect."""
    ancestor: np.ndarray
    """That of an effect, direct or not. It is worked out for the edges only."""
    fit: GraphFit
    assumptions: tuple[str, ...]


@dataclass(frozen=True)
class Estimate:
    """A strategy's answer, over `layout.variables`."""

    effects: EdgeEffects
    verdict: Verdict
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
