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
from feddag.kernels import entry, inlined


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
        members = np.ascontiguousarray(self.members, np.int64)
        labels = draw_labels(members, self.levels, self.labels, self.conditions)
        noise = release.noise.draw("cells", labels, CELL, None, self.editions)
        transform(members, self.levels, noise, True)
        return noise * release.protection.repeats


def draw_labels(
    members: np.ndarray, levels: np.ndarray, labels: np.ndarray, conditions: np.ndarray
) -> np.ndarray:
    """Per cell of these tables, the label of the interaction that stands in its place."""
    parts = numbered(labels, int(levels.max()))
    parts[:, 0] = 0  # the sum over a variable's levels does not name it
    named = np.empty(np.append(levels, 1)[members].prod(axis=1).sum(), np.uint64)
    _name_draws(members, levels, parts, conditions, named)
    return named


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
def transform(members: np.ndarray, levels: np.ndarray, values: np.ndarray, to_cells: bool) -> None:
    """Turn interactions into cells or back, one axis after another, by Helmert's contrasts.

    They are scaled so that every cell of every table has the variance of one interaction.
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
                        if to_cells:
                            _to_cells(values, first, stride, count)
                        else:
                            _to_contrasts(values, first, stride, count)
                stride *= count
        start += size


@inlined
def _scale(level: int, count: int) -> float:
    return math.sqrt((count + 1) / (count * level * (level + 1)))


@inlined
def _to_cells(values: np.ndarray, first: int, stride: int, count: int) -> None:
    carried = values[first] / count
    for level in range(count - 1, 0, -1):
        contrast = values[first + level * stride] * _scale(level, count)
        values[first + level * stride] = carried - level * contrast
        carried += contrast
    values[first] = carried


@inlined
def _to_contrasts(values: np.ndarray, first: int, stride: int, count: int) -> None:
    for level in range(1, count):
        cell = values[first + level * stride]
        contrast = (values[first] - level * cell) / (level * (level + 1))
        values[first + level * stride] = contrast / _scale(level, count)
        values[first] += cell
