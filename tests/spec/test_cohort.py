import pytest

from feddag.errors import InputError
from feddag.flower.run_config import RunConfig
from feddag.spec.load import collect_keys
from feddag.spec.run import parse_spec

KEYS = {
    "where": ["age >= 18"],
    "derive": {"a.b": "log(c)"},
    "at": {"st. anne": {"columns": {"x.y": {"from": "z", "map": {"1.5": "a"}}}, "missing": [9]}},
}


def test_the_keys_read_alike_from_set_flower_and_their_own_json():
    settings = [
        "where=age >= 18",
        "derive.a.b=log(c)",
        "at.st. anne.columns.x.y.from=z",
        'at."st. anne".columns.x.y.map.1.5=a',
        "at.st. anne.missing=9",
    ]
    flower = {
        "where": "age >= 18",
        "derive": '{"a.b" = "log(c)"}',
        "at": '{"st. anne" = {columns."x.y" = {from = "z", map = {"1.5" = "a"}}, missing = [9]}}',
    }
    spec = parse_spec(KEYS)
    assert spec.given() == KEYS
    assert parse_spec(collect_keys(None, settings)) == spec == RunConfig.read(flower).spec()
    assert parse_spec(spec.resolved()).resolved() == spec.resolved()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"columns": {"a": {"form": "b"}}}, "unknown key 'form'; did you mean 'from'"),
        ({"columns": {"a": {"cuts": [2, 1]}}}, "must rise"),
        ({"columns": {"a": {"cuts": [1], "levels": ["x", "y", "z"]}}}, "make 2 `levels`"),
        ({"columns": {"a": {"factor": 0}}}, "greater than 0"),
        ({"columns": {"a": {"map": {"m": 1, "M": 2}}}}, "letter case"),
        ({"columns": {"a": {"from": "c"}, "b": {"from": "C"}}}, "both `from`"),
        ({"derive": {"a": "b", "b": "a"}}, "need each other"),
        ({"derive": {f"x{at}": "a" for at in range(21)}}, "at most 20"),
        ({"derive": {"a": "b"}, "columns": {"a": {"kind": "ordinal"}}}, "declare its `levels`"),
        ({"derive": {"id": "age"}, "subject-column": "id"}, "derived or recoded"),
        ({"at": {"x": {"seed": 1}}}, "at.x.seed"),
        (
            {"at": {s: {"columns": {"a": {"unit": s}}} for s in "xy"}},
            "`unit` of 'a' must be alike",
        ),
        ({"include": ["a"], "exclude": ["A"]}, "both name"),
    ],
)
def test_keys_that_no_table_could_satisfy(keys, message):
    with pytest.raises(InputError, match=message):
        parse_spec(keys)


def test_all_mistakes_are_reported_at_once_and_none_that_only_follows_from_another():
    keys = {"sed": 1, "wher": [], "derive": {"a": "1 +"}, "stability": -1, "lr": 0.1}
    keys |= {"w-min": 3, "epsilon": -1, "delta": 1e-7, "time-step": 2}
    with pytest.raises(InputError) as refusal:
        parse_spec(keys)
    for name in keys.keys() - {"delta"}:
        assert f"'{name}" in str(refusal.value)
    assert "'delta'" not in str(refusal.value)


def test_each_set_of_where_adds_a_condition_and_together_they_replace_the_files(tmp_path):
    (config := tmp_path / "run.toml").write_text("where = ['a > 0']")
    settings = ["where=a > 1", "at.x.where=b > 1", "where=['a < 5']", "at.x.where=b < 5"]
    spec = parse_spec(collect_keys(config, settings))
    assert (spec.where, spec.at["x"].where) == (("a > 1", "a < 5"), ("b > 1", "b < 5"))
