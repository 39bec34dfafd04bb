"""From submission to the fetched result, on real processes with TLS, node keys and masks."""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from benchmarks import meter
from benchmarks.federation_nodes import share_process
from feddag.client import Client, Event
from feddag.lab.datasets import generate
from feddag.lab.site_files import write_sites
from feddag.result import Result
from feddag.server.courier import SENT_AGAIN
from feddag.server.stack import SUPEREXEC, SUPERLINK, LocalStack, free_port
from feddag.spec.data import DataKeys
from tests.api.hub import EXECUTOR_SECRET, wait_until
from tests.api.processes import ADMIN_TOKEN, serve
from tests.stacks import ALLOW_EXACT

ROWS, IDLE_SECONDS = 1000, 20
SHARED_PROCESSES = 2


@dataclass(frozen=True)
class Case:
    sites: int
    variables: int = 20
    effects: str = "gp"
    """Curved effects take the most rounds."""
    shared: bool = False
    """Whether the nodes are threads of a few processes."""


CASES = {
    "3": Case(3, variables=10, effects="linear"),  # the sites that `feddag up` simulates
    "10": Case(10),
    "30": Case(30),
    **{f"{sites}-shared": Case(sites, shared=True) for sites in (25, 50, 100)},
}
COLUMNS = (
    "Sites",
    "Variables",
    "Rounds",
    "First run, s",
    "Later runs, s",
    "To the first round, s",
    "CPU s: all (SuperLink, executor, API, nodes)",
    "Sent twice",
    "`feddag discover`, s (CPU s)",
    "Load",
)


@dataclass(frozen=True)
class Timing:
    seconds: float
    first_round: float
    cpu: list[float]
    result: Result


@dataclass(frozen=True)
class Federation:
    stack: LocalStack
    client: Client
    api: int

    def cpu_seconds(self) -> np.ndarray:
        """So far, of the SuperLink, the executor with its ServerApps, the API and the nodes."""
        used = {name: _family_cpu(process.pid) for name, process in self.stack.processes.items()}
        hub = [used.pop(SUPERLINK), used.pop(SUPEREXEC), _family_cpu(self.api)]
        return np.array([*hub, sum(used.values())])

    def time_run(self) -> Timing:
        def note(event: Event) -> None:
            if event.kind == "round":
                rounds.append(time.perf_counter() - start)

        rounds: list[float] = []
        before, start = self.cpu_seconds(), time.perf_counter()
        result = self.client.result(self.client.submit().id, note)
        seconds = time.perf_counter() - start
        wait_until(lambda: self.stack.control.runs(1)[0].finished)  # with its farewell
        return Timing(seconds, rounds[0], list(self.cpu_seconds() - before), result)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks federation", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; by default all")
    parser.add_argument("--runs", type=int, default=3, help="after the first; their median counts")
    parser.add_argument("--stock-hub", action="store_true", help="Flower's SuperLink and SuperExec")
    parser.add_argument("--idle", action="store_true", help="also measure the idle processes")
    options = parser.parse_args(argv)
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    # The shared processes import this package.
    paths = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for name in options.cases or CASES:
        with tempfile.TemporaryDirectory() as folder:
            _measure(CASES[name], Path(folder), options)


def _measure(case: Case, folder: Path, options: argparse.Namespace) -> None:
    keys = DataKeys(
        num_clients=case.sites, num_nodes=case.variables, num_samples=ROWS, sem_type=case.effects
    )
    files = write_sites(generate(keys), keys, folder / "data")
    # The first of these compiles the kernels, if they are not cached.
    alone = [meter.feddag("discover", *files, "--output-dir", folder / "alone") for _ in "12"][-1]
    meter.feddag("discover", *files, "--set=exact=true", "--output-dir", folder / "exact")
    expected = Result.load(folder / "exact")
    with _federation(files, folder / "stack", case.shared, options.stock_hub) as federation:
        first, *later = (federation.time_run() for _ in range(options.runs + 1))
        cpu = np.median([run.cpu for run in later], axis=0)
        log = federation.stack.log_file(SUPEREXEC).read_text()
        if not all(np.array_equal(run.result.weights, first.result.weights) for run in later):
            raise RuntimeError("the federation does not repeat its result")
        # Real sites draw their noise with their own keys, so only exact runs can be compared.
        exact = federation.client.result(federation.client.submit({"exact": True}).id)
        if not np.array_equal(exact.weights, expected.weights):
            raise RuntimeError("the federation's graph is not that of one process")
        row = (
            f"{case.sites}, in {SHARED_PROCESSES} processes" if case.shared else case.sites,
            case.variables,
            len(first.result.rounds),
            f"{first.seconds:.1f}",
            f"{statistics.median(run.seconds for run in later):.1f}",
            f"{statistics.median(run.first_round for run in later):.2f}",
            f"{cpu.sum():.1f} ({', '.join(f'{part:.1f}' for part in cpu)})",
            "unknown" if options.stock_hub else log.count(SENT_AGAIN),
            f"{alone.seconds:.1f} ({alone.cpu_seconds:.1f})",
            f"{os.getloadavg()[0]:.1f}",
        )
        print(f"| {' | '.join(map(str, row))} |", flush=True)
        if options.idle:
            before = federation.cpu_seconds()
            time.sleep(IDLE_SECONDS)
            shares = (federation.cpu_seconds() - before) / IDLE_SECONDS
            print("Idle, of a core, in the same order:", ", ".join(f"{s:.1%}" for s in shares))


@contextmanager
def _federation(files: list[Path], folder: Path, shared: bool, stock: bool) -> Iterator[Federation]:
    url = f"http://127.0.0.1:{(port := free_port())}"
    executor = {"FEDDAG_API_URL": url, "FEDDAG_EXECUTOR_SECRET": EXECUTOR_SECRET}
    with ExitStack() as running:
        stack = LocalStack(folder, executor_env=executor)
        running.enter_context(stack.use_stock_hub() if stock else stack)
        if shared:
            for part in range(SHARED_PROCESSES):
                share_process(stack, f"nodes-{part}", files[part::SHARED_PROCESSES])
        else:
            for path in files:
                stack.add_site(path.stem, path, ALLOW_EXACT)
        settings = {"superlink": stack.address, "ca_file": stack.ca_file}
        database = f"sqlite:///{folder / 'control-plane.db'}"
        api = running.enter_context(
            serve(port, database_url=database, executor_secret=EXECUTOR_SECRET, **settings)
        )
        client = running.enter_context(Client(url, ADMIN_TOKEN))
        wait_until(lambda: sum(site.online for site in client.sites()) == len(files), 900)
        federation = Federation(stack, client, api.pid)
        wait_until(lambda: _at_rest(federation), 300)
        yield federation


def _at_rest(federation: Federation) -> bool:
    """Whether the executor has got ready."""
    before = federation.cpu_seconds()[1]
    time.sleep(2)
    return bool(federation.cpu_seconds()[1] - before < 0.1)


def _family_cpu(pid: int) -> float:
    total = meter.cpu_seconds(pid)
    try:
        return total + sum(_family_cpu(child.pid) for child in psutil.Process(pid).children())
    except psutil.NoSuchProcess:  # a child has just ended, and now counts towards its parent
        return _family_cpu(pid)
