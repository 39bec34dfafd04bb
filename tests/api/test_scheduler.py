from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy.exc import OperationalError

from feddag.api import scheduler
from feddag.errors import RunError
from feddag.server.control import HubUnavailable


@pytest.fixture
def wait(monkeypatch):
    """Put the scheduler's clock forward."""

    def forward(seconds):
        earlier = scheduler.now
        monkeypatch.setattr(scheduler, "now", lambda: earlier() + timedelta(seconds=seconds))

    return forward


def statuses(hub):
    return [run["status"] for run in hub.get("/v1/runs").json()["items"]][::-1]


def test_runs_start_in_order_and_two_at_a_time(hub, result_files):
    runs = [hub.submit() for _ in range(4)]
    hub.link.down = True
    with pytest.raises(HubUnavailable):
        hub.scheduler.tick()
    assert statuses(hub) == ["queued"] * 4
    hub.link.down = False
    hub.scheduler.tick()
    assert statuses(hub) == ["running", "running", "queued", "queued"]
    hub.claim(runs[1]).succeed(result_files)
    hub.scheduler.tick()
    assert statuses(hub) == ["running", "succeeded", "running", "queued"]
    assert [run.control_run for run in hub.link.started.values()] == runs[:3]


def crash(hub, run_id):
    hub.link.stop_run(hub.run(run_id)["flower_run_id"], "failed", "out of memory")
    hub.scheduler.tick()


def test_a_crashed_and_a_lost_run_go_on_from_their_journals_before_later_runs(hub):
    crashed, lost = hub.begin(), hub.begin()
    hub.submit()
    crashed.write(1, "digest", b"a sum")
    del hub.link.started[hub.run(lost.key)["flower_run_id"]]
    crash(hub, crashed.key)
    assert statuses(hub) == ["running", "running", "queued"]
    for store, reason in ((crashed, "out of memory"), (lost, "has lost the run")):
        (notice,) = hub.run(store.key)["notices"]
        assert "restart 1 of 3" in notice and reason in notice
        assert not store.heartbeat()
    assert hub.claim(crashed.key).read(1) == ("digest", b"a sum")


def test_restarts_are_bounded_until_someone_resumes_the_run(hub):
    run_id = hub.begin().key
    for attempts in (4, 8):
        for _ in range(4):
            assert statuses(hub) == ["running"]
            crash(hub, run_id)
        run = hub.run(run_id)
        assert (run["status"], run["attempt"]) == ("failed", attempts)
        assert f"(out of memory); see the executor's log, under run {run_id}" in run["error"]
        hub.post(f"/v1/runs/{run_id}/resume")
        hub.scheduler.tick()


def test_a_run_that_was_stopped_or_cancelled_is_not_restarted(hub):
    stopped, cancelled = hub.begin().key, hub.begin().key
    hub.link.stop_run(hub.run(stopped)["flower_run_id"])
    hub.post(f"/v1/runs/{cancelled}/cancel")
    crash(hub, cancelled)
    assert statuses(hub) == ["failed", "cancelled"]


def test_silence_restarts_a_run_and_fails_one_that_never_began(hub, wait):
    silent, unstarted = hub.begin(), hub.submit()
    hub.scheduler.tick()
    wait(100)
    hub.scheduler.tick()
    assert [hub.run(run_id)["attempt"] for run_id in (silent.key, unstarted)] == [1, 1]
    wait(21)
    hub.scheduler.tick()
    assert statuses(hub) == ["running", "failed"]
    assert "silent for 120 s" in hub.run(silent.key)["notices"][0]
    assert "did not start within 120 s" in hub.run(unstarted)["error"]
    assert [run.status for run in hub.link.started.values()] == ["stopped", "stopped", "pending"]
    assert not silent.heartbeat()


def test_an_unexpected_failure_to_start_is_logged_under_the_runs_id(hub, monkeypatch, caplog):
    monkeypatch.setattr(hub.link, "start_run", lambda *_: int("a detail"))
    run_id = hub.submit()
    hub.scheduler.tick()
    error = hub.run(run_id)["error"]
    assert f"(ValueError); the API's log has the traceback, under run {run_id}" in error
    assert "a detail" not in error
    assert run_id in caplog.records[0].message and "a detail" in caplog.text


def test_the_hubs_own_outage_is_not_a_runs_silence(hub, wait, monkeypatch):
    hub.begin()
    wait(600)
    scheduler.Scheduler(hub.plane).tick()  # a replica that has just started

    def unreachable():
        raise OperationalError("", {}, ConnectionError())

    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(hub.database, "read", unreachable)
        hub.scheduler.tick()
    hub.scheduler.tick()
    assert statuses(hub) == ["running"]


@pytest.mark.parametrize("reached_the_link", [False, True])
def test_a_replica_that_dies_while_starting_a_run(hub, wait, monkeypatch, reached_the_link):
    run_id, start = hub.submit(), hub.link.start_run

    def dying(*arguments):
        if reached_the_link:
            start(*arguments)
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(hub.link, "start_run", dying)
        hub.scheduler.tick()
    survivor = scheduler.Scheduler(hub.plane)
    survivor.tick()
    assert hub.run(run_id)["flower_run_id"] is None
    wait(16)
    survivor.tick()
    survivor.tick()
    (started,) = hub.link.started.values()
    run = hub.run(run_id)
    assert (run["flower_run_id"], run["attempt"]) == (started.id, started.attempt)


def test_cancelling_asks_first_and_then_insists(hub, wait):
    willing, stuck = hub.begin(), hub.begin()
    for store in (willing, stuck):
        assert hub.post(f"/v1/runs/{store.key}/cancel").json()["status"] == "cancelling"
    refusal = hub.call("DELETE", f"/v1/runs/{stuck.key}").json()["detail"]
    assert refusal.endswith("is being cancelled; try again in a few seconds")
    hub.scheduler.tick()
    assert not willing.heartbeat()
    willing.cancelled()
    assert statuses(hub) == ["cancelled", "cancelling"]
    wait(11)
    hub.scheduler.tick()
    assert statuses(hub) == ["cancelled", "cancelled"]
    assert hub.link.run(hub.run(stuck.key)["flower_run_id"]).status == "stopped"


def test_a_run_cancelled_before_its_claim_never_begins(hub):
    run_id = hub.submit()
    hub.scheduler.tick()
    hub.post(f"/v1/runs/{run_id}/cancel")
    hub.scheduler.tick()
    assert statuses(hub) == ["cancelled"]
    with pytest.raises(RunError, match="is over"):
        hub.claim(run_id)


def test_fifty_submissions_at_once_over_two_replicas(make_hub):
    first = make_hub(max_running=20).populated()
    replicas = [first, make_hub(max_running=20, link=first.link)]

    def submit(number):
        replica = replicas[number // 2 % 2]
        key = {"Idempotency-Key": "repeated" if number % 2 else f"own-{number}"}
        response = replica.post("/v1/runs", role=first.tokens["admin"], json={}, headers=key)
        replica.scheduler.tick()
        return response.raise_for_status().json()["id"]

    with ThreadPoolExecutor(50) as pool:
        ids = list(pool.map(submit, range(50)))
    assert (len(set(ids[1::2])), len(set(ids))) == (1, 26)
    assert Counter(statuses(first)) == {"running": 20, "queued": 6}
    started = [run.control_run for run in first.link.started.values()]
    assert len(started) == len(set(started)) == 20
