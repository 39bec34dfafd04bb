"""Data that support no number get a verdict, and questions that make no sense get an error."""

import numpy as np
import pytest

import feddag
from benchmarks.effects.studies import Study
from feddag import InputError
from feddag.analyses.effect.output import Effect

BINARY = Study("binary", patients=800)
both = pytest.mark.parametrize("exact", [False, True])


def faults(result):
    return {effect.method: effect.fault for effect in result.effects}


def changed(study=BINARY, **columns):
    random = np.random.default_rng(0)
    return [
        f.assign(**{k: make(f, random) for k, make in columns.items()}) for f in study.frames(0)
    ]


def said(result, words):
    return any(words in notice for notice in result.summary.notices)


@both
@pytest.mark.parametrize(
    ("study", "event"), [(BINARY, "y"), (Study("count"), "y"), (Study("time-to-event"), "seen")]
)
def test_an_arm_without_events_is_separation(study, event, exact):
    frames = changed(study, **{event: lambda f, _: f[event] * (1 - f.x)})
    result = feddag.effect(frames, exact=exact, **study.keys)
    assert set(faults(result).values()) == {"separation"}
    assert {(e.estimate, e.low, e.high, e.p) for e in result.effects} == {(None,) * 4}
    assert "cannot be estimated" in result.verdict and not result.output.e_values
    assert said(result, "cannot be told from none") is not exact
    assert b"nan" not in result.files()["effects.csv"]


@pytest.mark.parametrize(("events", "studies", "given"), [(0, 30, {0, 1}), (8, 10, {9, 10})])
def test_noise_seldom_makes_events_of_none_or_hides_a_few(events, studies, given):
    results = []
    for seed in range(studies):
        frames = [
            f.assign(y=f.y.mask((f.x == 1) & ((f.x * f.y).cumsum() > events / 4), 0))
            for f in BINARY.frames(seed)
        ]
        results.append(feddag.effect(frames, exposure="x", outcome="y", seed=seed))
    assert sum(not faults(result)["regression"] for result in results) in given


def test_noise_does_not_make_the_propensity_of_a_rare_exposure_run_off(monkeypatch):
    study = Study("binary", "rare", 560)
    frames, keys = study.frames(5013), study.keys | {"seed": 5013}
    assert feddag.effect(frames, **keys).output.overlap.lacking < 0.1
    # With all curves, noise takes the whole information of one, and its step would overflow.
    monkeypatch.setattr("feddag.analyses.effect.plan.PATIENTS_PER_COLUMN", 0.1)
    assert not faults(feddag.effect(frames, **keys))["crude"]


def test_the_slowest_fit_with_several_rows_a_patient_takes_twelve_rounds():
    study = Study("binary", patients=300, visits=2)
    frames = changed(study, y=lambda f, _: f.y * (1 - f.x))
    frames[0].loc[:3, "patient"] = np.nan
    result = feddag.effect(frames, exact=True, **study.keys)
    assert result.summary.rounds == 12 and said(result, "Of 600 rows, 596 of 300 subjects")


@both
def test_a_covariate_that_decides_the_outcome_gives_no_number(exact):
    result = feddag.effect(changed(y=lambda f, _: 1 * (f.age > 62)), exact=exact, **BINARY.keys)
    assert not faults(result)["crude"]
    assert {faults(result)[m] for m in ("regression", "doubly-robust")} <= {
        "separation",
        "not-converged",
    }


@both
def test_a_rare_level_without_events_does_no_harm(exact):
    frames = changed(ward=lambda f, _: f.ward.where((f.index > 12) | (f.y == 1), "annex"))
    assert not any(faults(feddag.effect(frames, exact=exact, **BINARY.keys)).values())


@both
@pytest.mark.parametrize("exposure", [lambda f, _: 1 * (f.age > 62), lambda f, _: f.smoker])
def test_an_exposure_that_covariates_decide_has_no_overlap(exposure, exact):
    for study in (BINARY, Study()):
        result = feddag.effect(changed(study, x=exposure), exact=exact, **study.keys)
        assert faults(result) == {"crude": None} | dict.fromkeys(
            ("regression", "doubly-robust"), "no-overlap"
        )
        assert "no overlap" in result.verdict


def test_poor_overlap_withholds_the_weighted_estimate_and_qualifies_the_other():
    frames = changed(
        x=lambda f, random: 1 * ((f.age - 62) / 3.5 + random.logistic(size=len(f)) > 0)
    )
    result = feddag.effect(frames, **BINARY.keys)
    assert faults(result) == {"crude": None, "regression": None, "doubly-robust": "poor-overlap"}
    assert "in doubt, since overlap is poor" in result.verdict


def test_a_fit_that_runs_out_of_rounds_gives_no_number(monkeypatch):
    monkeypatch.setattr("feddag.models.newton.MOST_ROUNDS", 1)
    result = feddag.effect(changed(x=lambda f, _: f.index % 2), exact=True, **BINARY.keys)
    assert faults(result)["regression"] == faults(result)["doubly-robust"] == "not-converged"


def test_an_exposure_that_varies_at_one_site_alone_is_that_sites_own_estimate():
    frames = [f.assign(x=at % 2) if at else f for at, f in enumerate(BINARY.frames(0))]
    result = feddag.effect(frames, **BINARY.keys)
    assert set(faults(result).values()) == {"no-overlap"}
    assert "regressions" not in {row.phase for row in result.rounds}


