"""What `effect` finds."""

from typing import Literal

from feddag.analyses.output import Item, Output

Measure = Literal[
    "mean-difference", "risk-difference", "risk-ratio", "odds-ratio", "rate-ratio", "hazard-ratio"
]
Method = Literal["crude", "regression", "doubly-robust"]
OutcomeKind = Literal["continuous", "binary", "count", "time-to-event"]
Fault = Literal[
    "too-few-patients", "no-overlap", "poor-overlap", "separation", "not-converged", "out-of-range"
]
Source = Literal["adjust", "diagram", "result", "tiers", "nothing"]
ALL = "all"
MOST_DIGITS = 9
IMBALANCE = 0.1  # standard deviations: the usual limit (Austin 2009)


class EffectRow(Item):
    """A row of effects.csv. Where the data support no number, it has none."""

    measure: Measure
    method: Method
    group: str
    contrast: str
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    patients: int

    @property
    def is_ratio(self) -> bool:
        return self.measure.endswith("ratio")


class Effect(EffectRow):
    fault: Fault | None = None
    """Why there is no estimate."""
    error: float | None = None
    """The standard error, with the noise; of the logarithm, for a ratio."""
    noise: float | None = None
    """The standard deviation of the noise alone, on the same scale."""

    @property
    def noise_share(self) -> float:
        """Of the estimate's variance."""
        return (self.noise / self.error) ** 2 if self.noise and self.error else 0.0

    @property
    def noise_in_errors(self) -> float:
        """In standard errors of sampling."""
        return float((self.noise_share / max(1 - self.noise_share, 1e-9)) ** 0.5)

    @property
    def interval(self) -> str:
        """Such as "0.498 (0.302 to 0.823)"."""
        if self.fault:
            return f"none: {self.fault.replace('-', ' ')}"
        figures = [x or 0.0 for x in (self.estimate, self.low, self.high)]
        null = float(self.is_ratio)
        for digits in range(3, MOST_DIGITS + 1):  # a ratio for one small unit lies very near to 1
            estimate, low, high = written = [_rounded(x, digits) for x in figures]
            hidden = low == _rounded(null, digits) and figures[1] > null
            hidden |= high == _rounded(null, digits) and figures[2] < null
            if len(set(written)) == 3 and not hidden:
                break
        return f"{estimate} ({low} to {high})"


def _rounded(value: float, digits: int) -> str:
    whole = 10 ** (digits - 1) - 0.05 <= abs(value) < 1e9
    return f"{value:,.0f}" if whole else f"{value:#.{digits}g}"


class Covariate(Item):
    name: str
    adjusted: bool
    reason: str


class HeterogeneityTest(Item):
    """Cochran's test that an effect is the same at all sites, or in all groups."""

    measure: Measure
    method: Method
    contrast: str
    q: float
    df: int
    p: float

    @property
    def i_squared(self) -> float:
        """The share of the estimates' variation that is beyond chance."""
        return max(1 - self.df / self.q, 0) if self.q else 0.0


class Balance(Item):
    """The exposed less the others within sites, in standard deviations of the covariate."""

    covariate: str
    before: float
    after: float
    noise: float = 0.0
    """The least standard deviation of the noise on `after`, which is large for a rare level."""


class Overlap(Item):
    lacking: float
    """The share of patients who had almost no chance of one arm."""
    edges: tuple[float, ...]
    unexposed: tuple[int, ...]
    exposed: tuple[int, ...]
    """These two count rows by their propensity, between the `edges`."""


class EValue(Item):
    measure: Measure
    method: Method
    contrast: str
    estimate: float
    limit: float
    """For the end of the interval that is nearer to no effect; 1 if the interval spans it."""
    approximate: bool
    """The measure had to be turned into a risk ratio."""


class Curve(Item):
    level: str
    times: tuple[float, ...]
    survival: tuple[float, ...]
    at_risk: tuple[int, ...]


class Estimated(Output):
    verdict: str
    exposure: str
    outcome: str
    outcome_kind: OutcomeKind
    event: str | None = None
    """Such as "died = yes"."""
    source: Source
    """Of the covariates."""
    identified: bool | None
    """Whether the diagram allows a causal reading. None without one."""
    covariates: tuple[Covariate, ...]
    effects: tuple[Effect, ...]
    by: str | None = None
    subgroups: tuple[HeterogeneityTest, ...] = ()
    heterogeneity: tuple[HeterogeneityTest, ...] = ()
    balance: tuple[Balance, ...] = ()
    overlap: Overlap | None = None
    e_values: tuple[EValue, ...] = ()
    curves: tuple[Curve, ...] = ()
    curves_weighted: bool = False
    gaps: tuple[Literal["outcome", "covariates"], ...] = ()
    """What the doubly robust estimate has a model of missingness for."""
    curved: bool = False
    """Whether its models give numbers curves."""

    @property
    def noise_share(self) -> float:
        """The largest of any estimate's variance."""
        return max(effect.noise_share for effect in self.effects)

    @property
    def leading(self) -> list[Effect]:
        """The estimates that the verdict gives, each of which has an E-value."""
        given = {(own.measure, own.method, own.contrast, ALL) for own in self.e_values}
        return [e for e in self.effects if (e.measure, e.method, e.contrast, e.group) in given]

    @property
    def adjusted(self) -> list[str]:
        return [covariate.name for covariate in self.covariates if covariate.adjusted]
