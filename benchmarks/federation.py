"""The cost of an empty round and of idling, on loopback, with TLS, node keys and SQLite."""

import argparse
import json
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.meter import cpu_seconds
from feddag.flower.control_api import bundle
from feddag.flower.run_config import RunConfig
from feddag.lab.datasets import generate
from feddag.server.stack import SUPERLINK, LocalStack
from feddag.spec.data import DataKeys

APPS = bundle("benchmarks.federation_apps:server", "benchmarks.federation_apps:stock_client")
IDLE_SECONDS = 20
Row = tuple[str, str]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks federation", description=__doc__)
    parser.add_argument("--sites", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=20, help="empty rounds to time")
    parser.add_argument("--stock-rounds", type=int, default=3, help="0 leaves stock Flower out")
    options = parser.parse_args(argv)
    # The ServerApp and the stock nodes import this package's apps.
    paths = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    print(f"| With {options.sites} sites | Measured |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, value in _measure(Path(folder), options):
            print(f"| {name} | {value} |", flush=True)


def _measure(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    keys = DataKeys(num_clients=options.sites, num_samples=100)
    files = [folder / f"site-{number + 1}.csv" for number in range(options.sites)]
    for path, frame in zip(files, generate(keys).frames(), strict=True):
        frame.to_csv(path, index=False)

    with LocalStack(folder / "ours") as stack:
        for path in files:
            stack.add_site(path.stem, path)
        stack.wait_for_sites()
        before = _cpu_seconds(stack, SUPERLINK)
        ours = _empty_round(stack, options.rounds, stock=False)
        yield "Empty round, median", f"{ours:.2f} s"
        spent = (_cpu_seconds(stack, SUPERLINK) - before) / (options.rounds + 1)
        yield "SuperLink CPU per empty round", f"{spent:.2f} s"
        yield from _idle(stack)

    if options.stock_rounds:
        with LocalStack(folder / "stock") as stack:
            for path in files:
                stack.add_stock_site(path.stem, path)
            stack.wait_for_sites()
            stock = _empty_round(stack, options.stock_rounds, stock=True)
        yield (
            "Empty round of stock Flower, median",
            f"{stock:.1f} s ({stock / ours:.0f} times ours)",
        )


def _empty_round(stack: LocalStack, rounds: int, stock: bool) -> float:
    report = stack.folder / "rounds.json"
    keys = {"rounds": rounds, "stock": stock, "report": str(report)}
    registered = {int(node.id): node.name for node in stack.control.nodes()}
    run = stack.wait_for_run(stack.control.api.start(APPS, RunConfig(keys, registered=registered)))
    if run.status != "completed":
        raise RuntimeError(run.details)
    return statistics.median(json.loads(report.read_text()))


def _idle(stack: LocalStack) -> Iterator[Row]:
    time.sleep(10)  # a node polls faster for a while after its last request
    before = {name: _cpu_seconds(stack, name) for name in stack.processes}
    time.sleep(IDLE_SECONDS)
    share = {name: (_cpu_seconds(stack, name) - was) / IDLE_SECONDS for name, was in before.items()}
    yield "Idle node, the busiest", f"{max(share[name] for name in stack.sites):.1%} of a core"
    yield "Idle SuperLink", f"{share[SUPERLINK]:.1%} of a core"


def _cpu_seconds(stack: LocalStack, name: str) -> float:
    return cpu_seconds(stack.processes[name].pid)
