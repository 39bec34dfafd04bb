import io
import tarfile
from dataclasses import replace

from feddag.server.kit import make_kit
from tests.api.hub import HOSTILE, kit_settings, public_key


def sites(hub, **params):
    return {site["name"]: site for site in hub.get("/v1/sites", params=params).json()["items"]}


def on_link(hub):
    return {node.name: node for node in hub.link.nodes()}


def test_registering(make_hub):
    hub = make_hub().populated()
    key = public_key()

    def register(name, line):
        return hub.post("/v1/sites", json={"name": name, "public_key": line})

    site = register(HOSTILE, f"{key} a comment\n").json()
    assert (site["name"], site["public_key"]) == (HOSTILE, key)
    assert site["node_id"] == on_link(hub)[HOSTILE].id
    assert register(HOSTILE, key).json() == site
    assert register("another name", key).status_code == 409
    assert register(" NORTH", public_key()).status_code == 409
    assert register("east", "not a key").status_code == 422
    assert register(" ", public_key()).status_code == 422
    hub.link.down = True
    assert register("east", public_key()).status_code == 503
    assert list(sites(hub)) == ["north", "south", HOSTILE]


def test_a_site_past_the_limit_is_not_registered(make_hub, monkeypatch):
    hub = make_hub().populated()
    monkeypatch.setattr("feddag.api.sites.store.MAX_SITES", 2)
    refused = hub.post("/v1/sites", json={"name": "east", "public_key": public_key()})
    assert (refused.status_code, refused.json()["detail"]) == (409, "a hub takes at most 2 sites")
    assert list(on_link(hub)) == ["north", "south"]


def test_presence_follows_the_superlink(hub):
    south = on_link(hub)["south"]
    hub.scheduler.tick()
    hub.link.registered[south.id] = replace(south, online=False)
    hub.scheduler.tick()
    assert {name: site["online"] for name, site in sites(hub).items()} == {
        "north": True,
        "south": False,
    }
    assert sites(hub)["south"]["last_seen_at"]


def test_a_revocation_holds_even_if_the_superlink_was_down(hub):
    north, south = sites(hub).values()
    assert hub.call("DELETE", f"/v1/sites/{north['id']}").status_code == 204
    assert list(on_link(hub)) == ["south"]
    hub.link.down = True
    assert hub.call("DELETE", f"/v1/sites/{south['id']}").status_code == 204
    hub.link.down = False
    hub.scheduler.tick()
    assert on_link(hub) == sites(hub) == {}
    assert [bool(site["revoked_at"]) for site in sites(hub, revoked=True).values()] == [True, True]
    assert hub.post("/v1/runs", json={}).json()["detail"] == "no site is registered yet"
    again = {"name": "north", "public_key": north["public_key"]}
    assert "revoked" in hub.post("/v1/sites", json=again).json()["detail"]
    assert hub.post("/v1/sites", json=again | {"public_key": public_key()}).status_code == 201


def test_either_register_rebuilds_the_other(hub):
    keys = {name: site["public_key"] for name, site in sites(hub).items()}
    hub.link.registered.clear()
    keys["east"] = public_key()
    hub.link.register("east", keys["east"])
    hub.scheduler.tick()
    assert {name: node.public_key for name, node in on_link(hub).items()} == keys
    assert {n: s["node_id"] for n, s in sites(hub).items()} == {
        name: node.id for name, node in on_link(hub).items()
    }


def test_a_site_awaits_approval_until_it_agrees_or_is_revoked(hub):
    def rules():
        return [site["approval_rule"] for site in sites(hub, revoked=True).values()]

    north, south = (int(site["node_id"]) for site in sites(hub).values())
    store = hub.begin()
    store.approvals({north: "partners-changed", south: "rows-changed"})
    assert rules() == ["partners-changed", "rows-changed"]
    store.approvals({north: None})
    assert rules() == [None, "rows-changed"]
    for rule in ("epsilon-spent", None):
        store.approvals({north: rule, south: None}, only="epsilon-spent")
        assert rules() == [rule, "rows-changed"]
    hub.call("DELETE", f"/v1/sites/{sites(hub)['south']['id']}")
    assert rules() == [None, None]


def test_the_kit_is_that_of_the_command_line(make_hub, tmp_path):
    settings = kit_settings(tmp_path)
    hub = make_hub(**settings).populated()
    with tarfile.open(fileobj=io.BytesIO(hub.get("/v1/sites/kit.tar").content)) as tar:
        files = {entry.name: tar.extractfile(entry).read() for entry in tar}
    assert files == make_kit(settings["hub"], settings["ca_file"])
    kit = hub.get("/v1/sites/kit").json()
    assert kit["address"] == settings["hub"]
    assert len(kit["fingerprint"]) == 95 and kit["fingerprint"] in files["README.txt"].decode()


def test_a_hub_without_an_address_says_what_its_kit_lacks(hub):
    refused = hub.get("/v1/sites/kit.tar")
    assert (refused.status_code, "FEDDAG_HUB" in refused.json()["detail"]) == (409, True)
