"""From a strategy's graph to the one that is reported, with what can be said of each edge."""

from itertools import compress

import numpy as np

from feddag.analyses.discover.confidence.chances import Chances, chances
from feddag.analyses.discover.confidence.evidence import gather
from feddag.analyses.discover.confidence.proposal import Proposal
from feddag.analyses.discover.estimate import GraphFit, Verdict
from feddag.graph.dag import cut_cycles, topological_order

RULED_OUT = 0.05  # of a link's probability
LEAST_DIRECT = 0.15  # with less chance of a direct effect, an edge is a near miss or a hidden cause
ASSUMPTIONS = (
    "The causal graph has no cycle, and is the same at all sites.",
    "Patients are independent, and their selection did not depend on two of the variables at once.",
    "Effects along different paths do not cancel exactly (faithfulness).",
)
HIDDEN = {
    True: "Unrecorded variables may cause several recorded ones.",
    False: "No unrecorded variable, other than the site, causes two of the recorded ones.",
}


def judge(proposal: Proposal, as_it_is: bool = False) -> Verdict:
    """Drop the edges that are probably no effects, and turn those that point the wrong way."""
    study, evidence = proposal.graphs.study, gather(proposal)
    found, fit = chances(proposal, evidence), evidence.misfit
    settled = (RULED_OUT * found.link >= found.ancestor.T) & (found.direct > found.direct.T)
    dag = proposal.dag if as_it_is else _mended(proposal.dag, found, settled)
    poor = sorted(compress(study.layout.names, fit.poor))
    return Verdict(
        dag,
        oriented=(settled & dag) | study.knowledge.settles(dag),
        imposed=study.knowledge.required,
        direct=found.direct,
        hidden=found.hidden,
        ancestor=found.ancestor,
        fit=GraphFit(misfit=fit.mean if fit.count else None, tests=fit.count, poor=tuple(poor)),
        assumptions=(*ASSUMPTIONS, HIDDEN[study.spec.hidden_causes]),
    )


def _mended(dag: np.ndarray, found: Chances, settled: np.ndarray) -> np.ndarray:
    dag = dag & (found.direct + found.direct.T >= LEAST_DIRECT) & (found.link >= 0.5)
    turned = dag & settled.T
    if not turned.any():
        return np.asarray(dag)
    dag = (dag & ~turned) | turned.T
    # An edge that would close a cycle is turned too: the least sure one, and none that must stay.
    acyclic = cut_cycles(dag * (1 + found.direct), dag & (found.direct.T == 0) & ~turned.T) != 0
    place = np.argsort(topological_order(acyclic))
    return np.asarray((dag | dag.T) & (place[:, None] < place))
