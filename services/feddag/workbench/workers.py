"""Jobs in worker processes, where one that is killed takes only its own job with it."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from feddag.errors import InputError, RunError

Job = TypeVar("Job")
Answer = TypeVar("Answer")
KILLED = "The worker process died, perhaps for lack of memory."


def usable_cores() -> int:
    """The cores that this process may use, which under SLURM are fewer than the node's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(
    work: Callable[[Job], Answer], jobs: Sequence[Job], workers: int | None
) -> Iterator[tuple[Job, Answer | None]]:
    """Yield each job with its answer as it ends, or with None if its process died.

    With one worker the jobs run in this process.
    """
    workers = min(workers or usable_cores(), len(jobs))
    if workers <= 1:
        yield from ((job, work(job)) for job in jobs)
        return
    # A fork would inherit locks held by the threads of BLAS and torch.
    context = multiprocessing.get_context("spawn")
    waiting, processes = deque(jobs), []
    busy: dict[Any, Job] = {}
    idle: list[Connection] = []
    try:
        while waiting or busy:
            while waiting and len(busy) < workers:
                if not idle:
                    ours, theirs = context.Pipe()
                    processes.append(context.Process(target=_serve, args=(work, theirs)))
                    processes[-1].start()
                    theirs.close()
                    idle.append(ours)
                pipe = idle.pop()
                busy[pipe] = waiting.popleft()
                with suppress(OSError):  # the death shows below, as the end of the pipe
                    pipe.send(busy[pipe])
            ready: Any = wait(list(busy))[0]
            try:
                answer = ready.recv()
                idle.append(ready)
            except (EOFError, OSError):
                answer = None
            if isinstance(answer, Exception):
                raise answer
            yield busy.pop(ready), answer
    finally:
        for process in processes:
            process.kill()
            process.join()


def _serve(work: Callable[[Any], Any], pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    threadpool_limits(1)
    with suppress(EOFError):
        while True:
            job = pipe.recv()
            try:
                pipe.send(work(job))
            except (InputError, RunError) as error:
                pipe.send(error)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
