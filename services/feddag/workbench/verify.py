"""Whether a study's best trials were good, or lucky."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from feddag.lab.studies.study import TunedStudy
from feddag.spec.run import RunSpec
from feddag.workbench.runner import attempt
from feddag.workbench.space import score
from feddag.workbench.tuning import check_resumable
from feddag.workbench.workers import KILLED, in_parallel

# About two wrong edges in twenty: enough to change which of two trials is the better.
UNSTABLE_SD, LUCKY_GAP = 0.1, 0.1


@dataclass(frozen=True)
class Verification:
    trial: int
    tuned: float
    """The score in the study."""
    scores: dict[int, float | None]
    """By seed; None for a run that could not be done."""

    @property
    def values(self) -> list[float]:
        return [value for value in self.scores.values() if value is not None]

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.values) if self.values else None

    @property
    def sd(self) -> float | None:
        return statistics.stdev(self.values) if len(self.values) > 1 else None

    @property
    def flag(self) -> str:
        if self.mean is None or len(self.values) < len(self.scores):
            return "unstable: a run failed"
        if (self.sd or 0) > UNSTABLE_SD:
            return "unstable: seeds disagree"
        return "unstable: its seed was lucky" if self.tuned - self.mean > LUCKY_GAP else ""

    def row(self) -> dict[str, Any]:
        return {
            "trial": self.trial,
            "tuned": self.tuned,
            **{f"seed {seed}": value for seed, value in self.scores.items()},
            "mean": self.mean,
            "sd": self.sd,
            "min": min(self.values, default=None),
            "max": max(self.values, default=None),
            "flag": self.flag,
        }


@dataclass(frozen=True)
class _Rerun:
    trial: int
    spec: RunSpec
    stress: bool


def verify(
    study: TunedStudy,
    top: int,
    count: int,
    new_data: bool,
    workers: int | None,
    tell: Callable[[str], None],
) -> list[Verification]:
    """Run the best trials on `count` new seeds. Stable ones come first, by their mean score."""
    tuned = study.spec(study.trial().params)
    check_resumable(study, None)
    last = max(tuned.seed, tuned.model_seed or 0)
    seeds = range(last + 1, last + 1 + count)
    trials = study.ranked()[:top]
    reruns = [
        _Rerun(trial.number, _seeded(study.spec(trial.params), seed, new_data), study.design.stress)
        for trial in trials
        for seed in seeds
    ]
    scores = {}
    for done, (rerun, answer) in enumerate(in_parallel(_rerun, reruns, workers), start=1):
        value, error = answer or (None, KILLED)
        scores[rerun.trial, rerun.spec.seed] = value
        found = error if value is None else f"score={value:.3f}"
        tell(f"[{done}/{len(reruns)}] trial {rerun.trial} seed {rerun.spec.seed}: {found}")
    verdicts = [
        Verification(
            trial.number, trial.values[0], {seed: scores[trial.number, seed] for seed in seeds}
        )
        for trial in trials
    ]
    return sorted(verdicts, key=lambda verdict: (bool(verdict.flag), -(verdict.mean or 0)))


def _seeded(spec: RunSpec, seed: int, new_data: bool) -> RunSpec:
    spec = spec.updated(seed=seed, model_seed=None)  # which then follows `seed`
    if new_data and spec.dataset:
        return spec.updated(data_seed=spec.data_seed + seed, graph_seed=spec.graph_seed + seed)
    return spec


def _rerun(rerun: _Rerun) -> tuple[float | None, str]:
    outcome = attempt(rerun.spec)
    return score(outcome, rerun.spec, rerun.stress), outcome.error
