"""What discovery with default settings costs on wide tables and at many sites.

All sites run in one process, so the time and the memory are theirs and the coordinator's together.
The memory also holds the simulated tables. Imports and compilation are not timed.
"""

import argparse
import multiprocessing
import resource
import time
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

import feddag
from benchmarks.comparison.cases import FIRST_SEED, STANDARD, Case, simulated
from benchmarks.comparison.methods import answer_of
from benchmarks.comparison.problems import load
from benchmarks.comparison.runner import WARM_UPS
from benchmarks.comparison.scoring import score

HEADER = ("Case", "CPU seconds", "Seconds", "Memory, MB", "Upload, MB", "Rounds", "Class SHD")
CLINICAL = STANDARD | {"dataset": "clinical", "num_nodes": 400}
GAPS = {"missing_share": 0.15}
MANY_SITES = STANDARD | {"num_clients": 100}
CASES = {
    case.name: case
    for case in (
        simulated("linear", 400, "exp", noise_type="exp"),
        replace(simulated("linear", 400, "log-normal"), log_normal=True),
        simulated("linear", 400, "mixed-gaps", discrete_share=0.5, missing_share=0.15),
        Case("clinical-400-skewed", 400, CLINICAL | {"traits": ["log-normal"]}),
        Case("clinical-400-mixed-gaps", 400, CLINICAL | GAPS | {"traits": ["discrete"]}),
        Case("clinical-400-both", 400, CLINICAL | GAPS | {"traits": ["discrete", "log-normal"]}),
        Case("clinical-400-traits", 400, CLINICAL | {"traits": ["all"]}),
        simulated("linear", 40, "discrete-100-sites", discrete_share=1, **MANY_SITES),
        Case("alarm-100-sites", 37, MANY_SITES | {"dataset": "alarm"}),
        simulated("linear", 2000),
        simulated("linear", 5000, num_clients=3, num_samples=6000),
    )
}


def measure(name: str, seed: int) -> str:
    for case in WARM_UPS:
        small = load(case, 0, Path())
        feddag.discover(small.frames, **small.keys)
    problem = replace(load(CASES[name], seed, Path()), cells=np.zeros(0))  # only peers read those
    wall, cpu = time.perf_counter(), time.process_time()
    result = feddag.discover(problem.frames, **problem.keys)
    figures = (
        time.process_time() - cpu,
        time.perf_counter() - wall,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        sum(each.bytes for each in result.rounds) / 1e6,
        result.summary.rounds,
        score(answer_of(result, problem).matrix, problem.truth).class_shd,
    )
    return " | ".join([name, *(f"{figure:,.0f}" for figure in figures)])


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks scale", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"patterns; by default all of: {', '.join(CASES)}")
    parser.add_argument("--seed", type=int, default=FIRST_SEED, help="tune on seeds below 1000")
    options = parser.parse_args(argv)
    names = [name for name in CASES if any(fnmatch(name, p) for p in options.cases or ["*"])]
    if not names:
        parser.error("no case has such a name")
    print(f"| {' | '.join(HEADER)} |\n{'|---' * len(HEADER)}|")
    for name in names:
        with multiprocessing.get_context("spawn").Pool(1) as process:  # for its own peak of memory
            print(f"| {process.apply(measure, (name, options.seed))} |", flush=True)
