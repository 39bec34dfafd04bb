"""Floors count the consortium's patients, and a rare level is merged, never made missing."""

import numpy as np
import pandas as pd
import pytest

import feddag
from feddag.cohort.levels import OTHER
from tests.sites import Hub
from tests.studies import skeleton, study_of

ROWS = 120
FLAG, WARDS, GRADES = [0, 1], ["east", "east", "north", "north", "west"], [1, 1, 1, 2, 3]
PAIN = {"kind": "ordinal", "levels": ["absent", "mild", "moderate", "severe"]}


def sites(common, *rare):
    """Column `x` repeats the `common` labels, after each site's `rare` ones, which raise `y`."""
    random, frames = np.random.default_rng(0), []
    for own in rare:
        x = [*own, *(common * ROWS)[: ROWS - len(own)]]
        y, z = random.normal(size=(2, ROWS))
        frames.append(pd.DataFrame({"x": x, "y": y + 3 * (np.arange(ROWS) < len(own)), "z": z}))
    return frames


def column(result, name="x"):
    return next(each for each in result.summary.columns if each.name == name)


def notices(result):
    return " ".join(result.summary.notices)


def coded_as(frames, **keys):
    """For each label of `x`, the levels that the sites give it."""
    study, found = study_of(frames, **keys), {}
    at = study.layout.names.index("x")
    for frame, site in zip(frames, study.federation.link.sites, strict=True):
        codes = study.layout.values(site.data(study.consortium))[at]
        assert not np.isnan(codes).any()
        found |= dict(
            zip(frame.x, np.take(study.layout.variables[at].levels, codes.astype(int)), strict=True)
        )
    return found


@pytest.mark.parametrize(
    ("frames", "declared", "level", "patients"),
    [
        (sites(["no"], ["yes"] * 14, ["yes"], []), {}, "yes", 15),
        (sites([0], *[[1] * 4] * 8), {}, "1", 32),
        (sites([1], *[[0] * 4] * 8), {}, "0", 32),
        (sites([False], *[[True] * 4] * 8), {}, "True", 32),
        (sites(["FALSE"], *[["TRUE"] * 4] * 8), {}, "TRUE", 32),
        (sites(["no"], *[["yes"] * 4] * 8), {"levels": ["no", "yes"]}, "yes", 32),
        (sites(["no"], *[["yes"] * 4] * 8), {}, OTHER, 32),
        (sites(["east"], ["icu"] * 15), {}, "icu", 15),
    ],
)
def test_a_rare_level_counts_the_consortium_s_patients(frames, declared, level, patients):
    result = feddag.discover(frames, columns={"x": declared})
    found = column(result)
    assert (found.kind, sum(found.levels.values())) == ("binary", ROWS * len(frames))
    assert found.levels[level] == pytest.approx(patients, abs=9)
    assert skeleton(result) == {frozenset("xy")}
    assert ("does not name a label" in notices(result)) == (level == OTHER)


@pytest.mark.parametrize(
    ("common", "label", "declared", "level"),
    [
        (GRADES, 4, {}, "3"),
        ([0, 0, 25, 50], 75, {}, "50"),
        ([2, 3, 3], 1, {}, "2"),
        (["mild", "moderate", "absent", "absent"], "severe", PAIN, "moderate"),
        (["absent", "absent", "moderate", "severe"], "mild", PAIN, "moderate"),
        (WARDS, "icu", {}, OTHER),
        ([0, 0, 1], 9, {}, "0"),
        (GRADES, 99, {}, "1"),
    ],
)
def test_a_level_of_one_site_is_merged_with_a_notice(common, label, declared, level):
    frames = sites(common, [label] * 30, [], [])
    result = feddag.discover(frames, columns={"x": declared})
    assert f"x={label} into {level}" in notices(result)
    assert str(label) not in column(result).levels
    assert column(result).rows == sum(column(result).levels.values()) == 3 * ROWS
    assert coded_as(frames, columns={"x": declared})[label] == level


@pytest.mark.parametrize(
    ("common", "label", "level"),
    [
        ([0, 0, 1], 9, "0"),
        (GRADES, 4, "3"),
        ([*GRADES, "unsure"], 0, "1"),
        (["a", "a", "b"], "c", "a"),
    ],
)
def test_a_few_labels_that_no_site_may_name_make_no_level(common, label, level):
    expected = {each: str(each) for each in common} | {label: level}
    assert coded_as(sites(common, [label] * 2, [label], [label])) == expected


def test_no_noise_merges_a_level_that_a_site_names_and_another_holds():
    frames = sites(["live", "live", "stillborn"], ["lost"] * 5, ["lost"], [])
    for seed in range(10):
        assert "lost" in study_of(frames, seed=seed).column("x").levels


