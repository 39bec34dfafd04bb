"""From fits and sums to an estimate with its interval, or to the reason why there is none."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, stdtr, stdtrit

from feddag.analyses.effect.output import Effect, Fault, HeterogeneityTest, Measure, Method
from feddag.analyses.effect.plan import Counted, Plan
from feddag.analyses.effect.queries import ARM_SQUARE, DIFFERENCE, difference_amount
from feddag.disclosure.noise import COUNT, LEVEL_BY_NUMBER
from feddag.federation.codec import Arrays
from feddag.models.influence import Spread, guarded, sandwich_factor
from feddag.models.influence_query import Directions
from feddag.models.likelihoods.count import score_unit
from feddag.models.newton import FAILED, Solved

ALIASED = 1e-6  # of the exposure's variation: if the covariates leave less, they determine it
LEAST_EVENTS = 0.5  # of information. One event in an arm gives about 1; none gives less each round.
DISCERNIBLE = 2.0  # times the noise: less information than this cannot be told from none
SURELY_SOME = 2.5  # times the noise, which makes so many events of none once in 160 runs
RUNNING_OFF = 0.5  # a last step of a log ratio. Towards infinity, each is about 1.
LARGEST_LOG = 700.0  # that a float can hold the ratio of
FEWEST_EFFECTIVE = 5.0  # patients in an arm, after weighting


class Figure(NamedTuple):
    """An estimate on the scale of its interval."""

    value: float
    variance: float
    noise: float
    """The part of the variance that protects patients."""
    df: float

    def with_bias(self, share: float) -> "Figure":
        """Allow for a bias of this share of the true value, which protects patients too."""
        squared = (self.value * share / max(1 - share, 0.5)) ** 2
        return self._replace(variance=self.variance + squared, noise=self.noise + squared)


def row(
    counted: Counted,
    measure: Measure,
    method: Method,
    contrast: str,
    patients: int,
    found: Figure | Fault,
) -> Effect:
    named = Effect(
        measure=measure,
        method=method,
        group=counted.plan.group,
        contrast=contrast,
        patients=patients,
    )
    if isinstance(found, str):
        return named.model_copy(update={"fault": found})
    found = found.with_bias(counted.trimmed)
    error = math.sqrt(max(found.variance, 1e-300))
    reach = error * float(stdtrit(found.df, 0.975))
    figures = found.value + np.array([0, -reach, reach])
    if named.is_ratio and np.abs(figures).max() > LARGEST_LOG:
        return named.model_copy(update={"fault": "out-of-range"})
    estimate, low, high = (np.exp(figures) if named.is_ratio else figures).tolist()
    p = 2 * float(stdtr(found.df, -abs(found.value) / error))
    return named.model_copy(
        update={"estimate": estimate, "low": low, "high": high, "p": p}
        | {"error": error, "noise": math.sqrt(max(found.noise, 0))}
    )


def directions(plan: Plan, solved: Solved, by_site: bool) -> Directions:
    """Those in which the scores are the errors of the exposure's coefficients."""
    columns = np.arange(len(plan.contrasts))
    return Directions(combinations=solved.inverse[columns], columns=columns, by_site=by_site)


def _noise(plan: Plan, solved: Solved) -> np.ndarray:
    """The variance that the noise on entries adds to each of the exposure's coefficients."""
    size = len(plan.contrasts)
    # The noise on a level's own count moves no coefficient: it acts as patients at its means.
    others = solved.coefficients.copy()
    others[:size] *= not plan.study.layout.levels[plan.exposure]
    own = solved.inverse[:size]
    return np.asarray(np.einsum("ij,ij->i", own @ solved.expansion.noise(others), own))


def _score_unit(plan: Plan) -> float:
    """In standard deviations of a number."""
    typical = plan.study.layout.centre[plan.outcome] / plan.study.layout.scale[plan.outcome]
    return score_unit(typical) if plan.kind == "count" else 1.0


def _events_left(plan: Plan, solved: Solved, information: np.ndarray) -> np.ndarray:
    """Per contrast, the events between the data and separation, once the last step is taken.

    A step of 1 away from no effect uses up all that the information stands for.
    """
    size, events = len(information), information
    levels = np.array(
        list(plan.study.column(plan.study.layout.names[plan.exposure]).levels.values())
    )
    if plan.kind == "binary" and len(levels):
        # Among n patients, the information is n p (1 - p) and the events are n p.
        rows = solved.expansion.rows / levels.sum() / (1 / levels[0] + 1 / levels[1:])
        events = 2 * information / (1 + (1 - 4 * information / rows).clip(0) ** 0.5)
    outward = solved.step[:size] * np.sign(solved.coefficients[:size])
    return np.asarray(events - information * outward.clip(0, 1))


