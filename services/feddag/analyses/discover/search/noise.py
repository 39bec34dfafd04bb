"""The score's term for the noise: its shape, or that it has one variance everywhere.

Read backwards, a linear effect with noise that is not normal looks curved, and a normal likelihood
rewards the curve. Crediting each family with the shape of its residuals restores the direction.
"""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from feddag.analyses.discover.search.graphs import Graphs
from feddag.cohort.study import Study
from feddag.federation.asking import Asking, together
from feddag.models.families import Dag, Family, plus
from feddag.models.priors import ABNORMAL_ERRORS, CURVE_DOUBT, DECISIVE, NOISE_ERRORS
from feddag.models.residuals import try_at_sites
from feddag.models.shape import DEGREES


class NoiseTerm(Protocol):
    counts: np.ndarray
    """Marks the children whose families have the term."""
    margin: float
    """What a direction must win by, where the term counts."""

    def learn(self, families: Sequence[Family]) -> Asking[None]: ...

    def scores(self, families: Sequence[Family]) -> np.ndarray: ...

    def widen(self, dag: Dag) -> bool:
        """Allow for what the best graph so far shows. Returns whether any score has changed."""

    def not_normal(self, dag: Dag) -> np.ndarray:
        """Mark the parts in which this graph's own noise is not normal."""


def chance(study: Study) -> float:
    """The standard deviation of a family's summed shape, if its noise is normal."""
    return math.sqrt(2 * DEGREES * len(study.consortium.sites))


def beyond_chance(study: Study, gains: np.ndarray) -> np.ndarray:
    return np.maximum(gains - NOISE_ERRORS * chance(study), 0)


def abnormal(study: Study, gains: np.ndarray) -> bool:
    """Whether the gains of some families rule out normal noise of one spread."""
    scores, (together, alone) = gains / chance(study), ABNORMAL_ERRORS
    return bool(scores.sum() > together * math.sqrt(len(scores)) or scores.max(initial=0) > alone)


class NoiseShapes:
    """What families gain if their noise need not be normal, nor of one spread throughout."""

    def __init__(
        self, graphs: Graphs, dag: Dag, parts: Sequence[np.ndarray], per_site: np.ndarray
    ) -> None:
        """The term counts in these `parts` of the graph."""
        self._graphs, self._parts, self._per_site = graphs, parts, per_site
        self.counts = np.logical_or.reduce(parts) & graphs.plain
        self.margin = DECISIVE + 2 * NOISE_ERRORS * chance(graphs.study)  # for a sum of four shapes
        # Other parents have no such term to set against this one, so they are held as they are.
        self._held = [tuple(p for p in parents if not self.counts[p]) for parents in dag]
        self._known: dict[Family, tuple[float, float]] = {}
        self._uneven = np.zeros(len(dag), bool)

    def _measured(self, family: Family) -> Family:
        child, parents = family
        return child, plus(self._held[child], *(p for p in parents if self.counts[p]))

    def learn(self, families: Sequence[Family]) -> Asking[None]:
        fresh = {self._measured(f) for f in families if self.counts[f[0]]} - self._known.keys()
        groups = [sorted(f for f in fresh if self._per_site[f[0]] == own) for own in (False, True)]
        blocks, fits = self._graphs.pooled.blocks, (self._graphs.score, None)
        replies = yield from together(
            *(
                try_at_sites(blocks, *each, "shape", "uneven")
                for each in zip(groups, fits, strict=True)
            )
        )
        for group, sums in zip(groups, replies, strict=True):
            self._known.update(zip(group, zip(*sums.values(), strict=True), strict=True))

    def _gains(self, families: Sequence[Family]) -> np.ndarray:
        gains = [self._known[self._measured(f)] if self.counts[f[0]] else (0, 0) for f in families]
        return np.reshape(gains, (-1, 2)).T

    def scores(self, families: Sequence[Family]) -> np.ndarray:
        shape, uneven = beyond_chance(self._graphs.study, self._gains(families))
        graphs, children = self._graphs, [child for child, _ in families]
        curves = graphs.lines.scores(families) - graphs.score.scores(families)
        doubted = (self.counts & ~graphs.bends.curved & ~self._per_site)[children]
        return np.asarray(CURVE_DOUBT * doubted * curves - shape - self._uneven[children] * uneven)

    def widen(self, dag: Dag) -> bool:
        """Even noise is uneven in reverse, so unevenness counts only if the best graph shows it."""
        before, uneven = self._uneven.sum(), self._gains(list(enumerate(dag)))[1]
        effects = self.counts & [bool(parents) for parents in dag]
        for part in self._parts:
            self._uneven[part] |= abnormal(self._graphs.study, uneven[part & effects])
        return bool(self._uneven.sum() > before)

    def not_normal(self, dag: Dag) -> np.ndarray:
        families = list(enumerate(dag))
        if not all(self._measured(f) in self._known for f in families if self.counts[f[0]]):
            return np.logical_or.reduce(self._parts)
        shape, marks = self._gains(families)[0], np.zeros(len(dag), bool)
        for part in self._parts:
            marks[part] = abnormal(self._graphs.study, shape[part & self.counts])
        return marks


class EqualVariance:
    """The likelihood's term for one common noise variance, in the data's units."""

    margin = -math.inf

    def __init__(self, graphs: Graphs, dag: Dag) -> None:
        self._graphs, self.counts = graphs, np.ones(len(dag), bool)
        # The product of the variances is the same for all members of a class.
        self._common = np.log(self._variances(list(enumerate(dag)))).mean()

    def _variances(self, families: Sequence[Family]) -> np.ndarray:
        scales = self._graphs.study.layout.scale[[child for child, _ in families]]
        return np.asarray(self._graphs.lines.noise(families) * scales**2)

    def learn(self, families: Sequence[Family]) -> Asking[None]:
        yield from ()

    def scores(self, families: Sequence[Family]) -> np.ndarray:
        rows = self._graphs.lines.scorer.rows
        return np.asarray(rows / 4 * (np.log(self._variances(families)) - self._common) ** 2)

    def widen(self, dag: Dag) -> bool:
        return False

    def not_normal(self, dag: Dag) -> np.ndarray:
        return ~self.counts
