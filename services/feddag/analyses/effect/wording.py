"""An effect's verdict, cautions and assumptions, in plain sentences."""

from collections.abc import Iterator, Sequence
from typing import Literal

from feddag.analyses.effect.covariates import Adjustment
from feddag.analyses.effect.group import POOR_OVERLAP, Group
from feddag.analyses.effect.output import IMBALANCE, Effect, Fault
from feddag.models.likelihoods import LIKELIHOODS
from feddag.models.likelihoods.base import Column
from feddag.names import count, listing, name_key

FAULTS: dict[Fault, str] = {
    "too-few-patients": "too few patients, or too few sites, contribute to the comparison",
    "no-overlap": "there is no overlap: site and covariates all but determine the exposure",
    "poor-overlap": "overlap is poor: too many patients had almost no chance of one arm",
    "separation": "there is separation, or nearly: in some arm too few have the event, or lack it",
    "not-converged": "the fit did not converge",
    "out-of-range": "the ratio per unit is too large or small; give the exposure a smaller unit",
}
GAPS: dict[str, Literal["outcome", "covariates"]] = {"observed": "outcome", "covered": "covariates"}
LIMITED_OVERLAP = POOR_OVERLAP / 3
FEW_EFFECTIVE = 30  # patients
DIFFERING = 0.05
NOTICED_NOISE = 0.2  # of the variance
NOTICED_TRIMMING = 0.05
NOTICED_LOSS = 0.1  # of the patients


def method_name(method: str) -> str:
    return method.replace("-", " ")


def verdict(
    whole: Group, adjustment: Adjustment, leading: Sequence[Effect], lost: Sequence[str]
) -> str:
    reasons = [each.fault for each in whole.effects if each.fault and each.method != "crude"]
    about = f"{adjustment.exposure} on {whole.plan.event or adjustment.outcome}"
    if not leading:
        return f"The effect of {about} cannot be estimated, since {FAULTS[reasons[0]]}."
    measure = f"{method_name(leading[0].method)} {leading[0].measure.replace('-', ' ')}"
    figures = "; ".join(f"{each.interval} for {each.contrast}" for each in leading)
    found = f"the {measure} is {figures.replace('for per unit', 'per unit')}"
    if doubt := adjustment.doubt():
        return (
            f"The effect of {about} is not identified, since {doubt}: as an association, {found}."
        )
    # A constant confounds nothing, and in a diagram others may stand in for a lost column.
    lost = [name for name in lost if whole.plan.study.left_out.get(name) != "constant"]
    if lost and adjustment.source != "diagram":
        found = f"{found}, but it could not be adjusted for {listing(lost)}"
    if whole.lacking > POOR_OVERLAP:
        why = FAULTS["poor-overlap"]
        return f"The effect of {about} is in doubt, since {why}. By the model alone, {found}."
    if adjustment.is_unfounded:
        return f"If nothing but site confounds the effect of {about}, {found}."
    return f"For the effect of {about}, {found}."


def doubts(whole: Group, groups: Sequence[Group], adjustment: Adjustment) -> Iterator[str]:
    if doubt := adjustment.doubt():
        yield f"The effect is not identified: {doubt}. Read the estimates as associations."
    if path := adjustment.doubt_in_groups():
        yield (
            f"The effects within groups are not identified: `by` opens the path {path}. Read them "
            "as associations."
        )
    for group in (whole, *groups):
        yield from _withheld(group, group is whole)
    faults = {effect.fault for group in (whole, *groups) for effect in group.effects}
    if "separation" in faults and whole.plan.study.layout.blur:
        yield (
            "Through the noise that protects patients, up to about 7 events in an arm cannot be "
            "told from none. Missing covariates can leave that few among the complete cases."
        )
    if selected := adjustment.selected():
        yield (
            f"`where` chooses patients by {listing(selected)}, which the exposure may cause. That "
            "can bias every estimate."
        )


def cautions(whole: Group, adjustment: Adjustment, lost: Sequence[str]) -> Iterator[str]:
    if lost:
        yield f"Not adjusted for, since they could not be modelled: {listing(lost)}."
    if adjustment.is_unfounded:
        yield (
            "Nothing but site is adjusted for. Give 'adjust', 'dag' or 'tiers', or list the "
            "exposure under 'randomised' if it was."
        )
    if concurrent := adjustment.concurrent():
        yield (
            f"Not adjusted for, since they share the exposure's tier: {listing(concurrent)}. If "
            "they come before the exposure, give it a later tier."
        )
    layout, by = whole.plan.study.layout, adjustment.question.spec.by
    if by and layout.observed[layout.names.index(adjustment.question.variable(by, "by"))] < 1:
        yield f"Patients with no value of {by!r} are in no group."
    yield from _sites(whole)
    yield from _checks(whole)


