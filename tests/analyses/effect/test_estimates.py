"""Estimates and intervals, against statsmodels on the pooled rows and against simulated truths."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.stats import chi2
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight

import feddag
from benchmarks.effects.studies import Study

FAMILIES = {
    "continuous": sm.families.Gaussian(),
    "binary": sm.families.Binomial(),
    "count": sm.families.Poisson(),
}
COVARIATES = " + age + crp + smoker + C(ward)"


def pooled(frames):
    return pd.concat([f.assign(site=at) for at, f in enumerate(frames)], ignore_index=True)


def pick(result, method, group="all"):
    return [e for e in result.effects if (e.method, e.group) == (method, group)]


def scaled(effect):
    return np.log(effect.estimate) if effect.is_ratio else effect.estimate


def reference(study, rows, covariates):
    """The exposure's coefficients and their robust errors."""
    formula = f"y ~ {'C(x)' if study.exposure == 'levels' else 'x'}{covariates}"
    rows = rows.dropna(subset=["y", "crp"] if covariates else "y").reset_index(drop=True)
    patients = pd.factorize(rows.site * 1e6 + rows.get("patient", rows.index))[0]
    if study.outcome == "time-to-event":
        model = PHReg.from_formula(formula, rows, status=rows.seen.values, strata=rows.site.values)
        names, values, errors = model.exog_names, *cox(model, rows, patients)
    else:
        model = smf.glm(f"{formula} + C(site)", rows, family=FAMILIES[study.outcome])
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": patients})
        names, values, errors = model.exog_names, fit.params.values, fit.bse.values
    own = [name.startswith(("x", "C(x)")) for name in names]
    return values[own], errors[own]


def cox(model, rows, patients):
    """statsmodels' own robust errors ignore strata, so Lin and Wei's are spelt out."""
    fit, columns = model.fit(), model.exog
    time, seen, site = rows.y.values, rows.seen.values, rows.site.values
    risks = (time >= time[:, None]) * (site == site[:, None]) * np.exp(columns @ fit.params)
    shares = risks / risks.sum(axis=1, keepdims=True)  # [time, patient at risk]
    means = shares @ columns
    parts = seen[:, None] * (columns - means) - (seen @ shares)[:, None] * columns
    parts = pd.DataFrame(parts + (seen * shares.T) @ means).groupby(patients).sum().values
    return fit.params, np.linalg.norm(parts @ fit.cov_params(), axis=0)


@pytest.mark.parametrize(
    "study",
    [
        Study("continuous", "levels", 500),
        Study("continuous", "binary", 300, visits=3),
        Study("binary", "binary", 800, gaps=True),
        Study("binary", "number", 300, visits=2),
        Study("count", "number", 500),
        Study("count", "binary", 500, curved=True),
        Study("time-to-event", "levels", 600),
        Study("time-to-event", "binary", 300, visits=2),
    ],
    ids=str,
)
def test_exact_fits_and_robust_errors_are_those_of_the_pooled_rows(study):
    frames = study.frames(1)
    result = feddag.effect(frames, exact=True, **study.keys)
    for method, covariates in (("crude", ""), ("regression", COVARIATES)):
        values, errors = reference(study, pooled(frames), covariates)
        assert list(map(scaled, pick(result, method))) == pytest.approx(values, abs=2e-4)
        assert [e.error for e in pick(result, method)] == pytest.approx(errors, rel=0.012)
    assert result.summary.rounds <= 12
    complete = pooled(frames).dropna()
    assert pick(result, "regression")[0].patients == len(complete) // study.visits


def test_an_exact_fit_keeps_an_outlier_as_a_reviewer_would():
    study = Study(patients=400)
    frames = study.frames(2)
    frames[0].loc[0, "crp"] = 5000
    (effect,) = pick(feddag.effect(frames, exact=True, **study.keys), "regression")
    assert effect.estimate == pytest.approx(reference(study, pooled(frames), COVARIATES)[0][0])


def test_groups_are_fitted_apart_and_compared():
    study = Study(patients=1500)
    frames = [f.assign(y=f.y + 4 * f.x * f.smoker) for f in study.frames(3)]
    result = feddag.effect(frames, exact=True, by="smoker", **study.keys)
    found = []
    for level, rows in pooled(frames).groupby("smoker"):
        found.append(np.ravel(reference(study, rows, COVARIATES.replace(" + smoker", ""))))
        (effect,) = pick(result, "regression", str(level))
        assert [effect.estimate, effect.error] == pytest.approx(found[-1], rel=0.002)
        assert effect.patients == len(rows)
    (first, a), (second, b) = found
    (test,) = (test for test in result.output.subgroups if test.method == "regression")
    assert np.log(test.p) == pytest.approx(
        chi2.logsf((first - second) ** 2 / (a**2 + b**2), 1), 0.01
    )


