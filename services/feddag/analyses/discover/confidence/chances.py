"""The probability of each kind of link between each pair."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from feddag.analyses.discover.confidence.evidence import Evidence
from feddag.analyses.discover.confidence.proposal import Proposal
from feddag.analyses.discover.confidence.sampling import sample
from feddag.analyses.discover.confidence.scope import Scope, rivals_of, scope_of
from feddag.graph.equivalence import cpdag, oriented_edges
from feddag.models.derived import formula_edges
from feddag.models.priors import DECISIVE, HIDDEN_SHARE

# A chain can stay in one explanation, so more of them make fewer wrong claims. A small table of
# mixed kinds takes long enough to search for more to be affordable.
CHAINS, MORE_CHAINS, SMALL = 4, 10, 50
TURNING = 0.8  # of a link: the moments are about to orient it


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
    scope = scope_of(proposal, evidence)
    sampled, tried = _sampled(proposal, evidence, scope)
    link = _links_alone(evidence, scope)
    # The chains hold a graph's size down, which is no reason to pass over a near miss.
    formulas, tied = formula_edges(dag, proposal.graphs.derived), _into_formulas(proposal)
    counted = tried & ~(scope.unfit | tied | tied.T) & (dag | dag.T | (sampled.link > link))
    link[counted] = sampled.link[counted]
    link[formulas | formulas.T] = 1
    guessed = _by_prior(link, _directions(proposal, evidence), scope.confoundable)

    # Curves and noise that may not settle a direction may still keep the moments from turning it.
    # Nor may they turn an edge of which they see the lesser part: its paths then stay open to them.
    backed = (proposal.leads > DECISIVE) | (2 * evidence.credit > evidence.gains)
    disputed = dag & backed & (TURNING * link < sampled.ancestor.T)
    _leave_hidden(sampled, scope.confoundable & ~scope.fitted & ~knowledge.required)
    beside = dag & (disputed | disputed.T).any(axis=0)
    doubted = ~counted | beside | _resting_on_doubt(proposal, evidence, tied)
    doubted = (doubted | doubted.T) & ~knowledge.required & ~knowledge.required.T
    for kept, guess in zip(vars(sampled).values(), vars(guessed).values(), strict=True):
        np.copyto(kept, guess, where=doubted)
    return sampled


def _links_alone(evidence: Evidence, scope: Scope) -> np.ndarray:
    """The chance of each link, with the rest of the graph as it is."""
    margin = (evidence.gains - evidence.price) / evidence.noise
    return np.asarray(expit(np.minimum(margin, margin / scope.misfit) / 2))


def _directions(proposal: Proposal, evidence: Evidence) -> np.ndarray:
    """Only where the moments cannot speak do curves and noise settle a direction by themselves."""
    leads = evidence.leads * proposal.apart / evidence.noise
    return np.asarray(expit((leads - leads.T) / 2) * ~proposal.graphs.study.knowledge.forbidden)


def _sampled(proposal: Proposal, evidence: Evidence, scope: Scope) -> tuple[Chances, np.ndarray]:
    """Also mark the pairs that were tried."""
    dag, study = proposal.dag, proposal.graphs.study
    rivals = rivals_of(proposal, evidence, scope)
    chains = CHAINS if proposal.graphs.plain.all() or len(dag) > SMALL else MORE_CHAINS
    kinds, paths = sample(evidence.score, rivals, dag, chains, study.spec.seed)
    (a, b), (direct, hidden, ancestor) = rivals.ends.T, np.zeros((3, *dag.shape))
    direct[a, b], direct[b, a], hidden[a, b] = kinds.T
    hidden[b, a] = hidden[a, b]
    ancestor[dag], ancestor.T[dag] = paths.T
    tried = np.zeros(dag.shape, bool)
    tried[a, b] = tried[b, a] = True
    return Chances(direct, hidden, np.fmax(ancestor, direct, out=ancestor)), tried


def _leave_hidden(found: Chances, unfitted: np.ndarray) -> None:
    """In place: a hidden cause that could not be fitted keeps its share of a link."""
    moved = HIDDEN_SHARE * found.direct[unfitted]
    found.hidden[unfitted] += moved
    found.hidden.T[unfitted] += moved
    found.direct[unfitted] -= moved
    found.ancestor[unfitted] *= 1 - HIDDEN_SHARE


def _by_prior(link: np.ndarray, direction: np.ndarray, confoundable: np.ndarray) -> Chances:
    """`direction[a, b]` weighs a -> b against its reverse, and is 0 where it is forbidden."""
    direct = _ratio(direction, direction + direction.T)
    direct *= 1 - HIDDEN_SHARE
    scale = _ratio(link, direct + direct.T + HIDDEN_SHARE * confoundable)
    direct *= scale
    return Chances(direct, HIDDEN_SHARE * confoundable * scale, direct)


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """In the place of `whole`, whose zeros stay."""
    return np.asarray(np.divide(part, whole, out=whole, where=whole > 0))


def _into_formulas(proposal: Proposal) -> np.ndarray:
    """Mark the edges into the terms of a formula that may be solved for any of them."""
    forbidden, terms = proposal.graphs.study.knowledge.forbidden, np.zeros(len(proposal.dag), bool)
    for variable, inputs in proposal.graphs.derived.items():
        terms[[variable, *inputs]] |= not forbidden[variable, list(inputs)].all()
    return np.asarray(proposal.dag & terms)


def _resting_on_doubt(proposal: Proposal, evidence: Evidence, tied: np.ndarray) -> np.ndarray:
    """Mark the doubtful edges, and those that the graph would not direct without them."""
    dag, doubtful = proposal.dag, proposal.doubtful | tied
    if not doubtful.any():
        return np.asarray(doubtful)
    known = proposal.graphs.study.knowledge.settles(dag)
    settled = ((evidence.leads > DECISIVE) & ~doubtful) | known
    directed = dag & ~cpdag(dag, settled).T
    return np.asarray(doubtful | (directed & ~oriented_edges(dag, settled, doubtful)))
