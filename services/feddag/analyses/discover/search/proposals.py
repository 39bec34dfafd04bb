"""Graphs that were found by other means than `search`, made ready to be weighed."""

from dataclasses import replace

import numpy as np

from feddag.analyses.discover.confidence.proposal import Proposal
from feddag.analyses.discover.search.directions import leads_by
from feddag.analyses.discover.search.graphs import Graphs
from feddag.analyses.discover.search.rescaling import merely_rescaled


def propose(graphs: Graphs, dag: np.ndarray, start: Proposal | None = None) -> Proposal:
    """What `search` knew of the edges of its `start` still holds among unchanged families."""
    curved = graphs.curved & ~merely_rescaled(graphs, dag)
    if start is None:
        nothing, nobody = np.zeros(dag.shape), np.zeros(len(dag), bool)
        leads = leads_by(graphs.score.scores, dag, curved)
        return Proposal(graphs, dag, nothing, leads, nothing > 0, nothing > 0, nobody, ~nobody)
    same = (dag == start.dag).all(axis=0)
    kept = np.outer(same, same)
    leads = leads_by(graphs.score.scores, dag, curved & ~kept & ~start.apart)
    return replace(
        start,
        dag=dag,
        gains=start.gains * same,
        leads=np.where(kept, start.leads, leads),
        doubtful=(start.doubtful | start.doubtful.T) & dag,
    )
