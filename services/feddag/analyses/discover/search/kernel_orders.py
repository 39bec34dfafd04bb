"""Compiled local search over variable orders, in the family of BOSS and FLOP.

An order is a real number per variable, and only its neighbours' places matter to a variable.
So a move costs the same in a graph of any size. Numba checks its disk cache against this file
alone: after changing `models/kernel_scores.py`, whose functions these kernels call, delete this
folder's `__pycache__`.
"""

from typing import NamedTuple

import numpy as np

from feddag.models.kernel_scores import (
    Factor,
    Scorer,
    entry,
    inlined,
    inner,
    score_family,
    shortlist,
    toggle,
)

TIE = 1e-3  # scores closer than this are equal: rounding must not choose among equivalent DAGs
FREE, FORBIDDEN, REQUIRED = 0, 1, 2


class Space(NamedTuple):
    """Where parents may come from."""

    rules: np.ndarray  # [child, parent]: FREE, FORBIDDEN or REQUIRED
    first: np.ndarray  # [variable + 1]: where its neighbours begin
    neighbours: np.ndarray  # symmetric and in rising order: possible parents and possible children
    salt: np.ndarray  # [as child or as parent, variable]: a family's key is their xor
    cache: np.ndarray  # [slot, 2]: key xor score, and score; a torn write fails to match
    despair: float  # a walk ends once it is this much worse than its best place so far
    # Where the sites scored the families, only those can be chosen. Else this list is empty.
    listed_first: np.ndarray  # [variable + 1]
    listed: np.ndarray  # families, each child's from best to worst
    listed_scores: np.ndarray


class Graph(NamedTuple):
    place: np.ndarray
    families: np.ndarray
    scores: np.ndarray


class Scratch(NamedTuple):
    passed: np.ndarray  # a variable's neighbours by place
    own: Graph  # [neighbour]: the moving variable once it has passed that neighbour
    other: Graph  # [neighbour]: that neighbour once it has been passed
    saved: Graph  # the graph before a kick
    changed: np.ndarray  # [variable]: differs from `saved`
    waiting: np.ndarray  # [variable]: in the queue
    queue: np.ndarray  # a stack, with its height first


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for slot in range(source[0] + 1):
        target[slot] = source[slot]


@inlined
def _holds(family: np.ndarray, variable: int) -> bool:
    found = False
    for slot in range(1, family[0] + 1):
        found |= family[slot] == variable
    return found


@inlined
def _key(space: Space, child: int, family: np.ndarray) -> np.int64:
    key = space.salt[0, child]
    for slot in range(1, family[0] + 1):
        key ^= space.salt[1, family[slot]]
    return key


@inlined
def _toggled_score(
    scorer: Scorer, space: Space, factor: Factor, child: int, family: np.ndarray, key: int, by: int
) -> float:
    key ^= space.salt[1, by]
    slot = key & (len(space.cache) - 1)
    bits = space.cache[slot, 1]
    if space.cache[slot, 0] ^ bits == key:
        return np.int64(bits).view(np.float64)
    toggle(family, by, factor.trial)
    score = np.inf
    if factor.trial[0] < len(family):
        score = score_family(scorer, factor, child, factor.trial)[0]
    bits = np.float64(score).view(np.int64)
    space.cache[slot, 0], space.cache[slot, 1] = key ^ bits, bits
    return score


@inlined
def _best_listed(space: Space, place: np.ndarray, child: int, family: np.ndarray) -> float:
    for index in range(space.listed_first[child], space.listed_first[child + 1]):
        slot = space.listed[index, 0]
        while slot and place[space.listed[index, slot]] < place[child]:
            slot -= 1
        if slot == 0:
            _copy(space.listed[index], family)
            return space.listed_scores[index]
    return np.inf


