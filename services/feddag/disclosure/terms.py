"""The kinds of figure that a site can put into a sum. A query answers with these and nothing else.

A term holds exact figures and says what they are about. `release` gives each its noise.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from feddag.disclosure.noise import COUNT, FIGURE, Amount, Noise
from feddag.disclosure.protection import Protection


class Release:
    """One round at one site."""

    def __init__(self, protection: Protection, number: int) -> None:
        self.protection = protection
        self.noise: Noise = protection.noise(number)
        self._released: dict[Term, np.ndarray] = {}

    def __call__(self, term: "Term") -> np.ndarray:
        if not isinstance(term, Term):
            raise TypeError("a query must answer with terms, which get their noise here")
        if term not in self._released:
            self._released[term] = term.released(self)
        return self._released[term]


@dataclass(frozen=True, eq=False)
class Term:
    values: Any

    def noise(self, release: Release) -> np.ndarray | float:
        raise NotImplementedError

    def released(self, release: Release) -> np.ndarray:
        values = np.asarray(self.values)
        return values if release.protection.exact else values + self.noise(release)


Terms = dict[str, Term]


def release(terms: Mapping[str, Term], protection: Protection, number: int) -> dict[str, Any]:
    """The one way from a query's figures to the arrays that leave a site."""
    released = Release(protection, number)
    return {name: released(term) for name, term in terms.items()}


class Public(Term):
    """Figures that no cell's value changes, such as numbers of rows, or that `epsilon` covers."""

    def released(self, release: Release) -> np.ndarray:
        return np.asarray(self.values)


class Votes(Term):
    """The site's yes or no."""

    def released(self, release: Release) -> np.ndarray:
        return np.asarray(self.values, bool).astype(np.float64)


class Computed(Term):
    """A function of other terms, which it sees only with their noise."""

    terms: tuple[Term, ...]

    def __init__(self, function: Callable[..., Any], *terms: Term) -> None:
        super().__init__(function)
        object.__setattr__(self, "terms", terms)

    def released(self, release: Release) -> np.ndarray:
        return np.asarray(self.values(*map(release, self.terms)))


@dataclass(frozen=True, eq=False)
class Tally(Term):
    """Numbers of rows. The label 0 stands for no condition: all rows, whose number is known."""

    labels: np.ndarray
    size: float | np.ndarray = 1.0
    editions: np.ndarray | None = None

    def noise(self, release: Release) -> np.ndarray:
        sizes = self.size * release.protection.repeats * (self.labels != 0)
        return Sums(self.values, self.labels, sizes, COUNT, None, self.editions).noise(release)


@dataclass(frozen=True, eq=False)
class Sums(Term):
    """Figures to which one patient adds about `size`."""

    labels: np.ndarray
    size: float | np.ndarray
    amount: Amount = FIGURE
    form: str | None = None
    editions: np.ndarray | None = None

    def noise(self, release: Release) -> np.ndarray:
        sizes = np.broadcast_to(self.size, self.labels.shape)
        noise, wanted = np.zeros(sizes.shape), sizes != 0
        editions = self.editions
        editions = None if editions is None else np.broadcast_to(editions, sizes.shape)[wanted]
        noise[wanted] = release.noise.draw(
            "sums", self.labels[wanted], self.amount, self.form, editions
        )
        return np.asarray(noise * sizes)


@dataclass(frozen=True, eq=False)
class Scores(Term):
    """A site's own scores of families. Equivalent graphs get the same noise in all.

    The weights see to plain numbers. A level or a gap can single out a patient's term, so a family
    with one gets noise for each edge, and for the sets of variables with and without the child.
    """

    children: np.ndarray
    parents: np.ndarray
    """[family, slot]: variables, and -1 in an empty slot."""
    labels: np.ndarray
    """Per variable."""
    telling: np.ndarray
    """Marks the variables with levels or gaps."""
    form: str
    edge_size: float | np.ndarray = 1.0
    """What a patient adds through an edge of each variable, in units of a squared residual."""

    def noise(self, release: Release) -> np.ndarray | float:
        if not self.telling.any() or not len(self.children):
            return 0.0
        labels, telling = np.append(self.labels, np.uint64(0)), np.append(self.telling, False)
        children, held = self.children[:, None], self.parents >= 0

        def draw(kind: str, labels: np.ndarray, wanted: np.ndarray) -> np.ndarray:
            distinct, which = np.unique(labels, return_inverse=True)
            return np.asarray(release.noise.draw(kind, distinct, FIGURE, self.form)[which] * wanted)

        sizes = np.append(self.edge_size * self.telling, 0)
        either = held * np.maximum(sizes[children], sizes[self.parents])
        edges = draw("edges", labels[children] + labels[self.parents], either).sum(axis=1)
        others, among = labels[self.parents].sum(axis=1), telling[self.parents].any(axis=1)
        own, alone = labels[self.children], telling[self.children]
        sets = draw(
            "sets", np.array([others + own, others, own]), np.array([among | alone, among, alone])
        )
        return np.asarray(edges + np.dot([0.5, -0.5, -0.5], sets)) * release.protection.repeats**0.5
