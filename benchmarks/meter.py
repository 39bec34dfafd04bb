"""What a piece of work costs: in a process of its own, or among processes that stay."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

SAMPLE_SECONDS = 0.5
# Linux counts a parent's memory towards its child's peak, so a small process is put between.
LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(code)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def python(*arguments: object, folder: str | Path | None = None, **environment: str) -> Cost:
    """Run Python to its end, as a user would: with its start-up and its workers."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        [sys.executable, "-S", "-c", LAUNCHER, *command],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{' '.join(command)[:300]} failed:\n{done.stderr[-2000:]}")
    return Cost(*map(float, done.stdout.split()))


def feddag(*arguments: object, folder: str | Path | None = None, **environment: str) -> Cost:
    return python("-m", "feddag", *arguments, folder=folder, **environment)


def cpu_seconds(pid: int) -> float:
    """Of one process, with the children that it has seen end."""
    return sum(psutil.Process(pid).cpu_times()[:4])


def with_descendants(work: Callable[[], object]) -> Cost:
    """The cost to this process and all below it. Memory is the largest sampled total."""

    def total(figure: Callable[[psutil.Process], float]) -> float:
        figures = []
        for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                figures.append(figure(process))
        return sum(figures)

    def sample() -> None:
        while not done.wait(SAMPLE_SECONDS):
            sizes.append(total(lambda process: process.memory_info().rss))

    sizes, done = [0.0], threading.Event()
    threading.Thread(target=sample, daemon=True).start()
    before, started = total(lambda process: cpu_seconds(process.pid)), time.perf_counter()
    try:
        work()
    finally:
        done.set()
    seconds = time.perf_counter() - started
    spent = total(lambda process: cpu_seconds(process.pid)) - before
    return Cost(seconds, spent, max(sizes) / 2**20)
