import io
import json

import httpx
import numpy as np
import pytest
from sqlalchemy import func, select

from feddag.api.tables import EventRow, FileRow, JournalRow, RoundRow
from feddag.errors import RunError
from feddag.graph.export import FORMATS, export_graph
from feddag.server.stack import free_port
from tests.api.hub import HOSTILE, small_result, training_round


def count(hub, table):
    with hub.database.read() as session:
        return session.scalar(select(func.count()).select_from(table))


def events(hub, run_id, last=0):
    text = hub.get(f"/v1/runs/{run_id}/events", headers={"Last-Event-ID": str(last)}).text
    blocks = [[line.split(": ", 1)[1] for line in b.split("\n")] for b in text.split("\n\n") if b]
    return [(int(number), kind, json.loads(data)) for number, kind, data in blocks]


def test_a_run_from_submission_to_its_files(hub, result_files):
    response = hub.post("/v1/runs", role="researcher", json={"name": HOSTILE, "seed": 2**63 - 1})
    run = response.json()
    assert (response.status_code, run["status"], run["name"]) == (201, "queued", HOSTILE)
    assert (run["spec"]["form"], run["spec"]["seed"]) == ("auto", 2**63 - 1)
    path = response.headers["Location"]

    hub.scheduler.tick()
    store = hub.claim(run["id"])
    store.write(1, "digest", b"a sum")
    store.round(training_round(1))
    store.notice(HOSTILE + "\0")
    assert hub.get(f"{path}/W_final.npy").status_code == 409
    store.succeed(result_files)

    run = hub.get(path).json()
    assert (run["status"], run["rounds"], run["bytes"], run["edges"]) == ("succeeded", 1, 100, 2)
    assert (run["spec"]["form"], run["notices"]) == ("linear", [HOSTILE + "\\0"])
    assert run["files"] == sorted(result_files)
    assert count(hub, JournalRow) == 0
    for name, content in result_files.items():
        download = hub.get(f"{path}/{name}")
        assert download.content == content
        own = f"img-src-x-onerror-window-hacked-1-X-Injected-1-7-7-{name}"
        assert download.headers["Content-Disposition"] == f'attachment; filename="{own}"'
    weights = np.load(io.BytesIO(hub.get(f"{path}/W_final.npy").content))
    assert np.array_equal(weights, small_result().weights)
    assert hub.get(f"{path}/W_raw.npy").status_code == 404
    for name in FORMATS:
        assert hub.get(f"{path}/graph?format={name}").text == export_graph(small_result(), name)

    assert hub.post(f"{path}/cancel").status_code == hub.post(f"{path}/resume").status_code == 409
    assert hub.call("DELETE", path).status_code == 204
    for rest in ("", "/rounds", "/events", "/edges.csv"):
        assert hub.get(path + rest).status_code == 404
    assert [count(hub, table) for table in (RoundRow, EventRow, FileRow)] == [0, 0, 0]


def test_an_idempotency_key_makes_one_run_per_caller(hub):
    def submit(role, seed):
        return hub.post(
            "/v1/runs", role=role, json={"seed": seed}, headers={"Idempotency-Key": "k"}
        )

    first, repeat = submit("researcher", 1), submit("researcher", 1)
    assert repeat.json() == first.json()
    assert [r.headers.get("Idempotent-Replayed") for r in (first, repeat)] == [None, "true"]
    assert submit("researcher", 2).status_code == 422
    assert submit("admin", 1).json()["id"] != first.json()["id"]
    assert len(hub.get("/v1/runs").json()["items"]) == 2


def test_pages_neither_skip_nor_repeat_while_runs_arrive(hub, monkeypatch):
    submitted = [hub.submit() for _ in range(5)]
    seen, params = [], {"limit": 2}
    while True:
        page = hub.get("/v1/runs", params=params).json()
        seen += [run["id"] for run in page["items"]]
        hub.submit()
        if page["next"] is None:
            break
        params["cursor"] = page["next"]
    assert seen == submitted[::-1]

    hub.post(f"/v1/runs/{submitted[2]}/cancel")
    (cancelled,) = hub.get("/v1/runs?status=cancelled").json()["items"]
    assert cancelled["id"] == submitted[2]
    monkeypatch.setattr("feddag.api.paging.MOST_ITEMS", 3)
    assert len(hub.get("/v1/runs?limit=1000000").json()["items"]) == 3
    assert hub.get("/v1/runs?cursor=x").status_code == 422


