"""A run's page, from the queue to its result."""

import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from playwright.sync_api import expect

import feddag
from tests.api.hub import HOSTILE, Hub, small_result, training_round
from tests.browser.reports import BROKEN_WORDS
from tests.browser.screens import PHONE, check_screen, click, sign_in, watched_tab
from tests.released.stores import recorded, unpack
from tests.report.results import LONG_NAMES, large_result
from tests.sites import patients

pytestmark = pytest.mark.slow


def headings(page):
    return page.locator("main > div > section > h2")


def test_a_run_is_followed_from_the_queue_to_its_answer(visit, hub):
    run_id = hub.submit(strategy="GS_FedDAG", name="敗血症 Étude/2", exclude=["ward"])
    page = visit(f"#/runs/{run_id}")
    phase = page.locator(".phase")
    expect(phase).to_have_text("Waiting for its turn")
    question = hub.get(f"/v1/runs/{run_id}/question").json()["question"]
    expect(page.locator(".question li")).to_have_text(question)
    hub.scheduler.tick()
    store = hub.claim(run_id)
    store.round(training_round(1))
    expect(phase).to_have_text("Training the graph")
    expect(page.locator("figure")).to_have_count(0)  # one round would be a single dot
    page.get_by_role("button", name="Cancel").focus()
    for number in range(2, 13):
        store.round(training_round(number))
    expect(page.locator("[data-figure=rho] figcaption")).to_contain_text(str(3**12))
    # h halves with each round, which on a log axis is a straight, falling line.
    points = page.locator("[data-figure=h] polyline").get_attribute("points").split()
    heights = [float(point.split(",")[1]) for point in points]
    assert heights[1] > heights[0]
    assert heights == pytest.approx([heights[0] + n * (heights[1] - heights[0]) for n in range(12)])
    store.passing("north", "Waiting up to 25 s for site 'north', which is offline.")
    store.notice(HOSTILE)
    expect(page.locator(".note")).to_contain_text("Waiting up to 25 s")
    expect(page.locator(".warnings li")).to_contain_text("<img src=x")
    check_screen(page)

    page.keyboard.press("Enter")  # the focus has outlasted all those rounds
    expect(page.locator(".badge")).to_have_text("cancelling")
    store.cancelled()
    click(page, "Resume")
    expect(page.locator(".badge")).to_have_text("queued")
    hub.scheduler.tick()
    result = small_result((HOSTILE, "dose", "died"))
    warning = f"{HOSTILE} {'and a long tail ' * 100}."
    result = replace(result, summary=result.summary.model_copy(update={"notices": (warning,)}))
    hub.claim(run_id).succeed(files := result.files())

    order = [
        "Answer",
        re.compile("warnings?"),
        "Graph",
        "What was asked",
        "Downloads",
        "How it ran",
    ]
    expect(headings(page)).to_have_text(order)
    told = hub.get(f"/v1/runs/{run_id}/answer").json()
    assert page.locator(".answer p").all_text_contents() == told["answer"]
    assert page.locator(".warnings li").last.text_content() == warning
    words = page.locator("main").inner_text()
    assert "Waiting up to" not in words
    assert re.findall(r"(?i)\bedges\s+(\d+)", words) == ["2"]  # the last round had 12
    expect(page.locator("figcaption b")).to_have_text(["Acyclicity h", "Penalty rho", "Loss"])
    page.get_by_text("Full report").click()
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("<img src=x")
    check_screen(page)
    with page.expect_download() as download:
        click(page, "W_final.npy")
    assert download.value.suggested_filename == "敗血症-Étude-2-W_final.npy"
    assert download.value.path().read_bytes() == files["W_final.npy"]


