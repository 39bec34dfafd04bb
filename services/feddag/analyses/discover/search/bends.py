"""Which pairs of variables may have a curve between them.

Whatever a graph's models leave unexplained, be it a link function or the shape of the noise, is
there for a wrong graph to take with curves. So where effects are mostly linear, a pair gets a curve
only if the best linear graph shows the need.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feddag.graph.dag import reachable
from feddag.graph.equivalence import cpdag
from feddag.graph.knowledge import Knowledge
from feddag.models.families import (
    MAX_PARENTS,
    Dag,
    Family,
    components,
    minus,
    plus,
    reversal,
    to_matrix,
)
from feddag.models.gram_score import GramScore
from feddag.models.priors import BENT_SHARE, CURVED_SHARE

MOST_ADDED = 3  # parents that only curves can see, per child


@dataclass(frozen=True)
class Bends:
    pairs: np.ndarray
    """[child, parent]: the curves that the linear graph shows the need for."""
    curved: np.ndarray
    """Marks the numbers in parts of the graph that are mostly curved. They may have any curve."""
    linked: np.ndarray
    """The edges of the linear graph, and those that curves would add."""


def find_bends(
    score: GramScore, rules: Knowledge, dag: Dag, flexible: np.ndarray, additive: np.ndarray
) -> Bends:
    """Between `additive` numbers any curve counts. Elsewhere it must be most of the effect.

    A mild bend there is a matter of the likelihood or the scale. Crediting it would pick a
    direction, and draw false edges to make room for that. A U is an effect that only curves see.
    """
    edges = to_matrix(dag)
    pairs, linked, paying = np.zeros_like(edges), edges.copy(), np.zeros(len(dag), bool)
    curves, price = score.with_curves(True), score.scorer.edge_price
    if not curves.scorer.curved.any():
        return Bends(pairs, paying, linked)

    def judge(entries: Sequence[tuple[Family, int]], counts: bool = True) -> None:
        for ((child, _), parent), curve, line in zip(entries, *_gains(score, entries), strict=True):
            if curve > price / 2:
                paying[child] |= counts and flexible[child] and flexible[parent]
                pairs[child, parent] |= curve > BENT_SHARE * line
                if additive[child] and additive[parent]:
                    pairs[child, parent] = pairs[parent, child] = True

    judge([(family, parent) for family in enumerate(dag) for parent in family[1]])
    # In reverse, an effect with skewed or uneven noise is curved too. That must not overrule the
    # directions that the linear graph settles, nor make a part of the graph count as curved.
    turnable = edges & cpdag(edges).T & ~rules.forbidden.T
    judge([(reversal(dag, p, c)[1], c) for p, c in np.argwhere(turnable).tolist()], counts=False)

    growing, barred = list(enumerate(dag)), rules.forbidden.T | reachable(edges)
    for _ in range(MOST_ADDED):
        growing = [family for family in growing if len(family[1]) < MAX_PARENTS]
        gains = np.where(barred[[child for child, _ in growing]], 0, curves.gains(growing))
        picks = zip(growing, gains.argmax(axis=1).tolist(), gains.max(axis=1), strict=True)
        added = [((c, plus(parents, p)), p) for (c, parents), p, gain in picks if gain > 0]
        judge(added)
        growing = [family for family, _ in added]
        for (child, _), parent in added:
            linked[parent, child] = True

    curved, parts = np.zeros(len(dag), bool), components(linked)
    for part in parts:
        curved[part] = paying[part].sum() > CURVED_SHARE * part.sum()
    # A variable without edges has none that curves could turn, and may gain one once they count.
    curved |= curved.any() & ~(linked | linked.T).any(axis=0)
    return Bends(pairs, curved & flexible, linked)


def _gains(score: GramScore, entries: Sequence[tuple[Family, int]]) -> np.ndarray:
    """For a parent in each family: what its curve alone adds, net of its price, and its line."""
    lines, families = score.with_curves(False), [family for family, _ in entries]
    without = [(child, minus(parents, parent)) for (child, parents), parent in entries]
    plain, curved = lines.scores(families), np.zeros(len(entries))
    left = dict(enumerate(entries))
    while left:  # A score says for each child which parents are curved: so one entry per child.
        chosen = list({child: at for at, ((child, _), _) in left.items()}.values())
        allowed = np.zeros((score.size, score.size), bool)
        for (child, _), parent in map(left.pop, chosen):
            allowed[child, parent] = True
        curved[chosen] = score.with_curves(allowed).scores([families[at] for at in chosen])
    price = score.scorer.edge_price + score.scorer.column_price
    with np.errstate(invalid="ignore"):
        return np.array([plain - curved, lines.scores(without) - plain + price])
