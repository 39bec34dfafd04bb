"""The probability of each kind of link between each pair."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from feddag.analyses.discover.confidence.evidence import Evidence
from feddag.analyses.discover.confidence.kernel_chain import Rivals
from feddag.analyses.discover.confidence.kernel_graph import BACKWARD, FORWARD, HIDDEN
from feddag.analyses.discover.confidence.proposal import Proposal
from feddag.analyses.discover.confidence.sampling import sample
from feddag.analyses.discover.roots import past, randomised
from feddag.graph.equivalence import cpdag, oriented_edges
from feddag.models.derived import as_rules, formula_edges
from feddag.models.priors import DECISIVE, HIDDEN_SHARE, HOPELESS_MISFIT, LEAST_LINK_PRICE

# A chain can stay in one explanation, so more of them make fewer wrong claims. A small table of
# mixed kinds takes long enough to search for more to be affordable.
CHAINS, MORE_CHAINS, SMALL = 4, 10, 50
NEAR = 6.0  # a pair that falls this far short of its price has a link in one graph of twenty
RELATIVES = 12  # pairs two steps apart that are tried, per edge


@dataclass(frozen=True)
class Chances:
    """Matrices are [a, b]."""

    direct: np.ndarray
    """That a acts on b directly, whether or not they also share a hidden cause."""
    hidden: np.ndarray
    """That they share a hidden cause, and neither acts on the other directly."""
    ancestor: np.ndarray
    """That a acts on b, directly or not. Beyond the proposed edges, only `direct` is counted."""

    @property
    def link(self) -> np.ndarray:
        return np.asarray(self.direct + self.direct.T + self.hidden).clip(max=1)


def chances(proposal: Proposal, evidence: Evidence) -> Chances:
    """Average over graphs where the model fits. Elsewhere, share each link out by the prior."""
    dag, knowledge = proposal.dag, proposal.graphs.study.knowledge
    least = np.minimum.outer(*[evidence.misfit.own] * 2).clip(1)
    unfit = (least > HOPELESS_MISFIT) | proposal.apart | proposal.apart[:, None]
    formulas = formula_edges(dag, proposal.graphs.derived)
    confoundable = _confoundable(proposal) & ~formulas & ~formulas.T

    rivals = _rivals(proposal, evidence, least, unfit, confoundable)
    chains = CHAINS if proposal.graphs.plain.all() or len(dag) > SMALL else MORE_CHAINS
    kinds, paths = sample(evidence.score, rivals, dag, chains, proposal.graphs.study.spec.seed)
    (a, b), (direct, hidden, ancestor) = rivals.ends.T, np.zeros((3, *dag.shape))
    direct[a, b], direct[b, a], hidden[a, b] = kinds.T
    ancestor[dag], ancestor.T[dag] = paths.T
    sampled = Chances(direct, hidden + hidden.T, np.fmax(ancestor, direct))

    tried = np.zeros(dag.shape, bool)
    tried[a, b] = tried[b, a] = True
    margin = (evidence.gains - evidence.price) / evidence.noise
    link = np.where(tried & ~unfit, sampled.link, expit(np.minimum(margin, margin / least) / 2))
    link[formulas | formulas.T] = 1
    # Only where the moments cannot speak do curves and noise settle a direction by themselves.
    leads = evidence.leads * proposal.apart / evidence.noise
    guessed = _by_prior(link, expit((leads - leads.T) / 2) * ~knowledge.forbidden, confoundable)

    # The past's own causes are not modelled, so no graph can tell its effects from hidden causes.
    share = HIDDEN_SHARE * (
        confoundable & past(proposal.graphs.study)[:, None] & ~knowledge.required
    )
    moved, kept = sampled.direct * share, sampled.direct * (1 - share)
    sampled = Chances(kept, sampled.hidden + moved + moved.T, sampled.ancestor * (1 - share))

    doubted = ~tried | unfit | _resting_on_doubt(proposal, evidence)
    doubted &= ~knowledge.required & ~knowledge.required.T
    pairs = zip(vars(guessed).values(), vars(sampled).values(), strict=True)
    return Chances(*(np.where(doubted, *each) for each in pairs))


def _confoundable(proposal: Proposal) -> np.ndarray:
    """Mark the pairs that a hidden cause may link."""
    study = proposal.graphs.study
    free = ~randomised(study) & study.spec.hidden_causes
    marks = np.outer(free, free) & ~np.outer(*[past(study)] * 2)
    first, second = study.layout.withheld.T
    marks[first, second] = marks[second, first] = False
    np.fill_diagonal(marks, False)
    return np.asarray(marks)


def _rivals(
    proposal: Proposal,
    evidence: Evidence,
    least: np.ndarray,
    unfit: np.ndarray,
    confoundable: np.ndarray,
) -> Rivals:
    """Where the model is unfit, edges may still turn or go, which costs little to try."""
    dag, graphs = proposal.dag, proposal.graphs
    derived = np.isin(range(len(dag)), list(graphs.derived))
    rules = as_rules(graphs.study.knowledge, graphs.derived)
    fixed = derived | past(graphs.study)
    hidden = confoundable & ~unfit & ~(fixed | fixed[:, None])
    linked = dag | dag.T
    price = np.fmax(evidence.price, LEAST_LINK_PRICE * least * evidence.noise * ~linked)
    short = np.triu((price - evidence.gains) / evidence.noise, 1)
    open_ = np.triu(~linked & ~unfit & (hidden | ~rules.forbidden | ~rules.forbidden.T), 1)
    # Pairs two steps apart may be joined too, or a collider would never meet the triangle.
    relatives = np.argwhere(open_ & (short >= NEAR) & _two_steps(linked))
    nearest = np.argsort(short[*relatives.T], kind="stable")[: RELATIVES * dag.sum()]
    ends = np.vstack([np.argwhere(dag), np.argwhere(open_ & (short < NEAR)), relatives[nearest]])
    a, b = ends.T
    possible = ~rules.forbidden | dag
    worse = np.maximum(evidence.misfit.own, evidence.misfit.part).clip(1)
    most = np.maximum(worse[a], worse[b])
    # Knowledge says of which kind a link is, and makes it no less likely.
    room = (1 - HIDDEN_SHARE) * (1.0 * possible[a, b] + possible[b, a]) / 2 + HIDDEN_SHARE * hidden[
        a, b
    ]
    return Rivals(
        ends=np.ascontiguousarray(ends),
        possible=FORWARD * possible[a, b] + BACKWARD * possible[b, a] + HIDDEN * hidden[a, b],
        needed=FORWARD * (rules.required | (dag & proposal.apart))[a, b],
        price=price[a, b] + 2 * np.log(room) * (least * evidence.noise)[a, b],
        credit=np.column_stack([evidence.credit[a, b], evidence.credit[b, a]]),
        lean=evidence.lean[a, b].astype(float),
        # That a pair has no link is as sure as its better end allows; its kind, as its worse end.
        heat=np.column_stack([least[a, b], most]) * evidence.noise[a, b, None],
    )


def _two_steps(linked: np.ndarray) -> np.ndarray:
    return np.array([linked[row].any(axis=0) for row in linked])


def _by_prior(link: np.ndarray, direction: np.ndarray, confoundable: np.ndarray) -> Chances:
    """`direction[a, b]` weighs a -> b against its reverse, and is 0 where it is forbidden."""
    either = direction + direction.T
    direct = (1 - HIDDEN_SHARE) * direction / np.where(either > 0, either, 1)
    hidden = HIDDEN_SHARE * confoundable
    whole = direct + direct.T + hidden
    scale = link / np.where(whole > 0, whole, np.inf)
    return Chances(direct * scale, hidden * scale, direct * scale)


def _resting_on_doubt(proposal: Proposal, evidence: Evidence) -> np.ndarray:
    """Mark the doubtful edges, and those that the graph would not direct without them."""
    dag, doubtful = (
        proposal.dag,
        proposal.doubtful | formula_edges(proposal.dag, proposal.graphs.derived),
    )
    if not doubtful.any():
        return doubtful
    settled = ((evidence.leads > DECISIVE) & ~doubtful) | proposal.graphs.study.knowledge.settles(
        dag
    )
    marks = doubtful | (dag & ~cpdag(dag, settled).T & ~oriented_edges(dag, settled, doubtful))
    return np.asarray(marks | marks.T)
