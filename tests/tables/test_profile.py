import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from feddag.errors import InputError
from feddag.tables.columns import ColumnSpec
from feddag.tables.profile import profile
from feddag.tables.read import read_table

RNG = np.random.default_rng(0)


def seen(cells, name="x", **declared):
    table = read_table(pd.DataFrame({name: cells, "other": 0}))
    column, _ = profile(table, {name.upper(): ColumnSpec(**declared)}, ())
    return column.look, column.labels


@pytest.mark.parametrize(("scale", "origin"), [(1, 0), (0.37, 0), (-1e-6, 3), (1e5, 1e9)])
def test_the_look_ignores_units(scale, origin):
    rng = np.random.default_rng(1)
    assert seen(rng.integers(4, size=200) * scale + origin)[0] == "codes"
    assert seen(rng.poisson(9, size=200) * scale + origin) == ("continuous", ())


@pytest.mark.parametrize(
    ("rows", "look"),
    [
        ([99, 178, 160, 96, 43, 16, 5, 1], "continuous"),
        ([40, 44, 38, 41, 35, 2], "codes"),
        ([400, 30, 120, 20, 60, 3], "codes"),
    ],
)
def test_a_count_tails_off_and_codes_with_a_rare_one_do_not(rows, look):
    assert seen(np.repeat(np.arange(len(rows)), rows))[0] == look


def test_measurements_at_small_sites_are_neither_codes_nor_identifiers():
    rng = np.random.default_rng(2)
    for _ in range(100):
        assert seen(rng.normal(55, 9, 20).round()) in {("continuous", ()), ("unclear", ())}
        assert seen(rng.normal(240, 50, 40).round()) == ("continuous", ())


@pytest.mark.parametrize(
    ("name", "cells", "look"),
    [
        ("x", RNG.permutation(200) + 5000, "identifier"),
        ("x", RNG.permutation(6000)[:600], "identifier"),
        ("PatientID", [17, 4031, 88] * 20, "identifier"),
        ("mrn", RNG.integers(10**9, size=50), "identifier"),
        ("x", ["P001", "P002", "P007"] * 20, "identifier"),
        ("x", [f"S{i}" for i in range(30)] * 20, "identifier"),
        ("Last name", ["Ash", "Birch"] * 20, "identifier"),
        ("x", ["no pain"] * 20 + [f"pain for {i} days" for i in range(20)], "text"),
        ("x", ["03/04/2024", "05/04/2024"] * 20, "date"),
        ("visit_date", [20240101, 20240102] * 20, "date"),
    ],
)
def test_private_values_stay_at_the_site_whatever_is_declared(name, cells, look):
    assert seen(cells, name) == (look, ())
    if look != "text":
        assert seen(cells, name, kind="categorical") == (look, ())
        assert seen(cells, name, levels=["a"]) == ("labels", ())


def test_names_that_only_resemble_an_identifiers():
    assert seen([0, 1] * 9, "patient") == ("codes", ("0", "1"))
    assert seen([1, 2] * 9, "COVID") == ("codes", ("1", "2"))
    assert seen(["T1", "T2", "T3"] * 9) == ("labels", ("T1", "T2", "T3"))
    assert seen(np.arange(50), kind="continuous") == ("continuous", ())


def test_only_common_labels_are_named_in_an_order_that_says_nothing():
    cells = ["zoster"] * 30 + ["Acne"] * 3 + [" acne", "ACNE"] + ["kuru"] * 4
    assert seen(cells) == ("labels", ("Acne", "zoster"))


@pytest.mark.parametrize(
    ("cells", "declared", "labels"),
    [
        (["None", "Mild", "NA"], {}, ("Mild", "None")),
        (["+", "-", "?"], {}, ("+", "-")),
        (["EU", "AS", "NA"], {}, ("AS", "EU", "NA")),
        (["Mild", "NA"], {"levels": ["Mild", "NA"]}, ("Mild", "NA")),
        (["0", "1", "None"], {}, ("0", "1")),
        (["0", "1", "2+"], {}, ("0", "1", "2+")),
        (["0", "1", "9", "Refused"], {"missing": ["9.0", "refused"]}, ("0", "1")),
    ],
)
def test_a_marker_is_told_from_a_label(cells, declared, labels):
    assert seen(cells * 6, **declared)[1] == labels


def test_text_among_numbers_is_refused_unless_declared_or_excluded():
    cells = [*np.linspace(1, 2, 40), *["<0.5"] * 9]
    with pytest.raises(InputError, match=r"row 41, column 'x': '<0\.5' is text"):
        seen(cells)
    assert seen(cells, missing=["<0.5"]) == ("continuous", ())
    assert profile(read_table(pd.DataFrame({"x": cells})), {}, [" X"])[0].look == "excluded"


@pytest.mark.parametrize("spelling", ["{} kg", "{}%", "${}", "USD {}", "$4300{}", "{} mmol/L"])
def test_numbers_with_units_are_not_taken_for_text(spelling):
    with pytest.raises(InputError, match="text in a column of numbers"):
        seen([spelling.format(number + 0.5) for number in range(30)])


def test_too_many_levels():
    with pytest.raises(InputError, match="more than 100 levels"):
        seen(np.arange(600) % 101, kind="categorical")


@pytest.mark.parametrize(
    "declared",
    [
        {"levels": [1, "1.0"]},
        {"levels": ["a"], "missing": ["A"]},
        {"levels": [""]},
        {"kind": "binary", "levels": [1, 2, 3]},
        {"kind": "continuous", "levels": [1, 2]},
        {"kind": "ordinal", "bounds": [0, 1]},
        {"bounds": [1, 1]},
        {"bounds": [0, float("inf")]},
        {"level": [1]},
    ],
)
def test_a_contradictory_declaration_is_refused(declared):
    with pytest.raises(ValidationError):
        ColumnSpec(**declared)
