"""Edges that the moments promise, and that the child's own model does not bear out.

The moments fill in gaps, take every likelihood for a normal one, and withhold some curves. What
they then miss of one effect can pass for another. So each family that a graph of the class could
have is fitted properly on its complete rows, and a pair that falls short leaves the shortlist.
"""

import numpy as np

from feddag.analyses.discover.search.joint import regression_of
from feddag.analyses.discover.search.score import FamilyScore
from feddag.analyses.discover.search.shortlist import allowed, class_families
from feddag.federation.asking import Asking
from feddag.graph.knowledge import Knowledge
from feddag.models.families import Dag, Family, reversal, to_matrix, with_each_dropped
from feddag.models.priors import REFUTING_ERRORS
from feddag.models.regression import Regressed, regress

FEWEST_ROWS = 50  # with fewer complete rows, the absence of a sign says nothing


class Refutation:
    def __init__(self, score: FamilyScore) -> None:
        self._score, self._graphs = score, score.graphs
        self._tried: set[Family] = set()

    def _in_doubt(self, family: Family) -> bool:
        (child, parents), choice, graphs = family, self._score.choice, self._graphs
        members = [child, *parents]
        if choice.apart[child] or graphs.rules.required[list(parents), child].all():
            return False
        if choice.tables and choice.tables.core(family) == family:
            return False
        gaps = (graphs.study.layout.observed[members] < 1).any()
        return bool(gaps or (len(parents) > 1 and not graphs.additive[members].all()))

    def untried(self, dag: Dag, rules: Knowledge) -> list[Family]:
        members = class_families(dag, rules.settles(to_matrix(dag)))
        families = set(allowed([*enumerate(dag), *members], rules))
        # An edge out of a time to event may be an artefact of censoring, which Cox's model sees.
        variables = self._graphs.study.layout.variables
        timed = [(p, c) for c, parents in enumerate(dag) for p in parents if variables[p].event]
        families |= {reversal(dag, time, effect)[1] for time, effect in timed}
        return sorted(filter(self._in_doubt, families - self._tried))

    def refuted(self, families: list[Family]) -> Asking[np.ndarray]:
        """Mark the pairs, one way round, that these families refute."""
        graphs, choice, regressions = self._graphs, self._score.choice, []
        self._tried.update(families)
        for family in families:
            regressions.append(regression_of(graphs, choice, family))
            # What lies beyond a cause's limit may still act, and its own causes stand in for that.
            limited = tuple(parent for parent in family[1] if graphs.study.traits[parent].limited)
            if (
                0 < len(limited) < len(family[1])
                and not graphs.study.layout.variables[family[0]].event
            ):
                regressions.append(regressions[-1].changed(measured=limited))
        found = yield from regress(graphs.study, graphs.pooled.blocks, choice.holders, regressions)
        refuted = np.zeros(graphs.rules.required.shape, bool)
        for regressed in filter(None, found):
            refuted[self._falling_short(regressed), regressed.regression.child] = True
        return refuted

    def _falling_short(self, regressed: Regressed) -> list[int]:
        regression, moments = regressed.regression, self._graphs.score
        child, parents, scorer = regression.child, regression.parents, moments.scorer
        if regressed.patients < FEWEST_ROWS:
            return []
        scores = moments.scores(with_each_dropped(child, parents))
        columns = scorer.width[0, child] * scorer.width[0, list(parents)]
        price = scorer.edge_price + columns * scorer.column_price
        paid = price * scorer.inflation[child, list(parents)]
        with np.errstate(invalid="ignore"):
            promised = np.fmax(scores[1:] - scores[0] + paid, 0) * regressed.patients / scorer.rows
        shown = np.fmax(regressed.gains(), 0)
        below = np.sqrt(shown) < np.sqrt(promised) - REFUTING_ERRORS
        # For a time to event, the moments of either direction may show censoring alone.
        short = (shown < price) & (below | bool(self._graphs.study.layout.variables[child].event))
        return [
            p for p, s in zip(parents, short, strict=True) if s and p not in regression.measured
        ]
