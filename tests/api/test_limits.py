import pytest

from feddag.errors import RunError
from feddag.spec.core import key_usage
from feddag.spec.data import DataKeys
from feddag.spec.keys import kebab
from feddag.spec.run import RunSpec
from tests.api.hub import training_round

JSON = {"Content-Type": "application/json"}


def refusal(response, status):
    problem = response.json()
    assert response.headers["Content-Type"] == "application/problem+json"
    assert response.status_code == problem["status"] == status, problem
    return problem["detail"]


def test_keys_that_name_a_path_or_make_data_are_refused(hub):
    paths = [name for name in RunSpec.model_fields if key_usage(name)["x-path"]]
    assert {"true_dag_path", "knowledge_path", "output_dir"} <= set(paths)
    offered = hub.get("/openapi.json").json()["components"]["schemas"]["RunSpec"]["properties"]
    assert "tiers" in offered
    for name in [*paths, *DataKeys.model_fields]:
        assert kebab(name) not in offered
        for spelling in (name, kebab(name)):
            detail = refusal(hub.post("/v1/runs", json={spelling: "network.bif"}), 422)
            assert f"key {kebab(name)!r} is refused" in detail
    assert hub.get("/v1/runs").json()["items"] == []


def test_bad_bodies_get_a_clear_refusal(hub):
    for body, status, words in [
        (b'{"stratgy": "search"}', 422, "did you mean 'strategy'"),
        (b'{"strategy": "GS_FedDAG", "form": "linear"}', 422, "not used by strategy"),
        (b'{"sites": ["nort"]}', 422, "did you mean 'north'"),
        (b'{"columns": {"a": {"levels": %a}}}' % [*range(101)], 422, "at most 100 items"),
        (b'{"sites": []}', 422, "key 'sites'"),
        (b'{"min-sites": 3}', 422, "has 2 sites"),
        (b'{"seed": NaN}', 422, "key 'seed'"),
        (b'{"name": "a\\u0000"}', 422, "NUL"),
        (b'{"columns": {"\\ud800": {}}}', 422, "surrogate"),
        (b"[]", 422, "a table of names and values"),
        (b"", 422, "required"),
        (b"{", 400, "not JSON"),
        (b'{"name": "\xff"}', 400, "not JSON"),
        (b'{"seed": ' + b"9" * 5000 + b"}", 400, "not JSON"),
        (b'{"tiers": ' + b"[" * 20 + b"]" * 20 + b"}", 422, "nested"),
        (b"[" * 500_000, 422, "nested"),
        (b" " * (2**20 + 1), 413, "larger than"),
        (iter([b" " * 2**16] * 17), 413, "larger than"),
    ]:
        assert words in refusal(hub.post("/v1/runs", content=body, headers=JSON), status)
    assert "Content-Type" in refusal(hub.post("/v1/runs", data={"seed": "1"}), 415)
    for path in ("/v1/nothing", "/v1/runs/nothing", "/v1/runs/%00", "/static/..%2fpages.py"):
        refusal(hub.get(path), 404)
    refusal(hub.call("PUT", "/v1/runs"), 405)
    assert hub.get("/v1/runs").json()["items"] == []


def test_a_full_queue_refuses_new_runs_but_still_answers_repeats(make_hub):
    hub = make_hub(max_queued=1).populated()
    cancelled = hub.submit()
    hub.post(f"/v1/runs/{cancelled}/cancel")
    for _ in range(2):
        assert hub.post("/v1/runs", json={}, headers={"Idempotency-Key": "k"}).status_code == 201
    for response in (hub.post("/v1/runs", json={}), hub.post(f"/v1/runs/{cancelled}/resume")):
        assert "queue is full" in refusal(response, 429)
        assert response.headers["Retry-After"]


def test_a_run_cannot_outgrow_the_limits(make_hub):
    limits = {"max_rounds": 1, "max_upload_bytes": 10, "max_journal_bytes": 15, "max_resamples": 9}
    hub = make_hub(**limits).populated()
    long = {"strategy": "GS_FedDAG", "num-rounds": 2}
    assert "at most 1" in refusal(hub.post("/v1/runs", json=long), 422)
    store = hub.begin()
    store.round(training_round(1))
    store.write(1, "digest", bytes(10))
    with pytest.raises(RunError, match="at most 1 rounds"):
        store.round(training_round(2))
    with pytest.raises(RunError, match="larger than 10 bytes"):
        store.write(2, "digest", bytes(11))
    with pytest.raises(RunError, match="journal at most 15 bytes"):
        store.write(2, "digest", bytes(6))
    store.fail("too large", {})
    assert hub.run(store.key)["status"] == "failed"
