"""CPU seconds to generate sites, and to draw the report of a graph that size."""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from feddag.graph.metrics import score_graph
from feddag.lab.datasets import generate
from feddag.lab.simulation import Simulation
from feddag.report.page import render_report
from feddag.result import Edge, Result, Summary
from feddag.spec.data import DataKeys

CASES = {
    "linear, d=11": {"num_nodes": 11},
    "gp, d=40": {"num_nodes": 40, "sem_type": "gp"},
    "linear, d=700": {"num_nodes": 700},
    "linear, d=1000": {"num_nodes": 1000},
}
NETWORKS = {name: {"dataset": name} for name in ("asia", "alarm", "pigs", "link")}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", action="store_true", help="also sample four networks")
    cases = CASES | (NETWORKS if parser.parse_args(argv).networks else {})
    print("| 10 sites x 600 rows | Generate, s | Report with seven panels, s | Report, MB |")
    print("|---|---|---|---|")
    for name, keys in cases.items():
        spec = DataKeys(num_clients=10, num_samples=600, graph_seed=1000, data_seed=1000, **keys)
        data, generating = _timed(partial(generate, spec))
        page, drawing = _timed(partial(render_report, _as_result(data)))
        print(f"| {name} | {generating:.2f} | {drawing:.2f} | {len(page) / 1e6:.2f} |")


def _timed(work: Callable) -> tuple:
    start = time.process_time()
    return work(), time.process_time() - start


def _as_result(data: Simulation) -> Result:
    """Dress the true graph as a result: drawing it costs what drawing an estimate would."""
    names = data.variables
    edges = [Edge(names[i], names[j], data.weights[i, j], True) for i, j in np.argwhere(data.truth)]
    summary = Summary(
        variables=names,
        spec={},
        sites=(),
        rounds=0,
        stop_reason="",
        seconds=0,
        bytes=0,
        versions={},
        metrics=score_graph(data.truth, data.truth),
        edges=edges,
        true_edges=[edge[:2] for edge in edges],
    )
    return Result(summary, data.weights, ())
