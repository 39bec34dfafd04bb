"""The last shortlist: graphs that differ in their directions, scored with the noise term too."""

import numpy as np

from feddag.analyses.discover.search.noise import EqualVariance, NoiseShapes, NoiseTerm
from feddag.analyses.discover.search.refinement import LAST_ROUND, Refined
from feddag.analyses.discover.search.score import FamilyScore
from feddag.analyses.discover.search.shortlist import best_of, class_families, turned_families
from feddag.federation.asking import ask
from feddag.models.families import Dag, Family, components, from_matrix, minus, to_matrix


def noise_term(score: FamilyScore, dag: Dag) -> NoiseTerm | None:
    graphs, choice = score.graphs, score.choice
    if score.study.spec.equal_variance:
        return EqualVariance(graphs, dag)
    edges = (to_matrix(dag) | to_matrix(graphs.linear)) & np.outer(graphs.plain, graphs.plain)
    parts = [part for part in components(edges) if part.sum() > 1 and choice.abnormal[part].any()]
    return NoiseShapes(graphs, dag, parts, score.per_site) if parts else None


def best_with_noise(
    score: FamilyScore, term: NoiseTerm, refined: Refined
) -> tuple[Dag, dict[Family, float]]:
    """Return the best of the rival graphs, and the scores of the families that were compared."""
    graphs, dag, rules = score.graphs, refined.dag, refined.rules
    # A child without a shared fit has nothing to learn from the pooled lines.
    linear = to_matrix(graphs.linear) & ~rules.forbidden
    starts = [dag] if score.choice.apart.any() else [dag, from_matrix(linear)]
    members = {f for start in starts for f in (*enumerate(start), *class_families(start))}
    members |= {
        (c, minus(dag[c], p))
        for p, c in np.argwhere(to_matrix(dag) & ~to_matrix(starts[-1])).tolist()
    }
    turned = set() if score.study.spec.equal_variance else _turned(score, term, starts) - members
    table = _scores(score, term, sorted(members | turned))
    while True:
        # A family of neither class must win clearly.
        priced = table | {family: table[family] + term.margin / 2 for family in turned}
        start = min(starts, key=lambda graph: sum(map(priced.__getitem__, enumerate(graph))))
        starts[0] = dag = best_of(graphs, start, priced, rules)
        if not term.widen(dag):
            break
        table = _scores(score, term, list(table))
    # Without the scores of a new class, its edges stay open.
    if len(score.study.log.rounds) < LAST_ROUND or score.choice.apart.any():
        table |= _scores(score, term, sorted({*class_families(dag)} - {*table}))
    return dag, table


def _turned(score: FamilyScore, term: NoiseTerm, starts: list[Dag]) -> set[Family]:
    families = {family for dag in starts for family in turned_families(score.graphs, dag)}
    usable = term.counts & ~score.choice.apart
    return {(child, parents) for child, parents in families if usable[[child, *parents]].all()}


def _scores(score: FamilyScore, term: NoiseTerm, families: list[Family]) -> dict[Family, float]:
    if not families:
        return {}
    ask(score.study.federation, score.learn(families), term.learn(families))
    scores = score.scores(families) + term.scores(families)
    return dict(zip(families, scores.tolist(), strict=True))
