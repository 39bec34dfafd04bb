"""Time and peak memory of each feature and size, through each interface, from CSV files.

Python is cold with the interpreter's start, and warm when called again in the same process.
CLI is the analysis's command, report included. REST runs from submission to the fetched result,
on the stack of `feddag up`. Flower is the same nodes without the control plane, as under
`flwr run`. For these two, memory is that of all processes together.
"""

import argparse
import json
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import tomli_w

from benchmarks import meter
from benchmarks.meter import Cost
from feddag.analyses.check.analysis import MOST_VARIABLES
from feddag.api.local import hold, local_hub
from feddag.client import Client
from feddag.spec.run import parse_spec

SACHS = Path(__file__).resolve().parents[2] / "shared" / "data" / "sachs"
INTERFACES = ("python", "cli", "rest", "flower")
LOCAL, USUAL = INTERFACES[:2], INTERFACES[:3]
COLUMNS = ("Python, cold", "Python, warm", "CLI", "REST", "Flower")
SMALL = {"num-clients": 3, "num-nodes": 10, "num-samples": 600}
LARGE = {"num-clients": 10, "num-nodes": 40, "num-samples": 600}
SEEDS = {"graph-seed": 4000, "data-seed": 4000}
PRIVATE = {"epsilon": 8, "columns": {f"x{index}": {"bounds": [-9, 9]} for index in range(10)}}

TWICE = """
import json, pathlib, resource, sys, time, tomllib
import feddag

keys, costs = tomllib.loads(pathlib.Path("run.toml").read_text()), []
began, spent = float(sys.argv[1]), 0.0
for _ in range(2):
    getattr(feddag, keys["analysis"])(sys.argv[2:], **keys)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    costs.append((time.time() - began, time.process_time() - spent, peak))
    began, spent = time.time(), time.process_time()
pathlib.Path("costs.json").write_text(json.dumps(costs))
"""


@dataclass(frozen=True)
class Case:
    data: dict[str, Any]
    keys: dict[str, Any] = field(default_factory=dict)
    interfaces: tuple[str, ...] = USUAL
    """Those that run unless others are asked for."""
    by_default: bool = True
    analysis: str = "discover"


def training(strategy: str, sem_type: str) -> Case:
    """A few rounds show an interface's cost; `benchmarks.training` has whole runs."""
    return Case(SMALL | {"sem-type": sem_type}, {"strategy": strategy, "num-rounds": 3})


def other_analyses(name: str, case: Case) -> dict[str, Case]:
    """`check` takes no diagram as wide as the widest table."""
    analyses = ["describe", "effect", *["check"] * (case.data["num-nodes"] <= MOST_VARIABLES)]
    return {name: case} | {f"{name}-{each}": replace(case, analysis=each) for each in analyses}


CASES = {
    **other_analyses("linear", Case(SMALL, interfaces=INTERFACES)),
    "nonlinear": Case(SMALL | {"sem-type": "gp"}),
    "discrete": Case(SMALL | {"discrete-share": 1}),
    "gaps": Case(SMALL | {"missing-share": 0.1}),
    "stability": Case(SMALL, {"stability": 100}),
    "privacy": Case(SMALL | {"units": "iscm"}, PRIVATE),
    "lags": Case({"num-clients": 3, "num-nodes": 10, "lags": 2}),
    "AS_FedDAG_linear": training("AS_FedDAG_linear", "linear"),
    "GS_FedDAG": training("GS_FedDAG", "gp"),
    "AS_FedDAG": training("AS_FedDAG", "gp"),
    **other_analyses("usual", Case(LARGE)),
    **other_analyses("rows-6000", Case(LARGE | {"num-samples": 6000})),
    **other_analyses("columns-400", Case(LARGE | {"num-nodes": 400})),
    **other_analyses("sites-100", Case(LARGE | {"num-clients": 100}, interfaces=LOCAL)),
    "sites-30": Case(LARGE | {"num-clients": 30}, by_default=False),
    "columns-1000": Case(
        SMALL | {"num-nodes": 1000, "num-samples": 2000}, {}, ("cli", "rest"), False
    ),
    "rows-500000": Case(LARGE | {"num-clients": 2, "num-samples": 500_000}, {}, ("cli",), False),
}


