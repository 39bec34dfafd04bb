"""Lagged edges on linear series, d=20 with 2 lags at 10 sites, against PCMCI+ on pooled rows."""

import argparse
import time

import numpy as np

from feddag import discover
from feddag.lab.datasets import generate
from feddag.lab.series import SeriesSimulation
from feddag.spec.run import parse_spec

SIZE, LAGS = 20, 2
MISSING = 1e30


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--subjects", type=int, default=30, help="at each site")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--baseline-scale", type=float, default=0.0)
    parser.add_argument("--independent", action="store_true", help="no true edges")
    parser.add_argument("--pcmci", action="store_true", help="needs tigramite")
    options = parser.parse_args(argv)
    keys = {"num-nodes": SIZE, "lags": LAGS, "num-clients": 10, "units": "rescaled"}
    keys |= {"num-subjects": options.subjects, "num-steps": options.steps}
    keys |= {"baseline-scale": options.baseline_scale}
    keys |= {"graph-degree": 0, "lag-degree": 0} if options.independent else {}
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    cases = [generate(parse_spec(keys | {"graph-seed": s, "data-seed": s})) for s in seeds]
    discover(lags=1, num_nodes=3)  # loads the compiled search

    print("| Method | F1, lagged (worst) | F1, same-time adjacencies | False edges | CPU s |")
    print("|---|---|---|---|---|")
    methods = {"search": _search} | ({"PCMCI+": _pcmci} if options.pcmci else {})
    for name, method in methods.items():
        rows = []
        for data in cases:
            start = time.process_time()
            rows.append((*_scores(method(data), data.truth), time.process_time() - start))
        lagged, now, false, seconds = np.transpose(rows)
        print(
            f"| {name} | {lagged.mean():.3f} ({lagged.min():.3f}) | {now.mean():.3f} "
            f"| {false.mean():.1f} | {seconds.mean():.1f} |",
            flush=True,
        )


def _search(data: SeriesSimulation) -> np.ndarray:
    result = discover(data.frames(), lags=LAGS, subject_column="subject", time_column="time")
    return result.weights != 0


def _pcmci(data: SeriesSimulation) -> np.ndarray:
    """One long table, since a data set per subject would slow tigramite down.

    Missing rows between subjects keep a lag from crossing over.
    """
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    series = np.concatenate(data.sites).reshape(-1, data.steps, SIZE)
    rows = np.insert(series, [0] * 2 * LAGS, MISSING, axis=1).reshape(-1, SIZE)
    frame = DataFrame(rows, missing_flag=MISSING)
    graph = PCMCI(frame, ParCorr()).run_pcmciplus(tau_max=LAGS)["graph"]
    found = np.zeros_like(data.truth)
    found[:, :SIZE] = np.concatenate(graph.transpose(2, 0, 1)) != ""
    return found


def _scores(found: np.ndarray, truth: np.ndarray) -> tuple[float, float, int]:
    """F1 of the lagged edges and of the same-time adjacencies, and the false ones of both."""
    lagged = found[SIZE:], truth[SIZE:]
    now = [np.triu((edges | edges.T)[:SIZE, :SIZE]) for edges in (found, truth)]
    f1 = [1 - (a ^ b).sum() / max(a.sum() + b.sum(), 1) for a, b in (lagged, now)]
    return f1[0], f1[1], sum((a & ~b).sum() for a, b in (lagged, now))
