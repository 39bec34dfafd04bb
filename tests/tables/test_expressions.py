"""Conditions and formulas are parsed into data, and mean what Python and pandas make of them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feddag.tables.condition import parse_conditions
from feddag.tables.formula import Formula
from feddag.tables.read import read_table
from feddag.tables.tokens import spelt

CELLS = {"a": np.array([0.5, 2.0, 7.0]), "b": np.array([3.0, 1.5, 0.25])}
FORMULAS = st.recursive(
    st.sampled_from(["a", "b", "2.0", "0.5", "1e1"]),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from([" + ", "-", "*", " / ", "**"]), inner).map("".join),
        st.tuples(st.sampled_from(["", "-", "log", "sqrt", "abs"]), inner).map(
            "{0[0]}({0[1]})".format
        ),
        inner.map("-{}".format),
    ),
    max_leaves=6,
)


@given(FORMULAS)
def test_a_formula_has_pythons_precedence(source):
    source = f"a + {source}"
    found = Formula.parse(source).values(CELLS)
    with np.errstate(all="ignore"):
        expected = eval(source, {"log": np.log, "sqrt": np.sqrt, "abs": abs}, CELLS)
    known = ~np.isnan(found)
    assert np.allclose(found[known], expected[known])


def test_what_is_missing_or_undefined_at_any_step_stays_missing():
    cells = {"a": np.array([np.nan, 0.0, 4.0])}
    assert np.array_equal(Formula.parse("a ** 0").values(cells), [np.nan, 1, 1], equal_nan=True)
    found = Formula.parse("1 / (1 / a)").values(cells)
    assert np.array_equal(found, [np.nan, np.nan, 4], equal_nan=True)
    assert np.isnan(Formula.parse("a * 9 ** 9 ** 9 ** 9").values(cells)).all()


@pytest.mark.parametrize("name", ["Preg.ended...37.wk", "body weight", "3022304", "Größe", "in"])
def test_any_column_can_be_named(name):
    assert Formula.parse(f"2 * {spelt(name)}").columns == (name,)
    assert parse_conditions(f"{spelt(name)} > 1")[0].column == name


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("__import__('os').getcwd()", "the functions are log, sqrt and abs"),
        ("a if b else 1", "expected one of"),
        ("a[0]", "expected one of"),
        ("a; b", "cannot read"),
        ("1 + 2", "names no column"),
        ("a * 1e999", "too large"),
        ("(" * 30 + "a" + ")" * 30, "nested at most 20"),
        ("-" * 900 + "a", "nested at most 20"),
        ("+".join("a" * 60), "at most 100"),
        ("a" * 2000, "more than 1,000 characters"),
        ("", "found the end"),
    ],
)
def test_formulas_outside_the_grammar(source, message):
    with pytest.raises(ValueError, match=message):
        Formula.parse(source)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a > b", "word in 'quotes'"),
        ("a + 1 > 2", "a formula belongs in `derive`"),
        ("a == 1 or b == 1", "all conditions must hold"),
        ("body weight > 1", "backticks"),
        ("a in []", "expected a number"),
        (f"a in {list(range(101))}", "at most 100 constants"),
    ],
)
def test_conditions_outside_the_grammar(source, message):
    with pytest.raises(ValueError, match=message):
        parse_conditions(source)


def test_a_value_in_single_precision_equals_its_constant():
    table = read_table(pd.DataFrame({"a": np.float32([27.3, 27.4]).astype(float), "b": [1, 2]}))
    equal, most = parse_conditions("a == 27.3 and a <= 27.3")
    assert equal.matches(table.column("a"), 2).tolist() == [True, False]
    assert most.orders(table.column("a").numbers, 27.3).tolist() == [True, False]
