"""Finding variables by the names that users write."""

from collections.abc import Sequence

import numpy as np

from feddag.errors import InputError
from feddag.names import name_key, nearest_hint


def named_edges(matrix: np.ndarray, variables: Sequence[str]) -> list[tuple[str, str]]:
    """Return a graph's [cause, effect] pairs."""
    return [(variables[cause], variables[effect]) for cause, effect in np.argwhere(matrix)]


class VariableIndex:
    """Positions of variables, whatever the case or spacing of a name."""

    def __init__(self, variables: Sequence[str]) -> None:
        self._variables = variables
        self._positions = {name_key(name): index for index, name in enumerate(variables)}

    def __contains__(self, name: str) -> bool:
        return name_key(name) in self._positions

    def position(self, name: str, where: str) -> int:
        """Return the index of `name`, or refuse it with the nearest match."""
        if name not in self:
            hint = nearest_hint(name, self._variables)
            raise InputError(f"{where}: there is no variable {name!r}.{hint}")
        return self._positions[name_key(name)]

    def edge(self, pair: Sequence[str], where: str) -> tuple[int, int]:
        """Return the indices of a `[cause, effect]` pair."""
        if isinstance(pair, str) or len(pair) != 2:
            raise InputError(f"{where}: {pair!r} is not a pair [cause, effect].")
        return self.position(pair[0], where), self.position(pair[1], where)

    def path(self, nodes: Sequence[int]) -> str:
        """Spell a chain of edges for a message."""
        return " -> ".join(self._variables[node] for node in nodes)
