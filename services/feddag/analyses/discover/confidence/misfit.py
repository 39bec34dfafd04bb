"""How well a graph fits: whether the variables that it leaves apart are independent."""

from dataclasses import dataclass

import numpy as np

from feddag.models.families import components
from feddag.models.priors import (
    BIASED_MISFIT,
    FAR_TESTS,
    HOPELESS_MISFIT,
    LARGEST_SQUARE,
    MISFIT_TESTS,
    PART_TESTS,
    SOUND_MISFIT,
)


@dataclass(frozen=True)
class Misfit:
    """Mean chi-squares per degree of freedom, which are about 1 where the graph is true."""

    own: np.ndarray
    """[variable]: of the independences that it takes part in, with the largest cut down."""
    part: np.ndarray
    """[variable]: likewise, of those within its part of the graph."""
    tests: np.ndarray
    """[variable]: how many its part has."""
    poor: np.ndarray
    """Marks the variables between which no direction can be told from the data."""
    mean: float
    """Of all parts, as they are; NaN if they imply no independence."""
    count: int


def misfit(dag: np.ndarray, squares: np.ndarray, tested: np.ndarray, gaps: np.ndarray) -> Misfit:
    """Directions rest on the pairs two steps apart, so far ones may not hide their bad fit.

    `gaps` marks the variables whose gaps depend on another.
    """
    labels, related = np.argmax(components(dag), axis=0), two_steps(dag | dag.T)
    tested = tested & (labels[:, None] == labels)
    far = tested & ~related
    weights = (tested & related) + far * (FAR_TESTS / far.sum(1, keepdims=True).clip(FAR_TESTS))
    counts = weights.sum(axis=1)
    tests = np.bincount(labels, counts)[labels] / 2

    def shrunk(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums = (values * weights).sum(axis=1)
        part = (np.bincount(labels, sums)[labels] / 2 + PART_TESTS) / (tests + PART_TESTS)
        return (sums + MISFIT_TESTS * part) / (counts + MISFIT_TESTS), part

    own, part = shrunk(squares)
    biased = (related | dag | dag.T)[gaps].any(axis=0)
    most = np.select(
        [biased, part > HOPELESS_MISFIT], [BIASED_MISFIT, SOUND_MISFIT], HOPELESS_MISFIT
    )
    mean = (squares * weights).sum() / counts.sum() if tested.any() else np.nan
    robust = shrunk(squares.clip(max=LARGEST_SQUARE))
    return Misfit(*robust, tests, own > most, float(mean), int(tested.sum()) // 2)


def two_steps(linked: np.ndarray) -> np.ndarray:
    """Mark the pairs that have a neighbour in common."""
    return np.array([linked[row].any(axis=0) for row in linked])
