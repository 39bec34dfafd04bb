import numpy as np
import pandas as pd
import pytest

from feddag.errors import InputError
from feddag.tables.columns import ColumnSpec
from feddag.tables.encode import encode
from feddag.tables.profile import profile
from feddag.tables.schema import Variable, align
from feddag.tables.split import read_sites

X = np.random.default_rng(0).normal(size=30)


def site(**columns):
    cells = {name: (list(values) * 30)[:30] for name, values in columns.items()}
    return pd.DataFrame({"x": X, **cells})


def run(*sources, declared=None, exclude=()):
    declared = {name: ColumnSpec(**spec) for name, spec in (declared or {}).items()}
    tables = read_sites(sources)
    schema = align({t.name: profile(t, declared, exclude) for t in tables}, declared, exclude)
    return schema, [encode(table, schema.variables, declared) for table in tables]


def test_columns_and_labels_are_matched_across_sites():
    first = site(Sex=["Male", "female"], grade=[10, 2])
    second = site(grade=["2.0", "3"], extra=X, **{" sex ": ["FEMALE ", "male"]})
    schema, (a, b) = run(first, second)
    assert schema.variables == (
        Variable(name="x", kind="continuous"),
        Variable(name="Sex", kind="binary", levels=("FEMALE", "Male")),
        Variable(name="grade", kind="categorical", levels=("2", "3", "10")),
        Variable(name="extra", kind="continuous"),
    )
    np.testing.assert_array_equal(a[:, 0], [X[0], 1, 2, np.nan])
    np.testing.assert_array_equal(b[:, 1], [X[1], 1, 1, X[1]])


def test_a_rare_label_is_used_only_where_another_site_names_it():
    _, (a, _) = run(site(y=["b", "z", *"a" * 28]), site(y="ab"))
    np.testing.assert_array_equal(a[1, :3], [1, np.nan, 0])


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        ([0], X, "continuous"),
        ([0, 1], X, "continuous"),
        ([0], range(9), "continuous"),
        ([0, 1, 2], [0, 1, 2, *[np.nan] * 27], "categorical"),
        ([np.nan], [np.nan], "continuous"),
        (["-"], X, "continuous"),
        ([4], [4], "binary"),
    ],
)
def test_the_kind_does_not_depend_on_the_order_of_sites(first, second, kind):
    sites = site(y=first), site(y=second)
    assert run(*sites)[0].variables[1].kind == kind
    assert run(*sites)[0] == run(*sites[::-1])[0]


def test_declarations_and_the_callers_data():
    frame = site(pain=["mild", "none", "bad"], chol=[0.0, *(X + 200)])
    before = frame.copy()
    declared = {
        "PAIN": {"kind": "ordinal", "levels": ["None", "Mild", "Bad"]},
        "chol": {"missing": [0]},
    }
    schema, (values,) = run(frame, declared=declared)
    assert schema.variables[1].levels == ("None", "Mild", "Bad")
    np.testing.assert_array_equal(values[1:, :2], [[1, 0], [np.nan, X[0] + 200]])
    values[:] = 0
    pd.testing.assert_frame_equal(frame, before)


def test_names_that_differ_only_in_punctuation_get_a_notice():
    (notice,) = run(site(BloodPressure=X), site(blood_pressure=X))[0].notices
    assert "'BloodPressure' at 'site-1' and 'blood_pressure' at 'site-2'" in notice


def test_what_is_left_out_or_added_gets_a_notice():
    frame = site(y="abc", id=range(30), seen=["2024-01-02"], secret="ab")
    schema, _ = run(frame, declared={"y": {"levels": ["a", "b"]}}, exclude=["Secret"])
    assert [variable.name for variable in schema.variables] == ["x", "y"]
    for notice, words in zip(schema.notices, ["beyond", "identifiers", "dates"], strict=True):
        assert words in notice


@pytest.mark.parametrize(
    ("sites", "options", "message"),
    [
        ([site(y=[0, 1]), site(y="MF")], {}, "'y' holds numbers at 'site-1' but words at 'site-2'"),
        ([site(y=X), site(y=X), np.c_[X, X]], {}, "'site-3' has no column in common"),
        ([site(chol=X)], {"exclude": ["chl"]}, "Did you mean 'chol'"),
        ([site(chol=X)], {"declared": {"cholest": {}}}, "Did you mean 'chol'"),
        ([site(id=range(30))], {}, "needs two variables.*'id' is left out"),
        ([site(y="abc")], {"declared": {"y": {"kind": "binary"}}}, "3 levels"),
        ([site(y="abc")], {"declared": {"y": {"kind": "ordinal"}}}, "order of 'a', 'b', 'c'"),
        ([site(y=[a + b for b in "uvwxyz"]) for a in "abcdefghijklmnopq"], {}, "102 levels"),
    ],
)
def test_sites_that_cannot_be_aligned(sites, options, message):
    with pytest.raises(InputError, match=message):
        run(*sites, **options)


@pytest.mark.parametrize(
    ("folder", "discrete"),
    [
        ("heart-disease", "sex cp fbs restecg exang slope ca thal target"),
        ("pima", "Outcome"),
        ("sachs", ""),
    ],
)
def test_real_tables_agree_with_pandas(shared_data, folder, discrete):
    paths = sorted((shared_data / folder).glob("*.csv"))
    schema, encoded = run(*paths)
    assert [v.name for v in schema.variables if v.levels] == discrete.split()
    pooled = pd.concat(pd.read_csv(path) for path in paths)
    assert [v.name for v in schema.variables] == list(pooled)
    for variable, values in zip(schema.variables, np.hstack(encoded), strict=True):
        if variable.levels:
            values = pd.Series(values).map(dict(enumerate(map(float, variable.levels))))
        np.testing.assert_allclose(values, pooled[variable.name])
