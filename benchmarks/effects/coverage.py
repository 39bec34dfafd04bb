"""How often intervals cover, what the noise costs, and how often the tests cry wolf."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

import feddag
from benchmarks.effects.studies import Study

KINDS = ("continuous", "binary", "count", "time-to-event")
CASES = {kind: Study(kind) for kind in KINDS} | {
    "continuous, curved": Study(curved=True),
    "binary, curved": Study("binary", curved=True),
    "count, curved": Study("count", curved=True),
    "cost": Study("cost"),
    "continuous, gaps": Study(gaps=True),
    "binary, gaps": Study("binary", gaps=True),
    "continuous, 3 rows a patient": Study(patients=600, visits=3),
    "binary, 3 rows a patient": Study("binary", patients=600, visits=3),
    "continuous, 3 levels": Study(exposure="levels"),
    "time-to-event, per unit": Study("time-to-event", "number"),
    "binary, 300 patients": Study("binary", patients=300),
    "binary, 4% exposed": Study("binary", "rare"),
}
COSTS = {
    f"{kind}, {patients:,} patients": Study(kind, patients=patients)
    for patients in (600, 6000)
    for kind in KINDS
} | {f"{kind}, about 25 exposed": Study(kind, "rare", 560) for kind in KINDS[:2]}


def _scaled(effect, value: float) -> float:
    return float(np.log(value)) if effect.is_ratio else value


def coverage(name: str, seeds: range) -> Iterator[str]:
    study, found, alarms, rounds = CASES[name], defaultdict(list), [], 0
    for seed in seeds:
        result = feddag.effect(study.frames(seed), seed=seed, **study.keys)
        alarms += [test.p < 0.05 for test in result.output.heterogeneity]
        rounds = max(rounds, result.summary.rounds)
        # An exposure that multiplies a cost has no one difference for a regression to find.
        judged = ["doubly-robust"] + ["regression"] * (study.outcome != "cost")
        for effect in (e for e in result.effects if e.method in judged and not e.fault):
            truth = study.truth(effect.measure, effect.method, effect.contrast)
            error = _scaled(effect, effect.estimate) - _scaled(effect, truth)
            row = effect.low <= truth <= effect.high, error
            found[effect.method, effect.measure, effect.contrast].append(row)
    for (method, measure, contrast), rows in found.items():
        covered, errors = np.array(rows).T
        yield (
            f"| {name} | {method} {measure}, {contrast} | {len(rows)} | {covered.mean():.1%} | "
            f"{errors.mean():+.3f} | {np.sqrt(np.mean(errors**2)):.3f} | {np.mean(alarms):.1%} | "
            f"{rounds} |"
        )


def cost(name: str, seeds: range) -> Iterator[str]:
    study, found = COSTS[name], defaultdict(list)
    for seed in seeds:
        frames = study.frames(seed)
        noisy, exact = (
            feddag.effect(frames, seed=seed, exact=exact, **study.keys).effects[1:3]
            for exact in (False, True)
        )
        for own, true in zip(noisy, exact, strict=True):
            if not own.fault and not true.fault:
                shift = _scaled(own, own.estimate) - _scaled(true, true.estimate)
                found[own.method].append((shift / true.error, own.noise / true.error))
    for method, rows in found.items():
        (mean, _), (shift, stated) = (
            np.mean(rows, axis=0),
            np.sqrt(np.mean(np.square(rows), axis=0)),
        )
        yield f"| {name} | {method} | {len(rows)} | {shift:.2f} | {stated:.2f} | {mean:+.2f} |"
