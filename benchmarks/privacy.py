"""Accuracy against epsilon: linear iSCM data, d=20, 10 sites, bounds 3 to 10 SD from the mean."""

import argparse
import time

import numpy as np

from feddag import Result, discover
from feddag.lab.datasets import generate
from feddag.spec.run import parse_spec


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epsilon", type=float, nargs="+", default=[0.1, 0.25, 0.5, 1, 4, 0])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=6000, help="at each site")
    parser.add_argument("--strategy", default="search")
    parser.add_argument("--site-shift", type=float, default=0.0)
    parser.add_argument("--independent", action="store_true", help="no true edges")
    options = parser.parse_args(argv)
    print("| epsilon | Class SHD, mean (worst) | Edges | False adjacencies | CPU s |")
    print("|---|---|---|---|---|")
    for epsilon in options.epsilon:  # 0 stands for no privacy
        seeds = range(options.first_seed, options.first_seed + options.seeds)
        results, seconds = zip(*(_run(options, epsilon, seed) for seed in seeds), strict=True)
        shd = [result.metrics.class_shd for result in results]
        edges = sum(len(result.edges) for result in results)
        false = sum(map(_false_adjacencies, results))
        print(
            f"| {epsilon or 'none'} | {np.mean(shd):.1f} ({max(shd)}) | {edges / len(shd):.1f} "
            f"| {false / max(edges, 1):.1%} | {np.median(seconds):.1f} |",
            flush=True,
        )


def _run(options: argparse.Namespace, epsilon: float, seed: int) -> tuple[Result, float]:
    keys = {"num-nodes": 20, "num-clients": 10, "num-samples": options.rows, "units": "iscm"}
    keys |= {"graph-degree": 0 if options.independent else 2, "site-shift": options.site_shift}
    data = generate(parse_spec(keys | {"graph-seed": seed, "data-seed": seed}))
    rng = np.random.default_rng(seed)
    units, origins = 10 ** rng.uniform(-1, 1, 20), rng.normal(0, 100, 20)
    frames = [frame * units + origins for frame in data.frames()]
    bounds = (origins + units * rng.uniform(3, 10, (2, 20)) * [[-1], [1]]).T.tolist()
    columns = {name: {"bounds": pair} for name, pair in zip(data.variables, bounds, strict=True)}
    truth = data.declare(parse_spec({})).true_edges
    start = time.process_time()
    result = discover(
        frames,
        strategy=options.strategy,
        epsilon=epsilon or None,
        columns=columns,
        true_edges=truth,
    )
    return result, time.process_time() - start


def _false_adjacencies(result: Result) -> int:
    true = set(map(frozenset, result.summary.true_edges))
    return sum(frozenset(edge[:2]) not in true for edge in result.edges)
