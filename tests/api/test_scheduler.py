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


def test_a_crash_and_a_lost_run_are_noticed(hub):
    crashed, lost = (hub.run(hub.begin().key) for _ in range(2))
    hub.link.stop_run(crashed["flower_run_id"], "failed", "out of memory")
    del hub.link.started[lost["flower_run_id"]]
    hub.scheduler.tick()
    assert statuses(hub) == ["failed", "failed"]
    assert "out of memory" in hub.run(crashed["id"])["error"]
    assert "has lost the run" in hub.run(lost["id"])["error"]


def test_silence_fails_a_run(hub, wait):
    silent, unstarted = hub.begin(), hub.submit()
    hub.scheduler.tick()
    wait(100)
    hub.scheduler.tick()
    assert statuses(hub) == ["running", "running"]
    wait(21)
    hub.scheduler.tick()
    assert "silent for 120 s" in hub.run(silent.key)["error"]
    assert "did not start within 120 s" in hub.run(unstarted)["error"]
    assert {run.status for run in hub.link.started.values()} == {"stopped"}
    assert not silent.heartbeat()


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
