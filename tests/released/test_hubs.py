import hashlib
import io
import subprocess

import numpy as np
import pytest

from feddag.client import Client
from feddag.graph.export import FORMATS, export_graph
from feddag.spec.keys import kebab
from feddag.spec.training import TrainingKeys
from tests.api.hub import Hub, small_result, training_round
from tests.postgres import postgres  # noqa: F401
from tests.released.stores import RELEASE, known_then, recorded, unpack


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def backend(request):
    return request.param


@pytest.fixture
def then(backend):
    return recorded(f"hubs/{backend}.json")


@pytest.fixture
def hub(backend, then, request, tmp_path):
    if backend == "sqlite":
        unpack("hubs/sqlite.db.gz", tmp_path / "hub.db")
        url = f"sqlite:///{tmp_path}/hub.db"
    else:
        server = request.getfixturevalue("postgres")
        url = server.create_database()
        restore = [server.programs / "pg_restore", "--exit-on-error", "--dbname", url]
        subprocess.run([*restore, RELEASE / "hubs" / "postgres.pgdump"], check=True)
    with Hub(url) as hub:
        hub.tokens = then["tokens"]
        yield hub


def runs(then, status):
    return [run["id"] for run in then["json"]["/v1/runs"]["items"] if run["status"] == status]


def test_every_item_is_served_as_it_was(hub, then):
    for path, answer in then["json"].items():
        assert known_then(hub.get(path).json(), answer) == answer
    for path, events in then["events"].items():
        assert hub.get(path).text == events
    for path, digest in then["sha256"].items():
        assert hashlib.sha256(hub.get(path).content).hexdigest() == digest
    for role in ("viewer", "researcher", "admin"):
        assert hub.get("/v1/me", role=role).json()["role"] == role

    first, second = runs(then, "succeeded")
    with Client(hub.url, hub.tokens["viewer"]) as client:
        for run in (first, second):
            result = client.result(run)
            stored = np.load(io.BytesIO(hub.get(f"/v1/runs/{run}/W_final.npy").content))
            assert np.array_equal(result.weights, stored)
            assert len(result.edges) == hub.run(run)["edges"] > 0
            for format in FORMATS:
                exported = hub.get(f"/v1/runs/{run}/graph", params={"format": format})
                assert exported.text == export_graph(result, format)


def test_the_hub_goes_on_and_remembers_what_was_revoked_or_submitted(hub, then):
    assert hub.get("/v1/me", role="revoked").status_code == 401
    again = hub.post("/v1/sites", json={"name": "again", "public_key": then["revoked_key"]})
    assert again.status_code == 409
    once = {"role": "researcher", "headers": {"Idempotency-Key": "once"}, "json": {"seed": 7}}
    assert [hub.post("/v1/runs", **once).json()["id"]] == runs(then, "cancelled")

    (failed,) = runs(then, "failed")
    hub.post(f"/v1/runs/{failed}/resume").raise_for_status()
    hub.scheduler.tick()
    assert sorted(node.name for node in hub.link.nodes()) == ["north", "south"]
    store, files = hub.claim(failed), small_result().files()
    assert store.read(1) == ("a digest", b"a sum")
    store.round(training_round(2))
    store.succeed(files)
    assert (hub.run(failed)["status"], hub.run(failed)["rounds"]) == ("succeeded", 2)

    new, (deleted, _) = hub.complete(files), runs(then, "succeeded")
    hub.call("DELETE", f"/v1/runs/{deleted}").raise_for_status()
    earlier = [run["id"] for run in then["json"]["/v1/runs"]["items"] if run["id"] != deleted]
    assert [run["id"] for run in hub.get("/v1/runs").json()["items"]] == [new, *earlier]


def test_every_run_says_what_it_asked_and_can_be_copied(hub, then):
    preset = set(map(kebab, TrainingKeys.model_fields))
    for run in then["json"]["/v1/runs"]["items"]:
        path = f"/v1/runs/{run['id']}"
        assert hub.get(f"{path}/question").json()["question"][0].startswith("What causes what")
        copy = hub.run(hub.submit(**hub.get(f"{path}/keys").json()["keys"]))
        for key, value in then["json"][path]["spec"].items():
            # What the preset chose is recorded only once a run has ended.
            if key in copy["spec"] or key not in preset:
                assert copy["spec"][key] == value
    for run_id in runs(then, "succeeded"):
        assert "@->" in hub.get(f"/v1/runs/{run_id}/diagram").json()["keys"]["dag"]
