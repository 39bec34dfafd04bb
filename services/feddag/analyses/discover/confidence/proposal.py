"""A strategy's graph, with what its own fits know of it beyond the moments."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from feddag.cohort.study import Study
from feddag.models.derived import Derived
from feddag.models.gram_score import GramScore
from feddag.models.pooled import Pooled


class Screened(Protocol):
    """What the moments have shown."""

    study: Study
    derived: Derived
    pooled: Pooled

    @property
    def given(self) -> GramScore: ...
    @property
    def score(self) -> GramScore: ...
    @property
    def plain(self) -> np.ndarray: ...
    @property
    def curved(self) -> np.ndarray: ...


@dataclass(frozen=True)
class Proposal:
    """Matrices are [cause, effect], and evidence is in 2 log likelihood."""

    graphs: Screened
    dag: np.ndarray
    gains: np.ndarray
    """What the strategy's own model of the effect owes to each edge. 0 where that is not known."""
    leads: np.ndarray
    """By how much curves and noise favour each edge over its reverse."""
    doubtful: np.ndarray
    """Edges on which no direction may rest."""
    refuted: np.ndarray
    """Pairs that the moments show, and the variables' own likelihoods do not."""
    apart: np.ndarray
    """Marks the variables whose mechanisms differ too much by site for the moments to tell."""
    abnormal: np.ndarray
    """Marks the variables whose noise is not known to be normal."""
    equal_variance: bool = False
    """Whether the leads rest on that assumption, which is the user's to make."""
