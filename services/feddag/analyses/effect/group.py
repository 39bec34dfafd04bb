"""All estimates for one group of patients: count, fit, and then sum each patient's influence."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from feddag.analyses.effect import checks, estimates
from feddag.analyses.effect.estimates import Figure
from feddag.analyses.effect.output import (
    ALL,
    Balance,
    Curve,
    Effect,
    Fault,
    HeterogeneityTest,
    Method,
    Overlap,
)
from feddag.analyses.effect.plan import Counted, Plan
from feddag.analyses.effect.queries import Means, Propensities
from feddag.federation.asking import Asking, summed, together
from feddag.federation.codec import Arrays
from feddag.models.influence import Spread, spreads
from feddag.models.newton import Solved, fit_models

MOST_ROUNDS = 12  # of a run, which only a slow fit of the regression itself exceeds
# Shares of the patients who had almost no chance of one arm. Weights cannot speak for them, and
# beyond the second a regression, too, would mostly extrapolate.
POOR_OVERLAP, NO_OVERLAP = 0.1, 0.5
UNSETTLED = 10.0  # the decrement of a model that only predicts, beyond which it has not converged
FEWEST_COMPARED = 3  # sites: of two, the test and the common estimate would give away each one's


@dataclass(frozen=True)
class Group:
    counted: Counted
    solved: dict[str, Solved]
    spreads: dict[str, Spread]
    means: Arrays | None = None
    overlap: Overlap | None = None
    balance: tuple[Balance, ...] = ()
    curves: tuple[Curve, ...] = ()

    @property
    def plan(self) -> Plan:
        return self.counted.plan

    @property
    def is_weighted(self) -> bool:
        return _propensities(self.counted, self.solved) is not None

    def purpose(self, method: Method) -> str:
        """Without covariates, the regression is the crude one."""
        return method if self.plan.covariates else "crude"

    @property
    def lacking(self) -> float:
        return self.overlap.lacking if self.overlap else 0.0

    def _conditional(self, method: Method) -> list[Figure | Fault]:
        purpose, size = self.purpose(method), len(self.plan.contrasts)
        if purpose not in self.solved:
            return [self._unfitted()] * size
        if purpose == "regression" and self.lacking > NO_OVERLAP:
            return ["no-overlap"] * size
        solved = self.solved[purpose]
        figures = estimates.conditional(self.plan, solved, self.spreads[purpose])
        return [
            why or own
            for why, own in zip(estimates.faults(self.plan, solved), figures, strict=True)
        ]

    def _unfitted(self) -> Fault:
        held, least = self.counted.held, self.plan.study.consortium.floors.min_partners
        return (
            "no-overlap"
            if held["eligible"].informing < least <= held["eligible"].sites
            else "too-few-patients"
        )

    def _marginal(self) -> list[Figure | Fault]:
        (regression,), size = self._conditional("regression"), len(self.plan.marginal_measures)
        if isinstance(regression, str):
            return [regression] * size
        if self.lacking > POOR_OVERLAP:
            return ["poor-overlap"] * size
        if self.means is None:
            return ["too-few-patients"] * size
        if not all(each.has_settled(UNSETTLED) for each in self.solved.values()):
            return ["not-converged"] * size
        return list(estimates.marginal(self.counted, self.solved["outcome"], self.means))

    @property
    def effective_patients(self) -> float:
        return estimates.effective_patients(self.plan, self.means) if self.means else 0.0

    @cached_property
    def marginal_patients(self) -> int:
        """The eligible patients of the sites that have both arms."""
        held = self.counted.held["eligible"]
        if self.means is None or round(float(self.means["sites"])) == held.sites:
            return held.patients
        share = min(max(float(self.means["rows"]), 0) / max(held.rows, 1), 1)
        return round(held.patients * share)

    @cached_property
    def effects(self) -> list[Effect]:
        plan, held, found = self.plan, self.counted.held, []
        methods: tuple[Method, ...] = ("crude", "regression")
        for method in methods:
            found += [
                estimates.row(
                    self.counted, plan.measure, method, contrast, held[method].patients, own
                )
                for contrast, own in zip(plan.contrasts, self._conditional(method), strict=True)
            ]
        if plan.marginal_measures:
            (contrast,), patients = plan.contrasts, self.marginal_patients
            found += [
                estimates.row(self.counted, measure, "doubly-robust", contrast, patients, own)
                for measure, own in zip(plan.marginal_measures, self._marginal(), strict=True)
            ]
        return found

    def heterogeneity(self) -> Iterator[HeterogeneityTest]:
        spread = self.spreads.get(self.purpose("regression"))
        if spread and spread.heterogeneity is not None and spread.sites is not None:
            own = (effect for effect in self.effects if effect.method == "regression")
            for effect, q, sites in zip(own, spread.heterogeneity, spread.sites, strict=True):
                if effect.estimate is not None and sites >= FEWEST_COMPARED:
                    yield estimates.difference(effect, float(q), int(sites) - 1)


def estimate(plan: Plan) -> Asking[Group]:
    study = plan.study
    counted = yield from plan.count()
    # The latest round is not in the log yet, and one is kept for the influences.
    spare = MOST_ROUNDS - len(study.log.rounds) - 2
    solved = yield from fit_models(counted.blocks, study.consortium, counted.models, spare)
    steps: dict[str, Asking[Any]] = {"spreads": _spreads(counted, solved)}
    weights, whole = _propensities(counted, solved), plan.group == ALL
    if weights and plan.covariates:
        steps["overlap"] = checks.overlap(weights)
        if whole:
            steps["balance"] = checks.balance(counted, weights)
    if weights and "outcome" in solved:
        means = Means(
            **dict(weights),
            outcome=solved["outcome"].regression,
            observed=solved["observed"].regression if "observed" in solved else None,
            sharing=counted.held["compared"].informing,
        )
        steps["means"] = _floats(means)
    if whole and plan.kind == "time-to-event" and "crude" in solved:
        steps["curves"] = checks.curves(counted, solved["crude"], weights)
    found = yield from together(*steps.values())
    return Group(counted, solved, **dict(zip(steps, found, strict=True)))


def _floats(query: Means) -> Asking[Arrays]:
    return {name: np.asarray(own, float) for name, own in (yield from summed(query)).items()}


def _spreads(counted: Counted, solved: dict[str, Solved]) -> Asking[dict[str, Spread]]:
    plan = counted.plan
    main = [purpose for purpose in ("crude", "regression") if purpose in solved]
    compared = [
        plan.group == ALL
        and purpose == main[-1]
        and counted.held[purpose].informing >= FEWEST_COMPARED
        for purpose in main
    ]
    asked = [
        (solved[purpose], estimates.directions(plan, solved[purpose], by_site))
        for purpose, by_site in zip(main, compared, strict=True)
    ]
    return dict(zip(main, (yield from spreads(plan.study.consortium, asked)), strict=True))


def _propensities(counted: Counted, solved: dict[str, Solved]) -> Propensities | None:
    """Without covariates, each site's own share of the exposed is the propensity."""
    plan = counted.plan
    if not plan.is_binary or ("propensity" if plan.covariates else "crude") not in solved:
        return None
    own = solved["propensity"].regression if plan.covariates else plan.regressions["propensity"]
    return Propensities(blocks=counted.blocks, propensity=own, share=counted.share)