@pytest.mark.parametrize("course", [[0.0, 0.0], [10.0, 0.1, 0.0]])
def test_an_h_of_zero_lies_level_with_a_tick_that_says_so(visit, hub, course):
    store = hub.begin(strategy="GS_FedDAG")
    for number, h in enumerate(course, 1):
        store.round(training_round(number).model_copy(update={"h": h}))
    figure = visit(f"#/runs/{store.key}").locator("[data-figure=h]")
    heights = [p.split(",")[1] for p in figure.locator("polyline").get_attribute("points").split()]
    ticks = {
        line.get_attribute("y1"): float(line.evaluate("line => line.nextSibling.textContent"))
        for line in figure.locator("line").all()
    }
    assert [ticks[height] for height in heights] == course


def test_the_page_follows_what_is_done_elsewhere(visit, hub):
    store = hub.begin()
    store.fail("site 'north' refused under rule 'paused'", {})
    page, path = visit(f"#/runs/{store.key}"), f"/v1/runs/{store.key}"
    expect(page.locator("section .problem")).to_have_text(
        "Site 'north' refused under rule 'paused'"
    )
    copy = page.get_by_role("link", name="Copy and change")
    expect(copy).to_have_attribute("href", f"#/new?from={store.key}")
    check_screen(page)
    hub.post(f"{path}/resume")
    expect(page.locator(".badge")).to_have_text("queued")
    expect(page.locator("section .problem")).to_have_count(0)
    hub.scheduler.tick()
    hub.claim(store.key).succeed(small_result().files())
    expect(page.locator(".answer")).to_be_visible()
    hub.call("DELETE", path)
    expect(page.locator("h1")).to_have_text("This run was deleted")
    expect(page.locator(".answer")).to_have_count(0)
    page.reload()
    expect(page.locator("h1")).to_have_text("No such run")


def test_a_pair_starts_an_effect_estimate(visit, hub):
    run_id = hub.complete(small_result(("a&b=c #1", "dose", "死亡")).files())
    page = visit(f"#/runs/{run_id}")
    page.get_by_label("Find a variable").fill("a&b=c #1")
    page.keyboard.press("Enter")
    page.get_by_label("Its effect on").select_option("死亡")
    page.get_by_role("button", name="Estimate").click()
    page.wait_for_url(re.compile("#/new"))
    asked = {"from": run_id, "analysis": "effect", "exposure": "a&b=c #1", "outcome": "死亡"}
    assert dict(parse_qsl(page.url.partition("?")[2])) == asked


def test_a_phone_breaks_no_name_within_a_word(visit, hub):
    first, second = (f"{name}_at_the_last_visit" for name in LONG_NAMES)
    result = small_result((first, "dose", second))
    notices = (f"Column {first!r} is odd; add `columns.{first}.missing = [0]`.",)
    result = replace(result, summary=result.summary.model_copy(update={"notices": notices}))
    page = visit(f"#/runs/{hub.complete(result.files(), include=[first, second])}")
    page.set_viewport_size(PHONE)
    expect(page.locator(".question")).to_contain_text(first)
    page.get_by_label("Find a variable").fill(first)
    page.keyboard.press("Enter")
    page.locator(".x-links button").click()
    assert page.evaluate(BROKEN_WORDS) == []


def test_a_table_opens_with_its_answer_and_shows_its_report_whole(visit, hub):
    result = feddag.describe([patients(150, seed) for seed in (1, 2)])
    page = visit(f"#/runs/{hub.complete(result.files(), analysis='describe')}")
    expect(page.locator(".answer")).to_contain_text("300 patients at 2 sites")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("Table 1")
    page.wait_for_function(
        "() => (frame => frame.contentDocument.documentElement.scrollHeight <= frame.clientHeight)"
        "(document.querySelector('iframe'))"
    )
    check_screen(page)
    click(page, "Delete")
    expect(page.get_by_text("There is no run yet.")).to_be_visible()


def test_a_large_graph_is_accessible_with_its_report(visit, hub):
    page = visit(f"#/runs/{hub.complete(large_result(45, 2).files())}")
    page.get_by_text("Full report").click()
    expect(page.frame_locator("iframe").locator("#graph svg")).to_be_visible()
    check_screen(page)


