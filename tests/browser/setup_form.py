"""Driving the form for a new run."""

from playwright.sync_api import expect

from tests.browser.screens import click


def dialog(page):
    return page.get_by_role("dialog").last


def group(page, name):
    return page.get_by_role("group", name=name, exact=True)


def type_names(page, *names):
    """In an open picker, by keyboard. A picker of one closes by itself."""
    search = dialog(page).get_by_label("Search", exact=True)
    expect(search).to_be_focused()
    for name in names:
        page.keyboard.insert_text(name)
        page.keyboard.press("Enter")


def pick_one(page, button, name):
    click(page, button)
    type_names(page, name)


def pick_many(page, button, *names):
    click(page, button)
    type_names(page, *names)
    page.keyboard.press("Enter")


def add_edge(page, noun, cause, *effects):
    pick_one(page, f"Add a {noun}", cause)
    expect(dialog(page)).to_contain_text(f"From {cause} to")
    type_names(page, *effects)
    page.keyboard.press("Enter")


def summary(page):
    """Once the server has judged the draft as it stands."""
    found = page.get_by_role("region", name="Summary")
    expect(found).to_have_attribute("aria-busy", "false")
    return found


def start(page, hub):
    """Submit the form, and return the keys that the hub stored."""
    click(page, "Start the run")
    page.wait_for_url("**/#/runs/*")
    return hub.get(f"/v1/runs/{page.url.rpartition('/')[2]}/keys").json()["keys"]


def load(page, text):
    content = text if isinstance(text, bytes) else text.encode()
    with page.expect_file_chooser() as chooser:
        click(page, "Load TOML")
    chooser.value.set_files({"name": "study.toml", "mimeType": "text/plain", "buffer": content})
