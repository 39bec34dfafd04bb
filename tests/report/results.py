"""Results made by hand, so that drawings and exports are tested without a run."""

import numpy as np

from feddag.analyses.discover.estimate import GraphFit
from feddag.cohort.study import ColumnSummary
from feddag.federation.rounds import Round
from feddag.findings import Pair, Participant
from feddag.graph.equivalence import cpdag
from feddag.graph.metrics import score_graph
from feddag.lab.random_graphs import random_dag
from feddag.result import Edge, Result, Summary

ODD_NAMES = [
    "heart rate",
    "heart.rate",
    'say "ah"',
    "<script>alert(1)</script>",
    "a;b,c -> {d}",
    "=SUM(A1)",
    "R&amp;D \\N",
    "C:\\",
    "Größe 血圧",
    "node",
    "alone",
]
LONG_NAMES = [f"serum_creatinine_{when}_value_mg_per_dl" for when in ("baseline", "followup")]
ROUNDS = (
    Round(round=1, phase="scale"),
    Round(round=2, phase="train", h=12.0, rho=0.01, score=-4000.5, edges=9),
    Round(round=3, phase="train", h=0.0, rho=1e4, score=-4100.0, edges=3),
)


def make_result(names, weights, truth=None, rounds=ROUNDS, raw=None, resampled=False, **fields):
    undirected = cpdag(weights).T
    extras = (0.9, 2, 0.75) if resampled else ()
    edges = [
        Edge(names[i], names[j], float(weights[i, j]), not undirected[i, j], *extras)
        for i, j in np.argwhere(weights)
    ]
    if truth is not None:
        fields["metrics"] = score_graph(weights, truth)
        fields["true_edges"] = [(names[i], names[j]) for i, j in np.argwhere(truth)]
    defaults = {
        "variables": names,
        "spec": {"strategy": "search", "seed": 0},
        "sites": [Participant(name="north", rows=700), Participant(name="south", rows=500)],
        "rounds": len(rounds),
        "stop_reason": "converged",
        "seconds": 1.5,
        "bytes": 120_000,
        "versions": {"feddag": "0.1.0"},
        "columns": [
            ColumnSummary(name=name, kind="continuous", rows=1100, sites=2, mean=54.32, sd=9.1)
            for name in names
        ],
        "edges": edges,
    }
    return Result(Summary(**defaults | fields), weights, tuple(rounds), raw)


def shaped_result(resampled=False, **fields):
    """An edge of each shape into `died`, each variable's model, and a derived variable."""
    names = ["age", "statin", "<b>sodium</b>", "ward", "died", "bmi"]
    extras = (0.9, 2, 0.75) if resampled else (None,) * 3
    found = [
        (0.02, 0.4, "rising"),
        (-0.1, 0.2, "falling"),
        (0.6, 0.6, "curved"),
        (0.1, 0.1, "levels"),
    ]
    edges = [
        Edge(name, "died", weight, name != "statin", *extras, strength, shape)
        for name, (weight, strength, shape) in zip(names, found, strict=False)
    ]
    weights = np.zeros((6, 6))
    weights[:4, 4] = [edge.weight for edge in edges]
    plain = {"likelihood": "gaussian", "basis": "line", "scale": "values", "sharing": "shared"}
    variables = dict.fromkeys(names[:3], plain) | {
        "ward": plain | {"likelihood": "table"},
        "died": plain | {"likelihood": "logistic", "basis": "curves", "sharing": "per-site"},
    }
    model = {"form": "linear", "variables": variables, "derived": {"bmi": [names[0], names[2]]}}
    spec = {"strategy": "search", "seed": 0, "stability": 10 * resampled}
    return make_result(names, weights, edges=edges, model=model, spec=spec, **fields)


def partial_result(**fields):
    """Two causes of `died`, a variable with no edge, and one that was not examined."""
    names = ["age", "dose", "died", "alone", "rare flag"]
    weights = np.zeros((5, 5))
    weights[:2, 2] = 1
    columns = [ColumnSummary(name=name, kind="binary", rows=1100, sites=2) for name in names[:4]]
    columns.append(ColumnSummary(name=names[4], kind="binary", rows=600, sites=1, examined=False))
    return make_result(names, weights, columns=columns, **fields)


def odd_result(**fields):
    """A chain with a collider near its start, an unoriented pair, and a variable on its own."""
    weights = np.zeros((11, 11))
    weights[[0, 1, 2, 3, 4, 5, 6, 8], [2, 2, 3, 4, 5, 6, 7, 9]] = [1, -2, 3, 4, 5, 6, 1e-7, 8]
    return make_result(ODD_NAMES, weights, **fields)


def weighed_result(no_link=0.7):
    """An edge of each relation, a pair with a hidden cause, and one with this chance of no link."""
    names = ["age", "dose", "<b>sodium</b>", "died", "ward"]
    found = {(0, 1): "causes-or-confounded", (1, 3): "causes", (2, 4): "open"}
    weights, edges = np.zeros((5, 5)), []
    for (i, j), relation in found.items():
        weights[i, j], sure = 0.5, relation == "causes"
        edge = Edge(names[i], names[j], 0.5, relation != "open", strength=0.3, shape="rising")
        edges.append(
            edge._replace(link=1.0, confidence=0.5 + sure / 2, relation=relation, imposed=sure)
        )
    pairs = [Pair(*edge[:2], 0.5, 0, 0.5, 0) for edge in edges]
    third = round((1 - no_link) / 3, 3)
    pairs += [Pair(names[2], "died", 0, 0.1, 0.9, 0), Pair("age", "ward", *[third] * 3, no_link)]
    spec = {"strategy": "search", "seed": 0, "hidden-causes": True}
    fit = GraphFit(misfit=3.2, tests=6, poor=("age", "ward"))
    return make_result(names, weights, edges=edges, pairs=pairs, spec=spec, fit=fit)


def large_result(size, degree, wrong=0, **fields):
    """Edges of random strengths. The truth lacks the `wrong` first."""
    rng, names = np.random.default_rng(0), [f"variable_{node}" for node in range(size)]
    dag = random_dag("ER", size, degree, rng)
    weights, truth = dag * rng.uniform(0.05, 0.95, dag.shape), dag.copy()
    edges = [
        Edge(names[i], names[j], w, True, None, None, None, w, "rising", 1.0, 0.95, "causes")
        for i, j in np.argwhere(dag)
        for w in [float(weights[i, j])]
    ]
    truth[tuple(np.argwhere(dag)[:wrong].T)] = False
    fit = GraphFit(misfit=1.0, tests=100)
    return make_result(names, weights, truth if wrong else None, edges=edges, fit=fit, **fields)
