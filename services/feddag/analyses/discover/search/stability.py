"""How often each edge is found again when the sites resample their rows.

Moments of overlapping resamples would give rows away, so only sums of scores leave a site. Each
site cuts its rows into private folds and finds what each fold adds to each family's score. A
resample weights the folds as a bootstrap would, and so shifts every score to first order. The
coordinator searches again under each set of shifted scores.
"""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field as Bounded

from feddag.analyses.discover.estimate import Estimate
from feddag.analyses.discover.search.directions import Directed, preferences
from feddag.analyses.discover.search.orders import OrderSearch
from feddag.analyses.discover.search.score import FamilyScore
from feddag.analyses.discover.search.shortlist import allowed, nearby
from feddag.cohort.fields import votes
from feddag.cohort.gram import centred_gram
from feddag.disclosure.labels import numbered
from feddag.disclosure.terms import Computed, Sums, Terms, Votes
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, SiteData
from feddag.graph.equivalence import oriented_edges
from feddag.models.blocks import OverFamilies
from feddag.models.derived import Derived, formula_edges
from feddag.models.families import Families, minus, to_matrix
from feddag.models.gram_score import GramScore
from feddag.models.moments import site_gram
from feddag.models.own_model import own_model
from feddag.models.priors import DECISIVE
from feddag.spec.core import MAX_RESAMPLES

RESAMPLED_SIZES = (4, 6)  # as for `nearby`
FOLDS = 20
FOLD_TERM = FOLDS**-0.5  # all folds together have the noise of one score
SHIFT_LIMIT = 1e5
MOST_PRODUCTS = 100


class Resampled(OverFamilies):
    """Per resample, the shift of each family's score; and the site's vote on each edge."""

    phase: ClassVar[str] = "stability"

    resamples: int = Bounded(ge=1, le=MAX_RESAMPLES)
    edges: np.ndarray
    """Per edge, the positions in `families` of its family with it and without it."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return {
            "shifts": Field((self.resamples, len(self.families)), SHIFT_LIMIT, 32),
            "support": votes(len(self.edges)),
        }

    def answer(self, site: SiteData) -> Terms:
        own, packed = own_model(site, self.blocks), (self.families.children, self.families.rows)
        gram, rows = own.score.scorer.gram, site.table.rows
        random, places = site.protection.random("folds"), site.protection.reading.places
        folds = random.permutation(places.max() + 1)[places] % FOLDS
        shares = []
        for fold in np.unique(folds):
            chosen = np.flatnonzero(folds == fold)
            part = site_gram(own.columns, own.precision, chosen)[0] * (gram != 0)
            rest = own.score.changed(gram=gram - part, rows=float(rows - len(chosen)))
            shares.append(np.nan_to_num(rest.packed(*packed)[0], posinf=0))
        weights = random.multinomial(
            len(shares), np.full(len(shares), 1 / len(shares)), self.resamples
        )
        scores = own.score.packed(*packed)[0]
        layout, parents = self.blocks.layout, self.families.slots()
        members = self.families.parents_label(layout.labels)
        labels = numbered(numbered(layout.labels, 1)[packed[0], 0] + members, len(shares)).T
        telling = layout.telling[packed[0]] | np.append(layout.telling, False)[parents].any(axis=1)
        noisy = Sums(np.array(shares), labels, FOLD_TERM * telling)
        return {
            "shifts": Computed(
                lambda x: ((1 - weights) @ x).clip(-SHIFT_LIMIT, SHIFT_LIMIT), noisy
            ),
            "support": Votes(np.less(*scores[self.edges.T]) | self._shown_jointly(site)),
        }

    def _shown_jointly(self, site: SiteData) -> np.ndarray:
        """Mark the edges that pay together with their products, as in c = a xor b."""
        families, shown = self.families.listed(), np.zeros(len(self.edges), bool)
        for at, (whole, without) in enumerate(self.edges.tolist()):
            (child, parents), others = families[whole], families[without][1]
            members = [child, *set(parents).difference(others), *others]
            widths = self.blocks.lead_widths[members]
            if len(members) < 3 or widths[1] * widths[2:].sum() > MOST_PRODUCTS:
                continue
            values = np.array([self.blocks.column(site, member) for member in members])
            values = values[:, ~np.isnan(values).any(axis=0)]
            columns = self.blocks.columns(values, site.table.rows, members, curves=False)
            shown[at] = _pays(*np.split(columns, np.cumsum(widths[:2])))
        return shown


def _pays(effect: np.ndarray, cause: np.ndarray, others: np.ndarray) -> bool:
    """Whether a cause, with its products with the other causes, lowers the effect's BIC."""
    rows = effect.shape[1]
    base = np.vstack([np.ones(rows), others])
    added = (cause[:, None] * base).reshape(len(cause) * len(base), rows)
    if rows <= 2 * (len(base) + len(added)):
        return False
    widths = np.array([len(effect), len(others), len(added)])
    gram = centred_gram([(np.vstack([effect, others, added]), None)], widths.sum())[0]
    starts, ridge = np.cumsum(widths) - widths, np.zeros((1, len(gram)))
    score = GramScore.over(gram, rows, starts, widths[None], ridge)
    return bool(np.less(*score.scores([(0, (1, 2)), (0, (1,))])))


def with_stability(
    estimate: Estimate, score: FamilyScore, graph: Directed, derived: Derived
) -> Estimate:
    study, graphs, dag = score.study, score.graphs, graph.dag
    if not study.spec.stability:
        return estimate
    # A direction that rests on the noise's shape or size is not in these scores, and is kept.
    rules = replace(graph.rules, forbidden=graph.rules.forbidden | graph.by_noise.T)
    families = sorted(nearby(dag, score.promise(dag), rules, [RESAMPLED_SIZES] * len(dag)))
    scores, position = score.scores(families), {f: at for at, f in enumerate(families)}
    edges = [(parent, child) for child, parents in enumerate(dag) for parent in parents]
    pairs = [[position[c, dag[c]], position[c, minus(dag[c], p)]] for p, c in edges]
    query = Resampled(
        blocks=graphs.pooled.blocks,
        families=Families.of(families),
        resamples=study.spec.stability,
        edges=np.array(pairs, np.int64).reshape(-1, 2),
    )
    sums = study.federation.sum(query)

    usable = [position[family] for family in allowed(families, rules)]
    search = OrderSearch(graphs.lines, rules, study.spec.seed)
    adjacent, directed = np.zeros((2, len(dag), len(dag)))
    for shifts in sums["shifts"]:
        shifted = dict(zip(families, (scores + shifts).tolist(), strict=True))
        again = search.over_listed(
            dag, {families[at]: shifted[families[at]] for at in usable}, True
        )
        matrix = to_matrix(again)
        pinned = preferences(again, score.known | shifted) > DECISIVE
        settled = pinned & np.outer(graphs.plain, graphs.plain) | graph.by_noise
        adjacent += matrix | matrix.T
        doubtful = formula_edges(matrix, derived) | (graph.doubtful & matrix)
        settled = (settled & ~doubtful) | study.knowledge.settles(matrix)
        directed += oriented_edges(matrix, settled, doubtful)
    support = np.zeros(adjacent.shape, np.int64)
    for edge, count in zip(edges, sums["support"], strict=True):
        support[edge] = support[edge[::-1]] = round(count)
    return replace(
        estimate,
        stability=adjacent / study.spec.stability,
        direction_stability=directed * estimate.verdict.oriented / study.spec.stability,
        site_support=support,
    )
