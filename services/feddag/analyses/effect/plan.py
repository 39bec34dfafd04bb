"""The regressions that one group of patients needs, and whether enough stands behind them."""

from dataclasses import dataclass
from functools import cached_property

from feddag.analyses.effect.output import Measure, OutcomeKind
from feddag.analyses.effect.trimming import trimmed_share
from feddag.cohort.study import Study
from feddag.federation.asking import Asking, together
from feddag.models.blocks import Blocks, Indices
from feddag.models.curves import MAX_WIDTH
from feddag.models.expansion import Holding, holdings
from feddag.models.newton import Model
from feddag.models.regression_design import Regression

KINDS: dict[OutcomeKind, tuple[str, Measure, tuple[Measure, ...]]] = {
    "continuous": ("gaussian", "mean-difference", ("mean-difference",)),
    "binary": ("logistic", "odds-ratio", ("risk-difference", "risk-ratio", "odds-ratio")),
    "count": ("count", "rate-ratio", ("rate-ratio", "mean-difference")),
    "time-to-event": ("survival", "hazard-ratio", ()),
}
"""An outcome's likelihood, the measure of its regression, and its doubly robust measures."""
MOST_CURVE_COLUMNS = 300  # beyond these, a number gets fewer curves
MOST_CELLS = 30_000_000  # of those columns at one site: 240 MB
PATIENTS_PER_COLUMN = 2  # in the smaller arm: with fewer, noise can keep a propensity from settling
FEWEST_GAPS = 20  # rows, for which it is worth asking who has them
NEARLY_ALL = 0.98  # of the rows: a covariate that so many hold can help to explain others' gaps


@dataclass(frozen=True)
class Plan:
    study: Study
    exposure: int
    outcome: int
    kind: OutcomeKind
    covariates: Indices
    group: str
    within: tuple[tuple[int, int], ...] = ()

    @property
    def is_binary(self) -> bool:
        return bool(self.study.layout.levels[self.exposure] == 2)

    @property
    def measure(self) -> Measure:
        return KINDS[self.kind][1]

    @property
    def marginal_measures(self) -> tuple[Measure, ...]:
        return KINDS[self.kind][2] * self.is_binary

    @property
    def contrasts(self) -> list[str]:
        first, *others = self.levels(self.exposure) or [""]
        return [f"{level} vs {first}" for level in others] or ["per unit"]

    @property
    def event(self) -> str | None:
        """Such as "died = yes"."""
        outcome = self.study.layout.variables[self.outcome]
        if outcome.event:
            return f"{outcome.event.name} = {outcome.event.levels[-1]}"
        return f"{outcome.name} = {self.levels(self.outcome)[-1]}" if outcome.levels else None

    def levels(self, at: int) -> list[str]:
        variable = self.study.layout.variables[at]
        return list(map(self.study.column(variable.name).level_name, variable.levels))

    def _regression(self, child: int, parents: Indices, likelihood: str = "logistic") -> Regression:
        return Regression(child=child, parents=parents, likelihood=likelihood, within=self.within)

    def _curved(self, regression: Regression) -> Regression:
        layout = self.study.layout
        plain = [v for v in regression.parents if layout.levels[v] or v == self.exposure]
        return regression.changed(curved=tuple(v for v in regression.parents if v not in plain))

    @cached_property
    def regressions(self) -> dict[str, Regression]:
        """By their purpose. Some are only counted."""
        exposure, outcome, observed = self.exposure, self.outcome, self.study.layout.observed
        crude = self._regression(outcome, (exposure,), KINDS[self.kind][0])
        adjusted = crude.changed(parents=(exposure, *self.covariates))
        found = {"crude": crude, "regression": adjusted, "eligible": self._regression(exposure, ())}
        if not self.is_binary:
            return found
        found["propensity"] = self._curved(self._regression(exposure, self.covariates))
        # Without parents, a site informs it if it has both arms.
        found["arms"] = found["eligible"].changed(among=self.covariates)
        found["exposed"] = found["arms"].changed(within=(*self.within, (exposure, 1)))
        if not self.marginal_measures:
            return found
        found["outcome"] = self._curved(adjusted)
        found["compared"] = found["arms"].changed(among=(outcome, *self.covariates))
        if observed[outcome] < 1:
            found["observed"] = found["outcome"].changed(likelihood="logistic", gapped=(outcome,))
        if gappy := sorted(
            (v for v in self.covariates if observed[v] < 1), key=lambda v: observed[v]
        ):
            known = [v for v in self.covariates if observed[v] >= NEARLY_ALL and v != gappy[0]]
            filled = tuple(v for v in (outcome, *known) if observed[v] < 1)
            complete = self._curved(self._regression(gappy[0], (exposure, outcome, *known)))
            found["covered"] = complete.changed(gapped=tuple(gappy), filled=filled)
        return found

    def count(self) -> Asking["Counted"]:
        blocks = Blocks(layout=self.study.layout, width=1)
        held, trimmed = yield from together(
            holdings(blocks, self.study.consortium, list(self.regressions.values())),
            trimmed_share(self.study, self.outcome),
        )
        return Counted(self, dict(zip(self.regressions, held, strict=True)), trimmed)


