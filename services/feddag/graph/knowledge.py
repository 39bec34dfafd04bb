"""What the user knows before seeing the data: tiers, and forbidden and required edges."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feddag.errors import InputError
from feddag.graph.dag import find_cycle
from feddag.graph.lookup import VariableIndex

NameLists = Sequence[Sequence[str]]


@dataclass(frozen=True, eq=False)
class Knowledge:
    """Constraints as bool matrices.

    `forbidden` is complete: it holds the diagonal, every edge into an earlier tier, and the
    reverse of each required edge. `tiers` is kept only to lay out drawings.
    """

    forbidden: np.ndarray
    required: np.ndarray
    tiers: tuple[tuple[int, ...], ...] = ()

    def settles(self, dag: np.ndarray) -> np.ndarray:
        """Mark the edges of `dag` that may not be reversed."""
        return (dag != 0) & self.forbidden.T


def resolve_knowledge(
    variables: Sequence[str],
    tiers: NameLists = (),
    forbidden: NameLists = (),
    required: NameLists = (),
) -> Knowledge:
    """Turn names into matrices, and refuse knowledge that no DAG can satisfy.

    A variable in no tier may cause, and be caused by, any other.
    """
    index = VariableIndex(variables)
    members = tuple(
        tuple(dict.fromkeys(index.position(name, "tiers") for name in tier)) for tier in tiers
    )
    rank = _tier_numbers(members, variables)
    backwards = rank[:, None] > rank[None, :]
    banned = _matrix(forbidden, index, len(variables), "forbidden")
    needed = _matrix(required, index, len(variables), "required")

    if cycle := find_cycle(needed):
        raise InputError(f"The required edges form a cycle: {index.path(cycle)}.")
    for edge in np.argwhere(needed & banned).tolist():
        raise InputError(f"The edge {index.path(edge)} is both required and forbidden.")
    for cause, effect in np.argwhere(needed & backwards).tolist():
        raise InputError(
            f"The required edge {index.path([cause, effect])} goes against the tiers: "
            f"from tier {rank[cause]:.0f} back to tier {rank[effect]:.0f}."
        )
    diagonal = np.eye(len(variables), dtype=bool)
    return Knowledge(banned | backwards | needed.T | diagonal, needed, members)


def _tier_numbers(members: Sequence[Sequence[int]], variables: Sequence[str]) -> np.ndarray:
    """Number each variable's tier from 1. NaN, for no tier, is neither before nor after any."""
    rank = np.full(len(variables), np.nan)
    for number, tier in enumerate(members, start=1):
        for node in tier:
            if not np.isnan(rank[node]):
                raise InputError(
                    f"tiers: {variables[node]!r} is in both tier {rank[node]:.0f} "
                    f"and tier {number}."
                )
            rank[node] = number
    return rank


def _matrix(pairs: NameLists, index: VariableIndex, size: int, key: str) -> np.ndarray:
    matrix = np.zeros((size, size), dtype=bool)
    for pair in pairs:
        matrix[index.edge(pair, key)] = True
    return matrix
