"""Noise on count tables, such that a table's margins have the noise of the smaller tables.

Each interaction of some variables has one draw, whichever table shows it (after Barak et al. 2007).
So asking for many tables with the same few variables averages nothing away.
"""

import math
from dataclasses import dataclass

import numpy as np

from feddag.disclosure.labels import numbered
from feddag.disclosure.noise import CELL
from feddag.disclosure.terms import Release, Term
from feddag.errors import Refusal
from feddag.kernels import entry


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
    editions: np.ndarray
    """Per cell, the edition of those rows."""

    def released(self, release: Release) -> np.ndarray:
        protection, cells = release.protection, np.append(self.levels, 1)[self.members].prod(axis=1)
        if cells.max(initial=0) * protection.min_count > protection.patients:
            raise Refusal("min-count", f"a table would average under {protection.min_count} a cell")
        return super().released(release)

    def noise(self, release: Release) -> np.ndarray:
        if not len(self.members):
            return np.zeros(0)
        parts = numbered(self.labels, int(self.levels.max()))
        parts[:, 0] = 0  # the sum over a variable's levels does not name it
        members, labels = (
            np.ascontiguousarray(self.members, np.int64),
            np.empty(len(self.values), np.uint64),
        )
        _name_draws(members, self.levels, parts, self.conditions, labels)
        noise = release.noise.draw("cells", labels, CELL, None, self.editions)
        _spread(members, self.levels, noise)
        return noise * release.protection.repeats


@entry
def _name_draws(
    members: np.ndarray,
    levels: np.ndarray,
    parts: np.ndarray,
    conditions: np.ndarray,
    labels: np.ndarray,
) -> None:
    """A table has a draw for each choice, per variable, of its total or one of its contrasts."""
    start = 0
    for table in range(len(members)):
        labels[start], size = conditions[table], 1
        for variable in members[table]:
            if variable >= 0:
                for part in range(1, levels[variable]):
                    for cell in range(start, start + size):
                        labels[cell + part * size] = labels[cell] + parts[variable, part]
                size *= levels[variable]
        start += size


@entry
def _spread(members: np.ndarray, levels: np.ndarray, noise: np.ndarray) -> None:
    """Turn the draws into cells, one axis after another, by Helmert's contrasts.

    They are scaled so that every cell of every table has the variance of one draw.
    """
    start = 0
    for table in range(len(members)):
        size, stride = 1, 1
        for variable in members[table]:
            size *= levels[variable] if variable >= 0 else 1
        for variable in members[table]:
            if variable >= 0:
                count = levels[variable]
                for outer in range(start, start + size, stride * count):
                    for first in range(outer, outer + stride):
                        carried = noise[first] / count
                        for level in range(count - 1, 0, -1):
                            contrast = noise[first + level * stride]
                            contrast *= math.sqrt((count + 1) / (count * level * (level + 1)))
                            noise[first + level * stride] = carried - level * contrast
                            carried += contrast
                        noise[first] = carried
                stride *= count
        start += size
