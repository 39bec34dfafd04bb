"""A compiled graph with effects and hidden causes, and what a change to one pair does to its score.

The state of a pair (a, b) is a sum of `FORWARD`, `BACKWARD` and `HIDDEN`.
"""

from typing import NamedTuple

import numpy as np

from feddag.analyses.discover.confidence.kernel_hidden import Sweep, hidden_score
from feddag.kernels import inlined, inner
from feddag.models.kernel_scores import Factor, Scorer, score_family, toggle

FORWARD, BACKWARD, HIDDEN = 1, 2, 4
DIRECT = FORWARD | BACKWARD
# Hidden causes are fitted among a pair's spouses, and among theirs up to this many variables. What
# lies further off changes a gain by the fourth power of the correlations, and a direction's not at
# all.
NEIGHBOURHOOD = 6
GOLDEN = -0x61C8864680B583EB  # 2^64 over the golden ratio, which spreads a key's bits


class Mixed(NamedTuple):
    states: np.ndarray  # [a, b]
    hidden: np.ndarray  # [a, b]: whether they are spouses
    families: np.ndarray  # [variable]: how many parents, then those in rising order
    spouses: np.ndarray  # likewise
    scores: np.ndarray  # [variable]: of its family
    bases: np.ndarray
    keys: np.ndarray  # [variable]: the xor of its own salt and its parents'


class Work(NamedTuple):
    factor: Factor
    sweep: Sweep
    salt: np.ndarray  # [as child or as parent, variable]
    cached_keys: np.ndarray
    cached_scores: np.ndarray
    cached_bases: np.ndarray
    visit: np.ndarray  # [variable]: the last walk that reached it, and last the number of walks
    stack: np.ndarray  # [depth]: a variable, and how many of its parents have been visited
    inside: np.ndarray  # [variable]: whether it is among `near`
    near: np.ndarray  # how many variables are fitted together, then those
    ordered: np.ndarray  # the same, each before its descendants


@inlined
def mirrored(state: int) -> int:
    return (state & HIDDEN) | (state & FORWARD) << 1 | (state & BACKWARD) >> 1


@inlined
def _climb(graph: Mixed, work: Work, start: int) -> None:
    """Visit the ancestors that this walk has not, and list those `inside` from the top down."""
    visit, stack, depth = work.visit, work.stack, 0
    if visit[start] == visit[-1]:
        return
    visit[start], stack[0, 0], stack[0, 1] = visit[-1], start, 0
    while depth >= 0:
        node = stack[depth, 0]
        if stack[depth, 1] == graph.families[node, 0]:
            depth -= 1
            if work.inside[node]:
                work.ordered[0] += 1
                work.ordered[work.ordered[0]] = node
            continue
        stack[depth, 1] += 1
        parent = graph.families[node, stack[depth, 1]]
        if visit[parent] != visit[-1]:
            depth += 1
            visit[parent], stack[depth, 0], stack[depth, 1] = visit[-1], parent, 0


@inner
def reaches(graph: Mixed, work: Work, source: int, target: int) -> bool:
    """Whether `source` is an ancestor of `target` by a path of two edges or more."""
    work.visit[-1] += 1
    for slot in range(1, graph.families[target, 0] + 1):
        if graph.families[target, slot] != source:
            _climb(graph, work, graph.families[target, slot])
    return bool(work.visit[source] == work.visit[-1])


@inlined
def _flip(members: np.ndarray, variable: int, spare: np.ndarray) -> None:
    toggle(members, variable, spare)
    for slot in range(spare[0] + 1):
        members[slot] = spare[slot]


@inlined
def rescore(scorer: Scorer, graph: Mixed, work: Work, child: int) -> None:
    key = graph.keys[child]
    slot = key & (len(work.cached_keys) - 1)
    if work.cached_keys[slot] != key:
        score, basis = score_family(scorer, work.factor, child, graph.families[child])
        work.cached_keys[slot], work.cached_scores[slot] = key, score
        work.cached_bases[slot] = basis
    graph.scores[child], graph.bases[child] = work.cached_scores[slot], work.cached_bases[slot]


@inner
def put(scorer: Scorer, graph: Mixed, work: Work, a: int, b: int, state: int) -> None:
    """Give a pair its state. The caller has made sure that it `fits`."""
    changed = graph.states[a, b] ^ state
    graph.states[a, b], graph.states[b, a] = state, mirrored(state)
    for bit in (FORWARD, BACKWARD):
        cause, effect = (a, b) if bit == FORWARD else (b, a)
        if changed & bit:
            _flip(graph.families[effect], cause, work.factor.trial)
            graph.keys[effect] ^= work.salt[1, cause]
            rescore(scorer, graph, work, effect)
        if changed & HIDDEN:
            _flip(graph.spouses[effect], cause, work.factor.trial)
            graph.hidden[cause, effect] = state & HIDDEN > 0


@inlined
def fits(graph: Mixed, work: Work, a: int, b: int, state: int) -> bool:
    """Whether that state leaves no cycle, and no list longer than its room."""
    added = state & ~graph.states[a, b]
    most = graph.spouses.shape[1] - 1
    if added & HIDDEN and max(graph.spouses[a, 0], graph.spouses[b, 0]) == most:
        return False
    if not added & DIRECT:
        return True
    cause, effect = (a, b) if added & FORWARD else (b, a)
    room = graph.families[effect, 0] + 1 < len(graph.families[effect])
    return room and not reaches(graph, work, effect, cause)


@inlined
def _gather(graph: Mixed, work: Work, a: int, b: int) -> None:
    """List the neighbourhood of a pair, which is the same in any state of that pair."""
    near, inside, place = work.near, work.inside, 1
    near[0], near[1], near[2], inside[a], inside[b] = 2, a, b, True, True
    while place <= near[0]:
        spouses = graph.spouses[near[place]]
        for slot in range(1, spouses[0] + 1):
            if not inside[spouses[slot]] and (place <= 2 or near[0] < NEIGHBOURHOOD):
                near[0] += 1
                near[near[0]], inside[spouses[slot]] = spouses[slot], True
        place += 1


@inner
def _hidden_near(scorer: Scorer, graph: Mixed, work: Work) -> float:
    near, key = work.near, 0
    for place in range(1, near[0] + 1):
        spouses = graph.spouses[near[place]]
        for slot in range(1, spouses[0] + 1):
            if work.inside[spouses[slot]]:
                mixed = (graph.keys[near[place]] + work.salt[0, spouses[slot]]) * GOLDEN
                key += mixed ^ (mixed >> 29)
    if key == 0:
        return 0.0
    slot = key & (len(work.cached_keys) - 1)
    if work.cached_keys[slot] != key:
        work.visit[-1] += 1
        work.ordered[0] = 0
        for place in range(1, near[0] + 1):
            _climb(graph, work, near[place])
        work.cached_keys[slot] = key
        work.cached_scores[slot] = hidden_score(
            scorer, work.sweep, work.ordered, graph.families, graph.bases, graph.hidden
        )
    return float(work.cached_scores[slot])


@inner
def change(scorer: Scorer, graph: Mixed, work: Work, a: int, b: int, state: int) -> float:
    """`put`, and return by how much the deviance rose. Infinite if either cannot be scored."""
    _gather(graph, work, a, b)
    before = graph.scores[a] + graph.scores[b] + _hidden_near(scorer, graph, work)
    put(scorer, graph, work, a, b, state)
    after = graph.scores[a] + graph.scores[b] + _hidden_near(scorer, graph, work)
    for place in range(1, work.near[0] + 1):
        work.inside[work.near[place]] = False
    return after - before if before < np.inf else np.inf
