"""The form for a new run."""

import pytest
from playwright.sync_api import expect

from tests.browser.screens import click

pytestmark = pytest.mark.slow


def test_the_form_sends_what_was_typed(visit, hub):
    page = visit("#/new")
    page.get_by_text("Knowledge and other keys").click()
    page.locator("[name=form]").select_option("linear")
    page.locator("[name=strategy]").select_option("GS_FedDAG")
    expect(page.locator("[name=form]")).to_be_hidden()
    page.locator("[name=name]").fill("2024")
    page.locator("[name=seed]").fill(str(2**63 - 1))
    page.get_by_label("south").uncheck()
    page.locator("[name=tiers]").fill("3")
    click(page, "Start the run")
    expect(page.get_by_role("alert")).to_contain_text("key 'tiers'")
    page.locator("[name=tiers]").fill('[["age"], ["died"]]')
    click(page, "Start the run")
    expect(page.locator("h1")).to_have_text("2024")
    spec = hub.run(page.url.rpartition("/")[2])["spec"]
    assert (spec["strategy"], spec["seed"], spec["sites"]) == ("GS_FedDAG", 2**63 - 1, ["north"])
    assert spec["tiers"] == [["age"], ["died"]]
