import re
from unittest.mock import ANY

import pytest
from sqlalchemy import select

from feddag.api.access.store import install_first_admin
from feddag.api.executor.routes import router as internal
from feddag.api.tables import Base
from feddag.results.folder import FILES
from tests.api.hub import EXECUTOR_SECRET, kit_settings, public_key

ROLES = [None, "not-a-token", EXECUTOR_SECRET, "viewer", "researcher", "admin"]
READS = ["", "/rounds", "/events", "/graph", "/answer", *(f"/{name}" for name in FILES)]
LEAST_ROLE = {
    **{("GET", f"/v1/runs/{{run_id}}{rest}"): "viewer" for rest in READS},
    **{("GET", f"/v1/runs/{{run_id}}/{x}"): "viewer" for x in ("keys", "question", "diagram")},
    **{("POST", f"/v1/specs/{x}"): "researcher" for x in ("check", "from-toml", "to-toml")},
    ("GET", "/v1/columns"): "viewer",
    ("GET", "/v1/runs"): "viewer",
    ("GET", "/v1/sites"): "viewer",
    ("GET", "/v1/me"): "viewer",
    ("POST", "/v1/runs"): "researcher",
    ("POST", "/v1/runs/{run_id}/cancel"): "researcher",
    ("POST", "/v1/runs/{run_id}/resume"): "researcher",
    ("DELETE", "/v1/runs/{run_id}"): "researcher",
    ("POST", "/v1/sites"): "admin",
    ("DELETE", "/v1/sites/{site_id}"): "admin",
    ("GET", "/v1/sites/kit"): "admin",
    ("GET", "/v1/sites/kit.tar"): "admin",
    ("GET", "/v1/tokens"): "admin",
    ("POST", "/v1/tokens"): "admin",
    ("DELETE", "/v1/tokens/{token_id}"): "admin",
    ("GET", "/v1/audit"): "admin",
    ("GET", "/healthz"): None,
    ("GET", "/readyz"): None,
    ("GET", "/metrics"): "viewer",
}


def test_every_route_with_no_token_and_with_each_role(make_hub, result_files, tmp_path):
    hub = make_hub(metrics_token="m" * 24, **kit_settings(tmp_path)).populated()
    paths = hub.get("/openapi.json").json()["paths"]
    assert {(verb.upper(), path) for path in paths for verb in paths[path]} == set(LEAST_ROLE)
    done = hub.complete(dict.fromkeys(FILES, b"any") | result_files)

    def cancelled():
        run_id = hub.submit()
        hub.post(f"/v1/runs/{run_id}/cancel")
        return run_id

    def body(path):
        key = public_key()
        name = re.sub(r"\W", "", key)[-20:]
        return {
            "/v1/sites": {"name": name, "public_key": key},
            "/v1/tokens": {"name": name, "role": "viewer"},
            "/v1/specs/from-toml": {"toml": ""},
        }.get(path, {})

    for (method, path), least in LEAST_ROLE.items():
        owner = path.partition("/{")[0]
        subject = done
        for role in ROLES:
            allowed = ROLES.index(role) >= ROLES.index(least)
            if allowed and method != "GET" and owner != path:
                is_run = owner == "/v1/runs"
                subject = cancelled() if is_run else hub.post(owner, json=body(owner)).json()["id"]
            url = re.sub("{.*}", subject, path)
            sent = body(path) if method == "POST" else None
            response = hub.call(method, url, role, json=sent)
            if allowed:
                assert response.is_success, (method, path, role, response.text)
            else:
                expected = 403 if role in hub.tokens else 401
                assert response.status_code == expected, (method, path, role)
                assert response.headers["Content-Type"] == "application/problem+json"


def test_only_the_runs_own_credential_opens_its_internal_routes(hub):
    store, other = hub.begin(), hub.begin()
    store.write(1, "digest", b"a sum")
    for route in internal.routes:
        url = route.path.format(run_id=store.key, number=1, name="edges.csv")
        for role in [*ROLES, other._bearer]:
            if role != EXECUTOR_SECRET or not url.endswith("/claim"):
                assert hub.call(*route.methods, url, role, json={}).status_code == 401, (url, role)
    assert hub.get("/v1/runs", role=store._bearer).status_code == 401
    assert store.read(1) == ("digest", b"a sum")


