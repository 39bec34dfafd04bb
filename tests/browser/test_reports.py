"""report.html of each analysis: on a phone, in the dark, without scripts and on paper."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import feddag
from tests.api.hub import HOSTILE
from tests.browser.reports import BROKEN_WORDS, SMALLEST_TEXT, report_tab
from tests.browser.screens import DESKTOP, PHONE, check_screen
from tests.report.results import LONG_NAMES, large_result
from tests.sites import patients

pytestmark = pytest.mark.slow

BASELINE, FOLLOWUP = LONG_NAMES
KEYS = {
    "discover": {"true_edges": [["age", BASELINE], ["age", "dose"]], "name": HOSTILE},
    "describe": {"by": "ward"},
    "effect": {"exposure": "ward", "outcome": FOLLOWUP, "adjust": ["age", BASELINE]},
    "check": {"dag": [["age", BASELINE], ["dose", FOLLOWUP]]},
}
A4 = {"width": 703, "height": 1032}  # within margins of 12 mm
CUT_OFF = """(parts) => parts
  .filter((p) => p.scrollWidth > p.clientWidth + 1 || p.scrollHeight > p.clientHeight + 1)
  .map((part) => part.outerHTML.slice(0, 90))"""


@pytest.fixture
def show(browser, tmp_path):
    with report_tab(browser, tmp_path) as show:
        yield show


@pytest.mark.parametrize("analysis", KEYS)
def test_a_report_opens_with_its_answer_and_reads_on_a_phone(show, analysis):
    names = {"pressure": BASELINE, "strain": FOLLOWUP}
    frames = [patients(200, seed).rename(columns=names).assign(unit=1) for seed in (0, 1)]
    result = getattr(feddag, analysis)(frames, **KEYS[analysis])
    page = show(result)
    expect(page.locator("main > :first-child p")).to_have_text(result.answer())
    notices = [notice.replace("`", "") for notice in result.summary.notices]
    expect(page.locator("main > :nth-child(2) li")).to_have_text(notices)
    check_screen(page)
    page.set_viewport_size(PHONE)
    assert page.evaluate(BROKEN_WORDS) == [] and page.evaluate(SMALLEST_TEXT) >= 9
    parts = page.locator("#answer, #notices, #notices ul, .scroll:has(table):not(.long)")
    assert parts.evaluate_all(CUT_OFF) == []


def test_without_scripts_and_on_paper_the_graph_is_a_picture(browser, tmp_path):
    result = large_result(45, 7, notices=[f"Warning {number}" for number in range(60)])
    with report_tab(browser, tmp_path) as show:
        page = show(result)
        page.set_viewport_size(A4)
        page.emulate_media(media="print", color_scheme="dark")
        expect(page.locator("#explorer")).to_be_hidden()
        expect(page.locator("#graph svg")).to_be_visible()
        expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
        assert page.evaluate(SMALLEST_TEXT) >= 7
        assert page.locator(".scroll:visible, #notices ul").evaluate_all(CUT_OFF) == []
    with browser.new_context(java_script_enabled=False, viewport=DESKTOP) as context:
        (page := context.new_page()).goto((tmp_path / "report.html").as_uri())
        expect(page.locator("#graph svg")).to_be_visible()
        expect(page.locator("#edges tbody tr")).to_have_count(len(result.edges))


@pytest.mark.parametrize("analysis", ["discover", "describe", "check"])
def test_paper_holds_every_column_of_a_table(show, analysis):
    word = "Nierenersatztherapiebeginn" * 4
    frames = [
        patients(300, seed).rename(columns={"dose": word}).assign(region=list("abcdef") * 50)
        for seed in (0, 1)
    ]
    keys = {"describe": {"by": "region"}, "check": {"dag": [["age", "strain"], [word, "pressure"]]}}
    page = show(getattr(feddag, analysis)(frames, **keys.get(analysis, {})))
    page.set_viewport_size(A4)
    page.emulate_media(media="print")
    assert page.locator(".scroll:visible").evaluate_all(CUT_OFF) == []
    assert word in page.locator("main").inner_text()
    assert ("age -> strain" in page.locator("main").inner_text()) == (analysis == "check")


def test_the_policy_allows_no_script_but_the_explorer(browser, tmp_path):
    page = large_result(5, 1).files()["report.html"].decode()
    file = tmp_path / "report.html"
    file.write_text(page.replace("<main>", "<main><script>window.hacked = 1</script>"))
    with browser.new_context() as context:
        (tab := context.new_page()).goto(file.as_uri())
        expect(tab.locator(".x-canvas")).to_be_visible()
        assert tab.evaluate("window.hacked") is None


def test_a_figure_turns_dark_with_the_page(show):
    page = show(large_result(8, 1, wrong=1))
    for scheme, paper in (("light", 255), ("dark", 30)):
        page.emulate_media(color_scheme=scheme)
        shot = Image.open(io.BytesIO(page.locator("#metrics .drawn").screenshot()))
        shades = np.array(shot.convert("L"), dtype=int)
        assert np.median(shades) == pytest.approx(paper, abs=5) and np.ptp(shades) > 150


def test_the_last_cell_of_a_large_heat_map_is_in_view_with_its_names(show):
    result = large_result(80, 1, wrong=3)
    page = show(result)
    page.set_viewport_size(PHONE)
    figure = page.locator("#estimated_heat_map .picture")
    cause, effect, *_ = result.edges[-1]
    cell = figure.locator("rect", has_text=f"{cause} → {effect}:")
    cell.evaluate("cell => cell.scrollIntoView({ block: 'center', inline: 'end' })")
    frame, box = figure.bounding_box(), cell.bounding_box()
    for part, name, along, size in (
        ("causes", cause, "y", "height"),
        ("effects", effect, "x", "width"),
    ):
        label = (
            figure.locator(f'svg[aria-label$="{part}"]')
            .get_by_text(name, exact=True)
            .bounding_box()
        )
        assert box[along] < label[along] + label[size] / 2 < box[along] + box[size]
        assert frame["x"] <= label["x"] < frame["x"] + frame["width"] and frame["y"] <= label["y"]
    assert page.evaluate(SMALLEST_TEXT) >= 9
    expect(page.locator("#wrong tbody tr")).to_have_text(
        [f"false{e.cause}{e.effect}" for e in sorted(result.edges[:3])]
    )
