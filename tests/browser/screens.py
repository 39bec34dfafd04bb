"""Driving the pages, and what every screen must satisfy."""

import shutil
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.postgres import require

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 844}
expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    program = require(shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@contextmanager
def watched_tab(browser, url, **options):
    """A tab that fails its test if it asks another host, breaks its policy or runs a name.

    So do the other tabs of its context. Each accepts every confirmation.
    """
    faults, own = [], (url, "data:", "blob:")
    with browser.new_context(viewport=DESKTOP, **options) as context:
        context.on("request", lambda r: r.url.startswith(own) or faults.append(r.url))
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        context.on("dialog", lambda dialog: dialog.accept())
        yield context.new_page()
        frames = [frame for page in context.pages for frame in page.frames]
        assert not any(frame.evaluate("window.hacked") for frame in frames)
    assert faults == []


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def sign_in(page, url, token, fragment=""):
    page.goto(f"{url}/{fragment}")
    page.get_by_label("Token").fill(token)
    click(page, "Sign in")


def serious_violations(page):
    """What axe-core finds serious or critical on the page as it stands, and in its frames."""
    found = Axe().run(page, options={"resultTypes": ["violations"], "iframes": False})
    return [fault for frame in page.main_frame.child_frames for fault in _in_frame(frame)] + [
        (violation["id"], node["html"], node["failureSummary"])
        for violation in found.response["violations"]
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]


def _in_frame(frame):
    """The report's frame runs no script, axe included, so its twin is checked in a tab."""
    width, dark = frame.evaluate("[innerWidth, matchMedia('(prefers-color-scheme: dark)').matches]")
    with frame.page.context.new_page() as tab:
        tab.set_viewport_size({"width": width, "height": DESKTOP["height"]})
        tab.emulate_media(color_scheme="dark" if dark else "light")
        tab.set_content(frame.content())
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        return serious_violations(tab)


def check_screen(page):
    """On a phone and a desktop, dark and light, the page fits the width and is accessible."""
    for size in (PHONE, DESKTOP):
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            assert serious_violations(page) == [], (size, scheme)
