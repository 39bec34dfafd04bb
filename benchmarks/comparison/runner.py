"""Fits in a child process, under a limit in CPU seconds, so that a busy machine alters no graph."""

import logging
import multiprocessing
import os
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from multiprocessing.connection import Connection
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.comparison import records
from benchmarks.comparison.cases import CASES, simulated
from benchmarks.comparison.methods import METHODS, Method
from benchmarks.comparison.problems import Problem, load
from benchmarks.comparison.records import Record
from benchmarks.comparison.scoring import score

TIMED_OUT = "time"
# Between them, these call the kernels that `search` compiles.
WARM_UPS = (
    simulated("linear", 3, num_clients=1, num_samples=60),  # enough for a peer's imports
    *(simulated(form, 6, num_clients=3) for form in ("linear", "mlp", "non-iid")),
    simulated("linear", 6, num_clients=3, noise_type="exp"),
    simulated("linear", 6, num_clients=3, discrete_share=0.5, missing_share=0.2),
    simulated("linear", 6, num_clients=3, discrete_share=1),
)


@dataclass(frozen=True)
class Job:
    case: str
    seed: int
    setting: str
    limit: float

    def record(self, **figures: object) -> Record:
        known = {"case": self.case, "seed": self.seed, "setting": self.setting}
        return Record.model_validate(known | figures)


@dataclass(frozen=True)
class Plan:
    """The cases and seeds that one command measures and reports."""

    cases: Sequence[str]
    first_seed: int
    folder: Path
    data_folder: Path
    seeds: int | None = None
    """In place of each case's own number."""

    def jobs(self, method: Method) -> list[Job]:
        return [
            Job(case.name, self.first_seed + number, setting, method.limit)
            for case in map(CASES.__getitem__, self.cases)
            for number in range((self.seeds or case.seeds) if method.every_seed else 1)
            for setting in method.settings(case)
        ]

    def file(self, method: Method) -> Path:
        return self.folder / f"{method.name}.csv"

    def recorded(self, method: Method) -> list[Record]:
        wanted = set(map(_key, self.jobs(method)))
        return [record for record in records.read(self.file(method)) if _key(record) in wanted]

    def forget(self, method: Method) -> None:
        stale, file = set(self.recorded(method)), self.file(method)
        records.replace(file, [record for record in records.read(file) if record not in stale])

    def measure(self, method: Method) -> None:
        """Do the jobs that have no record yet."""
        done = set(map(_key, self.recorded(method)))
        jobs = [job for job in self.jobs(method) if _key(job) not in done]
        for made in run(method.name, jobs, self.data_folder):
            records.append(self.file(method), made)
            first = made[0]
            outcome = first.failure or f"{first.cpu:.1f} s"
            print(method.name, *_key(first), outcome, sep=" | ", file=sys.stderr, flush=True)


def _key(item: Job | Record) -> tuple[str, int, str]:
    return item.case, item.seed, item.setting


def run(method: str, jobs: Sequence[Job], data_folder: Path) -> Iterator[list[Record]]:
    """Yield each job's records. One child does them all, and another follows if it dies."""
    context, left = multiprocessing.get_context("spawn"), list(jobs)
    while left:
        results, sender = context.Pipe(duplex=False)
        child = context.Process(target=_work, args=(method, left, data_folder, sender), daemon=True)
        child.start()
        sender.close()
        try:
            while left:
                yield results.recv()
                left.pop(0)
            child.join()
        except EOFError:
            child.join()
            if child.exitcode != -signal.SIGPROF:
                raise RuntimeError(f"{method} ended with {child.exitcode} at {left[0]}") from None
            yield [left.pop(0).record(failure=TIMED_OUT)]
        finally:
            child.kill()
            child.join()


def _work(name: str, jobs: list[Job], data_folder: Path, results: Connection) -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # the parent's tables stay clean
    os.environ["TQDM_DISABLE"] = "1"
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    method, latest = METHODS[name], lru_cache(maxsize=1)(_problem)

    # Imports and compilation are nobody's time.
    first = CASES[jobs[0].case] if method.pooled else WARM_UPS[0]
    fit = next(iter(method.offers(first).values()))
    for case in WARM_UPS[:1] if method.pooled else WARM_UPS:
        fit(load(case, 0, data_folder))
    if method.pooled:
        threadpool_limits(1)
    for job in jobs:
        results.send(_measure(method, job, latest(job.case, job.seed, data_folder)))


def _problem(case: str, seed: int, data_folder: Path) -> Problem:
    return load(CASES[case], seed, data_folder)


def _measure(method: Method, job: Job, problem: Problem) -> list[Record]:
    fit = method.settings(CASES[job.case])[job.setting]
    wall, cpu = time.perf_counter(), time.process_time()
    signal.setitimer(signal.ITIMER_PROF, job.limit)  # ends the process, even inside compiled code
    try:
        answer = fit(problem)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in Rust is no `Exception`
        traceback.print_exc()
        return [job.record(failure=type(error).__name__)]
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    costs = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    return [
        job.record(
            threshold=threshold,
            rounds=answer.rounds,
            **costs,
            **score(graph, problem.truth, answer.guesses).model_dump(),
        )
        for threshold, graph in answer.graphs()
    ]
