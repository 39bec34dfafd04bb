"""The Python client, and `feddag runs` on top of it."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from feddag.cli.main import app
from feddag.client import Client
from feddag.errors import InputError, RunError
from feddag.result import Result
from tests.api.hub import HOSTILE, Hub, public_key, small_result, training_round
from tests.postgres import free_port


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with Hub(f"sqlite:///{tmp_path}/hub.db") as hub:
        monkeypatch.setenv("FEDDAG_URL", hub.url)
        monkeypatch.setenv("FEDDAG_TOKEN", hub.populated().tokens["admin"])
        yield hub


def runs(*arguments):
    return CliRunner().invoke(app, ["runs", *map(str, arguments)], catch_exceptions=False)


def test_the_client_follows_a_run_through_broken_streams(hub, monkeypatch):
    monkeypatch.setattr("feddag.api.runs.events.CHECK_SECONDS", 0)
    monkeypatch.setattr("feddag.api.runs.events.identify", lambda *_: None)  # ends each stream
    expected, seen = small_result(), []
    with Client.connect() as client:
        run = client.submit({"true-edges": [["age", "died"]]}, equal_variance=True)
        assert (run.spec["equal-variance"], run.spec["true-edges"]) == (True, [["age", "died"]])
        hub.scheduler.tick()
        store = hub.claim(run.id)
        steps = iter(
            [
                lambda: store.notice(HOSTILE),
                lambda: store.round(training_round(1)),
                lambda: store.succeed(expected.files()),
            ]
        )

        def on_event(event):
            seen.append(event)
            next(steps, lambda: None)()

        result = client.result(run.id, on_event)
        assert [event.id for event in seen] == [1, 2, 3, 4, 5]
        assert seen[2].data == {"text": HOSTILE}
        assert result.edges == expected.edges
        assert client.rounds(run.id) == [training_round(1)]

        client.register_site(HOSTILE, public_key())
        client.revoke_site("north")
        assert [site.name for site in client.sites()] == ["south", HOSTILE]


def test_the_commands(hub, tmp_path):
    run_id = runs("submit", "--set", "seed=3", "--set", "name=a\x1b[2Jb").stdout.strip()
    assert json.loads(runs("show", run_id).stdout)["spec"]["seed"] == 3
    assert runs("list").stdout.splitlines()[1].endswith(r"a\x1b[2Jb")
    assert runs("cancel", run_id).stdout == "cancelled\n"
    with pytest.raises(RunError, match="is cancelled"):
        runs("watch", run_id)
    assert runs("resume", run_id).stdout == "queued\n"
    hub.scheduler.tick()
    store = hub.claim(run_id)
    store.round(training_round(1))
    store.succeed(small_result().files())
    watched = runs("watch", run_id)
    assert "dose -> died" in watched.stdout
    assert "[round 1] h=0.5 rho=3" in watched.stderr
    runs("download", run_id, "--output-dir", tmp_path / "out")

    failed = hub.begin()
    failed.fail("a cycle", {"W_raw.npy": b"raw"})
    runs("download", failed.key, "--output-dir", tmp_path / "out")
    assert (tmp_path / "out/failed-1/W_raw.npy").read_bytes() == b"raw"
    assert np.array_equal(Result.load(tmp_path / "out").weights, small_result().weights)
    runs("delete", run_id)
    for bad, words in ((run_id, "there is no run"), ("../tokens", "not a run's id")):
        with pytest.raises(InputError, match=words):
            runs("show", bad)


def test_a_wrong_address_is_reported_at_once(tmp_path, monkeypatch):
    monkeypatch.delenv("FEDDAG_TOKEN", raising=False)
    monkeypatch.setenv("FEDDAG_URL", "http://127.0.0.1:1")
    with pytest.raises(InputError, match="set both"):
        Client.connect()
    with pytest.raises(InputError, match="feddag up"):
        Client.connect(tmp_path)
    with pytest.raises(RunError, match="is unavailable"):
        Client(f"http://127.0.0.1:{free_port()}", "token").sites()
