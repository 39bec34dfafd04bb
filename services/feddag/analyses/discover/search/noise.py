"""Noise that is not normal. It settles directions, and it misleads a score that ignores it.

Read backwards, a straight effect with such noise looks curved, and a normal likelihood rewards
the curve. Crediting each family with the shape of its residuals restores the true direction.
"""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np

from feddag.analyses.discover.search.design import Design
from feddag.analyses.discover.search.directions import DECISIVE, settle
from feddag.analyses.discover.search.families import MAX_PARENTS, Dag, Family, minus, reversal
from feddag.analyses.discover.search.refinement import Evidence, best_of
from feddag.analyses.discover.search.scoring import GramScore
from feddag.analyses.discover.search.shape import DEGREES
from feddag.analyses.discover.search.sharing import residuals
from feddag.cohort.study import Study

# Without curves, a curved effect read backwards would win by its odd residuals. At their full
# weight, a straight one read backwards would, since a histogram misses a part of a shape's worth.
CURVE_WEIGHT = 0.5
CURVED_SHARE = 1 / 3  # of families: with more, the straight graph is only a start


def chance(study: Study) -> float:
    """The standard deviation of a family's summed shape, if its noise is normal."""
    return math.sqrt(2 * DEGREES * len(study.consortium.sites))


def beyond_chance(study: Study, gains: np.ndarray) -> np.ndarray:
    return np.maximum(gains - 2 * chance(study), 0)


def abnormal(study: Study, gains: np.ndarray) -> bool:
    """Whether the gains of a graph's families rule out normal noise of one spread."""
    scores = gains / chance(study)
    return bool(scores.sum() > 5 * math.sqrt(len(scores)) or scores.max(initial=0) > 8)


class NoiseShapes:
    """What families gain if their noise need not be normal, nor of one spread throughout."""

    def __init__(self, study: Study, design: Design, fits: GramScore | None) -> None:
        """Residuals are those of the pooled `fits`, or without them, of each site's own."""
        self._study, self._design, self._fits = study, design, fits
        self._known: dict[Family, tuple[float, float]] = {}
        self._uneven = False
        self.margin = DECISIVE + 4 * chance(study)
        """What a direction must win by: two standard deviations of a sum of four shapes."""

    def at_sites(self) -> "NoiseShapes":
        """The same for each site's own fits."""
        shapes = NoiseShapes(self._study, self._design, None)
        shapes._uneven = self._uneven
        return shapes

    def scores(self, families: Sequence[Family]) -> np.ndarray:
        shape, uneven = beyond_chance(self._study, self._gains(families))
        return -shape - self._uneven * uneven

    def _gains(self, families: Sequence[Family]) -> np.ndarray:
        if fresh := sorted(set(families) - self._known.keys()):
            sums = residuals(self._study, self._design, fresh, self._fits)
            self._known.update(
                zip(fresh, zip(sums["shape"], sums["uneven"], strict=True), strict=True)
            )
        return np.reshape([self._known[family] for family in families], (-1, 2)).T

    def orient(self, score: GramScore, dag: Dag) -> Dag:
        """The graph whose residuals fit best: of this class, or a few reversals away from it."""
        straight = score.linear()

        def curves(families: Sequence[Family]) -> np.ndarray:
            return CURVE_WEIGHT * (score.scores(families) - straight.scores(families))

        def best_member() -> Dag:
            evidence = Evidence(self._study, straight)
            return settle(evidence, dag, lambda f: self.scores(f) + curves(f), self.margin)[0]

        # Even noise is uneven in reverse, so unevenness counts only if the best member shows it.
        levels = self._study.layout.levels
        effects = [f for f in enumerate(best_member()) if f[1] and not levels[f[0]]]
        self._uneven = abnormal(self._study, self._gains(effects)[1])
        dag = best_member()
        if not (others := turned_families(self._study, score, dag)):
            return dag
        families = [*enumerate(dag), *others]
        table = self._credited(families, straight.scores(families) + curves(families))
        table |= {family: table[family] + self.margin / 2 for family in others}
        return best_of(self._study, straight, dag, table)

    def blend(self, evidence: Evidence, curved: Dag, straight: Dag) -> Dag:
        """The best graph of both graphs' families, so that only real curves are kept."""
        families = {*enumerate(curved), *enumerate(straight)}
        for child, (bent, plain) in enumerate(zip(curved, straight, strict=True)):
            families.update((child, minus(bent, other)) for other in set(bent) - set(plain))
        listed = sorted(families)
        table = self._credited(listed, evidence.scores(listed))
        start = min(curved, straight, key=lambda dag: sum(table[f] for f in enumerate(dag)))
        return best_of(self._study, evidence.pooled, start, table)

    def _credited(self, families: list[Family], scores: np.ndarray) -> dict[Family, float]:
        continuous = [not self._study.layout.levels[child] for child, _ in families]
        scores[continuous] += self.scores(list(compress(families, continuous)))
        return dict(zip(families, scores.tolist(), strict=True))


def turned_families(study: Study, score: GramScore, dag: Dag) -> list[Family]:
    """What a mostly straight graph's families become if one continuous edge is reversed.

    Where two paths nearly cancel, the best normal fit drops an edge and reverses another.
    """
    continuous, own, straight = study.layout.levels == 0, list(enumerate(dag)), score.linear()
    if (score.bases(own) > 0).mean() > CURVED_SHARE:
        return []
    turned = {
        _pruned(straight, family)
        for effect, parents in own
        for cause in parents
        if continuous[cause] and continuous[effect]
        for family in reversal(dag, cause, effect)
    }
    return sorted(family for family in turned - set(own) if len(family[1]) <= MAX_PARENTS)


def _pruned(score: GramScore, family: Family) -> Family:
    """Drop the parents that do not pay, the least useful first."""
    while True:
        options = [family, *((family[0], minus(family[1], parent)) for parent in family[1])]
        if not (best := int(score.scores(options).argmin())):
            return family
        family = options[best]