def test_a_researcher_changes_only_their_own_runs(hub):
    run_id = hub.submit(role="admin")
    for method, rest in (("POST", "/cancel"), ("POST", "/resume"), ("DELETE", "")):
        assert hub.call(method, f"/v1/runs/{run_id}{rest}", "researcher").status_code == 403
    assert hub.run(run_id)["status"] == "queued"


def test_a_token_is_shown_once_stored_as_a_hash_and_revocable(hub):
    issued = hub.post("/v1/tokens", json={"name": "Zoë", "role": "researcher"}).json()
    assert hub.post("/v1/tokens", json={"name": "Zoë", "role": "viewer"}).status_code == 409
    run_id = hub.submit(role=issued["token"])
    with hub.database.read() as session:
        stored = str([session.execute(select(t)).all() for t in Base.metadata.sorted_tables])
    assert "Zoë" in stored
    assert issued["token"] not in stored + hub.get("/v1/tokens").text

    assert hub.call("DELETE", f"/v1/tokens/{issued['id']}").status_code == 204
    assert hub.get("/v1/runs", role=issued["token"]).status_code == 401
    entries = hub.get("/v1/audit?limit=3").json()["items"]
    assert [(e["actor"], e["action"], e["subject"]) for e in entries] == [
        ("admin", "token.revoke", "Zoë"),
        ("Zoë", "run.submit", run_id),
        ("admin", "token.create", "Zoë"),
    ]

    (admin,) = (t for t in hub.get("/v1/tokens").json()["items"] if t["role"] == "admin")
    assert hub.call("DELETE", f"/v1/tokens/{admin['id']}").status_code == 409


def new_token(hub, name):
    return hub.post("/v1/tokens", json={"name": name, "role": "researcher"})


def test_a_name_that_is_used_again_inherits_nothing(hub):
    def submit(token):
        once = {"Idempotency-Key": "once"}
        return hub.post("/v1/runs", role=token["token"], json={}, headers=once).json()["id"]

    first = new_token(hub, "rui").json()
    run_id = submit(first)
    hub.post(f"/v1/runs/{run_id}/cancel", role=first["token"]).raise_for_status()
    hub.call("DELETE", f"/v1/tokens/{first['id']}")
    second = new_token(hub, "rui").json()
    for method, rest in (("POST", "/cancel"), ("POST", "/resume"), ("DELETE", "")):
        refused = hub.call(method, f"/v1/runs/{run_id}{rest}", second["token"])
        assert (refused.status_code, "an earlier token" in refused.text) == (403, True)
    assert submit(second) == submit(second) != run_id


def test_names_are_peoples_and_no_two_look_alike(hub):
    for name in ("rui", "Seán O'Brien", "अनिल", "a+b@x.org", "मन्\u200cजु", "李 (ICU)"):
        assert new_token(hub, name).json()["name"] == name
    for twin in ("Rui", "rui ", " \uff32UI", "ru\u200di", "Sea\u0301n  o'brien"):
        assert new_token(hub, twin).status_code == 409
    for unseen in ("\u00a0", "\ufe0f", "\u034f", "\u3164"):
        assert new_token(hub, f"rui{unseen}").status_code == 409
    assert new_token(hub, "山田\u3000太郎").json()["name"] == "山田 太郎"
    for name, rule in (
        ("", "begin with a letter"),
        ("\u3164", "begin with a letter"),
        ("(operator)", "begin with a letter"),
        ("x" * 65, "at most 64"),
        ("two\nlines", "no line break"),
        ("ru\u200bi", "invisible"),
    ):
        refused = new_token(hub, name)
        assert (refused.status_code, rule in refused.json()["detail"]) == (422, True)


def test_the_first_admin_token_rotates_and_never_returns(make_hub):
    hub = make_hub()
    assert hub.get("/v1/runs", role="admin").status_code == 401
    for secret in ("first", "first", "second", "first"):
        install_first_admin(hub.database, secret)
    assert hub.get("/v1/me", role="first").status_code == 401
    assert hub.get("/v1/me", role="second").json() == {"id": ANY, "name": "admin", "role": "admin"}


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_metrics_need_a_token_from_another_host(hub):
    assert hub.get("/metrics", role=None).status_code == 200
    proxied = {"X-Forwarded-For": "192.0.2.7"}
    assert hub.get("/metrics", role=None, headers=proxied).status_code == 401
    assert hub.get("/metrics", role="viewer", headers=proxied).status_code == 200
