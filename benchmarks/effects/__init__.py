"""Whether the intervals of `effect` cover, whether `check` is calibrated, and their speed."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.effects import coverage, diagrams

FIRST_SEED = 5000  # nothing was tuned on these
DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def speed(name: str, seeds: range) -> Iterator[str]:
    """The command as a whole process, with its report, after a first run that may compile."""
    folder, seconds = DATA / name, []
    with tempfile.TemporaryDirectory() as output:
        command = [sys.executable, "-m", "feddag", "effect", *sorted(folder.glob("*.csv"))]
        command += ["--config", folder / "time-order.toml", "--output-dir", output]
        command += ["--set", "exposure=rhc", "--set", "outcome=death_d30"]
        for _ in range(1 + len(seeds[:7])):
            started = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run(command, check=True, capture_output=True)
            used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            seconds.append((time.perf_counter() - started[0], used - started[1]))
        rounds = len(Path(output, "rounds.csv").read_text().splitlines()) - 1
    wall, processor = map(median, zip(*seconds[1:], strict=True))
    yield f"| {name} | {rounds} | {wall:.2f} | {processor:.2f} |"


PARTS = {
    "coverage": (
        coverage.coverage,
        coverage.CASES,
        "Study | Estimate | Given | Covers | Bias | RMS error | Sites said to differ | Most rounds",
    ),
    "cost": (coverage.cost, coverage.COSTS, "Study | Method | Given | Shift | Stated | Mean shift"),
    "check": (
        diagrams.verdicts,
        diagrams.CASES,
        "Diagrams | Studies | A true one fails | One that lacks an edge fails | It is named first",
    ),
    "speed": (speed, ["rhc"], "Study | Rounds | Seconds | Processor seconds"),
}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks effects", description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--cases", nargs="+", help="By default, all of the part's.")
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    given = parser.parse_args(argv)
    measure, cases, header = PARTS[given.part]
    if unknown := set(given.cases or ()) - set(cases):
        parser.error(f"no case {min(unknown)!r}; there are {', '.join(map(repr, cases))}")
    print(f"| {header} |\n|" + "---|" * (header.count("|") + 1))
    for name in given.cases or cases:
        for line in measure(name, range(given.first_seed, given.first_seed + given.studies)):
            print(line, flush=True)
