import time
from datetime import timedelta

from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import update

from feddag.api.tables import RunRow, now
from feddag.federation.rounds import Round
from feddag.hub.folder import initialise
from feddag.server.certificates import issue_certificate
from tests.api.hub import HOSTILE, public_key, training_round


def scrape(hub):
    families = text_string_to_metric_families(hub.get("/metrics", role=None).text)
    samples = [sample for family in families for sample in family.samples]
    return {(s.name, *(s.labels[k] for k in sorted(s.labels))): s.value for s in samples}


def stored(hub):
    return {key: value for key, value in scrape(hub).items() if "http" not in key[0]}


def test_a_finished_run_has_the_edges_of_its_result(hub, result_files):
    store = hub.begin()
    store.round(training_round(1))
    assert stored(hub)["feddag_run_edges", store.key, "search"] == 1
    store.succeed(result_files)
    assert stored(hub)["feddag_run_edges", store.key, "search"] == hub.run(store.key)["edges"] == 2


def test_replicas_agree_on_the_latest_figures(hub, make_hub):
    hub.post("/v1/sites", json={"name": HOSTILE, "public_key": public_key()})
    store = hub.begin(name=HOSTILE, strategy="GS_FedDAG")
    hub.submit()
    store.round(training_round(1))
    series = set(stored(hub))
    store.round(training_round(2))
    store.round(Round(round=3, phase="refit", seconds=2, bytes=7))

    found = stored(hub)
    assert found == stored(make_hub())
    assert set(found) == series
    expected = {
        "h": 0.25, "rho": 9, "alpha": 0.5, "loss": 0.5, "round": 3, "round_seconds": 2,
        "round_bytes": 7, "bytes": 207, "active": 1,
    }  # fmt: skip
    assert {n: found[f"feddag_run_{n}", store.key, "GS_FedDAG"] for n in expected} == expected
    assert [found["feddag_runs", s] for s in ("queued", "running", "failed")] == [1, 1, 0]
    assert found["feddag_run_info", HOSTILE, store.key, "running"] == 1
    assert (found["feddag_site_online", HOSTILE], found["feddag_sites_online",]) == (1, 3)


def test_a_finished_run_lingers_and_then_leaves(hub):
    store = hub.begin()
    store.fail("no", {})
    found = stored(hub)
    assert found["feddag_run_active", store.key, "search"] == 0
    assert found["feddag_runs_just_finished", "failed"] == 1
    with hub.database.write() as session:
        session.execute(update(RunRow).values(finished_at=now() - timedelta(minutes=16)))
    found = stored(hub)
    assert not [key for key in found if store.key in key]
    assert (found["feddag_runs_just_finished", "failed"], found["feddag_runs", "failed"]) == (0, 1)


def test_latency_is_labelled_by_route_and_never_by_the_caller(hub):
    for _ in range(2):
        hub.run(hub.submit())
    hub.call("PATCH", "/made-up")
    found = scrape(hub)
    assert found["feddag_http_request_seconds_count", "GET", "/v1/runs/{run_id}", "200"] == 2
    assert found["feddag_http_request_seconds_count", "other", "other", "404"] == 1


def test_each_certificates_end(make_hub, tmp_path):
    def days_left():
        name, found = "feddag_certificate_expiry_timestamp_seconds", scrape(hub)
        return {k[1]: round((found[k] - time.time()) / 86400) for k in found if k[0] == name}

    initialise(tmp_path, ["localhost"])
    hub = make_hub(ca_file=tmp_path / "api/ca.crt")
    issue_certificate(tmp_path / "authority", ["gateway", "localhost"], "gateway", days=20)
    initialise(tmp_path, ["localhost"])
    assert days_left() == {"authority": 3650, "gateway": 20, "superlink": 825}
    (tmp_path / "api/superlink.pem").write_text("damaged")
    assert days_left()["superlink"] < 0
