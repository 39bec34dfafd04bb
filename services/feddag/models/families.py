"""Graphs as families: a child and its parents."""

from collections.abc import Callable, Collection, Sequence
from graphlib import TopologicalSorter

import numpy as np

from feddag.federation.interface import Value

Parents = tuple[int, ...]
Family = tuple[int, Parents]
Dag = list[Parents]

MAX_PARENTS = 100


def pack(families: Sequence[Family], width: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the children, and a row per family: its number of parents, then the parents."""
    width = max(width, 1 + max((len(parents) for _, parents in families), default=0))
    rows = np.zeros((len(families), width), np.int32)
    for row, (_, parents) in zip(rows, families, strict=True):
        row[: 1 + len(parents)] = len(parents), *parents
    return np.array([child for child, _ in families], np.int32), rows


def unpack(rows: np.ndarray) -> list[Parents]:
    return [tuple(row[1 : 1 + row[0]]) for row in rows[:, : 1 + rows[:, 0].max(initial=0)].tolist()]


class Families(Value):
    """Packed families, as a query carries them."""

    children: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, families: Sequence[Family]) -> "Families":
        children, rows = pack(families)
        return cls(children=children, rows=rows)

    def __len__(self) -> int:
        return len(self.children)

    def chosen(self, marks: np.ndarray) -> "Families":
        return Families(children=self.children[marks], rows=self.rows[marks])

    def listed(self, most: int | None = None) -> list[Family]:
        return list(zip(self.children[:most].tolist(), unpack(self.rows[:most]), strict=True))

    def slots(self) -> np.ndarray:
        """[family, slot]: the parents, and -1 in an empty slot."""
        rows = self.rows
        return np.where(np.arange(1, rows.shape[1]) <= rows[:, :1], rows[:, 1:], -1)

    def parents_label(self, labels: np.ndarray) -> np.ndarray:
        """Per family, the sum of its parents' labels."""
        return np.asarray(np.append(labels, np.uint64(0))[self.slots()].sum(axis=1))

    def members(self, variables: int) -> np.ndarray:
        """Mark the variables that are a child or a parent here."""
        parents = self.rows[:, 1:][np.arange(self.rows.shape[1] - 1) < self.rows[:, :1]]
        return np.isin(np.arange(variables), np.append(self.children, parents))

    def check(self, variables: int) -> None:
        """Compiled code trusts its indices, so a site checks those that it is sent."""
        children, rows = self.children, self.rows
        if (
            (children.dtype, children.ndim, rows.dtype, rows.ndim) != (np.int32, 1, np.int32, 2)
            or len(children) != len(rows)
            or not 1 <= rows.shape[1] <= min(variables, MAX_PARENTS + 1)
            or ((rows[:, 0] < 0) | (rows[:, 0] >= rows.shape[1])).any()
            or any(((part < 0) | (part >= variables)).any() for part in (children, rows[:, 1:]))
        ):
            raise ValueError("not a list of families")


def plus(parents: Parents, *others: int) -> Parents:
    return tuple(sorted({*parents, *others}))


def minus(parents: Parents, other: int) -> Parents:
    return tuple(parent for parent in parents if parent != other)


def with_each_dropped(child: int, parents: Parents) -> list[Family]:
    """The family, and then the family without each of its parents in turn."""
    return [(child, parents), *((child, minus(parents, parent)) for parent in parents)]


def eliminate(
    scores: Callable[[Sequence[Family]], np.ndarray], family: Family, needed: Collection[int] = ()
) -> Family:
    """Drop the parents that do not pay, the least useful first, but for the `needed` ones."""
    while True:
        child, parents = family
        options = [family, *((child, minus(parents, p)) for p in parents if p not in needed)]
        if not (best := int(scores(options).argmin())):
            return family
        family = options[best]


def reversal(dag: Dag, cause: int, effect: int) -> tuple[Family, Family]:
    """Turn an edge round without losing fit: both ends get the parents of both."""
    both = plus(minus(dag[effect], cause), *dag[cause])
    return (effect, both), (cause, plus(both, effect))


def to_matrix(dag: Dag) -> np.ndarray:
    matrix = np.zeros((len(dag), len(dag)), bool)
    for child, parents in enumerate(dag):
        matrix[list(parents), child] = True
    return matrix


def topological(dag: Dag) -> list[int]:
    return list(TopologicalSorter(dict(enumerate(dag))).static_order())


def components(linked: np.ndarray) -> list[np.ndarray]:
    """Mark the variables of each part of a graph that no link joins to the rest."""
    linked, left, parts = linked | linked.T, np.ones(len(linked), bool), []
    while left.any():
        part = reached = np.arange(len(linked)) == left.argmax()
        while reached.any():
            reached = linked[reached].any(axis=0) & ~part
            part = part | reached
        parts.append(part)
        left &= ~part
    return parts


def from_matrix(matrix: np.ndarray) -> Dag:
    return [tuple(np.flatnonzero(column).tolist()) for column in matrix.T]
