"""`search`: screen the moments, choose each variable's model, refine a shortlist, and weigh."""

from dataclasses import asdict, dataclass

import numpy as np

from feddag.analyses.discover.confidence.proposal import Proposal
from feddag.analyses.discover.confidence.verdict import judge
from feddag.analyses.discover.estimate import Estimate
from feddag.analyses.discover.search.choice import Choice, choose
from feddag.analyses.discover.search.directions import Directed, direct
from feddag.analyses.discover.search.graphs import Graphs
from feddag.analyses.discover.search.refinement import Refined, refine
from feddag.analyses.discover.search.score import FamilyScore
from feddag.analyses.discover.search.screen import Screen, screen
from feddag.analyses.discover.search.stability import with_stability
from feddag.analyses.discover.weights import weigh
from feddag.cohort.study import Study
from feddag.errors import InputError
from feddag.models.families import from_matrix, to_matrix
from feddag.models.gram_score import GramScore
from feddag.models.pooled import Pooled
from feddag.names import listing

ADDITIVE_NOISE = (
    "Directions that conditional independences do not decide assume additive errors: a variable "
    "is a function of its causes plus an independent error."
)
RANKS = "Some skewed variables are modelled by their ranks within each site, not by their values."
CENTRED = "For some nonlinear effects, the cause is centred at its own site's mean."
GRADES = "Some categorical variables act, and are acted on, along one order of their levels."
CENSORING = "Censoring is non-informative, given the causes of the event."
MISSING = (
    "Whether a cell is missing does not depend on its own value, given the rest of its row "
    "(missing at random)."
)


@dataclass(frozen=True)
class Found:
    screen: Screen
    score: FamilyScore
    graph: Directed
    stop_reason: str

    def proposal(self) -> Proposal:
        graphs, choice, graph = self.screen.graphs, self.score.choice, self.graph
        refuted = graph.rules.forbidden & ~choice.rules.forbidden
        return Proposal(
            graphs,
            to_matrix(graph.dag),
            self.score.edge_gains(graph.dag),
            graph.leads,
            graph.doubtful,
            refuted | refuted.T,
            choice.apart,
            graph.abnormal,
            graphs.study.spec.equal_variance,
        )


def fit(study: Study) -> Estimate:
    found = find(study, study.spec.form, study.spec.mechanisms)
    result = estimate(found)
    return with_stability(result, found.score, found.graph, found.screen.derived)


def find(study: Study, form: str, mechanisms: str) -> Found:
    if study.spec.equal_variance:
        _check_continuous(study)
        form, mechanisms = "linear", "shared"
    screened = screen(study, form)
    score = FamilyScore(screened.graphs, choose(screened, form, mechanisms))
    refined = refine(score)
    return Found(screened, score, direct(score, refined, screened.rough), refined.stop_reason)


def from_moments(pooled: Pooled, moments: GramScore) -> Found:
    """Search with lines on moments that are at hand, with no further query."""
    graphs = Graphs(pooled, pooled.study.knowledge, moments=moments)
    score = FamilyScore(graphs, Choice.plainest(graphs))
    pooled.study.log.report(score=moments.total(graphs.best), edges=sum(map(len, graphs.best)))
    refined = Refined(graphs.best, graphs.rules, "converged")
    return Found(Screen(graphs, pooled, {}), score, direct(score, refined), refined.stop_reason)


def estimate(found: Found) -> Estimate:
    score, pooled, proposal = found.score, found.screen.graphs.pooled, found.proposal()
    verdict = judge(proposal)
    # A family that the verdict has changed may not be at hand, and keeps the model that it had.
    families = zip(enumerate(from_matrix(verdict.dag)), found.graph.dag, strict=True)
    models = score.models([new[1] if score.is_at_hand(new) else old for new, old in families])
    names, gains = pooled.study.layout.names, proposal.gains * (proposal.dag & verdict.dag)
    bent = any(model.basis != "line" for model in models) or bool(pooled.blocks.ranked)
    derived = {names[v]: [names[i] for i in inputs] for v, inputs in found.screen.derived.items()}
    return Estimate(
        weigh(pooled, found.screen.values, from_matrix(verdict.dag), gains, score.choice.holders),
        verdict,
        found.stop_reason,
        model={
            "form": "nonlinear" if bent else "linear",
            "mechanisms": "per-site" if any(m.sharing == "per-site" for m in models) else "shared",
            "scale": "ranks" if pooled.blocks.ranked else "values",
            "variables": {
                names[v]: asdict(models[v]) for v in np.argsort(pooled.study.layout.source)
            },
            "derived": derived,
            "orders": {
                names[v]: [pooled.study.layout.variables[v].levels[at] for at in np.argsort(grades)]
                for v, grades in pooled.blocks.grades
            },
        },
        assumptions=verdict.assumptions + _assumptions(pooled, bent),
    )


def _assumptions(pooled: Pooled, bent: bool) -> tuple[str, ...]:
    study, blocks = pooled.study, pooled.blocks
    applying = {
        ADDITIVE_NOISE: blocks.flexible.any(),
        RANKS: blocks.ranked,
        GRADES: blocks.grades,
        CENTRED: blocks.centred and bent,
        CENSORING: any(variable.event for variable in study.layout.variables),
        MISSING: any(0 < column.rows < study.consortium.rows for column in study.columns),
    }
    return tuple(filter(applying.get, applying))


def _check_continuous(study: Study) -> None:
    if discrete := [v.name for v in study.layout.variables if v.levels or v.event]:
        raise InputError(f"'equal-variance' needs continuous columns, not {listing(discrete)}")
