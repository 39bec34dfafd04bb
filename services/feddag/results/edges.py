"""A strategy's matrices as the rows of `edges.csv` and `pairs.csv`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feddag.analyses.discover.estimate import Estimate, Verdict
from feddag.findings import SURE, Edge, Pair

LEAST_LINK = 0.1
DIGITS = 3  # the chains' own error is larger


def edges_of(
    estimate: Estimate, names: Sequence[str], position: Mapping[str, int]
) -> tuple[Edge, ...]:
    """`names` are those of the matrices, and `position` gives the result's order."""
    effects, verdict = estimate.effects, estimate.verdict

    def optional(matrix: np.ndarray | None, i: int, j: int) -> Any:
        return None if matrix is None else matrix[i, j].item()

    def edge(i: int, j: int) -> Edge:
        oriented, confidence = bool(verdict.oriented[i, j]), _rounded(verdict.ancestor[i, j])
        sure = confidence >= SURE
        return Edge(
            cause=names[i],
            effect=names[j],
            weight=float(effects.weight[i, j]),
            oriented=oriented,
            stability=optional(estimate.stability, i, j),
            sites=optional(estimate.site_support, i, j),
            direction_stability=optional(estimate.direction_stability, i, j),
            strength=float(effects.strength[i, j]),
            shape=effects.shape[i, j],
            link=_rounded(sum(_kinds(verdict, i, j))),
            confidence=confidence,
            relation="open" if not oriented else "causes" if sure else "causes-or-confounded",
            imposed=bool(verdict.imposed[i, j]),
        )

    edges = (edge(i, j) for i, j in np.argwhere(effects.weight))
    return tuple(sorted(edges, key=lambda each: (position[each.cause], position[each.effect])))


def pairs_of(
    verdict: Verdict, names: Sequence[str], position: Mapping[str, int]
) -> tuple[Pair, ...]:
    places = np.array([position[name] for name in names])
    link = verdict.direct + verdict.direct.T + verdict.hidden
    listed = ((link >= LEAST_LINK) | verdict.dag | verdict.dag.T) & (places[:, None] < places)
    pairs = []
    for i, j in sorted(np.argwhere(listed).tolist(), key=lambda pair: places[pair].tolist()):
        ahead, back, hidden = _kinds(verdict, i, j)
        pairs.append(
            Pair(names[i], names[j], ahead, back, hidden, _rounded(1 - ahead - back - hidden))
        )
    return tuple(pairs)


def _kinds(verdict: Verdict, i: int, j: int) -> list[float]:
    """The chances of i -> j, j -> i and a hidden cause, rounded so as to sum to 1 at most."""
    kinds = np.array([verdict.direct[i, j], verdict.direct[j, i], verdict.hidden[i, j]])
    rounded = kinds.round(DIGITS)
    over = max(rounded.sum() - 1, 0)
    rounded[2 if rounded[2] >= over else rounded.argmax()] -= over
    return list(map(_rounded, rounded))


def _rounded(chance: float) -> float:
    return round(min(max(float(chance), 0.0), 1.0), DIGITS)
