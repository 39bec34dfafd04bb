"""Sites, access and the audit log."""

import tarfile
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tests.api.hub import HOSTILE, Hub, kit_settings, public_key
from tests.browser.screens import check_screen, click

pytestmark = pytest.mark.slow


@pytest.fixture
def hub(tmp_path):
    with Hub(f"sqlite:///{tmp_path}/hub.db", **kit_settings(tmp_path)) as hub:
        yield hub.populated()


def row(page, name):
    return page.get_by_role("row").filter(has_text=name)


def test_a_site_is_added_and_gets_its_kit(visit, hub):
    page = visit("#/sites", "admin")
    page.get_by_role("link", name="Add a site").click()
    for name, key, complaint in [
        ("east", "-----BEGIN OPENSSH PRIVATE KEY-----", "It was not sent"),
        ("east", "a typo", "public key"),
        (" ", public_key(), "The name cannot be empty"),
        ("North", public_key(), "exists with another key"),
    ]:
        page.get_by_label("Name").fill(name)
        page.get_by_label("Public key").fill(key)
        click(page, "Register the site")
        expect(page.get_by_role("alert")).to_contain_text(complaint)
        expect(page.get_by_label("Public key")).to_have_value(key)
    page.get_by_label("Name").fill("Hôpital <b>Est</b>")
    click(page, "Register the site")
    expect(page.get_by_role("status")).to_contain_text("Hôpital <b>Est</b> is registered")
    assert (hub.link.nodes()[-1].name, hub.link.nodes()[-1].public_key) == (
        "Hôpital <b>Est</b>",
        key,
    )
    check_screen(page)

    with page.expect_download() as download:
        click(page, "Download the kit")
    assert download.value.suggested_filename == "kit.tar"
    with tarfile.open(download.value.path()) as kit:
        assert kit.extractfile("site.env").read() == b"FEDDAG_HUB=hub.example.org:8443\n"
        assert (
            page.locator("dd").last.text_content() in kit.extractfile("README.txt").read().decode()
        )


def test_sites_show_their_state_and_keep_the_keyboards_place(visit, hub):
    store = hub.begin()
    hub.post("/v1/sites", json={"name": HOSTILE, "public_key": public_key()})
    page = visit("#/sites", "admin")
    expect(page.locator(".badge")).to_have_text(["online", "online", "offline"])
    assert page.locator("td:first-child").all_text_contents() == ["north", "south", HOSTILE]
    revoke = page.get_by_role("button", name="Revoke north")
    revoke.focus()
    north, south, _ = hub.link.nodes()
    store.approvals({int(north.id): "partners-changed"})
    hub.link.registered[south.id] = replace(south, online=False)
    hub.scheduler.tick()
    expect(row(page, "north").locator(".badge")).to_have_text(["online", "waits for approval"])
    expect(row(page, "south").locator(".badge")).to_have_text("offline")
    expect(row(page, "north")).to_contain_text("a change among its partners")
    expect(revoke).to_be_focused()
    check_screen(page)

    page.keyboard.press("Enter")
    expect(row(page, "north").locator(".badge")).to_have_text(["revoked"])
    assert [node.name for node in hub.link.nodes()] == ["south", HOSTILE]
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Revoke south")).to_be_focused()


def test_access_is_given_withdrawn_and_recorded(visit, hub):
    page = visit("#/access", "admin")
    click(page, "Withdraw admin")
    expect(page.get_by_role("alert")).to_contain_text("last admin token")
    page.get_by_label("Name").fill("(operator)")
    click(page, "Create a token")
    expect(page.get_by_role("alert")).to_have_text("The name must begin with a letter or a digit")
    page.get_by_label("Name").fill("Zoë <statistics>")
    page.get_by_label("Role").select_option("viewer")
    click(page, "Create a token")
    token = page.get_by_label("The token of Zoë").input_value()
    assert hub.get("/v1/me", role=token).json()["role"] == "viewer"
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    click(page, "Copy")
    expect(page.get_by_role("status")).to_have_text("Copied.")
    assert page.evaluate("navigator.clipboard.readText()") == token

    click(page, "Withdraw Zoë <statistics>")
    expect(row(page, "Zoë").locator(".badge")).to_have_text("withdrawn")
    assert hub.get("/v1/me", role=token).status_code == 401
    check_screen(page)

    hub.submit()
    page.get_by_role("link", name="Audit log").click()
    what = page.locator("td[data-heading=What]")
    expect(what.first).to_have_text("Submitted a run")
    check_screen(page)
    page.get_by_label("Show").select_option("Access")
    expect(what).to_have_text(["Withdrew access", *["Gave access"] * 4])
    expect(page.locator("tbody tr").first).to_contain_text("adminWithdrew accessZoë <statistics>")


def test_others_are_told_at_once_and_a_withdrawn_user_is_signed_out(visit, hub):
    page = visit("#/access", "researcher")
    expect(page.locator("h1")).to_have_text("For administrators")
    expect(page.locator("nav a")).to_have_text(["Runs", "New run", "Sites", "API"])
    page.get_by_role("link", name="Sites").click()
    expect(page.locator(".badge")).to_have_count(2)
    expect(page.get_by_role("button")).to_have_text(["Sign out"])
    hub.call("DELETE", f"/v1/tokens/{hub.get('/v1/me', role='researcher').json()['id']}")
    expect(page.locator("h1")).to_have_text("Sign in")
    expect(page.get_by_role("alert")).to_contain_text("no longer accepted")