def test_the_doubly_robust_estimate_is_the_textbook_one_where_nothing_is_curved():
    study = Study("binary", patients=3000)
    frames, covariates = study.frames(4), "smoker + C(ward) + C(site)"
    result = feddag.effect(frames, exact=True, **study.keys | {"adjust": ["smoker", "ward"]})
    rows = pooled(frames)
    chance = smf.logit(f"x ~ {covariates}", rows).fit(disp=0).predict()
    outcome = smf.logit(f"y ~ x + {covariates}", rows).fit(disp=0)
    without, exposed = (
        (mean := outcome.predict(rows.assign(x=arm))) + (rows.x == arm) * (rows.y - mean) / own
        for arm, own in enumerate((1 - chance, chance))
    )
    difference, ratio, _ = pick(result, "doubly-robust")
    assert difference.estimate == pytest.approx((exposed - without).mean(), abs=0.001)
    assert difference.error == pytest.approx((exposed - without).sem(), rel=0.02)
    assert ratio.estimate == pytest.approx(exposed.mean() / without.mean(), rel=0.003)
    (e_value,) = result.output.e_values
    for bound, value in ((ratio.estimate, e_value.estimate), (ratio.low, e_value.limit)):
        assert value**2 / (2 * value - 1) == pytest.approx(bound)  # the bias that it allows
    within = rows[["x", "smoker"]] - rows.groupby("site")[["x", "smoker"]].transform("mean")
    fit = sm.OLS(within.smoker, within.x).fit()
    smoker = next(own for own in result.output.balance if own.covariate == "smoker = 1")
    assert smoker.before == pytest.approx(fit.params.x / fit.resid.std(), rel=0.002)
    assert abs(smoker.after) < 0.02 < 0.2 < smoker.before


@pytest.mark.parametrize(
    "study", [Study(patients=40_000, gaps=True), Study(patients=4000, curved=True)], ids=str
)
def test_it_is_right_where_the_regression_is_not(study):
    result = feddag.effect(study.frames(5), **study.keys)
    (plain,), (robust,) = pick(result, "regression"), pick(result, "doubly-robust")
    assert abs(robust.estimate - 2) < 2 * robust.error
    assert abs(plain.estimate - 2) > 3 * plain.error
    assert robust.patients == study.patients
    assert result.output.gaps == ("outcome", "covariates") * study.gaps


def test_sites_that_differ_are_noticed_unless_there_are_only_two():
    study = Study()
    frames = study.frames(6)
    assert feddag.effect(frames, **study.keys).output.heterogeneity[0].p > 0.05
    frames[3]["y"] -= 5 * frames[3].x
    result = feddag.effect(frames, **study.keys)
    assert result.output.heterogeneity[0].p < 1e-4 and result.output.heterogeneity[0].df == 3
    assert any("differs between sites" in notice for notice in result.summary.notices)
    assert not feddag.effect(frames[2:], **study.keys).output.heterogeneity


def test_survival_curves_follow_kaplan_and_meier():
    study = Study("time-to-event", "levels", 3000)
    frames = study.frames(7)
    curves, rows = feddag.effect(frames, exact=True, **study.keys).output.curves, pooled(frames)
    for curve, (_, own) in zip(curves, rows.groupby("x"), strict=True):
        whole = SurvfuncRight(own.y, own.seen)
        expected = np.interp(curve.times, [0, *whole.surv_times], [1, *whole.surv_prob])
        assert curve.survival == pytest.approx(expected, abs=0.015)
        assert list(curve.at_risk) == [(own.y > time).sum() for time in curve.times]


def test_weighted_curves_show_no_effect_where_there_is_only_confounding(monkeypatch):
    monkeypatch.setattr("benchmarks.effects.studies.EFFECT", 0)
    study = Study("time-to-event", patients=6000)
    result = feddag.effect(study.frames(8), **study.keys)
    first, second = (curve.survival[:4] for curve in result.output.curves)
    assert first == pytest.approx(second, abs=0.04)
    assert pick(result, "crude")[0].low > 1.2


@pytest.mark.trial
@pytest.mark.parametrize("outcome", ["continuous", "binary", "count", "time-to-event"])
def test_intervals_cover_and_the_stated_noise_is_the_true_one(outcome):
    study, errors, shifts = Study(outcome, patients=600), [], []
    for seed in range(100):
        frames = study.frames(seed)
        noisy, exact = (
            feddag.effect(frames, seed=seed, exact=x, **study.keys).effects[1:3]
            for x in (False, True)
        )
        truths = [{"estimate": study.truth(e.measure, e.method, "")} for e in noisy]
        rows = list(zip(noisy, exact, truths, strict=True))
        errors.append([(scaled(e) - scaled(e.model_copy(update=t))) / e.error for e, _, t in rows])
        shifts.append([(scaled(own) - scaled(true)) / own.noise for own, true, _ in rows])
    for own in (errors, shifts):
        assert np.sqrt(np.mean(np.square(own), axis=0)) == pytest.approx(1, abs=0.22)


@pytest.mark.parametrize(("spread", "noticed"), [(0.1, False), (1.2, True)])
def test_what_bounding_takes_from_a_long_tail_is_stated_as_noise(spread, noticed):
    shifts, notices = [], 0
    for seed in range(12):
        x, noise = np.random.default_rng(seed).normal(size=(2, 4, 500))
        costs = np.exp(0.5 * (x > 0) + spread * noise)
        frames = [pd.DataFrame({"x": 1 * (a > 0), "y": b}) for a, b in zip(x, costs, strict=True)]
        keys = {"exposure": "x", "outcome": "y", "seed": seed}
        noisy, exact = (feddag.effect(frames, exact=exact, **keys) for exact in (False, True))
        own = noisy.effects[1]
        shifts.append((own.estimate - exact.effects[1].estimate) / own.noise)
        notices += any("has a long tail" in notice for notice in noisy.summary.notices)
    assert np.sqrt(np.mean(np.square(shifts))) < 2 and (notices > 6) is noticed


def test_the_stated_noise_of_the_balance_allows_for_several_rows_a_patient():
    study = Study(patients=400, visits=3)
    results = [feddag.effect(study.frames(seed), seed=seed, **study.keys) for seed in range(8)]
    scores = [each.after / each.noise for result in results for each in result.output.balance]
    assert 0.5 < np.std(scores) < 1.5
