"""Refine: ask the sites about the families around the best graph, search among them, and repeat."""

from dataclasses import dataclass, replace

from feddag.analyses.discover.search.refutation import Refutation
from feddag.analyses.discover.search.score import FamilyScore
from feddag.analyses.discover.search.shortlist import NARROW, WIDE, best_of, nearby, pools
from feddag.federation.asking import ask
from feddag.graph.knowledge import Knowledge
from feddag.models.families import Dag, from_matrix, to_matrix

MOST_STEPS = 4
MOST_STEPS_PER_SITE = 7  # such families start with no parents
# Refining ends with this round, so that with one for directions and one for weights a run has 15.
LAST_ROUND = 13
SMALLEST_GAIN = 1.0


@dataclass(frozen=True)
class Refined:
    dag: Dag
    rules: Knowledge
    """Those of the search, and no edge for a refuted pair."""
    stop_reason: str


def refine(score: FamilyScore) -> Refined:
    graphs, choice, log = score.graphs, score.choice, score.study.log
    dag, rules, refutation = choice.dag, choice.rules, Refutation(score)
    by_table = choice.tables.members if choice.tables else False
    sizes = [WIDE if wide else NARROW for wide in score.per_site | by_table]
    rivals = [] if choice.apart.any() or graphs.bends.curved.all() else [graphs.linear]
    untried, gained = refutation.untried(dag, rules), score.beyond_moments
    for step in range(MOST_STEPS_PER_SITE if score.per_site.any() else MOST_STEPS):
        left = LAST_ROUND - len(log.rounds) if step and not choice.apart.any() else LAST_ROUND
        if left < 1 or not (untried or gained):
            break
        choice.holders.may_ask = left > 1
        promise = score.promise(dag)
        shortlist = nearby(dag, promise, rules, sizes).union(*map(enumerate, rivals))
        refuted, _, _ = ask(
            score.study.federation,
            refutation.refuted(untried),
            score.learn(shortlist, scanned=dag),
            score.learn_products(dag, list(pools(dag, promise, rules, NARROW[1]))),
        )
        refuted = (refuted | refuted.T) & ~rules.required
        rules = replace(rules, forbidden=rules.forbidden | refuted)
        # Curves may have led the screen astray, by taking a part of what products now explain.
        mended = [from_matrix(to_matrix(each) & ~rules.forbidden) for each in (dag, *rivals)]
        score.scores([*shortlist, *enumerate(mended[0])])
        usable = [each for each in mended if all(map(score.is_at_hand, enumerate(each)))]
        earlier, start = dag, min(usable, key=lambda each: score.scores(enumerate(each)).sum())
        dag = best_of(graphs, start, score.known, rules)
        total = score.scores(enumerate(dag)).sum()
        gained = start != earlier or total < score.scores(enumerate(start)).sum() - SMALLEST_GAIN
        gained &= score.beyond_moments
        untried = refutation.untried(dag, rules)
        log.report(score=total, edges=sum(map(len, dag)))
    choice.holders.may_ask = True
    return Refined(dag, rules, "round-limit" if untried or gained else "converged")
