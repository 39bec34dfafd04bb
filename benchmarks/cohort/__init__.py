"""The check across sites, the accuracy of Table 1, and what `where` and `derive` give away."""

import argparse
from collections.abc import Sequence

from benchmarks.cohort import accuracy, mistakes, singling

PARTS = {"mistakes": mistakes, "accuracy": accuracy, "singling": singling}


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks cohort", description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument(
        "--first-seed", type=int, default=5000, help="those under 1000 were tuned on"
    )
    parser.add_argument("--seeds", type=int, default=200)
    options = parser.parse_args(arguments)
    PARTS[options.part].report(range(options.first_seed, options.first_seed + options.seeds))
