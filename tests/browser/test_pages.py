"""The web pages, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.api.hub import HOSTILE, public_key, small_result, training_round
from tests.browser.screens import check_screen, click, sign_in

pytestmark = pytest.mark.slow


def test_signing_in_and_out(page, hub):
    sign_in(page, hub.url, "a-guess")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    run_id = hub.submit(name=HOSTILE)
    sign_in(page, hub.url, hub.tokens["viewer"])
    page.locator(f'a[href="#/runs/{run_id}"]').click()
    expect(page.locator(".badge")).to_have_text("queued")
    assert page.locator("h1").text_content() == HOSTILE
    expect(page.get_by_role("button")).to_have_text(["Sign out"])
    click(page, "Sign out")
    page.reload()
    expect(page.locator("h1")).to_have_text("Sign in")


def test_sites_are_listed_and_revoked(page, hub):
    hub.scheduler.tick()
    hub.post("/v1/sites", json={"name": HOSTILE, "public_key": public_key()})
    sign_in(page, hub.url, hub.tokens["admin"], "#/sites")
    expect(page.locator(".badge")).to_have_text(["online", "online", "offline"])
    assert page.locator("td:first-child").all_text_contents() == ["north", "south", HOSTILE]
    check_screen(page)
    page.get_by_role("button", name="Revoke").first.click()
    expect(page.locator(".badge")).to_have_count(2)
    assert [node.name for node in hub.link.nodes()] == ["south", HOSTILE]


def test_a_run_is_followed_cancelled_resumed_and_fetched(page, hub):
    store = hub.begin(strategy="GS_FedDAG", name="sepsis cohort")
    sign_in(page, hub.url, hub.tokens["researcher"], f"#/runs/{store.key}")
    for number in range(1, 13):
        store.round(training_round(number))
        if number % 6 == 0:
            expect(page.locator("[data-figure=rho] figcaption")).to_contain_text(str(3**number))
    # h halves with each round, which on a log axis is a straight, falling line.
    points = page.locator("[data-figure=h] polyline").get_attribute("points").split()
    heights = [float(point.split(",")[1]) for point in points]
    assert heights[1] > heights[0]
    assert heights == pytest.approx([heights[0] + n * (heights[1] - heights[0]) for n in range(12)])

    click(page, "Cancel")
    expect(page.locator(".badge")).to_have_text("cancelling")
    store.cancelled()
    click(page, "Resume")
    expect(page.locator(".badge")).to_have_text("queued")
    hub.scheduler.tick()
    store, files = hub.claim(store.key), small_result((HOSTILE, "dose", "died")).files()
    store.notice(HOSTILE)
    store.succeed(files)

    expect(page.frame_locator("iframe").locator("body")).to_contain_text("<img src=x")
    assert page.locator("li").text_content() == HOSTILE
    assert page.locator("img.graph").evaluate("img => img.decode().then(() => img.naturalWidth)")
    with page.expect_download() as download:
        click(page, "W_final.npy")
    assert download.value.suggested_filename == "W_final.npy"
    assert download.value.path().read_bytes() == files["W_final.npy"]


def test_the_api_reference_needs_nothing_from_outside(page, hub):
    page.goto(f"{hub.url}/docs")
    page.get_by_text("Submit Run").click()
    expect(page.get_by_text("Idempotency-Key").first).to_be_visible()