@inlined
def _list_options(
    space: Space, place: np.ndarray, child: int, family: np.ndarray, options: np.ndarray
) -> None:
    """List the parents, with the child in place of a required one, then all possible additions."""
    count, slot = family[0], 1
    for index in range(space.first[child], space.first[child + 1]):
        other = space.neighbours[index]
        free = space.rules[child, other] == FREE
        if slot <= family[0] and family[slot] == other:
            options[slot] = other if free else child
            slot += 1
        elif free and place[other] < place[child]:
            count += 1
            options[count] = other
    options[0] = count


@inner
def _update(
    scorer: Scorer,
    space: Space,
    factor: Factor,
    place: np.ndarray,
    child: int,
    family: np.ndarray,
    score: float,
    by: int,
) -> float:
    """Mend `family` after `by` has passed the child; with `by` = -1, after any change."""
    if len(space.listed):
        return _best_listed(space, place, child, family)
    key = _key(space, child, family)
    forced = by >= 0 and place[by] > place[child]
    options = factor.options
    while True:
        # Only a toggle of `by` can help at first. If it does, all are tried, the best first.
        if by < 0:
            _list_options(space, place, child, family, options)
            if len(scorer.gram) == len(place):
                shortlist(scorer, factor, child, family)
        else:
            options[0], options[1] = not forced and space.rules[child, by] == FREE, by
        best, chosen = score - TIE, -1
        if forced:
            best, chosen = _toggled_score(scorer, space, factor, child, family, key, by), by
        for slot in range(1, options[0] + 1):
            if options[slot] != child:
                tried = _toggled_score(scorer, space, factor, child, family, key, options[slot])
                if tried < best:
                    best, chosen = tried, options[slot]
        if chosen < 0:
            return score
        toggle(family, chosen, factor.trial)
        _copy(factor.trial, family)
        score, key, by, forced = best, key ^ space.salt[1, chosen], -1, False


@inlined
def _enqueue(scratch: Scratch, variable: int) -> None:
    if not scratch.waiting[variable]:
        scratch.waiting[variable] = True
        scratch.queue[0] += 1
        scratch.queue[scratch.queue[0]] = variable


@inner
def _adopt(graph: Graph, scratch: Scratch, child: int, family: np.ndarray, score: float) -> None:
    """Give `child` a family, and queue those whom that may let move."""
    scratch.changed[child] = True
    if score != graph.scores[child]:
        _enqueue(scratch, child)
        for members in (graph.families[child], family):
            for slot in range(1, members[0] + 1):
                _enqueue(scratch, members[slot])
    _copy(family, graph.families[child])
    graph.scores[child] = score


@inlined
def _sort_neighbours(space: Space, place: np.ndarray, mover: int, into: np.ndarray) -> int:
    """Sort the neighbours by place, and return how many lie before `mover`."""
    before = 0
    for count in range(space.first[mover + 1] - space.first[mover]):
        other = space.neighbours[space.first[mover] + count]
        before += place[other] < place[mover]
        slot = count
        while slot and place[into[slot - 1]] > place[other]:
            into[slot] = into[slot - 1]
            slot -= 1
        into[slot] = other
    return before


