"""One rule for judging every method's answer.

SHD needs a DAG, so each method must commit to one. FedDAG commits to `W_final.npy`, guesses
included. A method that returns a class commits to a member of it, picked at random.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks.comparison.records import Scores
from feddag.graph.dag import cut_cycles
from feddag.graph.equivalence import cpdag, extend
from feddag.graph.metrics import score_graph


@dataclass(frozen=True, eq=False)
class Answer:
    matrix: np.ndarray
    """`matrix[cause, effect]` is not 0. Without thresholds, both entries mark an open edge."""
    thresholds: tuple[float, ...] = ()
    """If given, `matrix` holds strengths, and each threshold makes a DAG of them."""
    guesses: np.ndarray | None = None
    """The edges whose direction the method does not vouch for."""
    rounds: int | None = None

    def graphs(self) -> Iterator[tuple[float | None, np.ndarray]]:
        if not self.thresholds:
            yield None, self.matrix != 0
        for threshold in self.thresholds:
            yield threshold, cut_cycles(self.matrix * (abs(self.matrix) > threshold)) != 0


def commit(graph: np.ndarray) -> np.ndarray:
    """Direct the open edges, by an order of the variables that owes nothing to the data."""
    order = np.random.default_rng(0).permutation(len(graph))
    shuffled = graph[np.ix_(order, order)]
    try:
        directed = extend(shuffled)
    except ValueError:  # PC's conflicting tests can leave a pattern that no DAG has
        directed = shuffled & ~np.tril(shuffled & shuffled.T)
    back = np.argsort(order)
    return directed[np.ix_(back, back)]


def score(graph: np.ndarray, truth: np.ndarray, guesses: np.ndarray | None = None) -> Scores:
    metrics = score_graph(commit(graph), truth)
    true_class = cpdag(truth)
    left_open = true_class & true_class.T
    arrows = graph & ~graph.T
    if guesses is not None:
        arrows &= ~guesses
    vouched = arrows & left_open
    return Scores(
        shd=metrics.shd,
        class_shd=score_graph(graph, truth).class_shd,
        f1=metrics.f1,
        skeleton_f1=metrics.skeleton_f1,
        false_adjacency_rate=metrics.false_adjacency_rate,
        left_open=int(left_open.sum()) // 2,
        oriented=int(vouched.sum()),
        rightly=int((vouched & truth).sum()),
        arrows=int(arrows.sum()),
        backward=int((arrows & truth.T).sum()),
    )
