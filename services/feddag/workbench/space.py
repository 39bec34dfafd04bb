"""What a study searches, and how it scores a run."""

import math
from collections.abc import Iterable

from feddag.errors import InputError
from feddag.federation.rounds import Round
from feddag.lab.studies.ranges import Range
from feddag.lab.studies.study import EMPTY_SCORE
from feddag.spec.core import key_usage
from feddag.spec.keys import LINEAR, kebab
from feddag.spec.load import parse_value
from feddag.spec.run import RunSpec
from feddag.workbench.runner import Collapsing, RunOutcome

# The score is FedDAG-Flower's, so that its studies and these can be compared.
SHD_PRICE, CYCLIC_SCORE, DIFFICULTY_BONUS = 0.01, -1.0, 0.1
EMPTY_ROUNDS = 5


# Each holds the paper's values at d = 10 to 40 (Gao et al. 2023, Tables 7 and 8). The keys that
# set the cost of a run, `num-rounds` and `it-fl`, are searched only on request.
RANGES = {
    "form": Range(choices=("auto", "linear", "nonlinear")),
    "mechanisms": Range(choices=("auto", "shared", "per-site")),
    "lr": Range(low=1e-3, high=0.2, log=True),
    "lambda1": Range(low=1e-3, high=0.2, log=True),
    "l1-graph-penalty": Range(low=2e-4, high=0.1, log=True),
    "graph-thres": Range(low=0.05, high=0.8),
    "temperature": Range(low=0.2, high=1.0),
    "num-hidden-layers": Range(low=1, high=4),
    "al-mode": Range(choices=("paper", "retry")),
    "rho-init": Range(low=1e-12, high=0.2, log=True),
    "rho-scale": Range(low=1.1, high=150.0, log=True),
    "h-thres": Range(low=0.1, high=0.9),
    "init-iter": Range(low=0, high=10),
    "al-every": Range(low=1, high=5),
}
LINEAR_RANGES = {
    "graph-thres": Range(low=0.01, high=0.5, log=True),
    "rho-init": Range(low=1e-3, high=1e3, log=True),
}
STRESS_RANGES = {
    "num-nodes": Range(choices=(10, 20, 50)),
    "num-clients": Range(low=2, high=10),
    "dirichletAlpha": Range(low=0.1, high=5.0, log=True),
}


def search_space(spec: RunSpec, stress: bool) -> dict[str, Range]:
    """Return a range for each key that the strategy uses and `spec` leaves unset."""
    ranges = RANGES | (LINEAR_RANGES if spec.strategy in LINEAR else {})
    ranges |= STRESS_RANGES if stress else {}
    settled = {"form", "mechanisms"} if spec.equal_variance else set()
    settled |= spec.model_fields_set | (set() if spec.noniid else {"dirichlet_alpha"})
    return {
        kebab(name): ranges[kebab(name)]
        for name in RunSpec.model_fields
        if kebab(name) in ranges
        and name not in settled
        and spec.strategy in key_usage(name)["x-strategies"]
    }


def read_ranges(spec: RunSpec, texts: Iterable[str]) -> dict[str, Range]:
    """Read `KEY=LOW:HIGH` and `KEY=A,B,C`. The spec checks the key and its values."""
    ranges = {}
    for text in texts:
        name, _, values = text.partition("=")
        name, interval = kebab(name.strip()), ":" in values
        if name in spec.given():
            raise InputError(f"--range {text!r}: key {name!r} is also set")
        typed = [parse_value(part.strip()) for part in values.split(":" if interval else ",")]
        ends = [spec.updated(**{name: value}).given()[name] for value in typed]
        numbers = all(type(end) in (int, float) for end in ends)
        if interval and numbers and len(ends) == 2 and ends[0] < ends[1]:
            log = isinstance(ends[0], float) and 0 < 10 * ends[0] <= ends[1]
            ranges[name] = Range(low=ends[0], high=ends[1], log=log)
        elif not interval and not any(isinstance(end, list | dict) for end in ends):
            ranges[name] = Range(choices=tuple(ends))
        else:
            raise InputError(f"--range {text!r} is not KEY=LOW:HIGH or KEY=A,B,C")
    return ranges


def difficulty(spec: RunSpec) -> float:
    heterogeneity = math.log(1 / spec.dirichlet_alpha) if spec.dirichlet_alpha else 0.0
    return math.log(spec.num_nodes / 10) + math.log(spec.num_clients / 2) + heterogeneity


def score(outcome: RunOutcome, spec: RunSpec, stress: bool) -> float | None:
    """Return F1 - 0.01 SHD, or None where the run says nothing about its keys.

    Training that diverged gave no DAG, and scores as a cyclic graph does.
    """
    if outcome.failure in ("input", "crash"):
        return None
    metrics = outcome.summary.metrics if outcome.summary else None
    if outcome.failure in ("collapsed", "pruned") or (metrics and not metrics.edges):
        return EMPTY_SCORE
    if metrics is None or not metrics.is_dag:
        return CYCLIC_SCORE
    return metrics.f1 - SHD_PRICE * metrics.shd + DIFFICULTY_BONUS * stress * difficulty(spec)


class CollapseWatch:
    """Ends a run whose graph has been empty for some rounds, and shows no sign of growing.

    A run from nothing is also empty at first, but its weights grow, and with them h.
    """

    def __init__(self) -> None:
        self._empty: list[float] = []

    def __call__(self, row: Round) -> None:
        if row.h is None:
            return
        self._empty = [*self._empty[1 - EMPTY_ROUNDS :], row.h] if row.edges == 0 else []
        if len(self._empty) == EMPTY_ROUNDS and self._empty[-1] <= self._empty[0]:
            raise Collapsing(f"No edge for {EMPTY_ROUNDS} rounds, up to round {row.round}.")
