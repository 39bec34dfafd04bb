"""Signing in, staying so, and living through an outage."""

import pytest
from playwright.sync_api import expect

from tests.api.hub import HOSTILE, Hub, training_round
from tests.browser.screens import check_screen, click, serious_violations, sign_in

pytestmark = pytest.mark.slow


def test_a_bad_token_is_refused_for_its_true_reason(page, hub):
    token = hub.tokens["viewer"]
    for pasted, reason in [
        (f"“{token}”", "has curly quotes"),
        (f"{token[:9]}\u200b{token[9:]}", "invisible character"),
        (f"{token}…", "has “…”"),
        (f'"{token}",', "unknown or revoked. Paste it without the quotes"),
        ("x" * 5000, "at most 1000 characters"),
        ("a-guess", "unknown or revoked"),
    ]:
        sign_in(page, hub.url, pasted)
        expect(page.get_by_role("alert")).to_contain_text(reason)
    expect(page.locator("form")).to_contain_text(".feddag/connection.json")
    check_screen(page)
    sign_in(page, hub.url, f" {token} ")
    expect(page.locator("h1")).to_have_text("Runs")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_tabs_share_a_session_that_ends_with_the_browser(visit, hub):
    run_id, token = hub.submit(name=HOSTILE), hub.tokens["viewer"]
    page = visit(role="viewer")
    with page.context.expect_page() as opened:
        page.locator(f'a[href="#/runs/{run_id}"]').click(modifiers=["Control"])
    other = opened.value
    expect(other.locator(".badge")).to_have_text("queued")
    assert other.locator("h1").text_content() == HOSTILE
    expect(other.get_by_role("button")).to_have_text(["Sign out"])

    click(other, "Sign out")
    expect(page.locator("h1")).to_have_text("Sign in")
    sign_in(other, hub.url, token)
    expect(page.locator("h1")).to_have_text("Runs")
    other.close()
    assert token not in str(page.context.storage_state())
    (cookie,) = page.context.cookies()
    assert cookie["expires"] == -1  # so closing the browser does this:
    page.context.clear_cookies()
    page.reload()
    expect(page.locator("h1")).to_have_text("Sign in")


def test_another_port_of_the_host_gets_no_token(browser, hub, tmp_path):
    with Hub(f"sqlite:///{tmp_path}/other.db") as other, browser.new_context() as context:
        page = context.new_page()
        sign_in(page, hub.url, hub.tokens["admin"])
        expect(page.locator("h1")).to_have_text("Runs")
        sent = page.goto(other.url).request.all_headers()
        expect(page.locator("h1")).to_have_text("Sign in")
        assert hub.tokens["admin"] not in str(sent)
        assert page.evaluate("localStorage.length") == 0
        sign_in(page, other.url, other.populated().tokens["viewer"])
        expect(page.locator("#account")).to_contain_text("viewer")
        page.goto(hub.url)
        expect(page.locator("#account")).to_contain_text("admin")


def test_pages_claim_nothing_while_the_network_is_cut_and_recover(visit, hub):
    store = hub.begin(strategy="GS_FedDAG")
    page = visit("#/sites")
    alert, badges = page.get_by_role("alert"), page.locator(".badge")
    expect(badges).to_have_text(["online", "online"])
    page.context.set_offline(True)
    expect(badges).to_have_text(["unknown", "unknown"])
    expect(alert).to_contain_text("cannot be reached")
    check_screen(page)

    page.evaluate(f"location.hash = '#/runs/{store.key}'")  # a page that opens during the outage
    expect(badges).to_have_count(0)
    page.context.set_offline(False)
    expect(badges).to_have_text("running")
    expect(alert).to_have_count(0)

    page.context.set_offline(True)
    expect(badges).to_have_text("unknown")
    expect(page.locator(".phase")).to_contain_text("Not known")
    store.round(training_round(1))
    store.fail("site 'north' ran out of memory", {})
    page.context.set_offline(False)
    expect(badges).to_have_text("failed")
    expect(alert).to_have_count(0)


def test_a_page_that_does_not_refresh_still_learns_that_the_hub_is_back(visit):
    page = visit("#/sites/new", "admin")
    page.get_by_label("Name").fill("east")
    page.get_by_label("Public key").fill("ecdsa-sha2-nistp256 AAAA")
    page.context.set_offline(True)
    click(page, "Register the site")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.get_by_label("Name")).to_have_value("east")


def test_silence_is_an_outage_too(visit, hub):
    hub.scheduler.tick()
    page = visit("#/sites")
    expect(page.locator(".badge")).to_have_text(["online", "online"])
    unanswered = []
    page.route("**/v1/**", lambda route: unanswered.append(route))
    expect(page.locator(".badge")).to_have_text(["unknown", "unknown"])
    page.unroute_all(behavior="ignoreErrors")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_api_reference_needs_nothing_from_outside(page, hub):
    page.goto(f"{hub.url}/docs")
    page.get_by_text("Submit Run").click()
    expect(page.get_by_text("Idempotency-Key").first).to_be_visible()


def test_the_accessibility_check_can_fail(visit):
    page = visit()
    expect(page.locator("h1")).to_have_text("Runs")
    framed = "<html lang=en><title>Report</title><p>Chart</p><img width=9 height=9>"
    markup = f'<button></button><iframe title="Report" sandbox srcdoc="{framed}"></iframe>'
    page.locator("main").evaluate("(main, html) => (main.innerHTML = html)", markup)
    expect(page.frame_locator("iframe").locator("p")).to_have_text("Chart")
    assert [rule for rule, *_ in serious_violations(page)] == ["image-alt", "button-name"]
