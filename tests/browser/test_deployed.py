"""The pages of a real federation, on Postgres and behind a TLS proxy."""

import signal
import tarfile
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from feddag.api.local import hold, local_hub
from feddag.client import Client
from feddag.server.stack import free_port
from tests.browser.proxy import tls_proxy
from tests.browser.screens import click, sign_in, watched_tab
from tests.postgres import Postgres
from tests.stacks import approve, simulate

pytestmark = pytest.mark.slow
RUN_MILLISECONDS = 240_000


@pytest.fixture(scope="module")
def federation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("federation")
    files = {name: folder / f"{name}.csv" for name in ("north", "south", "east")}
    simulate(list(files.values()), num_nodes=5, num_samples=900)
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres())
        environment = stack.enter_context(pytest.MonkeyPatch.context())
        environment.setenv("FEDDAG_DATABASE_URL", postgres.create_database())
        stack.enter_context(hold(folder))
        hub = stack.enter_context(local_hub(files, folder, 0))
        client = stack.enter_context(Client(hub.connection.url, hub.connection.token))
        yield SimpleNamespace(**vars(hub), postgres=postgres, client=client)


@pytest.fixture
def deployed(browser, federation, tmp_path):
    """A signed-in tab, and the proxy, which can be stopped and started."""
    port = free_port()
    with ExitStack() as proxy:

        def start():
            return proxy.enter_context(tls_proxy(tmp_path, port, federation.connection.url))

        with watched_tab(browser, url := start(), ignore_https_errors=True) as page:
            sign_in(page, url, federation.connection.token)
            expect(page.locator("h1")).to_have_text("Runs")
            yield SimpleNamespace(page=page, url=url, start_proxy=start, stop_proxy=proxy.close)


def test_a_site_returns_and_the_result_knows_nothing_of_the_wait(deployed, federation):
    page, client = deployed.page.context.new_page(), federation.client
    federation.stack.kill("east", signal.SIGTERM)
    run = client.submit(name="Étude", site_timeout=200)
    page.goto(f"{deployed.url}/#/runs/{run.id}")
    expect(page.locator(".note")).to_contain_text("200 s for site 'east'", timeout=RUN_MILLISECONDS)
    federation.stack.launch("east")
    expect(page.locator(".answer")).to_contain_text("3 sites", timeout=RUN_MILLISECONDS)
    expect(page.locator("main")).not_to_contain_text("Waiting up to")
    told = [client.run(run.id).model_dump_json().encode(), *client.files(run.id).values()]
    for passing in (b"Waiting up to", b"is back", b"Compiling the search"):
        assert not any(passing in content for content in told)
    with page.expect_download() as download:
        click(page, "edges.csv")
    assert download.value.suggested_filename == "Étude-edges.csv"
    assert [cookie["secure"] for cookie in page.context.cookies()] == [True]

    deployed.page.get_by_label("Search").fill("éTUDE")
    expect(deployed.page.locator(".badge")).to_have_text(["succeeded"])


def test_a_site_waits_for_approval_until_it_takes_part(deployed, federation):
    page, client = deployed.page, federation.client
    assert client.wait(client.submit(analysis="describe").id).status == "succeeded"
    (federation.stack.site_folder("south") / "policy.toml").write_text("")
    run = client.wait(client.submit(analysis="describe", sites=["north", "south"]).id)
    page.get_by_role("link", name="Sites").click()
    waiting = page.get_by_role("row").filter(has_text="waits for approval")
    expect(waiting.locator("td").first).to_have_text("south")
    with page.expect_download() as download:
        click(page, "Download the kit")
    with tarfile.open(download.value.path()) as kit:
        assert kit.extractfile("ca.crt").read() == federation.stack.ca_file.read_bytes()

    approve(federation.stack, "south")
    assert client.wait(client.resume(run.id).id).status == "succeeded"
    expect(waiting).to_have_count(0)
    expect(page.locator(".badge")).to_have_text(["online"] * 3)


def test_the_pages_outlast_the_proxy_and_the_database(deployed, federation):
    page, postgres = deployed.page, federation.postgres
    page.get_by_role("link", name="Sites").click()
    for stop, start, reason in [
        (deployed.stop_proxy, deployed.start_proxy, "cannot be reached"),
        (postgres.stop, postgres.start, "cannot reach its database"),
    ]:
        expect(page.locator(".badge")).to_have_text(["online"] * 3)
        stop()
        expect(page.get_by_role("alert")).to_contain_text(reason)
        expect(page.locator(".badge")).to_have_text(["unknown"] * 3)
        start()
        expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.locator(".badge")).to_have_text(["online"] * 3)
