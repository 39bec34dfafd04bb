"""The FedDAG strategies on the standard benchmark: 10 sites x 600 rows, about 2d edges."""

import argparse
import resource
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from feddag import discover
from feddag.analyses.discover.feddag.start import Beginning
from feddag.analyses.discover.feddag.strategy import fit
from feddag.cohort.preparation import prepare
from feddag.federation.coordinator import Coordinator
from feddag.federation.rounds import Round, RunLog
from feddag.graph.dag import is_dag
from feddag.graph.metrics import Metrics, score_graph
from feddag.lab.datasets import generate
from feddag.lab.simulation import Simulation
from feddag.site.local import LocalLink
from feddag.spec.data import DataKeys
from feddag.spec.load import collect_keys
from feddag.spec.run import parse_spec
from feddag.tables.split import read_sites

LINEAR, GS, AS = "AS_FedDAG_linear", "GS_FedDAG", "AS_FedDAG"
SITES, ROWS = 10, 600
REFERENCE_ROUNDS = 150  # of a full float32 matrix from each site
CASES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "gp-AS": ({"sem_type": "gp"}, {"strategy": AS}),
    "gp-GS": ({"sem_type": "gp"}, {"strategy": GS}),
    "noniid-GS": ({"noniid": True}, {"strategy": GS}),
    "noniid-AS": ({"noniid": True}, {"strategy": AS}),
    "mlp-AS": ({"sem_type": "mlp"}, {"strategy": AS}),
    "linear": ({}, {"strategy": LINEAR}),
    "equal-variance": ({"units": "raw"}, {"strategy": LINEAR, "equal-variance": True}),
}


@dataclass(frozen=True)
class Run:
    start: Metrics
    end: Metrics
    repaired: int
    """The pairs that the start had wrong and the result has right."""
    rounds: Sequence[Round]
    seconds: float
    cpu_seconds: float

    @property
    def training(self) -> list[Round]:
        return [row for row in self.rounds if row.phase == "train"]

    def uploaded(self, training: bool) -> float:
        """Kilobytes from all sites, in training or before it."""
        first = self.training[0].round
        return sum(r.bytes for r in self.rounds if (r.round >= first) == training) / 1000


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", default="accuracy", choices=TABLES)
    parser.add_argument("--cases", nargs="+", choices=CASES)
    parser.add_argument("--seeds", type=int, default=10, help="how many")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--nodes", type=int, help="40 by default; 10 for paper, 100 for dagma")
    parser.add_argument("--sites", type=int, default=SITES)
    parser.add_argument("--graph", choices=["ER", "SF"], default="ER")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args(argv)
    TABLES[options.table](options)


def accuracy(options: argparse.Namespace) -> None:
    """With `--set warm-start=false`, the start is the empty graph."""
    costs = ("Most rounds", "s", "CPU s", "Most CPU s")
    _header("Case", "Start's SHD", "SHD", "Each seed", "Class SHD", "F1", *costs)
    for case in options.cases or CASES:
        runs = [_run(data, keys) for data, keys in _draws(options, case)]
        _row(
            case,
            _mean(run.start.shd for run in runs),
            _mean(run.end.shd for run in runs),
            " ".join(str(run.end.shd) for run in runs),
            _mean(run.end.class_shd for run in runs),
            _mean((run.end.f1 for run in runs), 2),
            max(len(run.training) for run in runs),
            _mean(run.seconds for run in runs),
            _mean(run.cpu_seconds for run in runs),
            f"{max(run.cpu_seconds for run in runs):.1f}",
        )
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB")


def repair(options: argparse.Namespace) -> None:
    _header("Case", "Start's SHD", "Repaired", "SHD")
    for case in options.cases or ("gp-AS", "noniid-GS"):
        runs = [_run(data, keys, spoil=True) for data, keys in _draws(options, case)]
        figures = zip(*((run.start.shd, run.repaired, run.end.shd) for run in runs), strict=True)
        _row(case, *map(_mean, figures))


def messages(options: argparse.Namespace) -> None:
    _header("Case", "Bits", "SHD", "Training, kB a site", "Of the reference's", "Before, kB a site")
    reference = REFERENCE_ROUNDS * 4 * (options.nodes or 40) ** 2 / 1000
    for case in options.cases or ("noniid-GS",):
        for bits in (32, 16, 8):
            runs = [
                _run(data, keys | {"update-bits": bits}) for data, keys in _draws(options, case)
            ]
            training = np.mean([run.uploaded(True) for run in runs]) / options.sites
            shd = _mean(run.end.shd for run in runs)
            before = _mean(run.uploaded(False) / options.sites for run in runs)
            _row(case, bits, shd, f"{training:.1f}", f"{training / reference:.1%}", before)