@dataclass(frozen=True)
class Counted:
    plan: Plan
    held: dict[str, Holding]
    trimmed: float
    """The share by which bounding the outcome's outliers may have shrunk an effect."""

    def _fits(self, purpose: str, blocks: Blocks) -> bool:
        held = self.held[purpose]
        if purpose in ("propensity", "outcome"):  # a site informs these whatever their parents do
            held = held._replace(informing=self.held["arms"].informing)
        most = held.most_columns(self.plan.study.consortium)
        return self.plan.regressions[purpose].size(blocks) <= most

    @cached_property
    def blocks(self) -> Blocks:
        """With the richest curves that the rows allow."""
        curved = {"propensity", "outcome"}.intersection(self.held)
        largest = max(site.rows for site in self.plan.study.federation.describe())
        most = min(MOST_CURVE_COLUMNS, max(MOST_CELLS // largest, MOST_CURVE_COLUMNS // 3))
        if curved:
            rarer = min(self.share, 1 - self.share) * self.held["arms"].patients
            most = min(most, int(rarer / PATIENTS_PER_COLUMN))
        for width in range(MAX_WIDTH, 0, -1):
            blocks = Blocks(layout=self.plan.study.layout, width=width)
            sizes = (self.plan.regressions[purpose].size(blocks) for purpose in curved)
            if max(sizes, default=0) <= most and all(
                self._fits(purpose, blocks) for purpose in curved
            ):
                break
        return blocks

    @property
    def share(self) -> float:
        """Of the rows that are exposed."""
        rows = max(self.held["arms"].rows, 2)
        return min(max(self.held["exposed"].rows, 1), rows - 1) / rows

    @cached_property
    def models(self) -> dict[str, Model]:
        """Those that may be fitted."""
        plan, held = self.plan, self.held
        possible = {name for name in held if self._fits(name, self.blocks)}
        if "regression" not in possible:
            possible &= {"crude"}
        if (
            held.get("compared", held["crude"]).informing
            < plan.study.consortium.floors.min_partners
        ):
            possible -= {"outcome", "observed", "covered"}
        for purpose, fewer in (("observed", "regression"), ("covered", "arms")):
            if purpose in held and held[purpose].rows - held[fewer].rows < FEWEST_GAPS:
                possible.discard(purpose)
        main = ("crude", "regression") if plan.covariates else ("crude",)
        auxiliary = ("covered", "observed", "outcome") + ("propensity",) * bool(plan.covariates)
        return {
            purpose: Model(
                plan.regressions[purpose],
                held[purpose].holders,
                auxiliary=purpose in auxiliary,
                free=(plan.exposure,) * (purpose not in ("covered", "observed")),
                weighted_by="covered" if purpose not in (*main, "covered") else None,
            )
            for purpose in (*main, *auxiliary)
            if purpose in possible
        }
