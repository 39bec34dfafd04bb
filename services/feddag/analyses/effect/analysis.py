"""The effect of an exposure on an outcome, in all patients and in each group."""

from collections.abc import Iterator
from dataclasses import replace

from feddag.analyses.effect import checks, wording
from feddag.analyses.effect.covariates import Adjustment
from feddag.analyses.effect.estimates import between_groups
from feddag.analyses.effect.group import Group, estimate
from feddag.analyses.effect.output import ALL, Effect, Estimated, OutcomeKind
from feddag.analyses.effect.plan import Plan
from feddag.analyses.question import Question
from feddag.analyses.roles import require_cause, require_groups, require_outcome
from feddag.cohort.coding import model_width
from feddag.cohort.study import Study
from feddag.errors import InputError
from feddag.federation.asking import ask
from feddag.federation.coordinator import Coordinator
from feddag.federation.rounds import Gravity, RunLog
from feddag.spec.run import RunSpec
from feddag.tables.schema import Variable

LEADING = ("mean-difference", "risk-ratio", "rate-ratio")
MOST_COLUMNS = 500  # of the covariates: one for a number, and one for each level but the first


def prepare(spec: RunSpec, federation: Coordinator, log: RunLog) -> Study:
    question = Question.of(spec, federation)
    adjustment = _adjustment(question)
    adjustment.check()
    _check_size(len(adjustment.adjusted))
    by = [question.variable(spec.by, "by")] if spec.by else []
    wanted = [adjustment.exposure, adjustment.outcome, *adjustment.wanted, *by]
    return question.prepare(federation, log, wanted)


def fit(study: Study) -> Estimated:
    question, layout = Question.of(study.spec, study.federation), study.layout
    intended = _adjustment(question)
    unusable = question.withheld.union(intended.wanted).difference(layout.names)
    adjustment = replace(intended, unusable=unusable)
    exposure = _modelled(study, adjustment.exposure, "exposure")
    outcome = _modelled(study, adjustment.outcome, "outcome")
    covariates = tuple(map(layout.names.index, adjustment.adjusted))
    _check_size(sum(model_width(layout.variables[v]) for v in covariates))
    for cause in (exposure, *covariates):
        require_cause(layout.variables[cause])
    plan = Plan(study, exposure, outcome, _kind(layout.variables[outcome]), covariates, ALL)
    by = question.variable(study.spec.by, "by") if study.spec.by else None
    plans = [plan, *(_groups(plan, _modelled(study, by, "by")) if by else ())]
    whole, *groups = ask(study.federation, *map(estimate, plans))
    lost = [name for name in intended.adjusted if name in unusable - question.withheld]
    verdict = wording.verdict(whole, adjustment, _leading(whole), lost)
    for notice in wording.doubts(whole, groups, adjustment):
        study.log.notice(notice, Gravity.MISTAKE)
    for notice in wording.cautions(whole, adjustment, lost):
        study.log.notice(notice)
    return Estimated(
        verdict=verdict,
        exposure=adjustment.exposure,
        outcome=adjustment.outcome,
        outcome_kind=plan.kind,
        event=plan.event,
        source=adjustment.source,
        identified=None if question.diagram is None else not adjustment.doubt(),
        covariates=tuple(adjustment.covariates()),
        effects=tuple(effect for group in (whole, *groups) for effect in group.effects),
        by=by,
        subgroups=tuple(between_groups([effect for group in groups for effect in group.effects])),
        heterogeneity=tuple(whole.heterogeneity()),
        balance=whole.balance,
        overlap=whole.overlap,
        e_values=tuple(checks.e_value(plan, each, _events(whole)) for each in _leading(whole)),
        curves=whole.curves,
        curves_weighted=bool(whole.curves) and whole.is_weighted,
        gaps=tuple(gap for key, gap in wording.GAPS.items() if key in whole.solved),
        curved=any(whole.counted.blocks.smooth[list(covariates)]),
        assumptions=tuple(wording.assumptions(whole, adjustment)),
    )


def _adjustment(question: Question) -> Adjustment:
    assert question.ends, "the spec demands them"
    for name in question.withheld.intersection(question.ends):
        raise InputError(f"the run leaves out {name!r}, which is the exposure or the outcome")
    return Adjustment(question, *question.ends)


def _check_size(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"the covariates make {columns} columns, and {MOST_COLUMNS} are the most")


def _modelled(study: Study, name: str, key: str) -> int:
    if name not in study.layout.names:
        why = " ".join(notice for notice in study.log.notices if repr(name) in notice)
        raise InputError(f"key {key!r}: {name!r} could not be modelled. {why}".strip())
    return study.layout.names.index(name)


def _kind(outcome: Variable) -> OutcomeKind:
    require_outcome(outcome)
    if outcome.kind in ("count", "time-to-event"):
        return outcome.kind
    return "binary" if outcome.levels else "continuous"


def _groups(plan: Plan, by: int) -> Iterator[Plan]:
    variable = plan.study.layout.variables[by]
    require_groups(variable.name, variable.levels)
    covariates = tuple(covariate for covariate in plan.covariates if covariate != by)
    for at, level in enumerate(plan.levels(by)):
        name = f"{variable.name} = {level}" if level == ALL else level
        yield replace(plan, covariates=covariates, group=name, within=((by, at),))


def _leading(group: Group) -> list[Effect]:
    """Per contrast, the adjusted estimate that the verdict gives."""
    given = [each for each in group.effects if each.estimate is not None]
    marginal = [e for e in given if e.method == "doubly-robust" and e.measure in LEADING]
    if marginal and group.effective_patients >= wording.FEW_EFFECTIVE:
        return marginal[:1]
    return [each for each in given if each.method == "regression"]


def _events(group: Group) -> float:
    """The share of the rows that have the event, if there is one."""
    plan = group.plan
    if plan.kind == "time-to-event":
        fitted = group.solved["crude"].expansion
        return fitted.weight / fitted.rows
    name = plan.study.layout.names[plan.outcome]
    counts = list(plan.study.column(name).levels.values())
    return counts[-1] / sum(counts) if counts else 0.0
