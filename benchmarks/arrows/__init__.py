"""Whether directions can be trusted: on simulations with hidden causes, and on real cohorts."""

import argparse
from pathlib import Path

from benchmarks.arrows import cohorts, simulations

FIRST_SEED = 7000  # tuning uses seeds below 1000
PARTS = ("clinical", "curves", "pairs", "cost", "cohorts", "colliders", "dealing")


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks arrows", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; else all")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--seeds", type=int, default=20, help="slow parts take a quarter of them")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    options = parser.parse_args(argv)
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}")
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    few = seeds[: max(len(seeds) // 4, 1)]
    tables = {
        "clinical": lambda: simulations.clinical(seeds),
        "curves": lambda: simulations.curves(few),
        "pairs": lambda: simulations.pairs(seeds),
        "cost": lambda: simulations.cost(few),
        "cohorts": lambda: cohorts.backward(options.data),
        "colliders": lambda: cohorts.colliders(options.data, few),
        "dealing": lambda: cohorts.dealing(options.data, few),
    }
    for part in options.parts or PARTS:
        print()
        for line in tables[part]():
            print(line, flush=True)
