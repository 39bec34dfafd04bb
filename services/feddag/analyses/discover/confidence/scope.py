"""Which rivals each pair has, and which of them the data can be asked about."""

from dataclasses import dataclass

import numpy as np

from feddag.analyses.discover.confidence.evidence import Evidence
from feddag.analyses.discover.confidence.kernel_chain import Rivals
from feddag.analyses.discover.confidence.kernel_graph import BACKWARD, FORWARD, HIDDEN
from feddag.analyses.discover.confidence.misfit import two_steps
from feddag.analyses.discover.confidence.proposal import Proposal
from feddag.analyses.discover.roots import past, randomised
from feddag.models.derived import formula_edges, search_rules
from feddag.models.priors import DECISIVE, HIDDEN_SHARE, LEAST_LINK_PRICE

NEAR = 6.0  # a pair that falls this far short of its price has a link in one graph of twenty
RELATIVES = 12  # pairs two steps apart that are tried, per edge


@dataclass(frozen=True)
class Scope:
    """Symmetric matrices over pairs."""

    misfit: np.ndarray
    """That of the better end, and 1 at least."""
    unfit: np.ndarray
    """Where graphs cannot be told apart, since none describes the data."""
    confoundable: np.ndarray
    """Where there may be a hidden cause."""
    fitted: np.ndarray
    """Where one can be fitted too."""


def scope_of(proposal: Proposal, evidence: Evidence) -> Scope:
    graphs, study, dag = proposal.graphs, proposal.graphs.study, proposal.dag
    poor, formulas = evidence.misfit.poor, formula_edges(dag, graphs.derived)
    unfit = np.outer(poor, poor) | _either(proposal.apart)

    free = ~randomised(study) & study.spec.hidden_causes
    barred = np.outer(*[past(study)] * 2) | formulas | np.eye(len(dag), dtype=bool)
    barred[*study.layout.withheld.T] = True
    confoundable = np.outer(free, free) & ~barred & ~barred.T
    # The moments do not give the error of a formula, of the past, or of strongly joint effects.
    joint = graphs.curved & ((evidence.credit * dag).sum(axis=0) > DECISIVE)
    unknown = formulas.any(axis=0) | past(study) | joint
    mostly = (2 * evidence.bends > evidence.gains) | _either(graphs.curved)
    bent = (evidence.leads + evidence.leads.T > DECISIVE) & mostly
    misfit = np.minimum.outer(*[evidence.misfit.own] * 2).clip(1)
    return Scope(misfit, unfit, confoundable, confoundable & ~(unfit | bent | _either(unknown)))


def _either(marks: np.ndarray) -> np.ndarray:
    return np.asarray(marks | marks[:, None])


def rivals_of(proposal: Proposal, evidence: Evidence, scope: Scope) -> Rivals:
    """Where the model is unfit, edges may still turn or go, which costs little to try."""
    dag, fit, noise = proposal.dag, evidence.misfit, evidence.noise
    rules = search_rules(proposal.graphs.study, proposal.graphs.derived)
    linked, possible = dag | dag.T, dag | ~rules.forbidden
    price = np.fmax(evidence.price, LEAST_LINK_PRICE * scope.misfit * noise * ~linked)
    short = (price - evidence.gains) / noise
    others = np.triu(~linked & ~scope.unfit & (scope.fitted | possible | possible.T), 1)
    # Pairs two steps apart may be joined too, or a collider would never meet the triangle.
    relatives = np.argwhere(others & (short >= NEAR) & two_steps(linked))
    nearest = np.argsort(short[*relatives.T], kind="stable")[: RELATIVES * dag.sum()]
    ends = np.vstack([np.argwhere(dag), np.argwhere(others & (short < NEAR)), relatives[nearest]])

    a, b = ends.T
    ahead, back, hidden = possible[a, b], possible[b, a], scope.fitted[a, b]
    # Knowledge says of which kind a link is, and makes it no less likely.
    room = (1 - HIDDEN_SHARE) * (0.5 * ahead + 0.5 * back) + HIDDEN_SHARE * hidden
    # That a pair has no link is as sure as its better end allows; a link's kind, as its worse end.
    worse = np.maximum(fit.own, fit.part).clip(1)
    heat = np.column_stack([scope.misfit[a, b], np.maximum(worse[a], worse[b])]) * noise[a, b, None]
    return Rivals(
        ends=np.ascontiguousarray(ends),
        possible=FORWARD * ahead + BACKWARD * back + HIDDEN * hidden,
        needed=FORWARD * (rules.required | (dag & proposal.apart))[a, b],
        price=price[a, b] + 2 * np.log(room) * heat[:, 0],
        credit=np.column_stack(
            [evidence.credit[a, b], evidence.credit[b, a], evidence.bends[a, b]]
        ),
        lean=evidence.lean(a, b) * np.where(ahead & back, 1.0, 0.5),
        heat=heat,
    )