def test_a_database_of_the_last_release_opens_whole(browser, tmp_path):
    then = recorded("hubs/sqlite.json")
    runs = then["json"]["/v1/runs"]["items"]
    unpack("hubs/sqlite.db.gz", tmp_path / "hub.db")
    with Hub(f"sqlite:///{tmp_path}/hub.db") as hub, watched_tab(browser, hub.url) as page:
        sign_in(page, hub.url, then["tokens"]["admin"])
        expect(page.locator(".badge")).to_have_text([run["status"] for run in runs])
        for run in runs:
            page.goto(f"{hub.url}/#/runs/{run['id']}")
            expect(page.locator(".facts")).to_contain_text(run["id"])
            expect(page.locator(".question")).to_contain_text("What causes what")
            if run["status"] == "succeeded":
                expect(page.locator(".warnings")).to_contain_text("release 0.2.0")
                expect(page.locator(".x-canvas .x-link")).to_have_count(run["edges"])
                page.get_by_text("Full report").click()
                expect(page.frame_locator("iframe").locator("body")).to_contain_text("Methods")
            expect(page.get_by_text("This cannot be shown")).to_have_count(0)
        first, second = (run["id"] for run in runs if run["status"] == "succeeded")
        for fragment, words in (
            (f"compare?a={first}&b={second}", "Edge by edge"),
            ("sites", "revoked"),
            ("access", "withdrawn"),
            ("audit", "Submitted a run"),
        ):
            page.goto(f"{hub.url}/#/{fragment}")
            expect(page.locator("main")).to_contain_text(words)
            expect(page.get_by_role("alert")).to_have_count(0)


def test_a_warning_shows_its_keys_as_code_and_where_the_form_sets_them(visit, hub):
    line = 'at."St `x` <b>".columns.chol.missing = [0]'
    notices = (
        f"At 'St `x` <b>', the sites' column \"it's `\" is odd; add `{line}`.",
        "Give `tiers` (or `feddag check`).",
    )
    codes, result = [line, "tiers", "feddag check"], small_result()
    result = replace(result, summary=result.summary.model_copy(update={"notices": notices}))
    run_id = hub.complete(result.files())
    page = visit(f"#/runs/{run_id}")
    expect(page.locator(".warnings code")).to_have_text(codes)
    expect(page.locator(".warnings")).to_contain_text(notices[0].replace(f"`{line}`", line))
    expect(page.locator(".warnings small")).to_contain_text(["“Columns”", "“Order in time”"])
    check_screen(page)
    report = page.context.new_page()
    report.set_content(result.files()["report.html"].decode())
    expect(report.locator("#notices code")).to_have_text(codes)

    page.get_by_role("link", name="Copy the run").first.click()
    parts = "async () => Object.keys((await import('/static/runs/warnings.js')).FORM_PARTS)"
    for part in page.evaluate(parts):
        expect(page.get_by_role("heading", name=part, exact=True)).to_be_visible()


def test_a_viewer_is_offered_nothing_that_a_viewer_cannot_do(visit, hub):
    store = hub.begin()
    store.notice("List it under `missing`.")
    store.fail("`include` names 'agee'", {})
    page = visit(f"#/runs/{store.key}", "viewer")
    expect(page.locator("main code")).to_have_text(["include", "missing"])
    expect(page.locator("main")).not_to_contain_text(re.compile("copy|resum|delete", re.I))


def test_every_phase_has_words(visit):
    declared = re.compile(r'phase: ClassVar\[str\] = "(.*)"')
    sources = Path(feddag.__file__).parent.rglob("*.py")
    phases = sorted({phase for path in sources for phase in declared.findall(path.read_text())})
    unworded = """async (phases) => {
        const { phaseInWords } = await import("/static/runs/words.js");
        return phases.filter((phase) => !phaseInWords(phase));
    }"""
    assert visit().evaluate(unworded, [*phases, "made up"]) == ["made up"]
    assert "train" in phases