def paper(options: argparse.Namespace) -> None:
    _header("Case, raw units", "SHD", "Each seed", "TPR", "Most rounds", "s", "CPU s")
    for case in options.cases or ("linear", "gp-AS", "gp-GS"):
        draws = _draws(options, case, 10, units="raw")
        runs = [_run(data, keys | {"preset": "paper"}) for data, keys in draws]
        _row(
            case,
            _mean(run.end.shd for run in runs),
            " ".join(str(run.end.shd) for run in runs),
            _mean((run.end.tpr for run in runs), 2),
            max(len(run.training) for run in runs),
            _mean(run.seconds for run in runs),
            _mean(run.cpu_seconds for run in runs),
        )


def dagma(options: argparse.Namespace) -> None:
    """Both get raw units, which DAGMA needs."""
    from dagma.linear import DagmaLinear

    _header("Method", "SHD", "Class SHD", "s", "CPU s")
    for data, keys in _draws(options, "linear", 100, units="raw"):
        run = _run(data, keys)
        _row(LINEAR, run.end.shd, run.end.class_shd, f"{run.seconds:.1f}", f"{run.cpu_seconds:.1f}")
        weights, *times = _timed(DagmaLinear("l2").fit, np.concatenate(data.sites))
        found = score_graph(weights, data.truth)
        _row("dagma, pooled", found.shd, found.class_shd, *(f"{t:.1f}" for t in times))


def notears(options: argparse.Namespace) -> None:
    """`preset=paper` at one site is NOTEARS, with Adam in place of L-BFGS."""
    from castle.algorithms import Notears

    _header("SHD", "SHD of gCastle", "SHD between the two")
    for data, keys in _draws(options, "linear", 5, units="raw", num_clients=1):
        peer = Notears(lambda1=0.1, w_threshold=0.3)
        peer.learn(data.sites[0])
        theirs = np.array(peer.causal_matrix)
        ours = discover(data.frames(), preset="paper", **keys).weights
        comparisons = ((ours, data.truth), (theirs, data.truth), (ours, theirs))
        _row(*(score_graph(*pair).shd for pair in comparisons))


TABLES = {table.__name__: table for table in (accuracy, repair, messages, paper, dagma, notears)}


def _draws(
    options: argparse.Namespace, case: str, nodes: int = 40, **changes: Any
) -> Iterator[tuple[Simulation, dict[str, Any]]]:
    data_keys, keys = CASES[case]
    standard = {"num_clients": options.sites, "num_samples": ROWS, "units": "rescaled"}
    standard |= {"num_nodes": options.nodes or nodes, "graph_type": options.graph}
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        spec = DataKeys(**standard | data_keys | changes, graph_seed=seed, data_seed=seed)
        yield generate(spec), keys | collect_keys(None, options.set)


def _run(data: Simulation, keys: dict[str, Any], spoil: bool = False) -> Run:
    spec, log, frames = parse_spec(keys), RunLog(), data.frames()

    def learn() -> tuple[np.ndarray, ...]:
        study = prepare(spec, Coordinator(LocalLink(read_sites(frames), spec), log), log)
        order = [data.variables.index(name) for name in study.layout.names]
        truth = data.truth[np.ix_(order, order)]
        warm = spec.preset == "default" if spec.warm_start is None else spec.warm_start
        beginning = Beginning.from_search(study) if warm else Beginning.from_nothing(study)
        if spoil:
            dag = _spoiled(truth)
            beginning = replace(beginning, dag=dag, candidates=beginning.candidates | dag | dag.T)
        found = fit(study, beginning).effects.weight != 0
        log.report()
        return beginning.dag, found, truth

    (start, found, truth), *times = _timed(learn)
    was_wrong, is_wrong = ((g != truth) | (g != truth).T for g in (start, found))
    repaired = int((was_wrong & ~is_wrong).sum()) // 2
    return Run(score_graph(start, truth), score_graph(found, truth), repaired, log.rounds, *times)


def _spoiled(truth: np.ndarray) -> np.ndarray:
    """Return a DAG with three of the true edges missing, four reversed, and three false ones."""
    random, dag = np.random.default_rng(0), truth.copy()
    edges = iter(random.permutation(np.argwhere(truth)))
    strangers = iter(random.permutation(np.argwhere(np.triu(~truth & ~truth.T, 1))))
    for pairs, turn, count in ((edges, False, 3), (edges, True, 4), (strangers, True, 3)):
        while count:
            cause, effect = next(pairs)
            trial = dag.copy()
            trial[cause, effect], trial[effect, cause] = False, turn
            if is_dag(trial):
                dag, count = trial, count - 1
    return dag


def _timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    return work(*arguments), time.perf_counter() - wall, time.process_time() - cpu


def _mean(values: Any, digits: int = 1) -> str:
    return f"{np.mean(list(values)):.{digits}f}"


def _header(*titles: str) -> None:
    _row(*titles)
    print("|---" * len(titles) + "|")


def _row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
