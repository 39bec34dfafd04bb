"""Real Chromium, on a hub whose runs the test itself conducts."""

import pytest
from playwright.sync_api import expect

from tests.api.hub import Hub
from tests.browser.screens import chromium, sign_in, watched_tab


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def hub(tmp_path):
    """With the sites north and south, and a token for each role."""
    with Hub(f"sqlite:///{tmp_path}/hub.db") as hub:
        yield hub.populated()


@pytest.fixture
def page(browser, hub, tmp_path):
    """A tab that has not signed in. Its last state is kept as page.png."""
    with watched_tab(browser, hub.url) as page:
        yield page
        page.screenshot(path=tmp_path / "page.png", full_page=True)


@pytest.fixture
def visit(page, hub):
    """`visit("#/new", role="viewer")` signs the tab in at that page, and returns it."""

    def visit(fragment="", role="researcher"):
        sign_in(page, hub.url, hub.tokens[role], fragment)
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        return page

    return visit