@inner
def _move(
    scorer: Scorer,
    space: Space,
    factor: Factor,
    graph: Graph,
    scratch: Scratch,
    mover: int,
    past: int,
) -> None:
    """Walk `mover` by its neighbours, and leave it where the score is best, or beyond `past`."""
    place, passed, own, others = graph.place, scratch.passed, scratch.own, scratch.other
    count = space.first[mover + 1] - space.first[mover]
    before = _sort_neighbours(space, place, mover, passed)
    home, best, stop = place[mover], -TIE, -1
    for step in (-1, 1):
        if past >= 0 and (place[past] - home) * step < 0:
            continue
        family, score, change = graph.families[mover], graph.scores[mover], 0.0
        for index in range(before - 1 if step < 0 else before, -1 if step < 0 else count, step):
            other = np.int64(passed[index])
            inside = 0 <= index + step < count
            beyond = place[passed[index + step]] if inside else place[other] + step
            place[mover] = place[other] + (beyond - place[other]) * (0.2 + 0.6 * np.random.random())
            if place[mover] in (place[other], beyond) or REQUIRED in (
                space.rules[mover, other],
                space.rules[other, mover],
            ):
                break
            _copy(family, own.families[index])
            _copy(graph.families[other], others.families[index])
            family, own.place[index] = own.families[index], place[mover]
            others.scores[index] = graph.scores[other]
            if step > 0 or _holds(family, other):
                score = _update(scorer, space, factor, place, mover, family, score, other)
            if step < 0 or _holds(others.families[index], mover):
                others.scores[index] = _update(
                    scorer,
                    space,
                    factor,
                    place,
                    other,
                    others.families[index],
                    others.scores[index],
                    mover,
                )
            own.scores[index] = score
            change += others.scores[index] - graph.scores[other]
            total = change + score - graph.scores[mover]
            if other == past or (past < 0 and total < best):
                best, stop = total - TIE, index
            if other == past or (past < 0 and total > best + space.despair):
                break
    place[mover] = home
    if stop >= 0:
        place[mover] = own.place[stop]
        _adopt(graph, scratch, mover, own.families[stop], own.scores[stop])
        for index in range(min(stop, before), max(stop + 1, before)):
            other = np.int64(passed[index])
            _adopt(graph, scratch, other, others.families[index], others.scores[index])


@inlined
def _random_adjacent(space: Space, graph: Graph, variable: int) -> int:
    """A parent or a child, or now and then any neighbour; -1 if there is none."""
    chosen, seen, anyone = -1, 0, np.random.random() < 0.1
    for index in range(space.first[variable], space.first[variable + 1]):
        other = space.neighbours[index]
        if (
            anyone
            or _holds(graph.families[variable], other)
            or _holds(graph.families[other], variable)
        ):
            seen += 1
            if np.random.random() * seen < 1:
                chosen = other
    return chosen


@inlined
def _keep_or_undo(graph: Graph, scratch: Scratch) -> None:
    change = 0.0
    for variable in range(len(graph.place)):
        if scratch.changed[variable]:
            change += graph.scores[variable] - scratch.saved.scores[variable]
    source, target = (graph, scratch.saved) if change < TIE else (scratch.saved, graph)
    for variable in range(len(graph.place)):
        if scratch.changed[variable]:
            scratch.changed[variable] = False
            target.place[variable] = source.place[variable]
            target.scores[variable] = source.scores[variable]
            _copy(source.families[variable], target.families[variable])


@entry
def explore(
    scorer: Scorer,
    space: Space,
    factor: Factor,
    graph: Graph,
    scratch: Scratch,
    review: np.ndarray,
    kicks: np.ndarray,
    seed: int,
) -> None:
    """Improve `graph` in place. `scratch.saved` must be a copy of it.

    First the variables of `review` are moved to their best places. Then, for each of `kicks`, a
    few edges near it are reversed by force, and the repaired graph is kept unless it is worse.
    """
    np.random.seed(seed)
    nobody = np.int64(-1)
    for variable in review:
        family, score = graph.families[variable], graph.scores[variable]
        graph.scores[variable] = _update(
            scorer, space, factor, graph.place, variable, family, score, nobody
        )
        scratch.changed[variable] = True
        _enqueue(scratch, variable)
    for turn in range(len(kicks) + 1):
        mover = kicks[turn - 1] if turn else nobody
        while mover >= 0:
            past = _random_adjacent(space, graph, mover)
            if past >= 0:
                _enqueue(scratch, mover)  # first in, so the last to be able to move back
                _move(scorer, space, factor, graph, scratch, mover, past)
            mover = past if np.random.random() < 0.5 else nobody
        while scratch.queue[0]:
            mover = np.int64(scratch.queue[scratch.queue[0]])
            scratch.queue[0] -= 1
            _move(scorer, space, factor, graph, scratch, mover, nobody)
            scratch.waiting[mover] = False
        _keep_or_undo(graph, scratch)
