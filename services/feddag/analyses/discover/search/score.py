"""The one score of a family: what its child's model leaves unexplained, plus the prior's price.

It starts from the moments, in which equivalent graphs score alike and every row counts. Products,
the sites' own mechanisms and count tables each add a difference within one likelihood, so no
difference between two kinds of likelihood can pick a direction.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from feddag.analyses.discover.search.choice import Choice
from feddag.analyses.discover.search.graphs import Graphs
from feddag.analyses.discover.search.joint import Joint
from feddag.federation.asking import Asking, ask, summed, together
from feddag.models.child import ChildModel
from feddag.models.families import Dag, Families, Family, with_each_dropped
from feddag.models.gram_score import in_parallel
from feddag.models.priors import MISFIT_SHARE
from feddag.models.site_scores import BlanketVotes, SiteScores

VOTES = 1e4  # more than any number of votes, which only break ties among the gains


class FamilyScore:
    def __init__(self, graphs: Graphs, choice: Choice) -> None:
        self.graphs, self.choice, self.study = graphs, choice, graphs.study
        self.known: dict[Family, float] = {}
        self._moments, self._tables = graphs.score, choice.tables
        self._all_curves = graphs.pooled.score.with_curves(True)
        self._joint = Joint(graphs, choice)
        self.per_site = np.array([model.sharing == "per-site" for model in choice.models])
        self._at_sites: dict[Family, float] = {}
        self._site_promise: np.ndarray | None = None

    @property
    def beyond_moments(self) -> bool:
        """Whether any family's score can differ from what the moments gave."""
        products = any(model.basis == "products" for model in self.choice.models)
        tabled = self._tables is not None and self._tables.members.sum() > 1
        return bool(products or tabled or self.per_site.any())

    def _core(self, family: Family) -> Family:
        return self._tables.core(family) if self._tables else (family[0], ())

    def learn(self, families: Iterable[Family], scanned: Dag | None = None) -> Asking[None]:
        """Ask what these families' scores need, and how the `scanned` graph could grow per site."""
        fresh = set(families) - self.known.keys()
        cores = set(map(self._core, fresh))
        steps = [self._ask_sites(fresh | cores, scanned)] if self.per_site.any() else []
        yield from together(*steps, *([self._tables.count(cores)] if self._tables else []))

    def learn_products(self, dag: Dag, candidates: Sequence[Sequence[int]]) -> Asking[None]:
        changed = yield from self._joint.learn(dag, candidates)
        self.known = {family: s for family, s in self.known.items() if family[0] not in changed}

    def _ask_sites(self, families: set[Family], scanned: Dag | None) -> Asking[None]:
        fresh = sorted(f for f in families - self._at_sites.keys() if self.per_site[f[0]])
        leading = [family for family in enumerate(scanned or ()) if self.per_site[family[0]]]
        if not fresh:
            return
        listed, blocks = Families.of([*leading, *fresh]), self.graphs.pooled.blocks
        sums = yield from summed(SiteScores(blocks=blocks, families=listed, scanned=len(leading)))
        if self._site_promise is not None and any(parents for _, parents in leading):
            gains = VOTES * np.ceil(np.maximum(sums["gains"], 0))
            self._site_promise[self.per_site] = self._site_promise[self.per_site] % VOTES + gains
        prices = self._moments.scorer.edge_price * listed.rows[len(leading) :, 0]
        if self.study.layout.persistence.any():
            prices = prices * list(map(self._moments.inflation, fresh))
        self._at_sites.update(
            zip(fresh, (sums["scores"][len(leading) :] + prices).tolist(), strict=True)
        )

    def promise(self, dag: Dag) -> np.ndarray:
        """[child, variable]: a ranking of the candidates for each child's further parents."""
        if self._site_promise is None and self.per_site.any():
            self._site_promise = self._ask_site_promise()
        if self._site_promise is not None and self.choice.apart.all():
            return self._site_promise
        shared = self._moments.gains(list(enumerate(dag))) + self.choice.modifying
        if self._site_promise is None:
            return np.asarray(shared)
        own = np.where(self._site_promise > 0, self._site_promise, -np.inf)
        return np.where(self.choice.apart[:, None], self._site_promise, np.fmax(shared, own))

    def _ask_site_promise(self) -> np.ndarray:
        """The first ranking for the children whose effects are per site."""
        pooled, sites = self.graphs.pooled, len(self.study.consortium.sites)
        beyond_chance = (pooled.heterogeneity - 2 * sites).clip(0)
        if not self.choice.apart.any():
            return np.asarray(beyond_chance.clip(max=VOTES - 1) * self.per_site[:, None])
        votes = self.study.federation.sum(BlanketVotes(blocks=pooled.blocks))["votes"]
        # Between levels there are no votes, and the sites' summed associations stand in.
        discrete = self.study.layout.levels > 0
        shown = self._moments.gains([(child, ()) for child in range(len(votes))]).clip(0)
        votes = votes + np.log1p(shown + beyond_chance) * np.outer(discrete, discrete)
        return np.asarray(votes + votes.T)

    def is_at_hand(self, family: Family) -> bool:
        """Whether its score needs no round."""
        core = self._core(family)
        counted = not core[1] or bool(self._tables and core in self._tables.scores)
        return counted and (not self.per_site[family[0]] or {family, core} <= self._at_sites.keys())

    def scores(self, families: Iterable[Family]) -> np.ndarray:
        families = list(families)
        if fresh := sorted(set(families) - self.known.keys()):
            ask(self.study.federation, self.learn(fresh))
            scores = self._fitted(fresh)
            if tabled := {at: core for at, core in enumerate(map(self._core, fresh)) if core[1]}:
                assert self._tables
                cores = list(tabled.values())
                with np.errstate(invalid="ignore"):
                    scores[list(tabled)] += [self._tables.scores[core] for core in cores]
                    scores[list(tabled)] -= self._fitted(cores)
            self.known.update(zip(fresh, np.fmin(scores, np.inf).tolist(), strict=True))
        return np.array([self.known[family] for family in families])

    def _fitted(self, families: Sequence[Family]) -> np.ndarray:
        """The shared fit, or what the sites' own add to it, as far as each child may have them."""

        def of_child(group: list[Family]) -> np.ndarray:
            child = group[0][0]
            if self.choice.apart[child]:
                return np.array([self._at_sites[family] for family in group])
            return self._shared(group) - (self._own_gains(group) if self.per_site[child] else 0)

        groups = [list(group) for _, group in groupby(families, key=lambda family: family[0])]
        return np.concatenate(in_parallel(of_child, groups))

    def _own_gains(self, group: Sequence[Family]) -> np.ndarray:
        """The sites may all have curves, so they are compared with a shared fit that has them."""
        shared = self._all_curves.scores(group) - self._joint.gains(
            group[0][0], [p for _, p in group]
        )
        with np.errstate(invalid="ignore"):
            return np.asarray(np.fmax(shared - [self._at_sites[family] for family in group], 0))

    def _shared(self, group: Sequence[Family]) -> np.ndarray:
        child, scores = group[0][0], self._moments.scores(group)
        if self.choice.models[child].basis == "products":
            scores -= self._joint.gains(child, [parents for _, parents in group])
            scores += self._misfit(group, scores) * [
                max(len(parents) - 1, 0) for _, parents in group
            ]
        return scores

    def _misfit(self, group: Sequence[Family], scores: np.ndarray) -> np.ndarray:
        """What a further parent costs beyond its price, in families with these scores."""
        scorer = self._moments.scorer
        with np.errstate(invalid="ignore"):
            gains = np.fmax(self.graphs.lines.scores(group) - scores, 0)
        misfit = MISFIT_SHARE * gains * np.sqrt(gains / scorer.rows)
        return np.asarray(np.maximum(misfit - scorer.edge_price - scorer.column_price, 0))

    def edge_gains(self, dag: Dag) -> np.ndarray:
        """[cause, effect]: what each edge explains, where that needs no round. Else 0."""
        gains, scorer = np.zeros((len(dag), len(dag))), self._moments.scorer
        for child, parents in enumerate(dag if self.beyond_moments else ()):
            options = with_each_dropped(child, parents)
            if parents and all(map(self.is_at_hand, options)):
                scores = self.scores(options)
                if self.choice.models[child].basis == "products" and not self.per_site[child]:
                    joint = self._joint.gains(child, [others for _, others in options])
                    scores = self._moments.scores(options) - joint
                # The price that the edge paid is given back, at least that of one line.
                paid = scorer.edge_price + scorer.column_price
                with np.errstate(invalid="ignore"):
                    gains[list(parents), child] = np.nan_to_num(scores[1:] - scores[0] + paid)
        return gains

    def models(self, dag: Dag) -> list[ChildModel]:
        """What each family of the graph turned out to need."""
        families, found = list(enumerate(dag)), []
        curved, blocks = self._moments.bases(families) > 0, self.graphs.pooled.blocks
        for (child, parents), model in zip(families, self.choice.models, strict=True):
            family, core = (child, parents), self._core((child, parents))
            own = (
                self.per_site[child]
                and bool(parents)
                and (self.choice.apart[child] or self._own_gains([family])[0] > 0)
            )
            # Where each site fits its own mechanism, it also chooses between lines and curves.
            bent = curved[child] or (own and blocks.smooth[list(parents)].any())
            joint = not own and self._joint.gains(child, [parents])[0] > 0
            own |= bool(self._tables and core in self._tables.per_site)
            found.append(
                replace(
                    model,
                    likelihood="table" if core[1] and core == family else model.likelihood,
                    basis="products" if joint else "curves" if bent else "line",
                    sharing="per-site" if own else "shared",
                )
            )
        return found
