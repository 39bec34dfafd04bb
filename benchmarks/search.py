"""Accuracy and time of `search` with default settings, beside a peer that gets the pooled rows."""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import mean
from typing import Any

import numpy as np
import pandas as pd

import feddag
from feddag.graph.equivalence import cpdag
from feddag.lab.datasets import generate
from feddag.spec.run import parse_spec

FIRST_SEED = 2000  # nothing was tuned on these
Peer = Callable[[pd.DataFrame], np.ndarray]


def flop(restarts: int) -> Peer:
    import flopsearch

    def learn(table: pd.DataFrame) -> np.ndarray:
        marks = flopsearch.flop(table.to_numpy(), 2.0, restarts=restarts)
        return (marks != 0) | (marks.T == 2)  # 2 marks an undirected edge

    return learn


def hill_climbing() -> Peer:
    from pgmpy.estimators import HillClimbSearch

    def learn(table: pd.DataFrame) -> np.ndarray:
        graph = HillClimbSearch(table).estimate(scoring_method="bic-d", show_progress=False)
        return cpdag(np.array([[graph.has_edge(a, b) for b in table] for a in table]))

    return learn


@dataclass(frozen=True)
class Case:
    data: dict[str, Any]
    seeds: int = 10
    keys: dict[str, Any] = field(default_factory=dict)
    peer: tuple[str, Callable[[], Peer]] | None = None
    peer_seeds: int = 1


def simulated(size: int = 40, **data: Any) -> dict[str, Any]:
    return {"num_nodes": size, "units": "rescaled", **data}


FLOP_20 = ("flopsearch, 20 restarts", lambda: flop(20))
FLOP_0 = ("flopsearch", lambda: flop(0))
PGMPY = ("pgmpy hill climbing", hill_climbing)
CASES = {
    "linear-40": Case(simulated(), peer=FLOP_20, peer_seeds=10),
    "linear-100": Case(simulated(100), peer=FLOP_20, peer_seeds=10),
    "linear-500": Case(simulated(500), seeds=2, peer=FLOP_0, peer_seeds=2),
    "linear-1000": Case(simulated(1000), seeds=1, peer=FLOP_0),
    "equal-variance-40": Case(simulated(units="raw"), keys={"equal_variance": True}),
    "equal-variance-100": Case(simulated(100, units="raw"), keys={"equal_variance": True}),
    "exp-noise-40": Case(simulated(noise_type="exp"), seeds=5),
    "uniform-noise-40": Case(simulated(noise_type="uniform"), seeds=5),
    **{f"{form}-40": Case(simulated(sem_type=form)) for form in ("gp", "gp-add", "mim", "mlp")},
    "quadratic-40": Case(simulated(sem_type="quadratic"), seeds=2),
    "gp-200": Case(simulated(200, sem_type="gp"), seeds=1),
    "non-iid-40": Case(simulated(noniid=True)),
    "mixed-30": Case(simulated(30, discrete_share=0.5), seeds=5),
    "mixed-30-missing": Case(simulated(30, discrete_share=0.5, missing_share=0.2), seeds=5),
    "mixed-30-absent": Case(simulated(30, discrete_share=0.5, absent_share=0.2), seeds=5),
    **{
        name: Case({"dataset": name}, seeds=5, peer=PGMPY)
        for name in ("sachs", "child", "insurance", "alarm", "hepar2")
    },
    **{name: Case({"dataset": name}, seeds=1) for name in ("pigs", "link")},
}


def measure(name: str, case: Case, first_seed: int, peers: bool) -> str:
    ours, theirs = [], []
    for number in range(case.seeds):
        seeds = {"data_seed": first_seed + number}
        if "dataset" not in case.data:
            seeds["graph_seed"] = first_seed + number
        data = generate(parse_spec({"num_clients": 10, "num_samples": 600} | case.data | seeds))
        frames, keys = data.frames(), data.declare(parse_spec(case.keys)).given()
        started = time.perf_counter()
        result = feddag.discover(frames, **keys)
        seconds, scores = time.perf_counter() - started, result.metrics
        assert scores is not None
        errors = scores.shd, scores.class_shd, scores.skeleton_f1, scores.false_adjacency_rate
        ours.append((*errors, seconds, result.summary.rounds))
        if peers and case.peer and number < case.peer_seeds:
            learn, pooled = case.peer[1](), pd.concat(frames, ignore_index=True)
            started = time.perf_counter()
            found = learn(pooled)
            seconds, wrong = time.perf_counter() - started, found != cpdag(data.truth)
            theirs.append((float(np.triu(wrong | wrong.T).sum()), seconds))
    shd, class_shd, f1, false, seconds, _ = map(mean, zip(*ours, strict=True))
    peer = ""
    if case.peer and theirs:
        peer_shd, peer_seconds = map(mean, zip(*theirs, strict=True))
        peer = f"{case.peer[0]} ({len(theirs)}): {peer_shd:.1f} in {peer_seconds:.1f} s"
    return (
        f"| {name} | {case.seeds} | {shd:.1f} | {class_shd:.1f} | {f1:.3f} | {false:.1%} "
        f"| {seconds:.1f} | {max(row[-1] for row in ours)} | {peer} |"
    )


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks search", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"by default all of: {', '.join(CASES)}")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args(argv)
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    warnings.simplefilter("ignore", FutureWarning)  # pgmpy's, which would break up the table
    feddag.discover(num_nodes=6, num_samples=200, discrete_share=0.5)  # loads the compiled kernels
    print(
        "| Case | Seeds | SHD | Class SHD | Skeleton F1 | False adjacencies | Seconds "
        "| Most rounds | Peer (seeds): class SHD, time |\n" + "|---" * 9 + "|"
    )
    for name in options.cases or CASES:
        print(measure(name, CASES[name], options.first_seed, not options.no_peers), flush=True)
