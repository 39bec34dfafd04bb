import json
import re
from pathlib import Path

import numpy as np
import pytest

from feddag.graph.metrics import score_graph

RUN = "bench run --exp-json spec.json --data-dir data --output-dir out"
SCENARIO = {"dataset": "simulation", "num_nodes": 4, "num-clients": 2, "num_samples": 80}


@pytest.fixture
def bench(feddag):
    feddag("simulate --format npy --set num-nodes=4 --set num-samples=80 --output-dir data")

    def run(status=0, **keys):
        Path("spec.json").write_text(json.dumps(SCENARIO | keys))
        feddag(RUN, status)
        return json.loads(Path("out/bench_result.json").read_text())

    return run


def test_as_runs_on_non_iid_data_and_extra_overrides_the_spec(bench):
    result = bench(
        strategy="GS_FedDAG",
        heterogeneity="noniid",
        num_rounds=50,
        exp_id="x1",
        extra={"strategy": "AS_FedDAG", "num-rounds": 3, "it_fl": 2, "tune-trials": 50},
    )
    scores = score_graph(np.load("out/W_final.npy"), np.load("data/true_dag.npy")).model_dump()
    assert result["status"] == "ok" and result["runtime_s"] > 0
    for name in ("shd", "tpr", "fdr", "fpr", "f1", "is_dag"):
        assert result[name] == scores[name]
    extra = result["extra"]
    assert (extra["spec"]["strategy"], extra["spec"]["num-rounds"]) == ("AS_FedDAG", 3)
    assert extra["ignored_keys"] == ["exp-id", "tune-trials"]
    assert not extra["study"]["used"] and "'as_sim4_noniid'" in extra["study"]["reason"]


def test_only_a_graph_is_scored_and_other_analyses_keys_are_the_suites_own(bench, feddag):
    assert bench(outcome="x0")["extra"]["ignored_keys"] == ["outcome"]
    assert "must learn a graph" in bench(2, extra={"analysis": "describe"})["error"]
    assert "must learn a graph" in feddag("tune --set analysis=describe", 2).err


def test_a_study_is_found_by_its_name_below_explicit_keys(bench, feddag):
    feddag("tune --study-name search_sim --trials 1 --set num-nodes=4 --set num-samples=80")
    study = bench(extra={"form": "linear"})["extra"]["study"]
    assert study.pop("score") > 0
    assert study == {
        "study_name": "search_sim",
        "used": True,
        "trial_number": 0,
        "n_trials_in_study": 1,
        "knobs_applied": {"mechanisms": "auto"},
    }
    assert not bench(extra={"use-study": False})["extra"]["study"]["used"]


def test_only_an_unknown_strategy_is_skipped(bench):
    assert bench(strategy="FedCSL")["status"] == "skipped"
    for keys, named in [
        ({"num_round": 3}, "num-rounds"),
        ({"extra": {"colour": 1}}, "colour"),
        ({"extra": [1]}, "extra"),
        ({"heterogeneity": "some"}, "heterogeneity"),
        ({"num-clients": 3}, "num-clients"),
    ]:
        result = bench(status=2, **keys)
        assert (result["status"], result["shd"]) == ("error", None) and named in result["error"]
    Path("data/true_dag.npy").unlink()
    assert "true_dag.npy" in bench(status=2)["error"]


def test_resources_grow_with_the_job_and_trust_the_files(bench, feddag):
    def ask(options="", **keys):
        Path("spec.json").write_text(json.dumps(SCENARIO | keys))
        asked = json.loads(feddag(f"bench resources --exp-json spec.json {options}").out)
        assert list(asked) == ["cpus_per_task", "mem_per_cpu", "time_limit"]
        hours, minutes = re.fullmatch(r"(\d+):([0-5]\d):00", asked["time_limit"]).groups()
        return 60 * int(hours) + int(minutes), int(asked["mem_per_cpu"].removesuffix("G"))

    large = {"strategy": "GS_FedDAG", "num_nodes": 300, "num-clients": 20, "num_samples": 5000}
    assert ask(strategy="FedCSL") <= ask() < ask(**large) < ask(**large, extra={"it-fl": 900})
    assert ask(**large)[1] > ask()[1]
    assert ask("--data-dir data", **large) == ask(strategy="GS_FedDAG")
