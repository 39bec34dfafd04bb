"""The one way in which the workbench runs a spec."""

import functools
import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from feddag.analyses.catalogue import analysis_of
from feddag.discovery import run_locally
from feddag.errors import Collapsed, CycleLeft, InputError, RunError
from feddag.federation.rounds import Round, RunLog
from feddag.result import Summary, as_graph
from feddag.spec.core import key_usage
from feddag.spec.keys import FEDDAG
from feddag.spec.run import RunSpec

Failure = Literal["cyclic", "collapsed", "pruned", "run", "input", "crash"]
SEED_KEYS = ("seed", "graph-seed", "data-seed", "model-seed")
INPUT_FILES = ("centralized_data_path", "data_dir", "true_dag_path", "knowledge_path", "dataset")


class Collapsing(RunError):
    """Raised from `on_round` to end a run that is heading for the empty graph."""


@dataclass(frozen=True)
class RunOutcome:
    """A run's summary, or else why it has none."""

    summary: Summary | None = None
    failure: Failure | None = None
    error: str = ""
    seconds: float = 0.0


def attempt(spec: RunSpec, on_round: Callable[[Round], None] = lambda _: None) -> RunOutcome:
    """Run `spec`. A failure is an outcome, so that it never stops the runs after it."""
    import_module(analysis_of(spec).module)  # or a worker's first run would look slow
    started = time.perf_counter()
    try:
        summary = as_graph(run_locally((), spec, RunLog(on_round))).summary
    except Exception as error:
        failure = _kind(error)
        text = f"{type(error).__name__}: {error}" if failure == "crash" else str(error)
        return RunOutcome(None, failure, text, time.perf_counter() - started)
    return RunOutcome(summary, seconds=time.perf_counter() - started)


def _kind(error: Exception) -> Failure:
    if not isinstance(error, RunError):
        return "input" if isinstance(error, InputError) else "crash"
    if isinstance(error, Collapsing):
        return "pruned"
    if isinstance(error, Collapsed):
        return "collapsed"
    return "cyclic" if isinstance(error, CycleLeft) else "run"


def check_analysis(spec: RunSpec) -> None:
    """Experiments are scored by their graphs, which only `discover` gives."""
    if spec.analysis != "discover":
        raise InputError(
            f"key 'analysis': an experiment must learn a graph; use `feddag {spec.analysis}`"
        )


def is_used(name: str, strategy: str) -> bool:
    """Whether the key with this Python name bears on learning a graph by `strategy`."""
    usage = key_usage(name)
    return "discover" in usage["x-analyses"] and strategy in usage["x-strategies"]


def with_data(spec: RunSpec) -> RunSpec:
    """An experiment that names no data runs on a simulation."""
    return spec if spec.names_data else spec.updated(dataset="simulation")


def fingerprint(spec: RunSpec) -> str:
    """Tell runs apart by their keys, and by the content of the files that they read."""
    described = json.dumps([spec.given(), files_digest(spec)], sort_keys=True)
    return hashlib.sha256(described.encode()).hexdigest()[:10]


def files_digest(spec: RunSpec) -> str:
    digest = hashlib.sha256()
    for path in input_paths(spec).values():
        for file in sorted(path.glob("client_*.npy")) if path.is_dir() else [path]:
            try:
                digest.update(_content(file.absolute(), file.stat().st_mtime_ns))
            except OSError as error:
                raise InputError(f"{file} cannot be read: {error.strerror}") from None
    return digest.hexdigest()


def input_paths(spec: RunSpec) -> dict[str, Path]:
    """Return the files and folders that a run reads, by the key's Python name."""
    named = {name: getattr(spec, name) for name in INPUT_FILES}
    if not str(spec.dataset).lower().endswith((".bif", ".bif.gz")):
        del named["dataset"]
    return {name: Path(text).expanduser() for name, text in named.items() if text}


@functools.lru_cache(maxsize=1024)
def _content(file: Path, _modified: int) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def preset_values(spec: RunSpec, variables: int, sites: int, rows: int) -> dict[str, Any]:
    """Return the training keys that `spec` comes to on data of this size."""
    from feddag.analyses.discover.feddag.recipe import resolve, spec_keys
    from feddag.federation.interface import Consortium, Floors

    if spec.strategy not in FEDDAG:
        return {}
    consortium = Consortium(sites=tuple(map(str, range(sites))), rows=rows, floors=Floors())
    return spec_keys(resolve(spec, variables, consortium), spec.strategy)
