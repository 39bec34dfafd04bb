"""What the user knows before seeing the data: tiers, and forbidden and required edges."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feddag.errors import InputError
from feddag.graph.dag import find_cycle
from feddag.graph.lookup import VariableIndex
from feddag.graph.patterns import NameLists, Patterns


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
    left_out: Sequence[str] = (),
) -> Knowledge:
    """Turn names into matrices, and refuse knowledge that no DAG can satisfy.

    A variable in no tier may cause, and be caused by, any other. Tiers and forbidden edges
    may speak of the columns that are `left_out`, to no effect.
    """
    if len(tiers) == 1:
        raise InputError(
            'tiers: a lone tier says nothing. Add ["*"], which stands for all other columns, '
            "before or after it."
        )
    columns, size = [*variables, *left_out], len(variables)
    index, patterns = VariableIndex(columns), Patterns(columns)
    places = ([index.position(name, "tiers") for name in tier] for tier in patterns.tiers(tiers))
    members = tuple(tuple(node for node in dict.fromkeys(tier) if node < size) for tier in places)
    rank = _tier_numbers(members, variables)
    backwards = rank[:, None] > rank[None, :]
    banned = _matrix(forbidden, columns, "forbidden")[:size, :size]
    needed = _matrix(required, variables, "required")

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


def _matrix(pairs: NameLists, columns: Sequence[str], key: str) -> np.ndarray:
    index, patterns = VariableIndex(columns), Patterns(columns)
    matrix = np.zeros((len(columns), len(columns)), dtype=bool)
    for pair in pairs:
        if isinstance(pair, str) or len(pair) != 2:
            raise InputError(f"{key}: {pair!r} is not a pair [cause, effect].")
        causes, effects = ([index.position(x, key) for x in patterns.matches(end)] for end in pair)
        loops = matrix.diagonal().copy() if any(map(patterns.is_wildcard, pair)) else None
        matrix[np.ix_(causes, effects)] = True
        if loops is not None:  # `a* a*` joins such columns to each other, not each to itself.
            np.fill_diagonal(matrix, loops)
    return matrix
