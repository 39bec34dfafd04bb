"""What the user knows before seeing the data: tiers, and forbidden and required edges."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np

from feddag.errors import InputError
from feddag.graph.lookup import VariableIndex, named_edges
from feddag.graph.patterns import NameLists, Patterns
from feddag.names import name_key
from feddag.tables.series import at_all_lags, lagged_name

MOST_NAMED = 5  # a wildcard can make thousands of contradictions out of one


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
    columns, size = [*variables, *left_out], len(variables)
    index, patterns = VariableIndex(columns), Patterns(columns)
    places = ([index.position(name, "tiers") for name in tier] for tier in patterns.tiers(tiers))
    members = tuple(tuple(node for node in dict.fromkeys(tier) if node < size) for tier in places)
    banned = _matrix(forbidden, columns, "forbidden")[:size, :size]
    needed = _matrix(required, variables, "required")
    found = contradictions(
        [[variables[node] for node in tier] for tier in members],
        named_edges(needed, variables),
        lambda *edge: banned[index.edge(edge, "required")],
    )
    if messages := [message for _, message in found]:
        raise InputError("; ".join(messages[:MOST_NAMED]))

    rank = np.full(size, np.nan)  # NaN, for no tier, is neither before nor after any.
    for number, tier in enumerate(members):
        rank[list(tier)] = number
    backwards = rank[:, None] > rank[None, :]
    return Knowledge(banned | backwards | needed.T | np.eye(size, dtype=bool), needed, members)


def contradictions(
    tiers: NameLists,
    required: Sequence[tuple[str, str]],
    is_forbidden: Callable[[str, str], bool],
) -> Iterator[tuple[str, str]]:
    """Each reason, with its key, why no DAG satisfies knowledge whose names are spelt out."""
    if len(tiers) == 1:
        hint = 'Add a tier of all other columns, ["*"], before or after it'
        yield "tiers", f"a lone tier says nothing. {hint}"
    yield from (("tiers", message) for message in placed_twice(tiers))
    rank = {name_key(name): at for at, tier in reversed(list(enumerate(tiers, 1))) for name in tier}
    if cycle := _cycle(required):
        yield "required", f"the required edges form a cycle: {' -> '.join(cycle)}"
    for cause, effect in required:
        if is_forbidden(cause, effect):
            yield "required", f"the edge {cause} -> {effect} is both required and forbidden"
        start, end = rank.get(name_key(cause)), rank.get(name_key(effect))
        if start and end and start > end:
            yield (
                "required",
                (
                    f"the required edge {cause} -> {effect} goes against the tiers: "
                    f"from tier {start} back to tier {end}"
                ),
            )


def placed_twice(tiers: NameLists) -> Iterator[str]:
    rank: dict[str, int] = {}
    for number, tier in enumerate(tiers, start=1):
        for name in tier:
            if (first := rank.setdefault(name_key(name), number)) != number:
                yield f"{name!r} is in two tiers, {first} and {number}"


def barred_edges(
    required: Sequence[tuple[str, str]],
    lags: int,
    no_causes: Iterable[str] = (),
    randomised: Iterable[str] = (),
) -> Iterator[str]:
    """The required edges into the past, or into a column that has no such cause."""
    rootless, assigned = set(map(name_key, no_causes)), set(map(name_key, randomised))
    past = tuple(lagged_name("", lag + 1) for lag in range(lags))
    for cause, effect in required:
        edge, end = f"the required edge {cause} -> {effect}", name_key(effect)
        if effect.endswith(past):
            yield f"{edge} ends in the past; name the effect without a lag"
        elif end in assigned:
            yield f"{edge} goes against key 'randomised'"
        elif end in rootless and name_key(cause) not in at_all_lags([end], lags):
            yield f"{edge} goes against key 'no-causes'"


def _cycle(edges: Sequence[tuple[str, str]]) -> list[str]:
    spelt = {name_key(name): name for edge in edges for name in edge}
    order = TopologicalSorter[str](dict.fromkeys(spelt, ()))
    for cause, effect in edges:
        order.add(name_key(effect), name_key(cause))
    try:
        order.prepare()
    except CycleError as error:
        return [spelt[key] for key in error.args[1]]
    return []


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
