"""What is chosen for each variable, and what fitting it to some others gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from feddag.federation.interface import Value
from feddag.models.families import Family


@dataclass(frozen=True)
class ChildModel:
    """Chosen for each variable, never for the whole table, and recorded in the result."""

    likelihood: str
    """A key of `LIKELIHOODS`."""
    basis: Literal["line", "curves", "products"] = "line"
    scale: Literal["values", "ranks"] = "values"
    sharing: Literal["shared", "per-site"] = "shared"


class Start(Value):
    """The coefficients of a `Fit` alone, for the sites to try or to go on from."""

    widths: np.ndarray
    coefficients: np.ndarray


@dataclass(frozen=True)
class Fit:
    """The evidence for a family, apart from the prior's price."""

    deviance: float
    """Against the child without parents, so at most 0."""
    parameters: float
    """Effective: a curve's coefficients count for less than one each."""
    patients: float
    """Effective: gaps and repeated rows are allowed for."""
    widths: np.ndarray
    """How many leading columns of each parent's block were used."""
    coefficients: np.ndarray
    """Of those columns in turn, for the child's first column."""
    covariance: np.ndarray

    def span(self, slot: int) -> slice:
        """Where the coefficients of the parent in this place are."""
        return slice(int(self.widths[:slot].sum()), int(self.widths[: slot + 1].sum()))


class FamilyModel(Protocol):
    def fit(self, families: Sequence[Family]) -> list[Fit]: ...
