"""What products of its parents add to each child's additive score."""

from collections.abc import Sequence

import numpy as np

from feddag.analyses.discover.search.choice import Choice
from feddag.analyses.discover.search.graphs import Graphs
from feddag.federation.asking import Asking
from feddag.models.families import Dag, Family, Parents, minus
from feddag.models.likelihoods import LIKELIHOODS
from feddag.models.priors import SCALE_SHARE
from feddag.models.regression import Regressed, regress
from feddag.models.regression_query import Regression

MOST_COLUMNS = 400
# With more, a sum over two products would be the total of a cell of three variables.
MOST_DISCRETE_FACTORS = 2
KEPT_ROWS = 0.5  # of those that hold a child's parents: candidates with gaps may cost the rest


def regression_of(
    graphs: Graphs, choice: Choice, family: Family, others: Parents = ()
) -> Regression:
    """The child's own model of a family, with room for those of the `others` that can join it."""
    (child, parents), pooled = family, graphs.pooled
    model, discrete = choice.models[child], pooled.blocks.layout.levels > 0
    members = (*parents, *others)
    crossed: Parents = ()
    if model.basis == "products":
        levels = [
            member
            for member in sorted(members, key=(-choice.modifying[child]).__getitem__)
            if discrete[member]
        ][:MOST_DISCRETE_FACTORS]
        crossed = tuple(m for m in members if m in levels or not discrete[m])
    start = None
    if parents and not LIKELIHOODS[model.likelihood].least_squares:
        # Curves from the moments are on no link's scale, and can start a fit far astray.
        (start,) = graphs.lines.starts([family])
    return Regression(
        child=child,
        parents=members,
        likelihood=model.likelihood,
        curved=members,
        crossed=crossed if len(crossed) > 1 else (),
        start=start,
    )


class Joint:
    """Each child has a few pools of likely parents, any subset of which can be scored."""

    def __init__(self, graphs: Graphs, choice: Choice) -> None:
        self._graphs, self._choice = graphs, choice
        self._pools: dict[int, list[Regressed]] = {}
        self._asked: dict[int, Parents] = {}

    def learn(self, dag: Dag, candidates: Sequence[Sequence[int]]) -> Asking[set[int]]:
        """Ask about each changed family with its `candidates`. Returns the children that gained."""
        graphs, wanted = self._graphs, []
        for child, model in enumerate(self._choice.models):
            if model.basis == "products" and self._asked.get(child) != dag[child]:
                self._asked[child] = dag[child]
                regression = self._pool((child, dag[child]), candidates[child])
                known = (set(each.regression.parents) for each in self._pools.get(child, ()))
                if regression.crossed and not any(map(set(regression.parents).issubset, known)):
                    wanted.append(regression)
        found = yield from regress(graphs.study, graphs.pooled.blocks, self._choice.holders, wanted)
        for regressed in filter(None, found):
            self._pools.setdefault(regressed.regression.child, []).append(regressed)
        return {regression.child for regression in wanted}

    def _pool(self, family: Family, candidates: Sequence[int]) -> Regression:
        others: Parents = ()
        (child, parents), graphs, kept = family, self._graphs, 1.0
        # The strongest parents come first, since only the first few enter every product.
        without = graphs.score.scores([(child, minus(parents, parent)) for parent in parents])
        family = child, tuple(parents[slot] for slot in np.argsort(-without, kind="stable"))
        observed, blocks = graphs.study.layout.observed, graphs.pooled.blocks
        for other in candidates:
            allowed = self._choice.factors[child, other] and other not in parents
            if allowed and kept * observed[other] >= KEPT_ROWS:
                others, kept = (*others, other), kept * observed[other]
        share = kept * observed[[family[0], *family[1]]].prod()
        most = min(share * graphs.study.consortium.max_columns, MOST_COLUMNS)
        while (found := regression_of(graphs, self._choice, family, others)).size(blocks) > most:
            if not others:
                return found.changed(crossed=())
            others = others[:-1]
        return found

    def gains(self, child: int, subsets: Sequence[Parents]) -> np.ndarray:
        """Net of their price; 0 for parents that no pool holds."""
        gains, plain = np.zeros(len(subsets)), self._graphs.additive
        open_ = [at for at, parents in enumerate(subsets) if len(parents) > 1]
        for pool in self._pools.get(child, ()):
            members = set(pool.regression.parents)
            if inside := [at for at in open_ if members.issuperset(subsets[at])]:
                chosen, open_ = [subsets[at] for at in inside], sorted(set(open_) - set(inside))
                additive = pool.scores(chosen, products=False)
                doubted = not plain[[child, *members]].all() and np.array(
                    [not plain[[child, *parents]].all() for parents in chosen]
                )
                doubt = doubted * SCALE_SHARE * additive**2 / pool.patients
                gain = np.fmax(additive - pool.scores(chosen, products=True), 1e-9)
                gain -= doubt**3 / gain**2  # all of a gain that small, and little of a large one
                gains[inside] = pool.design_effect * np.fmax(gain, 0)
        return gains
