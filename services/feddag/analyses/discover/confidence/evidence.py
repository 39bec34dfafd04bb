"""The evidence for and against each link, in a form in which any mixed graph can be scored.

Graphs are scored on the moments, where equivalent ones score alike and hidden causes can be fitted.
What a strategy's own fits add to an edge, or deny a pair, is a credit to that pair. It favours a
direction only where the noise can be trusted to be additive.
"""

from dataclasses import dataclass

import numpy as np

from feddag.analyses.discover.confidence.misfit import Misfit, misfit
from feddag.analyses.discover.confidence.proposal import Proposal
from feddag.graph.dag import reachable
from feddag.graph.equivalence import cpdag
from feddag.models.families import Dag, from_matrix, minus
from feddag.models.gram_score import GramScore
from feddag.models.priors import (
    ADDITIVE_MISFIT,
    ADDITIVE_TESTS,
    CHANCE,
    DECISIVE,
    HIDDEN_SIZE,
    LINK_CAUTION,
    USUAL_EFFECT,
    USUAL_PAIRS,
)


@dataclass(frozen=True)
class Evidence:
    """Matrices are [a, b], in 2 log likelihood."""

    score: GramScore
    """It has no prices, and curves only where they count for a direction."""
    misfit: Misfit
    gains: np.ndarray
    """What linking the pair gains, with the rest of the proposed graph as it is."""
    leads: np.ndarray
    """The proposed leads that count."""
    credit: np.ndarray
    """What a -> b gains beyond `score`."""
    bends: np.ndarray
    """What the link gains beyond lines. A hidden cause may do that too, so it is its credit."""
    price: np.ndarray
    usual: float
    """The chi-square of a usual edge, per degree of freedom."""
    noise: np.ndarray
    """How many rows are worth one complete, independent and exact row."""

    def lean(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """A factor on the odds that the links of these pairs are hidden causes."""
        widths = self.score.scorer.width[0]
        squares = self.gains[a, b] / (widths[a] * widths[b]) / self.noise[a, b]
        return _lean(np.fmax(squares, CHANCE**2), self.usual)


def gather(proposal: Proposal) -> Evidence:
    graphs, dag, knowledge = proposal.graphs, proposal.dag, proposal.graphs.study.knowledge
    scorer, apart = graphs.given.scorer, proposal.apart | proposal.apart[:, None]
    degrees, noise = np.outer(*[scorer.width[0]] * 2), scorer.inflation.clip(1e-6)
    # The search took each link that gained more than this, and no other that it was free to take.
    threshold = (scorer.edge_price + degrees * scorer.column_price) * noise

    curves, families = _with_all_curves(proposal), from_matrix(dag)
    addable = ~(reachable(dag).T | dag | np.eye(len(dag), dtype=bool))
    added, free = _additions(curves, families), addable & ~knowledge.forbidden & ~apart
    squares = np.minimum(_both_ways(added, free), threshold) / degrees / noise
    fit = misfit(dag, squares, free | free.T, graphs.pooled.selective)

    leads = _trusted_leads(proposal, fit)
    score = curves.with_curves(graphs.score.scorer.curved & (leads > 0).T)
    lines = score.linear()
    least = threshold + proposal.leads * (not proposal.equal_variance)
    gains = np.maximum(proposal.gains, _removals(curves, dag, families))
    np.maximum(gains, least, out=gains, where=dag & ~knowledge.required)
    bends = gains - _removals(lines, dag, families)

    # Of the pairs without an edge, `score` may show more than the richer fits left.
    # A direction that the knowledge rules out says nothing, unless both are ruled out.
    addable &= ~knowledge.forbidden | knowledge.forbidden.T
    shown = left = _both_ways(added, addable)
    if (score.scorer.curved != curves.scorer.curved).any():
        shown = _both_ways(_additions(score, families), addable)
    barred = knowledge.forbidden & knowledge.forbidden.T
    # Where the moments show enough for an edge and there is none, the richer fits said no.
    denied = (proposal.refuted | (left > threshold)) & ~barred
    missing = left * ~(denied | apart)
    beyond = missing - shown
    del added, squares, least, left, shown  # with 5,000 variables, each takes 200 MB

    usual = float(np.median([*(gains / degrees / noise)[dag], USUAL_EFFECT * scorer.rows]))
    linking = gains + gains.T + missing
    price = _price(dag, degrees, usual) * noise
    return Evidence(
        score=score if score.scorer.curved.any() else lines,
        misfit=fit,
        gains=linking,
        leads=leads,
        credit=(gains - _removals(score, dag, families)) + (bends - leads).T + beyond,
        bends=bends + bends.T + beyond,
        price=np.where(dag | dag.T, np.minimum(price, threshold), price),
        usual=usual,
        noise=noise,
    )


def _with_all_curves(proposal: Proposal) -> GramScore:
    """The score without prices, with the curves that the edges may need.

    Lines on ranks, or between other kinds than measurements, leave some of a cause's effect. That
    must not pass for a further link.
    """
    graphs = proposal.graphs
    additive = np.outer(*[graphs.pooled.blocks.additive] * 2)
    unpriced = graphs.given.changed(
        edge_price=0.0,
        column_price=0.0,
        inflation=np.ones_like(graphs.given.scorer.inflation),
        crowding=np.zeros(len(additive)),
    )
    return unpriced.with_curves((graphs.score.scorer.curved | ~additive) & proposal.dag.T)


def _trusted_leads(proposal: Proposal, fit: Misfit) -> np.ndarray:
    """Keep the leads between numbers whose part of the graph shows that noise adds to effects."""
    dag, apart, plain = proposal.dag, proposal.apart, proposal.graphs.plain
    if proposal.equal_variance:
        return np.asarray(proposal.leads * dag)
    shown = (fit.tests >= ADDITIVE_TESTS) | ~proposal.abnormal
    trusted = plain & ~apart & shown & (fit.part < ADDITIVE_MISFIT)
    leads = proposal.leads * (dag & np.outer(trusted, trusted))
    # With effects per site no independence can be tested. That most edges have a decisive lead
    # shows it instead, and then the directions that follow from those count too.
    own, decisive = dag & apart & np.outer(plain, plain), proposal.leads > DECISIVE
    if (own & decisive).sum() >= max((dag & apart).sum() / 2, ADDITIVE_TESTS):
        directed = own & ~cpdag(dag, own & decisive).T
        leads += np.fmax(proposal.leads, DECISIVE) * directed
    return np.asarray(leads)


def _additions(score: GramScore, families: Dag) -> np.ndarray:
    """[parent, child]: what one more parent gains."""
    quick = score if score.scorer.curved.any() else score.linear()
    return np.asarray(quick.gains(list(enumerate(families))).clip(0).T)


def _removals(score: GramScore, dag: np.ndarray, families: Dag) -> np.ndarray:
    """[cause, effect]: what each edge gains."""
    gains, edges = np.zeros(dag.shape), np.argwhere(dag)
    without = score.scores([(child, minus(families[child], p)) for p, child in edges.tolist()])
    with np.errstate(invalid="ignore"):
        gains[dag] = without - score.scores(list(enumerate(families)))[edges[:, 1]]
    return np.nan_to_num(gains, posinf=0).clip(0)


def _both_ways(gains: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """The mean over a pair's usable directions."""
    return np.asarray((gains * usable + (gains * usable).T) / (1 + (usable & usable.T)))


def _price(dag: np.ndarray, degrees: np.ndarray, usual: float) -> np.ndarray:
    """Links are as common, and as strong, as the graph's edges, whose chi-square is `usual`.

    Their sizes have the moment prior of Johnson and Rossell (2010), which keeps away from 0. Its
    factor for the size is taken at the verge of chance, where it matters.
    """
    edges, pairs = dag.sum(), len(dag) * (len(dag) - 1) / 2
    odds = max((pairs - edges + USUAL_PAIRS[0]) / (edges + USUAL_PAIRS[1]), 1)
    spread = (degrees + 2) * np.log1p(usual / 3) - 2 * np.log1p(CHANCE**2)
    return np.asarray(2 * np.log(odds) + LINK_CAUTION * np.maximum(spread, degrees))


def _lean(squares: np.ndarray, usual: float) -> np.ndarray:
    """How much likelier a link of this size is from a hidden cause than from an effect."""
    squares, direct, hidden = squares.clip(max=usual), 1 + usual / 3, 1 + HIDDEN_SIZE * usual
    ratio = (
        direct**1.5 / hidden**0.5 / (1 + squares) * np.exp(squares / 2 * (1 / direct - 1 / hidden))
    )
    return np.asarray((1 + ratio) / 2)