def test_events_are_ordered_and_resume_after_any_id(hub, result_files):
    store = hub.begin()
    store.round(training_round(1))
    store.notice(HOSTILE)
    store.round(training_round(2))
    store.succeed(result_files)
    everything = events(hub, store.key)
    assert everything == [
        (1, "status", {"status": "queued", "error": None}),
        (2, "status", {"status": "running", "error": None}),
        (3, "round", training_round(1).model_dump()),
        (4, "notice", {"text": HOSTILE}),
        (5, "round", training_round(2).model_dump()),
        (6, "status", {"status": "succeeded", "error": None}),
    ]
    for last in range(1, 6):
        assert events(hub, store.key, last) == everything[last:]
    assert (
        hub.get(f"/v1/runs/{store.key}/events", headers={"Last-Event-ID": "6"}).status_code == 204
    )


def test_a_revoked_token_loses_its_open_stream(hub, monkeypatch):
    monkeypatch.setattr("feddag.api.runs.events.CHECK_SECONDS", 0)
    issued = hub.post("/v1/tokens", json={"name": "leaver", "role": "viewer"}).json()
    headers = {"Authorization": f"Bearer {issued['token']}"}
    with hub.http.stream("GET", f"/v1/runs/{hub.submit()}/events", headers=headers) as stream:
        lines = stream.iter_lines()
        assert next(lines) == "id: 1"
        hub.call("DELETE", f"/v1/tokens/{issued['id']}")
        assert len([line for line, _ in zip(lines, range(40), strict=False)]) < 40


def test_a_repeated_report_is_stored_once(hub, result_files):
    store = hub.begin()
    for _ in range(2):
        store.round(training_round(1))
        store.notice("a column is constant")
        store.write(1, "digest", b"a sum")
    with pytest.raises(RunError, match="round 2 is due"):
        store.round(training_round(3))
    store.round(training_round(2).model_copy(update={"h": float("nan"), "rho": float("inf")}))
    store.succeed(result_files)
    store.succeed({})
    kinds = [kind for _, kind, _ in events(hub, store.key)]
    assert kinds == ["status", "status", "round", "notice", "round", "status"]
    page = hub.get(f"/v1/runs/{store.key}/rounds?limit=1").json()
    assert page["items"] == [training_round(1).model_dump()]
    page = hub.get(f"/v1/runs/{store.key}/rounds?limit=1&cursor={page['next']}").json()
    assert (page["items"][0]["h"], page["next"]) == (None, None)


def test_a_failed_run_keeps_its_journal_and_resumes(hub, result_files):
    first = hub.begin()
    path = f"/v1/runs/{first.key}"
    first.write(1, "digest", b"\0\xff")
    first.round(training_round(1))
    assert hub.call("DELETE", path).status_code == 409
    first.fail("the graph has a cycle", {"W_raw.npy": b"raw"})
    assert hub.run(first.key)["error"] == "the graph has a cycle"
    assert hub.get(f"{path}/W_raw.npy").content == b"raw"

    resumed = hub.post(f"{path}/resume").json()
    assert (resumed["status"], resumed["error"], resumed["finished_at"]) == ("queued", None, None)
    hub.scheduler.tick()
    second = hub.claim(first.key)
    assert (second.read(1), second.read(2)) == (("digest", b"\0\xff"), None)
    assert not first.heartbeat()
    with pytest.raises(RunError, match="current attempt"):
        first.round(training_round(2))
    second.round(training_round(1).model_copy(update={"seconds": 0}))
    second.round(training_round(2))
    second.succeed(result_files)
    run = hub.run(first.key)
    assert (run["attempt"], run["rounds"], run["files"]) == (2, 2, sorted(result_files))
    assert hub.get(f"{path}/rounds").json()["items"][0]["seconds"] == 0.25


def test_an_attempt_is_claimed_once(hub):
    run_id = hub.submit()
    with pytest.raises(RunError, match="is over"):
        hub.claim(run_id)
    hub.scheduler.tick()
    with pytest.raises(RunError, match="FEDDAG_EXECUTOR_SECRET"):
        hub.claim(run_id, secret="a guess")
    assert hub.claim(run_id).heartbeat()
    with pytest.raises(RunError, match="another ServerApp"):
        hub.claim(run_id)


def test_a_serverapp_outlasts_an_outage_but_not_for_ever(hub):
    store = hub.begin()
    with httpx.Client(base_url=f"http://127.0.0.1:{free_port()}", trust_env=False) as nowhere:
        store._http = nowhere
        assert store.heartbeat()
        with pytest.raises(RunError, match="control plane was down"):
            store.round(training_round(1))
