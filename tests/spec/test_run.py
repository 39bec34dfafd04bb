import pytest

from feddag.errors import InputError
from feddag.spec.load import collect_keys
from feddag.spec.run import parse_spec


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"stratgy": "search"}, "unknown key 'stratgy'; did you mean 'strategy'"),
        ({"lr": 0.1}, "'lr' is not used by strategy 'search'"),
        ({"strategy": "GS_FedDAG", "form": "linear"}, "'form' is not used"),
        ({"exact": True, "epsilon": 1}, "'epsilon' does not go with exact=true"),
        ({"seed": -1}, "key 'seed'"),
        ({"forbidden": [["a"]]}, "key 'forbidden"),
        ({"equal-variance": True, "equal_variance": True}, "given twice"),
        ({"equal-variance": True, "form": "nonlinear"}, "needs a linear form"),
    ],
)
def test_bad_keys_are_refused_by_name(keys, message):
    with pytest.raises(InputError, match=message):
        parse_spec(keys)


def test_a_resolved_spec_reads_back_and_holds_only_keys_in_use():
    spec = parse_spec({"equal_variance": 1, "columns": {"chol": {"missing": [0]}}})
    assert parse_spec(spec.given()) == spec
    resolved = spec.resolved()
    assert parse_spec(resolved).resolved() == resolved
    assert resolved["form"] == "auto"
    assert not {"lr", "num-nodes"} & resolved.keys()


def test_settings_are_toml_or_text_and_override_the_file(tmp_path):
    config = tmp_path / "run.toml"
    config.write_text("\ufeffseed = 1\nequal_variance = true\n[columns.bmi]\nkind = 'continuous'")
    settings = [
        "equal-variance=false",
        "name=pilot 1",
        "columns.bmi.missing=[0]",
        "columns.a.b.kind=binary",
    ]
    assert collect_keys(config, settings) == {
        "seed": 1,
        "equal-variance": False,
        "name": "pilot 1",
        "columns": {"bmi": {"kind": "continuous", "missing": [0]}, "a.b": {"kind": "binary"}},
    }
