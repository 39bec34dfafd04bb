import tomllib
from pathlib import Path

import pytest
from flwr.app import ConfigRecord, MetricRecord
from flwr.common.config import fuse_dicts, parse_config_args

from feddag import __version__
from feddag.errors import InputError
from feddag.flower import envelope
from feddag.flower.run_config import RunConfig
from feddag.spec.run import RunSpec

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
DECLARED = PROJECT["tool"]["flwr"]["app"]["config"]


def spec_of(run_config):
    return RunConfig.read(fuse_dicts(DECLARED, parse_config_args([run_config]))).spec()


def test_pyproject_declares_every_key_to_flower_and_sets_none():
    aliases = {field.alias for field in RunSpec.model_fields.values()}
    assert DECLARED.keys() == aliases | {"spec", "resume"}
    assert RunConfig.read(DECLARED).keys == {}
    assert PROJECT["project"]["version"] == __version__


def test_flowers_syntax_carries_scalars_lists_and_tables():
    spec = spec_of(
        """strategy="GS_FedDAG" seed=3 exact=true tiers='[["age"], ["dose"]]' """
        """columns='{chol = {missing = [0]}}' spec='{"seed": 9, "exclude": ["id"]}'"""
    )
    assert (spec.strategy, spec.seed, spec.exclude) == ("GS_FedDAG", 3, ("id",))
    assert spec.exact
    assert (spec.tiers, spec.columns["chol"].missing) == ((("age",), ("dose",)), (0,))


def test_a_key_wins_over_the_environment(monkeypatch):
    monkeypatch.setenv("OUTPUT_DIR", "from-environment")
    monkeypatch.setenv("TRUE_DAG_PATH", "truth.npy")
    assert (spec_of("").output_dir, spec_of("").true_dag_path) == ("from-environment", "truth.npy")
    spec = spec_of("""output-dir="here" true-edges='[["a", "b"]]'""")
    assert (spec.output_dir, spec.true_dag_path) == ("here", None)


@pytest.mark.parametrize("run_config", ["spec='{'", "spec=3", "seed=-1"])
def test_bad_values_are_input_errors(run_config):
    with pytest.raises(InputError):
        spec_of(run_config)


def test_what_a_scheduler_sends_is_read_back():
    config = RunConfig({"seed": 1}, control_run="12ab", attempt=2, registered={2**64 - 1: "a"})
    assert RunConfig.read(config.scalars()) == config


def test_chunks_are_joined_in_order_and_other_records_are_not(monkeypatch):
    monkeypatch.setattr(envelope, "CHUNK_BYTES", 2)
    records = list(envelope.wrap(b"zzaazzyyxxwwvvu").values())
    assert envelope.unwrap(reversed(records)) == b"zzaazzyyxxwwvvu"
    assert envelope.unwrap([MetricRecord({"a": 1})]) == envelope.unwrap([ConfigRecord()]) == b""
