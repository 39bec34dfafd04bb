"""Other packages on the pooled rows, with their answers turned into `matrix[cause, effect]`."""

import random
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.comparison.problems import Problem
from benchmarks.comparison.scoring import Answer

THRESHOLDS = (0.03, 0.05, 0.1, 0.2, 0.3, 0.5)  # the packages' default is 0.3
BINS = 4
BATCH_ROWS = 256
MCSL_ROWS = 2000


def flop(problem: Problem, penalty: float, restarts: int) -> Answer:
    import flopsearch

    return Answer(flopsearch.flop(problem.scaled(), penalty, restarts=restarts))


def boss(problem: Problem, penalty: float) -> Answer:
    from causallearn.search.PermutationBased.BOSS import boss

    random.seed(0)
    found = boss(problem.scaled(), parameters={"lambda_value": penalty}, verbose=False)
    return _from_endpoints(found.graph)


def pc(problem: Problem, test: str, alpha: float) -> Answer:
    from causallearn.search.ConstraintBased.PC import pc

    rows = problem.cells if test == "mv_fisherz" else problem.filled()
    # Without a cap on the conditioning sets, PC does not finish on the dense graphs.
    return _from_endpoints(pc(rows, alpha, test, show_progress=False, max_k=3).G.graph)


def _from_endpoints(ends: np.ndarray) -> Answer:
    """`ends[i, j]` is the mark at i: -1 for a tail, 1 for a head. Two heads count as open."""
    return Answer((ends == -1) | ((ends == 1) & (ends.T == 1)))


def lingam(problem: Problem) -> Answer:
    from causallearn.search.FCMBased.lingam import DirectLiNGAM

    model = DirectLiNGAM().fit(problem.scaled())
    return Answer(model.adjacency_matrix_.T, (0, 0.01, *THRESHOLDS))


def hill_climbing(problem: Problem, score: str) -> Answer:
    """Continuous columns are cut at their quartiles, which lets it see curves and mixed tables."""
    from pgmpy.causal_discovery import HillClimbSearch

    table = pd.DataFrame(problem.filled(), columns=problem.variables)
    for name in table.columns[~problem.discrete]:
        table[name] = pd.qcut(table[name], BINS, labels=False, duplicates="drop")
    search = HillClimbSearch(scoring_method=score, return_type="dag", show_progress=False)
    graph = search.fit(table.astype(int).astype("category")).causal_graph_
    return Answer(np.array([[graph.has_edge(a, b) for b in table] for a in table]))


def notears(problem: Problem, l1: float) -> Answer:
    from castle.algorithms import Notears

    # Its loss depends on the covariance alone, so 2d rows that share it give the same fit sooner.
    rows = problem.scaled()
    root = np.linalg.qr(rows, mode="r") * np.sqrt(rows.shape[1] / len(rows))
    model = Notears(lambda1=l1)
    model.learn(np.vstack([root, -root]))
    return Answer(np.asarray(model.weight_causal_matrix), THRESHOLDS)


def dagma_linear(problem: Problem, l1: float) -> Answer:
    from dagma.linear import DagmaLinear

    # A sixth of the default steps, at five times the rate. `fit` alters its default list `s`.
    schedule = {"warm_iter": 5000, "max_iter": 10_000, "lr": 0.0015, "s": [1, 0.9, 0.8, 0.7, 0.6]}
    weights = DagmaLinear("l2").fit(problem.scaled(), l1, w_threshold=0, **schedule)
    return Answer(weights, THRESHOLDS)


def dagma_mlp(problem: Problem, l1: float, l2: float, steps: int = 1000) -> Answer:
    from dagma.nonlinear import DagmaMLP, DagmaNonlinear

    torch = _torch()
    rows = torch.from_numpy(problem.scaled()).float()

    def batch() -> Any:
        return rows[torch.randint(len(rows), (BATCH_ROWS,))]

    class InBatches(DagmaNonlinear):
        """In equal time, this did better than full steps on a sample of the rows."""

        def log_mse_loss(self, output: Any, target: Any) -> Any:
            self.X = batch()  # for the next step
            return super().log_mse_loss(output, target)

    model = InBatches(DagmaMLP([rows.shape[1], 10, 1], dtype=rows.dtype), dtype=rows.dtype)
    schedule = {"warm_iter": steps, "max_iter": steps, "lr": 0.01}
    return Answer(model.fit(batch(), l1, l2, w_threshold=0, **schedule), THRESHOLDS)


def mcsl(problem: Problem, steps: int = 100) -> Answer:
    from castle.algorithms import MCSL
    from castle.algorithms.gradient.mcsl.torch.helpers.utils import gumbel_sigmoid

    torch = _torch()
    rows = np.random.default_rng(0).permutation(problem.scaled())[:MCSL_ROWS].astype(np.float32)
    model = MCSL(
        num_hidden_layers=1,
        # It penalises the largest column sum of the mask, not the sum of all entries.
        l1_graph_penalty=0.005 * rows.shape[1],
        iter_step=steps,
        max_iter=6,
        init_rho=1e-4,
        rho_multiply=100,
        rho_thresh=1e9,
        h_tol=1e-4,
    )
    mask = _neighbours(rows)
    model.learn(rows, pns_mask=mask)
    # gCastle draws the same Gumbel noise at every step, and then reports its weights without
    # that noise. We add it back, to read the graph that was trained.
    logits = model.temperature * torch.tensor(np.asarray(model.causal_matrix_weight)).logit()
    trained = gumbel_sigmoid(logits, model.temperature, model.random_seed, model.device)
    return Answer(mask * trained.numpy(), (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99))


def _neighbours(rows: np.ndarray) -> np.ndarray:
    """MCSL's optional mask of candidate parents: those that trees find of use in prediction."""
    from sklearn.ensemble import ExtraTreesRegressor

    size = rows.shape[1]
    mask = np.zeros((size, size), np.float32)
    for node in range(size):
        others = np.arange(size) != node
        trees = ExtraTreesRegressor(20, min_samples_leaf=10, random_state=0)
        importance = trees.fit(rows[:, others], rows[:, node]).feature_importances_
        mask[others, node] = importance >= 0.75 * importance.mean()
    return mask


def _torch() -> Any:
    import torch

    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float32)  # importing gCastle makes it double
    torch.set_flush_denormal(True)  # weights that decay to nothing would slow every step
    torch.manual_seed(0)
    return torch
