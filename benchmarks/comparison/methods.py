"""Who competes, on which cases, with which settings and for how long."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

import feddag
from benchmarks.comparison import floors, peers
from benchmarks.comparison.cases import Case
from benchmarks.comparison.problems import Problem
from benchmarks.comparison.scoring import Answer
from feddag.result import Result

Fit = Callable[[Problem], Answer]
Settings = dict[str, Fit]
OURS = "feddag"
SINGLE_SITES = 3  # the first few, since each costs a whole run
# A fit of these takes up to a minute.
NOTEARS_LARGE = ("linear-40", "equal-variance-40", "gp-40", "mlp-40", "non-iid-40")
MCSL_CASES = ("gp-20", "mlp-20", "non-iid-20", "gp-20-raw", "gp-20-iscm", "gp-40", "sachs-real")


@dataclass(frozen=True)
class Method:
    name: str
    label: str
    role: Literal["ours", "exact", "peer", "floor"]
    offers: Callable[[Case], Settings]
    """Nothing, for a case on which the method is implausible or too slow."""
    limit: float = 60
    """CPU seconds for one fit."""
    every_seed: bool = False
    pooled: bool = True

    def settings(self, case: Case) -> Settings:
        fits = self.offers(case)
        if case.real and self.pooled:  # an analyst would try logarithms on such skewed values
            return fits | {f"{name}, logs": partial(_on_logs, fit) for name, fit in fits.items()}
        return fits


def _on_logs(fit: Fit, problem: Problem) -> Answer:
    return fit(problem.logged())


def search(problem: Problem) -> Answer:
    return answer_of(feddag.discover(problem.frames, **problem.keys), problem)


def answer_of(result: Result, problem: Problem) -> Answer:
    position = {name: index for index, name in enumerate(problem.variables)}
    graph, guesses = np.zeros_like(problem.truth), np.zeros_like(problem.truth)
    for edge in result.edges:
        pair = position[edge.cause], position[edge.effect]
        graph[pair], guesses[pair] = True, not edge.oriented
    return Answer(graph, guesses=guesses, rounds=result.summary.rounds)


def search_exactly(problem: Problem) -> Answer:
    return search(replace(problem, keys=problem.keys | {"exact": True}))


def search_alone(problem: Problem, site: int) -> Answer:
    frame = problem.frames[site]
    columns = {k: v for k, v in problem.keys.get("columns", {}).items() if k in frame}
    return search(replace(problem, frames=[frame], keys=problem.keys | {"columns": columns}))


def _grid(fit: Callable[..., Answer], key: str, values: tuple, **fixed: object) -> Settings:
    return {f"{key} {value}": partial(fit, **{key: value}, **fixed) for value in values}


def _single_sites(case: Case) -> Settings:
    sites = range(min(case.data.get("num_clients", SINGLE_SITES), SINGLE_SITES))
    return _grid(search_alone, "site", tuple(sites)) if case.size <= 100 else {}


def _flop(case: Case) -> Settings:
    if case.size > 100:
        return _grid(peers.flop, "penalty", (2, 4) if case.linear else (2, 8), restarts=0)
    # A linear score needs a heavy penalty where its model is wrong.
    penalties = (1, 2, 4) if case.linear and not case.mixed else (2, 8, 32)
    return _grid(peers.flop, "penalty", penalties, restarts=20)


def _boss(case: Case) -> Settings:
    # Its penalty is on the scale of log L, and so is half of FLOP's.
    penalties = (1, 2) if case.linear and not case.mixed else (2, 8)
    return _grid(peers.boss, "penalty", penalties) if case.size <= 40 else {}


def _pc(case: Case) -> Settings:
    test = "chisq" if case.network else "mv_fisherz" if case.gaps else "fisherz"
    return _grid(peers.pc, "alpha", (0.01, 0.0001), test=test) if case.size <= 40 else {}


def _lingam(case: Case) -> Settings:
    return {"default": peers.lingam} if case.real or (case.linear and not case.normal) else {}


def _hill_climbing(case: Case) -> Settings:
    if case.size > 80 or (case.linear and not case.mixed):
        return {}
    scores = ("bic-d", "bdeu") if case.network or case.mixed or case.real else ("bdeu",)
    return _grid(peers.hill_climbing, "score", scores)


def _dagma(case: Case) -> Settings:
    if case.size > 40 or case.network or case.mixed:
        return {}
    return _grid(peers.dagma_linear, "l1", (0.02, 0.1) if case.linear or case.real else (0.02,))


def _notears(case: Case) -> Settings:
    if not _dagma(case) or (case.size > 20 and case.name not in NOTEARS_LARGE):
        return {}
    both = case.size <= 20 and (case.linear or case.real)
    return _grid(peers.notears, "l1", (0.1, 0.02) if both else (0.1,))


def _dagma_mlp(case: Case) -> Settings:
    if case.size > 40 or not case.nonlinear:
        return {}
    return {
        "default penalties": partial(peers.dagma_mlp, l1=0.02, l2=0.005),
        "light penalties": partial(peers.dagma_mlp, l1=0.005, l2=0.0005),
    }


def _mcsl(case: Case) -> Settings:
    return {"short": peers.mcsl} if case.name in MCSL_CASES else {}


def _only(fit: Fit) -> Callable[[Case], Settings]:
    return lambda case: {"default": fit}


# The cheap ones come first, so that a run cut short is of most use.
METHODS = {
    method.name: method
    for method in (
        Method(OURS, "FedDAG", "ours", _only(search), 600, every_seed=True, pooled=False),
        Method("exact", "`exact`", "exact", _only(search_exactly), 600, True, pooled=False),
        Method("empty", "Empty", "floor", _only(floors.empty), every_seed=True),
        Method(
            "var-sort", "Variance sort", "floor", _only(floors.sort_by_variance), every_seed=True
        ),
        Method("r2-sort", "R² sort", "floor", _only(floors.sort_by_r2), every_seed=True),
        Method("flop", "FLOP", "peer", _flop, 120, every_seed=True),
        Method("boss", "BOSS", "peer", _boss),
        Method("pc", "PC", "peer", _pc),
        Method("lingam", "LiNGAM", "peer", _lingam),
        Method("hill-climbing", "Hill climbing", "peer", _hill_climbing),
        Method("dagma", "DAGMA", "peer", _dagma),
        Method("notears", "NOTEARS", "peer", _notears, 120),
        Method("dagma-mlp", "DAGMA MLP", "peer", _dagma_mlp),
        Method("mcsl", "MCSL", "peer", _mcsl, 120),
        Method("single-site", "Single site", "floor", _single_sites, 600, pooled=False),
    )
}