def _withheld(group: Group, is_whole: bool) -> Iterator[str]:
    methods: dict[Fault, dict[str, None]] = {}
    for effect in group.effects:
        if effect.fault:
            own = method_name(effect.method)
            several = len(group.plan.contrasts) > 1
            methods.setdefault(effect.fault, {})[
                f"{own} ({effect.contrast})" if several else own
            ] = None
    where = "" if is_whole else f" in the group {group.plan.group!r}"
    for fault, named in methods.items():
        yield f"No {' or '.join(named)} estimate is given{where}, since {FAULTS[fault]}."


def _sites(whole: Group) -> Iterator[str]:
    """No site and no patient drops out unsaid."""
    study, held = whole.plan.study, whole.counted.held
    needed = [study.layout.names[v] for v in whole.plan.regressions["regression"].needed]
    for site in (site for site in study.federation.describe() if site.rows):
        has = {name_key(column.name) for column in site.columns if column.look != "empty"}
        if lacks := [name for name in needed if name_key(name) not in has]:
            yield f"The adjusted estimates leave out {site.name!r}, which lacks {listing(lacks)}."
    own, sites = held["regression"], len(study.consortium.sites) - study.consortium.idle
    if own.informing < sites:
        yield (
            f"Only {own.informing} of {count(sites, 'site')} inform the regression. At the others, "
            "no row is complete, or the exposure or the outcome does not vary."
        )
    if whole.means is not None and (used := round(float(whole.means["sites"]))) < sites:
        yield (
            f"The doubly robust estimate is for the patients of the {count(used, 'site')} with "
            "complete rows in both arms."
        )
    if own.patients < (1 - NOTICED_LOSS) * study.consortium.patients:
        yield (
            f"The regression rests on the {own.patients:,} of {study.consortium.patients:,} "
            "patients who have a value in each of its columns."
        )


def _checks(whole: Group) -> Iterator[str]:
    plan, study = whole.plan, whole.plan.study
    if whole.overlap and whole.overlap.lacking > LIMITED_OVERLAP:
        grade = "poor" if whole.overlap.lacking > POOR_OVERLAP else "limited"
        yield (
            f"Overlap is {grade}: {whole.overlap.lacking:.0%} of the patients had almost no chance "
            "of one arm, so their effect is extrapolated from the outcome model. Narrow the cohort "
            "with 'where'."
        )
    if whole.balance:
        share, patients = whole.counted.share, max(whole.counted.held["arms"].patients, 1)
        chance = 2 / (patients * share * (1 - share)) ** 0.5
        limit = max(IMBALANCE, chance)
        if left := [b.covariate for b in whole.balance if abs(b.after) > max(limit, 3 * b.noise)]:
            yield f"After weighting, the arms differ by over {IMBALANCE} SD in {listing(left)}."
    if whole.means and (effective := whole.effective_patients) < FEW_EFFECTIVE:
        yield (
            "After weighting, one arm has an effective sample size of about "
            f"{count(round(effective), 'patient')}, so the regression is more informative than the "
            "doubly robust estimate."
        )
    for test in whole.heterogeneity():
        if test.p < DIFFERING:
            yield (
                f"The effect differs between sites ({test.contrast}: p = {test.p:.2g}, I² = "
                f"{test.i_squared:.0%}). The estimates are averages over these sites."
            )
    if (noise := max(effect.noise_share for effect in whole.effects)) > NOTICED_NOISE:
        yield (
            f"The noise that protects patients makes up to {noise:.0%} of an estimate's "
            "variance. The intervals include it."
        )
    outcome = study.layout.variables[plan.outcome]
    if (trimmed := whole.counted.trimmed) > NOTICED_TRIMMING:
        yield (
            f"{outcome.name!r} has a long tail, and its most extreme values count for less, so "
            f"that those patients stay hidden. That may shrink the estimates by about "
            f"{trimmed:.0%}, which the intervals allow for. An effect that lies mostly in those "
            "values shrinks by more."
        ) + " The outcome's logarithm would lose less." * study.traits[plan.outcome].positive
    if plan.kind == "continuous" and LIKELIHOODS["count"].suits(
        Column(outcome, study.traits[plan.outcome], False)
    ):
        yield f"{outcome.name!r} may be a count. For a rate ratio, declare its `kind` as count."


def assumptions(whole: Group, adjustment: Adjustment) -> Iterator[str]:
    plan = whole.plan
    if adjustment.is_randomised:
        yield "The exposure was assigned at random within each site."
    else:
        yield "Within a site, nothing but the covariates causes both the exposure and the outcome."
    yield "The regression assumes linear terms for continuous variables, and no effect modifiers."
    if plan.kind == "time-to-event":
        yield "Hazards are proportional, and censoring is non-informative."
    if plan.marginal_measures:
        yield "The doubly robust estimate needs one of its two additive models to be right."
    if (plan.study.layout.observed[plan.regressions["regression"].needed] < 1).any():
        yield "Values are missing at random, given what is recorded."
