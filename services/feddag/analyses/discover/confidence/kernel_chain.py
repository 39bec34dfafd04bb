"""A compiled Metropolis chain over graphs with effects and hidden causes.

Numba checks its disk cache against this file alone: after changing a kernel or a constant that it
uses, delete this folder's `__pycache__`.
"""

from typing import NamedTuple

import numpy as np

from feddag.analyses.discover.confidence.kernel_graph import (
    BACKWARD,
    DIRECT,
    FORWARD,
    GOLDEN,
    HIDDEN,
    Mixed,
    Work,
    change,
    fits,
    put,
    reaches,
    rescore,
)
from feddag.kernels import entry, inlined
from feddag.models.kernel_scores import Scorer
from feddag.models.priors import (
    CROWDING,
    HIDDEN_LINKS,
    HIDDEN_ODDS,
    HIDDEN_SHARE,
    SHARED_SPOUSE,
)

QUIET = 0.15  # how often a pair without a link is tried, against one that has a link


class Rivals(NamedTuple):
    """The pairs whose state may change, the first graph's edges first. All are by [pair]."""

    ends: np.ndarray  # a and b
    possible: np.ndarray  # the sum of the kinds of link that it may have
    needed: np.ndarray  # and that it must have
    price: np.ndarray  # -2 log of the odds of a link of any kind
    credit: np.ndarray  # what a -> b, b -> a and a hidden cause explain beyond the moments
    lean: np.ndarray  # a factor on the odds of a hidden cause
    heat: np.ndarray  # what divides the evidence of whether there is a link, and of its kind


class Tally(NamedTuple):
    states: np.ndarray  # [pair, state]
    paths: np.ndarray  # [edge]: how often a was an ancestor of b, and b of a


@inlined
def _uniform(random: np.ndarray) -> float:
    """SplitMix64 (Steele, Lea and Flood 2014)."""
    random[0] += GOLDEN
    bits = np.uint64(random[0])
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@inlined
def _links(state: int) -> int:
    return (state & DIRECT > 0) + (state & HIDDEN > 0)


@inlined
def _price(rivals: Rivals, pair: int, state: int) -> float:
    credit = rivals.credit[pair, 0 if state & FORWARD else 1 if state & BACKWARD else 2]
    return _links(state) * rivals.price[pair] - credit if state else 0.0


@inlined
def _census(graph: Mixed, edges: int) -> tuple[float, float]:
    """Return the odds of a hidden cause, and what a link pays for the graph's having grown.

    Hidden causes are taken to be as common as they are in the present graph.
    """
    effects, hidden = (1 - HIDDEN_SHARE) * HIDDEN_LINKS, HIDDEN_SHARE * HIDDEN_LINKS
    for variable in range(len(graph.families)):
        effects += graph.families[variable, 0]
        hidden += graph.spouses[variable, 0] / 2
    grown = (effects + hidden) / (edges + HIDDEN_LINKS) - 1
    return hidden / effects, CROWDING * max(grown, 0.0)


@inlined
def _pair_odds(graph: Mixed, a: int, b: int, odds: float) -> float:
    shared = False
    for slot in range(1, graph.spouses[a, 0] + 1):
        shared |= graph.hidden[graph.spouses[a, slot], b]
    least, most = HIDDEN_ODDS
    return min(max(odds * (SHARED_SPOUSE if shared else 1.0), least), most)


@inlined
def _chance(state: int, odds: float) -> float:
    """That a link is of this kind, at these odds of a hidden cause."""
    direct, hidden = 0.5 / (1 + odds), odds / (1 + odds)
    return (direct if state & DIRECT else 1.0) * (hidden if state & HIDDEN else 1.0)


@inlined
def _count(rivals: Rivals, graph: Mixed, work: Work, tally: Tally) -> None:
    for pair in range(len(rivals.ends)):
        a, b = rivals.ends[pair, 0], rivals.ends[pair, 1]
        state = graph.states[a, b]
        tally.states[pair, state] += 1
        if pair >= len(tally.paths):
            continue
        if state & FORWARD or (not state & BACKWARD and reaches(graph, work, a, b)):
            tally.paths[pair, 0] += 1
        elif state & BACKWARD or reaches(graph, work, b, a):
            tally.paths[pair, 1] += 1


@entry
def walk(
    scorer: Scorer,
    rivals: Rivals,
    graph: Mixed,
    work: Work,
    random: np.ndarray,
    fevers: np.ndarray,
    tally: Tally,
) -> None:
    """Try each pair once for each of `fevers`, which heat the chain. At 0, count the graph."""
    for child in range(len(graph.families)):
        rescore(scorer, graph, work, child)
    for fever in fevers:
        usual, crowding = _census(graph, len(tally.paths))
        for pair in range(len(rivals.ends)):
            a, b = rivals.ends[pair, 0], rivals.ends[pair, 1]
            old = np.int64(graph.states[a, b])
            if not old and _uniform(random) > QUIET:
                continue
            state = old ^ (1 + int(6 * _uniform(random)))
            barred = state & ~rivals.possible[pair] or rivals.needed[pair] & ~state
            if barred or state & DIRECT == DIRECT or not fits(graph, work, a, b, state):
                continue
            cost = change(scorer, graph, work, a, b, state)
            cost += _price(rivals, pair, state) - _price(rivals, pair, old)
            cost /= rivals.heat[pair, np.int64(old > 0 and state > 0)] * max(fever, 1.0)
            cost += crowding * (_links(state) - _links(old))
            odds = _pair_odds(graph, a, b, usual * rivals.lean[pair])
            ratio = _chance(state, odds) / _chance(old, odds)
            ratio *= 1 / QUIET if not old else QUIET if not state else 1.0
            if not _uniform(random) < ratio * np.exp(-cost / 2):
                put(scorer, graph, work, a, b, old)
        if fever == 0:
            _count(rivals, graph, work, tally)
