"""A strategy's graph, with what its own fits know of it beyond the moments."""

from dataclasses import dataclass, replace

import numpy as np

from feddag.analyses.discover.search.directions import leads_by
from feddag.analyses.discover.search.graphs import Graphs


@dataclass(frozen=True)
class Proposal:
    """Matrices are [cause, effect], and evidence is in 2 log likelihood."""

    graphs: Graphs
    dag: np.ndarray
    gains: np.ndarray
    """What the strategy's own model of the effect owes to each edge. 0 where that is not known."""
    leads: np.ndarray
    """By how much curves and noise favour each edge over its reverse."""
    doubtful: np.ndarray
    """Edges on which no direction may rest."""
    refuted: np.ndarray
    """Pairs that the moments show, and the variables' own likelihoods do not."""
    apart: np.ndarray
    """Marks the variables whose mechanisms differ too much by site for the moments to tell."""
    abnormal: np.ndarray
    """Marks the variables whose noise is not known to be normal."""
    equal_variance: bool = False
    """Whether the leads rest on that assumption, which is the user's to make."""

    @classmethod
    def of(cls, graphs: Graphs, dag: np.ndarray) -> "Proposal":
        """A graph of which nothing more is known."""
        nothing, nobody = np.zeros(dag.shape), np.zeros(len(dag), bool)
        leads = leads_by(graphs.score.scores, dag) * graphs.bends.curved
        return cls(graphs, dag, nothing, leads, nothing > 0, nothing > 0, nobody, ~nobody)

    def changed_to(self, dag: np.ndarray) -> "Proposal":
        """What is known of the edges still holds among unchanged families."""
        same, fresh = (dag == self.dag).all(axis=0), Proposal.of(self.graphs, dag)
        return replace(
            self,
            dag=dag,
            gains=self.gains * same,
            leads=np.where(np.outer(same, same), self.leads, fresh.leads * ~self.apart),
            doubtful=(self.doubtful | self.doubtful.T) & dag,
        )