@pytest.mark.parametrize(
    ("rare", "name"), [(["lost"] * 5, "live or lost"), (["lost"], f"live or {OTHER}")]
)
def test_no_patient_goes_under_the_name_of_another_level(rare, name):
    frames = sites(["live", "live", "stillborn"], rare, [], [])
    result = feddag.discover(frames, exact=True)
    assert f"x from {name} to stillborn" in " ".join(result.summary.assumptions)
    assert f"{name}: " in result.files()["report.html"].decode()
    assert name in {row.level for row in feddag.describe(frames, exact=True).table}
    effect = feddag.effect(frames, exposure="x", outcome="y", exact=True).effects[0]
    assert effect.contrast == f"stillborn vs {name}"


def test_rare_levels_of_several_sites_are_modelled_together():
    frames = sites(["a", "b"], ["c", "d", "e"] * 2, ["c", "d", "e"] * 2, ["e"])
    found = coded_as(frames, columns={"x": {"levels": list("abcde")}}, exact=True)
    assert found == {"a": "a", "b": "b"} | dict.fromkeys("cde", OTHER)


@pytest.mark.parametrize(
    ("frames", "rows", "reason"),
    [
        (sites([0], [1] * 30, [], []), 3 * ROWS, "needs two values"),
        (sites([], *([f"{n}a", f"{n}b"] * 60 for n in "xyz")), 3 * ROWS, "needs two values"),
        (sites([np.nan], np.arange(ROWS) ** 0.5, [], []), ROWS, "fewer than 2 sites have"),
        (sites([np.nan], *[[0.1, 2.7, 1.3]] * 3), 9, "5 values or more, not all equal"),
        (sites([7.5], [], [], []), 3 * ROWS, "constant"),
    ],
)
def test_a_column_that_is_not_modelled_shows_its_rows(frames, rows, reason):
    result = feddag.discover(frames)
    assert [each.examined for each in result.summary.columns] == [False, True, True]
    assert column(result).rows == pytest.approx(rows, abs=9 * bool(rows % ROWS))
    assert "No edges were sought for 'x'" in notices(result)
    assert reason in notices(result)


def test_a_rare_event_of_a_time_needs_no_declaration():
    frames = [frame.assign(y=np.exp(-frame.y)) for frame in sites([0], *[[1] * 4] * 8)]
    result = feddag.discover(frames, columns={"y": {"kind": "time-to-event", "event": "x"}})
    assert column(result, "y").examined


@pytest.mark.parametrize(("subjects", "examined"), [(1, False), (5, True)])
def test_the_rows_of_a_subject_count_once(subjects, examined):
    visits = {"patient": np.arange(ROWS) // 6, "visit": np.arange(ROWS) % 6}
    frames = [frame.assign(**visits) for frame in sites([0], *[[1] * 6 * subjects] * 3)]
    keys = {"subject_column": "patient", "time_column": "visit", "baselines": "keep"}
    assert column(feddag.discover(frames, exact=True, **keys)).examined == examined


@pytest.mark.parametrize(("second", "levels"), [(19, 2), (20, 3)])
def test_a_raised_floor_holds_at_each_of_two_sites(second, levels, tmp_path):
    frames = sites(["a", "a", "b"], ["c"] * 40 + ["d"], ["c"] * second, ["c"] * 19)
    hub = Hub(tmp_path, dict(zip("pqr", frames, strict=True)))
    hub.sites["r"].set_policy(**{"min-count": 20})
    study = hub.study()
    assert list(study.columns[0].levels) == list("abc"[:levels])
    assert (study.layout.observed == 1).all()
    assert ("x=c into a" in " ".join(study.log.notices)) == (second < 20)


def read(folder, names, left_out=None):
    paths = sorted(path for path in folder.glob("*.csv") if path.stem != left_out)
    return [pd.read_csv(path)[names] for path in paths]


def test_hypertension_is_modelled(shared_data):
    frames = read(shared_data / "periodontal", ["Hypertension", "Age", "Preg.ended...37.wk"])
    found = column(feddag.discover(frames), "Hypertension")
    assert found.levels["Y"] == pytest.approx(25, abs=9)


@pytest.mark.parametrize("declared", [{}, {"kind": "ordinal", "levels": [1, 2, 3]}])
def test_tumours_of_grade_1_are_not_missing(declared, shared_data):
    frames = read(shared_data / "breast-cancer", ["grade", "age", "nodes"])
    result = feddag.discover(frames, columns={"grade": declared})
    grades, found = pd.concat(frames).grade, column(result, "grade")
    assert found.rows == len(grades)
    assert found.levels == pytest.approx({"2": sum(grades < 3), "3": sum(grades == 3)}, abs=12)
    assert "grade=1 into 2" in notices(result)


@pytest.mark.parametrize("left_out", ["Case", "IU", "UK", "UM"])
def test_the_indomethacin_trial_keeps_its_outcome_without_any_one_site(left_out, shared_data):
    frames = read(shared_data / "indomethacin", ["outcome", "rx", "age"], left_out)
    events = sum(pd.concat(frames).outcome == "1_yes")
    assert column(feddag.discover(frames), "outcome").levels["1_yes"] == pytest.approx(
        events, abs=9
    )
