"""Time and peak memory of `feddag` as a whole process, from files to the result folder."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SACHS = Path(__file__).resolve().parents[2] / "shared" / "data" / "sachs"
TALL_FILE = """
import sys, numpy, pyarrow, pyarrow.csv
values = numpy.random.default_rng(0).normal(size=(50, int(sys.argv[1]))).round(5)
values[1::2] += values[::2]
table = pyarrow.table({f"x{index}": column.round(5) for index, column in enumerate(values)})
pyarrow.csv.write_csv(table, sys.argv[2])
"""


def measure(label: str, *arguments: object, **environment: str) -> None:
    started = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "feddag", *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | environment,
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label}: feddag failed")
    print(
        f"| {label} | {time.perf_counter() - started:.1f} | {usage.ru_maxrss / 1024:.0f} |",
        flush=True,
    )


def main(argv: list[str]) -> None:
    argparse.ArgumentParser("python -m benchmarks processes", description=__doc__).parse_args(argv)
    print("| Command | Seconds | Peak MB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        discover = ("discover", "--output-dir", Path(scratch, "result"))
        measure("`--help`", "--help")
        if files := sorted(SACHS.glob("*.csv")):
            cache = str(Path(scratch, "cache"))
            measure("Sachs, first call", *discover, *files, NUMBA_CACHE_DIR=cache)
            measure("Sachs", *discover, *files, NUMBA_CACHE_DIR=cache)
        sizes = ("--set", "num-clients=10", "--set", "num-samples=600")
        for setting in ("num-nodes=1000", "dataset=pigs", "dataset=link"):
            measure(f"`{setting}`, 10 x 600 rows", *discover, *sizes, "--set", setting)
        for rows in (250_000, 1_000_000):
            file = Path(scratch, "tall.csv")
            subprocess.run([sys.executable, "-c", TALL_FILE, str(rows), file], check=True)
            measure(
                f"one CSV, {rows:,} x 50 ({rows * 400 // 10**6} MB as numbers)", *discover, file
            )