def faults(plan: Plan, solved: Solved) -> list[Fault | None]:
    """Per contrast, why the fit says nothing of it."""
    own, layout, size = solved.expansion, plan.study.layout, len(plan.contrasts)
    information = 1 / solved.inverse.diagonal()[:size]
    lacking = information < ALIASED * (own.information.diagonal()[:size] + 1)
    if layout.blur and layout.levels[plan.exposure]:
        # What the covariates leave of the exposure carries the noise of their levels too.
        left = solved.inverse[:size] * information[:, None]
        terms = own.terms[own.lead :, own.lead :]
        carried = np.einsum("ij,ij->i", left @ terms, left) / terms.diagonal()[:size]
        floor = LEVEL_BY_NUMBER.variance * carried * own.weight / own.rows
        lacking |= information < DISCERNIBLE * floor
    separated = np.zeros(size, bool)
    if not own.least_squares:
        unit = _score_unit(plan) * layout.scale[plan.outcome] if plan.kind == "count" else 1.0
        noise = information * _noise(plan, solved) ** 0.5
        separated = information < LEAST_EVENTS / unit
        separated |= _events_left(plan, solved, information) < SURELY_SOME * noise
        separated |= solved.steps_beyond_noise()[:size] > RUNNING_OFF
    explained = lacking & (information < own.information.diagonal()[:size] / 2)
    reasons: dict[Fault, np.ndarray] = {
        "no-overlap": explained & (own.information.diagonal()[:size] > 1),
        "separation": separated,
        "too-few-patients": lacking,
        "not-converged": np.full(size, not solved.has_settled(FAILED)),
    }
    return [next((why for why, own in reasons.items() if own[at]), None) for at in range(size)]


def conditional(plan: Plan, solved: Solved, spread: Spread) -> list[Figure]:
    """The exposure's coefficients, in the data's units."""
    layout, consortium, own = plan.study.layout, plan.study.consortium, solved.expansion
    unit = (layout.scale[plan.outcome] if own.least_squares else 1) / layout.scale[plan.exposure]
    added, weights = _noise(plan, solved), spread.robust * layout.blur / (1 + layout.blur)
    df = min(own.rows - solved.parameters, own.rows * consortium.patients / consortium.rows - 1)
    return [
        Figure(value * unit, (robust + noise) * unit**2, (noise + more) * unit**2, max(df, 1))
        for value, robust, noise, more in zip(
            solved.coefficients, spread.robust, added, weights, strict=False
        )
    ]


def effective_patients(plan: Plan, sums: Arrays) -> float:
    """What the weights leave of the smaller arm (Kish 1965)."""
    consortium, rows = plan.study.consortium, max(float(sums["rows"]), 1)
    return float(rows**2 / max(sums["weights"].max(), 1) * consortium.patients / consortium.rows)


def marginal(counted: Counted, solved: Solved, sums: Arrays) -> Iterator[Figure | Fault]:
    """Each doubly robust measure, by the delta method from the two arms' means."""
    plan, share, own = counted.plan, counted.share, solved.expansion
    layout, consortium = plan.study.layout, plan.study.consortium
    rows, shares = max(float(sums["rows"]), 1), np.array([1 - share, share])
    effective = effective_patients(plan, sums)
    mixing = np.array([[1, -share], [1, 1 - share]]) / rows
    means = mixing @ [sums["overall"], sums["difference"]]
    squares = sums["squares"] * sandwich_factor(own.rows, solved.parameters, consortium)
    variances, noise = squares[[0, 2]], np.zeros((2, 2))
    if layout.blur:
        usual = solved.dispersion * own.weight / own.rows * _score_unit(plan) ** 2
        size = max(float(sums["sizes"]), 0)
        variances = guarded(
            variances, usual * sums["weights"], ARM_SQUARE * size / shares**2, consortium
        )
        amount = difference_amount(own.regression, own.blocks)
        noise = (
            mixing
            * size
            * [COUNT.variance, amount.variance * (DIFFERENCE / shares.prod()) ** 2]
            @ mixing.T
        )
    most = np.sqrt(variances.clip(0).prod())
    between = np.clip(squares[1], -most, most)
    sampling = np.array([[variances[0], between], [between, variances[1]]]) / rows**2
    for measure in plan.marginal_measures:
        if effective < FEWEST_EFFECTIVE:
            yield "too-few-patients"
        elif measure.endswith("ratio") and (
            means.min() <= 0 or (plan.kind == "binary" and means.max() >= 1)
        ):
            yield "separation"
        else:
            values, slopes = _scaled(measure, means, layout.scale[plan.outcome])
            slopes = slopes * [-1, 1]
            robust, added = slopes @ sampling @ slopes, slopes @ noise @ slopes
            weights = robust * layout.blur / (1 + layout.blur)
            yield Figure(values[1] - values[0], robust + added, added + weights, effective - 1)


def _scaled(measure: Measure, means: np.ndarray, unit: float) -> tuple[np.ndarray, np.ndarray]:
    """The means on the scale on which the measure is their difference, and the slopes of that."""
    if measure == "odds-ratio":
        return np.log(means / (1 - means)), 1 / (means * (1 - means))
    if measure.endswith("ratio"):
        return np.log(means), 1 / means
    return unit * means, np.full(2, unit)


def difference(like: Effect, q: float, df: int) -> HeterogeneityTest:
    p = float(chdtrc(df, q))
    return HeterogeneityTest(
        measure=like.measure, method=like.method, contrast=like.contrast, q=q, df=df, p=p
    )


def between_groups(effects: Sequence[Effect]) -> Iterator[HeterogeneityTest]:
    """For each measure, method and contrast, the test that all these groups share one effect."""
    alike: dict[tuple[str, ...], list[Effect]] = {}
    for effect in effects:
        if effect.error:
            alike.setdefault((effect.measure, effect.method, effect.contrast), []).append(effect)
    for own in (own for own in alike.values() if len(own) > 1):
        estimates, errors = np.array([(each.estimate, each.error) for each in own]).T
        estimates = np.log(estimates) if own[0].is_ratio else estimates
        common = np.average(estimates, weights=(errors.min() / errors) ** 2)
        yield difference(
            own[0], float(np.square((estimates - common) / errors).sum()), len(own) - 1
        )
