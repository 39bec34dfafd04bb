"""How well a graph fits: whether the variables that it leaves apart are independent."""

from dataclasses import dataclass

import numpy as np

from feddag.models.families import components
from feddag.models.priors import FAR_TESTS, HOPELESS_MISFIT, MISFIT_TESTS, PART_TESTS, SOUND_MISFIT


@dataclass(frozen=True)
class Misfit:
    """Mean chi-squares per degree of freedom, which are about 1 where the graph is true."""

    own: np.ndarray
    """[variable]: of the independences that it takes part in."""
    part: np.ndarray
    """[variable]: of those within its part of the graph."""
    tests: np.ndarray
    """[variable]: how many its part has."""
    mean: float
    """Of all parts; NaN if they imply no independence."""
    count: int

    @property
    def poor(self) -> np.ndarray:
        """Marks the variables between which no direction can be told from the data."""
        return np.asarray(
            self.own > np.where(self.part > HOPELESS_MISFIT, SOUND_MISFIT, HOPELESS_MISFIT)
        )


def misfit(dag: np.ndarray, squares: np.ndarray, tested: np.ndarray) -> Misfit:
    """Directions rest on the pairs two steps apart, so far ones may not hide their bad fit."""
    labels = np.argmax(components(dag), axis=0)
    tested = tested & (labels[:, None] == labels)
    near = tested & two_steps(dag | dag.T)
    far = tested & ~near
    weights = near + far * (FAR_TESTS / far.sum(axis=1, keepdims=True).clip(FAR_TESTS))
    sums, counts = (squares * weights).sum(axis=1), weights.sum(axis=1)
    tests = np.bincount(labels, counts)[labels] / 2
    part = (np.bincount(labels, sums)[labels] / 2 + PART_TESTS) / (tests + PART_TESTS)
    own = (sums + MISFIT_TESTS * part) / (counts + MISFIT_TESTS)
    mean = sums.sum() / counts.sum() if tested.any() else np.nan
    return Misfit(own, part, tests, float(mean), int(tested.sum()) // 2)


def two_steps(linked: np.ndarray) -> np.ndarray:
    """Mark the pairs that have a neighbour in common."""
    return np.array([linked[row].any(axis=0) for row in linked])
