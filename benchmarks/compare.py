"""FedDAG's defaults on the sites, beside peers and floors that get the pooled rows.

Each measurement is saved as it is made, and a second call makes only those that are missing.
"""

import argparse
import sys
from fnmatch import filter as matching
from pathlib import Path
from typing import Any

from benchmarks.comparison import plot, tables
from benchmarks.comparison.cases import CASES, FIRST_SEED
from benchmarks.comparison.methods import METHODS
from benchmarks.comparison.runner import Plan
from benchmarks.comparison.standings import standing
from benchmarks.interfaces import SACHS


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks compare", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", help=f"names or patterns; by default all of: {', '.join(CASES)}")
    methods: dict[str, Any] = {"choices": METHODS, "metavar": "METHOD"}
    add(
        "--methods", nargs="*", help=f"measure only these, or none: {', '.join(METHODS)}", **methods
    )
    add("--again", nargs="+", default=[], help="drop their figures, and measure them", **methods)
    add("--first-seed", type=int, default=FIRST_SEED, help="tune on seeds below 1000")
    add("--seeds", type=int, help="how many, in place of each case's own number")
    add("--output-dir", type=Path, default=Path("results/compare"))
    add("--data-dir", type=Path, default=SACHS.parent, help="the folder that holds sachs/")
    add("--plot", type=Path, help="by default error-time.svg in the output folder")
    return parser


def main(argv: list[str]) -> None:
    parser = _parser()
    options = parser.parse_args(argv)
    patterns = options.cases or ["*"]
    if unknown := [pattern for pattern in patterns if not matching(CASES, pattern)]:
        parser.error(f"no such case: {', '.join(unknown)}")
    if options.first_seed < 0 or (options.seeds is not None and options.seeds < 1):
        parser.error("--first-seed must be 0 or more, and --seeds 1 or more")
    names = [name for name in CASES if any(matching([name], pattern) for pattern in patterns)]
    if not (options.data_dir / "sachs").is_dir() and any(CASES[name].real for name in names):
        print(f"Real data are left out: {options.data_dir} has no sachs/.", file=sys.stderr)
        names = [name for name in names if not CASES[name].real]

    plan = Plan(names, options.first_seed, options.output_dir, options.data_dir, options.seeds)
    plan.folder.mkdir(parents=True, exist_ok=True)
    for name in options.again:
        plan.forget(METHODS[name])
    everything = options.methods is None and not options.again
    for name in METHODS if everything else [*options.again, *(options.methods or ())]:
        plan.measure(METHODS[name])

    recorded = {name: plan.recorded(method) for name, method in METHODS.items()}
    found = {name: standing(CASES[name], recorded) for name in names}
    standings = [entry for entry in found.values() if entry]
    print(tables.render(standings))
    if absent := [name for name in names if not found[name]]:
        print(f"\n**FedDAG failed, or has not been measured, on: {', '.join(absent)}.**")
    file = options.plot or plan.folder / "error-time.svg"
    if plot.draw(standings, file):
        print(f"The plot is {file}.", file=sys.stderr)
