import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feddag.errors import InputError
from feddag.spec.time import TimeKeys
from feddag.tables.read import read_table
from feddag.tables.series import split_subjects, with_lags


def lagged(frame, **keys):
    keys = TimeKeys(**{"subject_column": "id", "time_column": "t", "lags": 1} | keys)
    return with_lags(read_table(pd.DataFrame(frame)), keys)


def windows(series):
    return sorted(zip(*(column.numbers.tolist() for column in series.data), strict=True))


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=2, unique=True),
    st.integers(1, 3),
)
def test_a_lag_never_crosses_a_subject_or_a_gap(visits, lags):
    frame = pd.DataFrame(visits, columns=["id", "t"]).assign(x=lambda f: 100.0 * f.id + f.t)
    expected = [
        tuple(100.0 * subject + time - lag for lag in range(lags + 1))
        for subject, time in sorted(visits)
        if all((subject, time - lag) in visits for lag in range(lags + 1))
    ]
    series = lagged(frame, lags=lags, time_step=1)
    assert series.columns == ("x", *(f"x@-{lag}" for lag in range(1, lags + 1)))
    assert windows(series) == expected


def test_months_are_one_step_though_their_lengths_differ():
    dates = ["2024-03-01", "2024-01-01", "2024-02-01", "2024-05-01", "2024-06-01"]
    series = lagged({"id": "ann", "t": dates, "x": [3.0, 1, 2, 5, 6]})
    assert windows(series) == [(2, 1), (3, 2), (6, 5)]


def test_the_step_is_the_short_interval_even_where_most_visits_are_missed():
    times = np.cumsum([7, 14, 14, 7, 14, 14, 14, 7, 14])
    assert lagged({"id": 1, "t": times, "x": times}).step == 7


def test_a_declared_step_reaches_past_rows_between():
    series = lagged({"id": 1, "t": range(9), "x": range(9)}, time_step=7)
    assert windows(series) == [(7, 0), (8, 1)]


def test_without_times_each_subjects_rows_follow_the_file():
    series = lagged({"id": list("abab"), "x": [1.0, 10, 2, 20]}, time_column=None)
    assert windows(series) == [(2, 1), (20, 10)]


def test_rows_without_a_subject_or_a_time_are_not_linked():
    frame = {"id": [1, 1, None, None, 2, 2], "t": [0, 1, 0, 1, 0, None], "x": range(6)}
    assert windows(lagged(frame)) == [(1, 0)]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ({"id": 1, "t": [0, 1, 1], "x": 0}, "two rows at one time"),
        ({"id": 1, "t": [0, 1], "x": 0, "x@-1": 0}, "has the name of a lag"),
        ({"id": 1, "time": [0, 1], "x": 0}, "no column 't'"),
    ],
)
def test_bad_tables_are_refused(frame, message):
    with pytest.raises(InputError, match=message):
        lagged(frame)


def cohort():
    subjects, times = np.divmod(np.arange(60), 5)
    return pd.DataFrame({"id": subjects, "t": times, "x": np.random.default_rng(0).random(60)})


def test_hashes_for_folds_are_one_per_subject_whatever_it_is_called():
    series = lagged(cohort())
    renamed = lagged(cohort().assign(id=lambda f: "p" + (50 - f.id).astype(str)))
    assert len(set(zip(series.subjects, series.unit_free_hashes(), strict=True))) == 12
    assert len(set(series.unit_free_hashes())) == 12
    assert set(series.unit_free_hashes()) == set(renamed.unit_free_hashes())


def test_splitting_one_file_keeps_subjects_whole():
    parts = split_subjects(read_table(cohort()), TimeKeys(subject_column="id"), 3, "equal", 0)
    members = [set(part.column("id").numbers) for part in parts]
    assert [part.rows for part in parts] == [20] * 3
    assert [len(each) for each in members] == [4] * 3
    assert len(set.union(*members)) == 12
