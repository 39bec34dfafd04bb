"""Independent questions share a round.

A step that needs sums is a generator: it yields queries, and is sent their sums. `ask` runs several
such steps side by side, so that together they take as many rounds as the longest of them.
"""

from collections.abc import Generator, Sequence
from typing import Any, TypeVar

from feddag.federation.codec import Arrays
from feddag.federation.interface import Batch, Federation, Query, SiteDescription

T = TypeVar("T")
Asking = Generator[Sequence[Query], Sequence[Arrays], T]


def summed(query: Query) -> Asking[Arrays]:
    (sums,) = yield [query]
    return sums


def together(*steps: Asking[Any]) -> Asking[list[Any]]:
    """One step that runs all of these side by side, and returns what each returns."""
    results: list[Any] = [None] * len(steps)
    replies: dict[int, Any] = dict.fromkeys(range(len(steps)))
    while True:
        asked = {}
        for index, reply in replies.items():
            try:
                asked[index] = steps[index].send(reply)
            except StopIteration as stop:
                results[index] = stop.value
        if not asked:
            return results
        sums = iter((yield [query for queries in asked.values() for query in queries]))
        replies = {index: [next(sums) for _ in queries] for index, queries in asked.items()}


def ask(federation: Federation, *steps: Asking[Any]) -> list[Any]:
    """Run the steps against the sites, and return what each returns."""
    joint, sums = together(*steps), None
    while True:
        try:
            queries = joint.send(sums)  # type: ignore[arg-type]
        except StopIteration as stop:
            return list(stop.value)
        if len(queries) == 1:
            sums = [federation.sum(queries[0])]
        else:
            batch = Batch(queries=tuple(queries))
            sums = batch.split(federation.sum(batch))


class Alongside:
    """A federation whose next round also serves a step of one round, which nothing waits for."""

    def __init__(self, federation: Federation, step: Asking[None]) -> None:
        self._federation = federation
        self._step: Asking[None] | None = step

    def describe(self) -> list[SiteDescription]:
        return self._federation.describe()

    def finish(self) -> None:
        """Give the step a round of its own, if no other has come."""
        step, self._step = self._step, None
        if step is not None:
            ask(self._federation, step)

    def sum(self, query: Query) -> Arrays:
        step, self._step = self._step, None
        if step is None:
            return self._federation.sum(query)
        *sums, _ = ask(self._federation, *map(summed, query.questions), step)
        return Batch.joined(sums) if isinstance(query, Batch) else sums[0]


def answered(answer: T) -> Asking[T]:
    """A step that has nothing left to ask."""
    yield from ()
    return answer
