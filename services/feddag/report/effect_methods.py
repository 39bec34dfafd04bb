"""The methods paragraph of an effect. It says only what this run did."""

from collections.abc import Iterator

from feddag.analyses.effect.output import ALL, Estimated
from feddag.findings import RunSummary
from feddag.report.methods import cohort_sentences, noise_sentence, who_took_part

_MODELS = {
    "continuous": "linear regression with an intercept per site",
    "binary": "logistic regression with an intercept per site",
    "count": "Poisson regression with an intercept per site",
    "time-to-event": "Cox's model, stratified by site and with Breslow's ties",
}
_SOURCES = {
    "adjust": "specified by the investigators",
    "diagram": "derived from the investigators' causal diagram by the back-door criterion",
    "result": "derived from a learned graph and any order in time that was given",
    "tiers": "those that the investigators placed before the exposure in time",
}
_GAPS = {
    "outcome": "Missing outcomes were allowed for by weighting by the chance of having one.",
    "covariates": "Patients with all covariates were weighted by the chance of having them all.",
}


def effect_methods(summary: RunSummary, output: Estimated) -> str:
    return " ".join(_sentences(summary, output))


def _sentences(summary: RunSummary, output: Estimated) -> Iterator[str]:
    event = f" (the event being {output.event})" if output.event else ""
    yield (
        f"The effect of {output.exposure} on {output.outcome}{event} was studied in "
        f"{who_took_part(summary)} (feddag {summary.versions.get('feddag')})."
    )
    yield from cohort_sentences(summary)
    if output.adjusted:
        yield f"The covariates were {_SOURCES[output.source]}: {', '.join(output.adjusted)}."
    else:
        yield "Nothing but site was adjusted for."
    if output.identified is False:
        yield "The diagram did not identify the effect, so the estimates are associations."
    yield f"Conditional effects were fitted on complete rows by {_MODELS[output.outcome_kind]}."
    given = [effect for effect in output.effects if effect.estimate is not None]
    if any(effect.method == "doubly-robust" for effect in given):
        curves = ", with penalised smooth terms for continuous covariates," * output.curved
        yield (
            "Marginal effects were estimated by augmented inverse probability weighting, from "
            f"models of the exposure and the outcome{curves} that had an intercept per site. "
            "Weights were normalised in each site and arm, and capped at 20 times the usual one."
        )
        yield from map(_GAPS.__getitem__, output.gaps)
    clustered = ", clustered by patient" * bool(summary.spec.get("subject-column"))
    yield f"The 95% intervals use robust standard errors{clustered}."
    if withheld := {e.fault: None for e in output.effects if e.fault and e.group == ALL}:
        yield f"Some estimates were withheld ({', '.join(withheld).replace('-', ' ')})."
    if output.by:
        compared = ", and the groups were compared by a Wald test" * bool(output.subgroups)
        yield f"All models were fitted anew at each level of {output.by}{compared}."
    if output.heterogeneity:
        yield "Differences between sites were tested by Cochran's Q, from each site's score."
    if output.balance:
        yield "Balance was judged by standardised differences within sites."
    if output.e_values:
        yield "Sensitivity to unrecorded confounding is given as an E-value."
    if output.curves:
        how = "with overlap weights" if output.curves_weighted else "not adjusted"
        yield f"Survival curves are life tables on coarse intervals, {how}."
    yield noise_sentence(summary)
    if output.noise_share:
        yield (
            f"The intervals include that noise, which made up at most {output.noise_share:.1%} of "
            "an estimate's variance."
        )
