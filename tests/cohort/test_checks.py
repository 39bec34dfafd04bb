"""The check across sites names the mistake, and the lines that it proposes mend it."""

import tomllib

import numpy as np
import pytest

import feddag
from benchmarks.cohort import mistakes
from benchmarks.cohort.hospitals import hospital
from feddag.federation.rounds import Gravity, RunLog

HOSTILE = 'weight"\\ = 1\x7f.x'


def hospitals(sites=3):
    random = np.random.default_rng(3)
    return [hospital(random, 400) for _ in range(sites)]


def coded(cells, code):
    return cells.mask(cells.index % 12 == 0, code)


HARMS = {
    **{name: (m.column, m.kind, m.harm) for name, m in mistakes.MISTAKES.items()},
    "inches": ("height", "unit", lambda x, _: x / 2.54),
    "0 and 1 for 1 and 2": ("sex", "coding", lambda x, _: x - 1),
    "words": ("died", "coding", lambda x, _: x.map({0: "no", 1: "yes"})),
    "two of four levels": ("stage", "swapped", lambda x, _: x.replace({1: 4, 4: 1})),
    "9 in a scale": ("stage", "code", lambda x, _: coded(x, 9)),
    "-1 in a measurement": ("age", "code", lambda x, _: coded(x, -1)),
}


@pytest.mark.parametrize("harm", HARMS)
def test_the_proposed_lines_leave_no_difference(harm):
    (column, kind, change), frames = HARMS[harm], hospitals()
    frames[1][column] = change(frames[1][column], np.random.default_rng(0))
    result = feddag.describe(frames)
    assert [(d.column, d.kind, d.sites) for d in result.differences] == [
        (column, kind, ("site-2",))
    ]
    assert result.summary.notices[0].startswith(f"At 'site-2', column '{column}'")
    mended = feddag.describe(frames, **tomllib.loads("\n".join(result.proposals)))
    assert not mended.differences
    assert column in {row.variable for row in mended.table}


def test_discover_names_a_site_in_pounds_and_any_name_stays_a_name():
    frames = [f[["age", "weight"]].rename(columns={"weight": HOSTILE}) for f in hospitals()]
    frames[0][HOSTILE] *= 2.2046
    assert "another unit" in feddag.discover(frames, form="linear").summary.notices[0]
    (line,) = feddag.describe(frames).proposals
    assert tomllib.loads(line) == {"at": {"site-1": {"columns": {HOSTILE: {"factor": 0.4536}}}}}


def test_of_two_sites_both_are_named():
    frames = hospitals(2)
    frames[1]["weight"] *= 2.2046
    (found,) = feddag.describe(frames).differences
    assert "'site-1'" in found.sentence and found.lines[0].startswith("at.site-2.")


def test_a_code_amid_the_measurements_fahrenheit_and_another_name():
    frames, random = hospitals(), np.random.default_rng(0)
    for frame in frames:
        frame["platelets"] = random.lognormal(6, 0.6, 400).round()
        frame["temp"] = random.normal(37, 0.6, 400).round(1)
    frames[0]["platelets"] = coded(frames[0].platelets, 999)
    frames[1]["temp"] = frames[1].temp * 1.8 + 32
    frames[2] = frames[2].rename(columns={"creatinine": "Creatinin"})
    assert set(feddag.describe(frames).proposals) == {
        "at.site-1.columns.platelets.missing = [999]",
        'at.site-2.derive.temp = "(temp - 32) / 1.8"',
        'at.site-3.columns.creatinine.from = "Creatinin"',
    }


def test_many_columns_of_one_kind_share_a_notice():
    frames = hospitals()
    names = ["height", "weight", "glucose", "cholesterol", "sbp"]
    frames[0][names] *= 10
    notices = [text for text in feddag.describe(frames).summary.notices if "unit" in text]
    assert len(notices) == 1 and all(repr(name) in notices[0] for name in names)


def test_held_notices_come_gravest_first():
    log = RunLog(on_notice=(shown := []).append)
    log.hold()
    for gravity in reversed(Gravity):
        log.notice(gravity.name, gravity)
    assert not shown
    log.release()
    assert shown == log.notices == ["MISTAKE", "LOSS", "REMARK"]


@pytest.mark.trial
def test_nine_in_ten_mistakes_are_named_and_few_sound_runs_get_an_alarm():
    seeds = range(2000, 2020)
    named = [mistakes.outcome(m, seed)[0] for m in mistakes.MISTAKES.values() for seed in seeds]
    assert np.mean(named) >= 0.9
    assert np.mean([bool(mistakes.false_alarms(seed)) for seed in range(2000, 2120)]) <= 0.05