class Stack:
    """The real processes. They stay for as long as the cases have the same files."""

    def __init__(self, folder: Path) -> None:
        self.starts: dict[str, Cost] = {}
        self._folder = folder
        self._files: list[Path] = []
        self._running = ExitStack()

    def serve(self, files: list[Path]) -> None:
        def start() -> None:
            self._running.enter_context(hold(state))
            sites = {path.stem: path for path in files}
            self._hub = self._running.enter_context(local_hub(sites, state, 0))

        if files != self._files:
            self.close()
            self._files, state = files, Path(tempfile.mkdtemp(dir=self._folder))
            self.starts[f"Starting the hub and {len(files)} nodes"] = meter.with_descendants(start)

    def close(self) -> None:
        self._running.close()
        self._files = []

    def over_rest(self, keys: dict[str, Any]) -> Cost:
        with Client(self._hub.connection.url, self._hub.connection.token) as client:
            return meter.with_descendants(lambda: client.result(client.submit(keys).id))

    def over_flower(self, keys: dict[str, Any]) -> Cost:
        def run() -> None:
            stack = self._hub.stack
            spec = parse_spec(keys | {"output-dir": str(self._folder / "flower")})
            if (ended := stack.wait_for_run(stack.control.start_run(spec))).status != "completed":
                sys.exit(ended.details)

        return meter.with_descendants(run)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks interfaces", description=__doc__)
    parser.add_argument(
        "cases", nargs="*", help=f"patterns over commands, {', '.join(CASES)}; '*' takes all"
    )
    parser.add_argument("--through", nargs="+", choices=INTERFACES, help="for every chosen case")
    parser.add_argument("--cpu", action="store_true", help="give CPU seconds, for a busy machine")
    options = parser.parse_args(argv)

    def chosen(name: str, by_default: bool = True) -> bool:
        return any(fnmatch(name, p) for p in options.cases) if options.cases else by_default

    def show(name: str, costs: list[Cost | None]) -> None:
        cells = [_cell(cost, options.cpu) for cost in costs]
        print(f"| {' | '.join([name, *cells])} |", flush=True)

    if not any(map(chosen, [*CASES, "commands"])):
        parser.error("no case has such a name")
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        folder = Path(scratch)
        stack = Stack(folder)
        cleanup.callback(stack.close)
        _load_kernels(folder)
        print(f"| Case | {' | '.join(COLUMNS)} |\n|---{'|---' * len(COLUMNS)}|")
        for name, case in CASES.items():
            if chosen(name, case.by_default):
                show(name, _measure(case, options.through or case.interfaces, folder, stack))
        stack.close()
        print("\n| Command | Cost |\n|---|---|")
        for name, cost in (
            *stack.starts.items(),
            *(_commands(folder) if chosen("commands") else ()),
        ):
            show(name, [cost])


def _cell(cost: Cost | None, cpu: bool) -> str:
    if cost is None:
        return ""
    return f"{cost.cpu_seconds if cpu else cost.seconds:.1f} s, {cost.megabytes:,.0f} MB"


def _load_kernels(folder: Path) -> None:
    """Compile, if need be, outside the timings."""
    meter.python(Path(__file__).parents[1] / "deploy" / "images" / "warm.py", folder=folder)


def _keys(case: Case, simulated: dict[str, Any]) -> dict[str, Any]:
    """The true graph is the diagram to check, and its last edge the effect to estimate."""
    edges = simulated["true-edges"]
    exposure, outcome = edges[-1]
    own = {
        "discover": simulated,
        "describe": {},
        "check": {"dag": edges},
        "effect": {"dag": edges, "exposure": exposure, "outcome": outcome},
    }
    return {"analysis": case.analysis} | own[case.analysis] | case.keys


def _measure(case: Case, through: tuple[str, ...], folder: Path, stack: Stack) -> list[Cost | None]:
    settings = [f"--set={name}={value}" for name, value in (case.data | SEEDS).items()]
    meter.feddag("simulate", "--output-dir", "sites", *settings, folder=folder)
    files = sorted(folder.glob("sites/*.csv"))
    keys = _keys(case, tomllib.loads((folder / "sites" / "discover.toml").read_text()))
    (folder / "run.toml").write_text(tomli_w.dumps(keys))
    cold = warm = command = None
    if not (federated := {"rest", "flower"} & set(through)):
        stack.close()  # idle nodes poll, which would slow the rest
    if "python" in through:
        meter.python("-c", TWICE, time.time(), *files, folder=folder)
        cold, warm = (Cost(*cost) for cost in json.loads((folder / "costs.json").read_text()))
    if "cli" in through:
        command = meter.feddag(case.analysis, *files, "--config=run.toml", folder=folder)
    if federated:
        stack.serve(files)
    rest = stack.over_rest(keys) if "rest" in through else None
    return [cold, warm, command, rest, stack.over_flower(keys) if "flower" in through else None]


def _commands(folder: Path) -> Iterator[tuple[str, Cost]]:
    yield "`feddag --help`", meter.feddag("--help")
    if not (files := sorted(SACHS.glob("*.csv"))):
        return
    result, cache = folder / "sachs", {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    for label in ("on Sachs, the first call after installing", "on Sachs"):
        cost = meter.feddag("discover", *files, "--output-dir", result, **cache)
        yield f"`feddag discover` {label}", cost
    yield "`feddag report` of that", meter.feddag("report", result)
    yield "`feddag export` of that", meter.feddag("export", result, "--format=graphml")
