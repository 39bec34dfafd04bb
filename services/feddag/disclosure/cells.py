"""Noise on count tables, such that a table's margins have the noise of the smaller tables.

Each interaction of some variables has one draw, whichever table shows it (after Barak et al. 2007).
So asking for many tables with the same few variables averages nothing away.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from feddag.disclosure.labels import numbered
from feddag.disclosure.noise import CELL
from feddag.disclosure.terms import Release, Term
from feddag.errors import Refusal


@dataclass(frozen=True, eq=False)
class Cells(Term):
    """Count tables end to end. In each, the first member's level runs fastest."""

    members: np.ndarray
    """[table, slot]: variables, and -1 in an empty slot."""
    levels: np.ndarray
    labels: np.ndarray
    """These two are per variable."""
    conditions: np.ndarray
    """Per table, the label of the rows that it counts."""

    def released(self, release: Release) -> np.ndarray:
        protection, cells = release.protection, np.append(self.levels, 1)[self.members].prod(axis=1)
        if cells.max(initial=0) * protection.min_count > protection.patients:
            raise Refusal("min-count", f"a table would average under {protection.min_count} a cell")
        return super().released(release)

    def noise(self, release: Release) -> np.ndarray:
        shapes = np.append(self.levels, 1)[self.members[:, ::-1]]
        sizes = shapes.prod(axis=1)
        starts, noise = np.cumsum(sizes) - sizes, np.empty(sizes.sum())
        parts = numbered(np.append(self.labels, np.uint64(0)), int(self.levels.max()))
        parts[:, 0] = 0  # the sum over a variable's levels does not name it
        distinct, which = np.unique(shapes, axis=0, return_inverse=True)
        for index, shape in enumerate(distinct.tolist()):
            tables = np.flatnonzero(which == index)
            labels = self.conditions[tables, None]
            for variables, size in zip(self.members[tables, ::-1].T, shape, strict=True):
                labels = (labels[:, :, None] + parts[variables, None, :size]).reshape(
                    len(tables), -1
                )
            drawn = release.noise.draw("cells", labels, CELL)
            for size in (size for size in reversed(shape) if size > 1):
                drawn = (drawn.reshape(len(tables), -1, size) @ _spreading(size)).mT
            noise[starts[tables, None] + np.arange(labels.shape[1])] = drawn.reshape(labels.shape)
        return noise * release.protection.repeats


@cache
def _spreading(levels: int) -> np.ndarray:
    """[draw, level]: a total and Helmert's contrasts, scaled so that each level has variance 1."""
    order = np.arange(levels)
    contrasts = np.tri(levels, k=-1) - np.diag(order)
    contrasts *= np.sqrt((levels + 1) / levels / np.maximum(order * (order + 1), 1))[:, None]
    contrasts[0] = 1 / levels
    return contrasts
