"""The coordinator half: which lags can be modelled, and whether baselines are removed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feddag.cohort.series.queries import Settle, Visits
from feddag.cohort.traits import SHOWN_SHARE
from feddag.errors import InputError
from feddag.federation.asking import Asking, summed
from feddag.federation.codec import Arrays
from feddag.federation.interface import Consortium, Federation
from feddag.federation.rounds import Gravity, RunLog
from feddag.graph.knowledge import Knowledge, barred_edges
from feddag.graph.lookup import named_edges
from feddag.names import in_prose, listing
from feddag.spec.run import RunSpec
from feddag.tables.schema import Variable
from feddag.tables.series import lagged_name

SHORTEST_MEAN = 4  # usable rows per subject; with fewer, removing baselines leaves mostly bias
STEP_TOLERANCE = 0.05  # SD of the sites' log steps; one site in 100 at half the pace gives 0.07
BIAS_ALLOWANCE = 0.05  # chosen on seeds under 1000
PLAIN_ONLY = 1.5  # a design effect; at 10 usable steps it is about this

WITHIN = (
    "Each subject has its own baseline in every variable, which adds to the effects and does not "
    "change with time. Edges describe changes within a subject."
)
BETWEEN = (
    "Subjects' baselines were not removed, so an edge may reflect lasting differences between "
    "subjects, and not a change within one."
)
STATIONARY = "The effects are the same at every step, and none takes longer than the last lag."


@dataclass(frozen=True)
class Panel:
    """The variables of a run at all lags, and what their rows are worth."""

    variables: tuple[Variable, ...]
    design_effect: float = 1.0
    assumptions: tuple[str, ...] = ()
    levelled: frozenset[str] = frozenset()
    """The variables that had levels or a heap before their baselines were removed."""

    def restrict(self, spec: RunSpec, log: RunLog) -> RunSpec:
        """Keep `search` from taking the bias of short series for curves or site effects."""
        if spec.strategy != "search" or self.design_effect < PLAIN_ONLY:
            return spec
        log.notice(
            "The series are short for removing baselines. Edges need "
            f"{self.design_effect:.1f} times the usual evidence, and some bias may remain."
        )
        plain = {"form": "linear", "mechanisms": "shared"}
        return spec.updated(**{k: v for k, v in plain.items() if getattr(spec, k) == "auto"})


def with_lagged(variables: Sequence[Variable], lags: int) -> tuple[Variable, ...]:
    return tuple(
        variable.model_copy(update={"name": lagged_name(variable.name, lag)})
        for lag in range(lags + 1)
        for variable in variables
    )


def with_times_arrow(knowledge: Knowledge, names: Sequence[str], lags: int) -> Knowledge:
    """Forbid every edge into the past.

    The present is then modelled given the past, whose own dependences need no edges.
    """
    past = np.arange(len(names)) >= len(names) // (lags + 1)
    for message in barred_edges(named_edges(knowledge.required, names), lags):
        raise InputError(message)
    return Knowledge(knowledge.forbidden | past, knowledge.required, knowledge.tiers)


def count_visits(spec: RunSpec, federation: Federation, log: RunLog) -> Asking[None]:
    """All that a run needs which keeps each row as it is. Nothing waits for it."""
    visits = yield from summed(Visits(variables=()))
    _report_visits(spec, visits, Consortium.of(federation.describe()), log)


def settle_series(
    spec: RunSpec, federation: Federation, log: RunLog, present: Sequence[Variable]
) -> Panel:
    """Agree with the sites on the table that all later rounds see."""
    consortium = Consortium.of(federation.describe())
    visits = federation.sum(Visits(variables=tuple(present)))
    _report_visits(spec, visits, consortium, log)
    partners = consortium.floors.min_partners
    varies, wanders = visits["varies"] >= partners, visits["wanders"] >= partners
    # Where a subject's rows are copies of each other, removing baselines would leave nothing.
    copies = spec.baselines == "auto" and not spec.lags and varies.sum() < 2
    length = consortium.rows / float(visits["subjects"])
    removing = not copies and _removes_baselines(spec, length, log)
    fixed = [v.name for v, moves in zip(present, varies, strict=True) if not moves]
    if removing or spec.lags:
        # Only what was measured again, and was the same, is known not to change.
        steady = ~varies & (visits["repeated"] > 0) & (visits["moves"] == 0)
        known = [v.name for v, same in zip(present, steady, strict=True) if same]
        _report_fixed(known, [name for name in fixed if name not in known], removing, log)

    variables = with_lagged(present, spec.lags)
    usable = np.concatenate([varies | (not removing), *[varies & wanders] * spec.lags])
    kept = tuple(variable for variable, use in zip(variables, usable, strict=True) if use)
    levelled = tuple(v.name for v in kept if removing and _has_a_scale(v))
    cost = federation.sum(Settle(variables=kept, levelled=levelled))
    assumptions = (STATIONARY,) * bool(spec.lags)
    if not removing:
        return Panel(variables, assumptions=assumptions + (BETWEEN,) * bool(spec.subject_column))
    heaped = visits["heaped"] > SHOWN_SHARE * len(consortium.sites)
    stepped = [v for v, heap in zip(present, heaped, strict=True) if heap or v.levels]
    _report_discrete([v for v in present if v.levels and v.name not in fixed], log)
    return Panel(
        tuple(
            Variable(name=v.name, kind="continuous", was_discrete=bool(v.levels))
            if v.name in levelled
            else v
            for v in variables
        ),
        _design_effect(cost, consortium.rows),
        (*assumptions, WITHIN),
        frozenset(v.name for v in with_lagged(stepped, spec.lags)),
    )


def _report_fixed(steady: list[str], sparse: list[str], removing: bool, log: RunLog) -> None:
    cost = "they have no lags."
    if removing:
        cost = "they are part of the baselines. To find their edges, set 'baselines' to keep."
    if steady:
        span = "within subjects" if removing else "in time"
        log.notice(f"The columns {listing(steady)} do not change {span}, so {cost}")
    if sparse:
        log.notice(
            f"The columns {listing(sparse)} are too seldom recorded at two steps in a row to show "
            f"their changes, so {cost} A longer 'time-step' may help."
        )


def _report_visits(spec: RunSpec, visits: Arrays, consortium: Consortium, log: RunLog) -> None:
    mean, square = visits["log_step"] / len(consortium.sites)
    if square - mean**2 > STEP_TOLERANCE**2:
        raise InputError(
            "the usual time between rows differs from site to site, so a lag would not mean one "
            "thing; use one unit of time at all sites, and set 'time-step'"
        )
    subjects = f" of {visits['subjects']:,.0f} subjects" * bool(spec.subject_column)
    lacks = "a subject, a time or an earlier step" if spec.lags else "a subject or a time"
    lacks += ", or do not meet `where`" * any(keys.where for keys in spec.scopes)
    used = f"Of {visits['rows_read']:,.0f} rows, {consortium.rows:,}{subjects} are modelled"
    log.notice(
        used
        + f"; the others lack {lacks}" * (round(float(visits["rows_read"])) > consortium.rows)
        + ".",
        Gravity.REMARK,
    )
    if spec.lags and not spec.time_column:
        log.notice("With no 'time-column', rows are taken as consecutive steps, in file order.")
    elif spec.lags and not spec.time_step:
        log.notice(
            f"One lag is {math.exp(mean):.3g} in the unit of {spec.time_column!r} (days, for "
            "dates), which is the usual time between visits. Set 'time-step' for another length.",
            Gravity.REMARK,
        )


def _removes_baselines(spec: RunSpec, mean_length: float, log: RunLog) -> bool:
    if spec.baselines == "remove" and mean_length < 2:
        raise InputError(
            "key 'baselines': to remove them needs a 'subject-column', and two usable rows for "
            "each subject on average"
        )
    if spec.baselines == "auto" and spec.subject_column:
        if mean_length >= (SHORTEST_MEAN if spec.lags else 2):
            return True
        log.notice(f"A subject has {mean_length:.1f} usable rows on average, too few. {BETWEEN}")
    return spec.baselines == "remove"


def _has_a_scale(variable: Variable) -> bool:
    return variable.kind in ("continuous", "count", "ordinal") or len(variable.levels) == 2


def _report_discrete(discrete: Sequence[Variable], log: RunLog) -> None:
    if scaled := [f"{v.name!r} ({listing(v.levels)})" for v in discrete if _has_a_scale(v)]:
        log.notice(
            f"To remove baselines, these are modelled as numbers, with their levels as 0, 1, ...: "
            f"{in_prose(scaled)}. 'baselines' = keep leaves them as they are."
        )
    if unordered := [v.name for v in discrete if not _has_a_scale(v)]:
        log.notice(
            f"Baselines cannot be removed from the categories of {listing(unordered)}. Their "
            "edges may reflect lasting differences between subjects."
        )


def _design_effect(cost: Arrays, rows: int) -> float:
    """By how much filtered rows overstate the evidence: through variance, and leftover bias."""
    variance = rows * cost["squares"] / cost["weight"] ** 2
    return float(variance + BIAS_ALLOWANCE * rows * (cost["bias"] / cost["weight"]) ** 2)
