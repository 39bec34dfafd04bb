"""How well a graph fits: whether the variables that it leaves apart are independent."""

from dataclasses import dataclass

import numpy as np

from feddag.models.families import components
from feddag.models.priors import MISFIT_TESTS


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


def misfit(dag: np.ndarray, squares: np.ndarray, tested: np.ndarray) -> Misfit:
    """Only pairs within a part count, or unrelated columns would hide a bad fit."""
    labels = np.argmax(components(dag), axis=0)
    tested = tested & (labels[:, None] == labels)
    sums, counts = (squares * tested).sum(axis=1), tested.sum(axis=1)
    tests = np.bincount(labels, counts)[labels] / 2
    part = (np.bincount(labels, sums)[labels] / 2 + MISFIT_TESTS) / (tests + MISFIT_TESTS)
    own = (sums + MISFIT_TESTS * part) / (counts + MISFIT_TESTS)
    mean = sums.sum() / counts.sum() if tested.any() else np.nan
    return Misfit(own, part, tests, float(mean), int(counts.sum()) // 2)
