import numpy as np
import pandas as pd
import pytest

from feddag.site.holdings import Holdings
from feddag.site.policy import Policy
from feddag.site.refresh import Refresh
from feddag.spec.run import RunSpec
from feddag.tables.split import read_sites
from tests.sites import patients

HOSPITALS = ["cleveland", "hungarian", "switzerland", "va"]


def held(frame):
    return Holdings(Policy(), read_sites([frame.reset_index(drop=True)])[0])


def few(now, then, **keys):
    return Refresh(held(now), RunSpec(**keys), held(then).print).few_patients()


def flags(rows, columns, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).integers(0, 2, (rows, columns))).add_prefix("f")


def shuffled(frame):
    return frame.sample(frac=1, random_state=1)


@pytest.fixture(params=HOSPITALS)
def heart(request, shared_data):
    return pd.read_csv(shared_data / "heart-disease" / f"{request.param}.csv")


@pytest.mark.parametrize("rows", [1, 7, 19, 20, 30])
def test_a_rolling_window_of_real_patients_is_counted_exactly(heart, rows):
    now, expected = shuffled(heart[rows:]), rows if rows < 20 else None
    assert few(now, heart[:-rows]) == expected
    assert few(now.assign(new=np.sqrt(np.arange(len(now)))), heart[:-rows]) == expected


REWRITTEN = {
    "a new unit": lambda f: f.eval("thalach = thalach / 60"),
    "two new units": lambda f: f.eval("thalach = thalach / 60").eval("age = age * 12"),
    "a column fewer": lambda f: f.drop(columns="thalach"),
    "a renamed column": lambda f: f.rename(columns={"thalach": "pulse"}),
    "a column edited in 40 rows": lambda f: f.assign(age=f["age"] + (np.arange(len(f)) < 40) / 2),
}


@pytest.mark.parametrize("change", REWRITTEN)
def test_a_rewritten_column_neither_hides_a_few_patients_nor_stands_for_them(heart, change):
    rewrite = REWRITTEN[change]
    assert few(rewrite(heart), heart) is None
    assert few(rewrite(heart), heart[:-1]) == 1
    assert few(rewrite(heart), heart[:-10]) == 10
    assert few(rewrite(heart[1:]), heart[:-1]) == 1


def test_a_new_unit_does_not_hide_one_more_patient_among_coarse_columns():
    table = flags(201, 6).assign(dose=patients(201, 0)["dose"])
    assert few(table.eval("dose = dose * 1000"), table[:-1]) == 1


TABLES = {
    "continuous": lambda rows: patients(rows, 0),
    "one fine column": lambda rows: flags(rows, 8).assign(dose=patients(rows, 0)["dose"]),
    "coarse": lambda rows: flags(rows, 6).assign(decade=patients(rows, 0)["age"] // 10),
    "four flags": lambda rows: flags(rows, 4),
}


@pytest.mark.parametrize("kind", TABLES)
def test_no_month_of_a_rolling_window_is_near_any_earlier_one_in_four_years(kind):
    table, spec = TABLES[kind](1700), RunSpec()
    months = [held(table[30 * month : 30 * month + 200 + month % 3]) for month in range(48)]
    counts = {
        Refresh(now, spec, then.print).few_patients()
        for month, now in enumerate(months)
        for then in months[:month]
    }
    assert counts == {None}


def test_equal_rows_do_not_hide_a_few_patients():
    table = flags(220, 4)
    assert few(table[:205], table[:200]) == 5
    assert few(table[12:212], table[:200]) == 12
    assert few(table[12:212][::-1], table[:200][::-1]) == 12
    assert few(shuffled(table[:203]), table[:200]) == 3


def test_moving_rows_to_the_end_is_no_rolling_window():
    table = patients(201, 0)
    assert few(pd.concat([table[30:200], table[:30], table[200:]]), table[:200]) == 1


def test_subjects_are_counted_however_many_rows_they_have():
    table = patients(900, 0).assign(who=np.arange(900) // 10, visit=np.arange(900) % 10)
    keys = {"subject_column": "who", "time_column": "visit"}
    first = table.query("who < 60 and visit < 9")
    assert few(table.query("who < 60 and (visit < 9 or who < 20)"), first, **keys) is None
    assert few(table.query("who < 60 and (visit < 9 or who < 19)"), first, **keys) == 19
    assert few(table.query("30 <= who < 90 and visit < 9"), first, **keys) is None
    fewer = first.query("who >= 5")
    assert few(fewer, first, **keys) == 5
    assert few(fewer.eval("who = who + 1000"), first, **keys) == 5