def test_no_site_drops_out_unsaid():
    frames = BINARY.frames(0)
    frames[0], frames[1] = frames[0].drop(columns="crp"), frames[1].assign(x=0)
    result = feddag.effect(frames, exact=True, **BINARY.keys)
    assert said(result, "leave out 'site-1', which lacks 'crp'") and said(
        result, "Only 2 of 4 sites"
    )
    assert [e.patients for e in result.effects[:3]] == [800, 680, 480]


def test_a_small_group_gets_no_number_and_spoils_no_other():
    frames = changed(rare=lambda f, _: np.where(f.index < 4, "all", "rest"))
    keys = BINARY.keys | {"columns": {"rare": {"levels": ["all", "rest"]}}}
    result = feddag.effect(frames, exact=True, by="rare", **keys)
    given = {(e.group, e.method): e.estimate is not None for e in result.effects}
    assert given["all", "regression"] and given["rest", "doubly-robust"]
    assert not given["rare = all", "regression"] and said(result, "in the group 'rare = all'")


def test_a_covariate_that_cannot_be_modelled_is_named():
    result = feddag.effect(changed(crp=lambda f, _: 1.0), **BINARY.keys)
    assert "crp" not in result.output.adjusted and said(result, "could not be modelled: 'crp'")
    assert "crp" not in result.verdict  # a constant confounds nothing


def test_the_verdict_names_a_covariate_that_only_one_site_holds():
    first, *others = BINARY.frames(0)
    result = feddag.effect([first, *(f.drop(columns="crp") for f in others)], **BINARY.keys)
    assert result.verdict.endswith("but it could not be adjusted for 'crp'.")


def test_patients_in_no_group_are_noticed():
    gappy = changed(smoker=lambda f, _: f.smoker.where(f.index % 3 > 0))
    for frames, expected in ((gappy, True), (BINARY.frames(0), False)):
        result = feddag.effect(frames, exposure="x", outcome="y", by="smoker")
        assert said(result, "no value of 'smoker' are in no group") is expected


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"outcome": None}, "key 'outcome': an effect needs an outcome"),
        ({"exposure": "smoke"}, "no variable 'smoke'. Did you mean 'smoker'"),
        ({"exposure": "Y"}, "the same column"),
        ({"outcome": "ward", "adjust": []}, "`map` to make two levels of them.$"),
        ({"adjust": ["age", "y"]}, "which is the outcome"),
        ({"by": "age"}, "groups need a discrete column"),
        ({"exclude": ["age"]}, "'age', which the run leaves out"),
        ({"exclude": ["x"]}, "'x', which the run leaves out"),
        ({"columns": {"crp": {"kind": "time-to-event", "event": "smoker"}}}, "only the outcome"),
        ({"epsilon": 1}, "'epsilon' go only with analysis 'discover'"),
        ({"dag": [["x", "y"]], "dag_path": "a"}, "one of 'dag' and 'dag-path'"),
        ({"dag_path": "nowhere.txt"}, "nowhere.txt"),
    ],
)
def test_a_bad_question_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        feddag.effect(BINARY.frames(0), **BINARY.keys | keys)


def test_a_level_that_took_in_another_is_named_for_both():
    frames = changed(dose=lambda f, random: 10 * random.integers(3, size=len(f)))
    frames[0].loc[:59, "dose"] = 30
    keys = {"outcome": "y", "exact": True}
    result = feddag.effect(frames, exposure="dose", **keys)
    assert {e.contrast for e in result.effects} == {"10 vs 0", "20 or 30 vs 0"}
    result = feddag.effect(frames, exposure="x", by="dose", **keys)
    assert {e.group for e in result.effects} == {"all", "0", "10", "20 or 30"}
    frames = [f.assign(dose=f.dose.replace(0, 10)) for f in frames]
    result = feddag.effect(frames, exposure="x", outcome="dose", exact=True)
    assert result.output.event == "dose = 20 or 30"


def test_a_column_that_is_not_used_takes_no_weight_from_the_exposed_cases():
    """In each further column, one exposed patient with the event lies far out."""

    def spike(number):
        def make(frame, random):
            cases = np.flatnonzero(frame.x * frame.y)
            return random.normal(size=len(frame)) + 9 * (frame.index == cases[number % len(cases)])

        return make

    frames = changed(**{f"lab{k}": spike(k) for k in range(20)})
    noisy, exact = (feddag.effect(frames, exact=x, **BINARY.keys).effects[1] for x in (False, True))
    assert abs(np.log(noisy.estimate / exact.estimate)) < 3 * noisy.noise


@pytest.mark.parametrize(
    ("figures", "written"),
    [
        ((0.4981, 0.3024, 0.8229), "0.498 (0.302 to 0.823)"),
        ((1.0097, 1.0068, 1.0126), "1.010 (1.007 to 1.013)"),
        ((1.21, 1.002, 1.46), "1.210 (1.002 to 1.460)"),
        ((0.99997, 0.99996, 0.99998), "0.99997 (0.99996 to 0.99998)"),
        ((1234.4, 99.96, 15000.2), "1,234 (100 to 15,000)"),
    ],
)
def test_an_interval_has_the_digits_that_tell_it_from_no_effect(figures, written):
    named = dict(zip(("estimate", "low", "high"), figures, strict=True))
    about = {"group": "all", "contrast": "per unit", "patients": 100}
    assert Effect(measure="odds-ratio", method="crude", **about, **named).interval == written
