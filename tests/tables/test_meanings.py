"""Cells and names that exports use, and what a run takes them for."""

import datetime

import numpy as np
import pandas as pd
import pytest

from feddag.errors import InputError
from feddag.federation.interface import Floors
from feddag.site.answering import SiteRun
from feddag.spec.run import parse_spec
from feddag.tables.read import read_table
from tests.tables.cells import agreed

DOSES = (np.arange(24) / 8).tolist()


def frame(cells, name="x"):
    return pd.DataFrame({name: cells, "other": np.arange(len(cells)) / 7})


@pytest.mark.parametrize("marker", ["*", ".a", ".Z", "._"])
@pytest.mark.parametrize("cells", [["0", "1"] * 6, ["no", "yes"] * 6, DOSES])
def test_the_markers_of_tetrad_stata_and_sas_are_missing(marker, cells):
    assert agreed(frame([*map(str, cells), *[marker] * 6]))[0]["x"] == [*cells, *[None] * 6]


def test_padding_with_nul_makes_no_new_label():
    assert agreed(frame(["no", "yes"] * 6 + ["no\0\0"]))[0]["x"][-1] == "no"


def test_one_star_is_a_rating_beside_two():
    assert agreed(frame(["*", "**"] * 6))[0]["x"] == ["*", "**"] * 6


def test_a_word_among_codes_gets_a_notice():
    assert "levels: 'x=nd'" in agreed(frame(["0", "1", "nd"] * 6))[1]
    assert not agreed(frame(["0", "1", "2+"] * 6))[1]


@pytest.mark.parametrize("truths", [[True, False], ["TRUE", "false"]])
def test_true_and_false_are_one_and_zero(truths):
    assert agreed(frame(truths * 6), frame([1, 0] * 6))[0]["x"] == ["1", "0"] * 12
    assert agreed(frame(truths * 6))[0]["x"][:2] == list(map(str, truths))
    assert agreed(frame(truths * 6), x={"levels": [0, 1]})[0]["x"][:2] == ["1", "0"]
    assert agreed(frame(truths * 6), x={"kind": "continuous"})[0]["x"][:2] == [1, 0]


@pytest.mark.parametrize("tick", ["Smoker", "1"])
def test_a_checkbox_gets_a_notice_whose_remedy_works(tick):
    table = frame([tick, "", "NA"] * 6)
    assert f'`levels = ["(blank)", "{tick}"]`' in agreed(table)[1]
    cells, notices = agreed(table, x={"levels": ["(blank)", tick]})
    assert (cells["x"][:3], notices) == ([tick, "(blank)", None], "")


@pytest.mark.parametrize("longest", [0.9, 3])
def test_durations_count_in_days_in_every_format(tmp_path, longest):
    days = np.linspace(-0.25, longest, 24).round(2)
    table = frame(pd.to_timedelta(days, unit="D").round("s").as_unit("us"))
    table.to_csv(tmp_path / "a.csv", index=False)
    table.to_parquet(tmp_path / "a.parquet")
    records = table.astype({"x": "m8[ns]"}).to_records(index=False)
    for source in (table, records, tmp_path / "a.csv", tmp_path / "a.parquet"):
        np.testing.assert_allclose(agreed(source)[0]["x"], days, atol=1e-9)


def test_a_time_of_day_and_a_class_of_durations_are_no_durations():
    clock = frame([f"{hour:02}:00:00" for hour in range(24)]).assign(third=DOSES)
    assert "x" not in agreed(clock)[0]
    assert agreed(clock, x={"kind": "continuous"})[0]["x"][6] == 0.25
    classes = ["1 day", "2 days", "longer"] * 6
    assert agreed(frame(classes))[0]["x"] == classes


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("gender_concept_id", ["8507", "8532"]),
        ("RaceID", ["1", "2", "3"]),
        ("condition_concept_id", [str(201820 + 7 * step) for step in range(14)]),
        ("icd10", ["I210", "I211", "I214"]),
        ("primary diagnosis", ["C01", "C02"]),
        ("loinc_code", ["33914-3", "62238-1"]),
        ("x", ["C10AA01", "C10AA05"]),
        ("x", ["S72.001", "S72.002"]),
    ],
)
def test_clinical_codes_are_levels(name, codes):
    assert agreed(frame(codes * 6, name))[0][name] == codes * 6


@pytest.mark.parametrize(
    ("name", "first", "kept"),
    [
        ("age_at_index_date", 40, True),
        ("DaysSinceIndexDate", 2, True),
        ("platelets_on_admission_date", 150_000, True),
        ("transfer_to_icu_date", 45_000, False),
        ("transfer_to_icu_date", 20240101, False),
        ("index_date", 40, False),
    ],
)
def test_a_measurement_may_mention_a_date(name, first, kept):
    table = frame(first + np.arange(24) // 2, name).assign(third=DOSES)
    assert (name in agreed(table)[0]) == kept


def test_a_repeated_name_stops_only_a_run_that_uses_it():
    table = frame(DOSES).assign(a="Complete", b="Unverified", c=DOSES)
    table.columns = ["x", "other", "Complete?", "Complete?", "X"]
    with pytest.raises(InputError, match=r"repeats 'Complete\?', in columns 3 and 4"):
        agreed(table)
    assert agreed(table, exclude=["complete?"])[0]["x"] == DOSES


def test_row_hashes_are_those_that_sites_stored_with_release_0_2_0():
    cells = ["*", ".a", "NA", "True", "1", datetime.timedelta(hours=4), datetime.timedelta(2)]
    hashes = read_table(frame(cells)).row_hashes() % 10**6
    assert hashes.tolist() == [141275, 253543, 267310, 631382, 676974, 967740, 203823]


def test_a_label_that_stands_for_a_number_is_counted_over_subjects():
    table = frame(["1 day", "2 days"] * 12).assign(subject=np.arange(24) // 2)
    spec = parse_spec({"subject_column": "subject"})
    described = SiteRun("a", read_table(table), spec, Floors(), bytes(32)).describe()
    assert described.columns[0].labels == ("1", "2")
