"""The graph's explorer, in report.html and from the API."""

import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect

import feddag
from feddag.cohort.study import ColumnSummary
from feddag.result import Result
from feddag.spec.load import collect_keys
from tests.api.hub import HOSTILE
from tests.browser.reports import SMALLEST_TEXT, report_tab
from tests.browser.screens import DESKTOP, PHONE, check_screen, click
from tests.released.stores import RELEASE
from tests.report.results import (
    LONG_NAMES,
    ODD_NAMES,
    large_result,
    make_result,
    odd_result,
    partial_result,
    shaped_result,
    weighed_result,
)
from tests.sites import patients

pytestmark = pytest.mark.slow

BOXES = """(parts) => parts.map((part) => {
  const { left, right, top, bottom } = (part.querySelector("rect") ?? part).getBoundingClientRect();
  return { name: part.querySelector("title")?.textContent, left, right, top, bottom };
})"""


@pytest.fixture
def show(browser, tmp_path):
    with report_tab(browser, tmp_path, has_touch=True) as show:
        yield show


def drawn(page, part):
    return set(page.locator(f".x-canvas .x-{part} > title").all_text_contents())


def find(page, name):
    page.get_by_label("Find a variable").fill(name)
    page.keyboard.press("Enter")


def evidence(page, name, other):
    find(page, name)
    page.locator(".x-links button", has_text=other).click()
    return page.locator(".x-panel")


def click_line(page, title):
    line = page.locator(".x-canvas .x-link", has_text=title).locator(".x-line")
    line.scroll_into_view_if_needed()
    middle = """(line) => {
      const point = line.getPointAtLength(line.getTotalLength() / 2);
      const { x, y } = point.matrixTransform(line.getScreenCTM());
      return [x, y];
    }"""
    page.mouse.click(*line.evaluate(middle))


def test_each_relation_has_its_own_marks_and_words(show):
    page = show(weighed_result())
    expect(page.locator("#graph")).to_be_hidden()
    for title, heads, rings, words, effects in (
        ("dose → died", 1, 0, "was required by the study", 1),
        ("age o→ dose", 1, 1, "or something unrecorded may cause both", 1),
        ("<b>sodium</b> o—o ward", 0, 2, "do not settle which acts on which", 2),
        ("<b>sodium</b> ↔ died", 2, 0, "linked only by something unrecorded", 2),
    ):
        link = page.locator(".x-canvas .x-link", has_text=title)
        assert (link.locator(".x-head").count(), link.locator("circle").count()) == (heads, rings)
        click_line(page, title)
        expect(page.locator(".x-panel")).to_contain_text(words)
        expect(page.get_by_role("button", name="Estimate the effect")).to_have_count(effects)
    expect(page.locator(".x-chances b")).to_have_text(["under 1%", "10%", "90%", "under 1%"])
    check_screen(page)


def test_the_chances_follow_an_edge_that_runs_against_its_pair(show):
    result = feddag.discover(
        [patients(300, seed).iloc[:, ::-1] for seed in (0, 1)], tiers=[["dose"], ["pressure"]]
    )
    (pair,) = (pair for pair in result.pairs if pair[:2] == ("pressure", "dose"))
    (edge,) = (edge for edge in result.edges if edge[:2] == ("dose", "pressure"))
    panel = evidence(show(result), "dose", "pressure")
    ahead = panel.locator(".x-chances li", has_text="dose acts on pressure").locator("b")
    assert int(ahead.text_content().split()[-1][:-1]) == pytest.approx(100 * pair.b_causes_a, abs=1)
    expect(panel).to_contain_text(f"dose is higher by 1, pressure is lower by {-edge.weight:.3g}")


def test_a_weight_is_worded_by_the_kinds_of_its_variables(show):
    def column(name, kind, **facts):
        return ColumnSummary(name=name, kind=kind, rows=9, sites=2, **facts)

    causes = [
        column("age", "continuous", unit="year"),
        column("statin", "binary", levels={"no": 4, "yes": 5}),
    ]
    page = show(shaped_result(columns=[*causes, column("died", "binary", levels={"0": 4, "1": 5})]))
    for other, words in (
        ("age", "age is higher by 1 year, the chance that died is 1 is higher by 2 percentage"),
        ("statin", "statin is yes and not no, the chance that died is 1 is lower by 10 percentage"),
        ("sodium", "both rises and falls"),
        ("ward", "has no sign"),
    ):
        expect(evidence(page, "died", other)).to_contain_text(words)
    page = show(shaped_result(columns=[*causes, column("died", "time-to-event")]))
    expect(evidence(page, "died", "statin")).to_contain_text("hazard of died is 0.905 times")


def test_the_threshold_and_near_misses(show):
    page = show(weighed_result())
    found, status = drawn(page, "link"), page.get_by_role("status")
    page.get_by_label("Near misses").check()
    assert drawn(page, "link") - found == {"age ··· ward"}
    page.get_by_label("Chance of a link").fill("30")
    expect(status).to_have_text("3 edges, and 1 pair with only a hidden cause, and 1 near miss.")
    page.get_by_label("Chance of a link").press("ArrowRight")
    assert drawn(page, "link") == found and len(found) == 4


def test_a_sure_link_without_an_edge_is_drawn_from_the_start(show):
    page = show(weighed_result(no_link=0.01))
    expect(page.get_by_role("status")).to_contain_text("3 edges, and 1 pair with only a hidden")
    assert "age ··· ward" in drawn(page, "link")
    expect(page.get_by_label("Near misses")).to_have_count(0)
    expect(evidence(page, "age", "ward")).to_contain_text("the graph does not explain it")


def test_an_estimate_is_offered_for_the_outcome_first(show):
    page = show(shaped_result(tiers=[["age", "statin"], ["died"]]))
    find(page, "statin")
    expect(page.get_by_label("Its effect on")).to_have_value("died")


def test_a_variable_is_found_and_shown_alone_by_keyboard(show):
    page = show(weighed_result())
    page.get_by_label("Find a variable").fill("nothing")
    expect(page.get_by_text("No variable has that name")).to_be_visible()
    page.get_by_label("Find a variable").fill("DIE")
    expect(page.locator(".x-match title")).to_have_text("died")
    page.keyboard.press("Enter")
    assert drawn(page, "variable") == {"died", "dose", "<b>sodium</b>"}
    expect(page.locator(".x-panel h4")).to_have_text(["Causes", "Only a hidden cause"])
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".x-panel h3")).to_have_text("dose → died")
    page.keyboard.press("Escape")
    expect(page.locator(".x-panel h3")).to_be_focused()
    # An open edge, such as that from sodium to ward, continues no path.
    page.get_by_label("Indirect causes and effects").check()
    assert drawn(page, "variable") == {"died", "dose", "age", "<b>sodium</b>"}
    check_screen(page)
    page.keyboard.press("Escape")
    assert len(drawn(page, "variable")) == 5


def test_zoom_by_buttons_keys_wheel_and_pinch_and_moving_by_a_drag(show):
    page = show(large_result(45, 7))
    canvas, picture = page.locator(".x-canvas"), page.locator(".x-canvas > svg")
    canvas.scroll_into_view_if_needed()
    frame, touch = canvas.bounding_box(), page.context.new_cdp_session(page)
    x, y = frame["x"] + frame["width"] / 2, frame["y"] + frame["height"] / 2

    def wheel():
        page.mouse.move(x, y)
        page.keyboard.down("Control")
        page.mouse.wheel(0, -100)
        page.keyboard.up("Control")

    def pinch():
        for kind, reach in (("touchStart", 40), ("touchMove", 60), ("touchMove", 80)):
            points = [{"x": x - reach, "y": y}, {"x": x + reach, "y": y}]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    for zoom in (wheel, pinch, lambda: canvas.press("+"), lambda: click(page, "Zoom in")):
        canvas.press("0")
        before = picture.bounding_box()
        assert before["width"] <= frame["width"] and before["height"] <= frame["height"]
        zoom()
        grown = "([svg, width]) => svg.getBoundingClientRect().width > 1.2 * width"
        page.wait_for_function(grown, arg=[picture.element_handle(), before["width"]])
    for _ in range(3):
        canvas.press("+")
    left = picture.bounding_box()["x"]
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x - 50, y, steps=3)
    page.mouse.up()
    assert picture.bounding_box()["x"] == pytest.approx(left - 50, abs=1)
    expect(page.locator(".x-panel")).to_be_hidden()


@pytest.mark.parametrize(("size", "degree"), [(45, 7), (200, 2)])
def test_a_large_graph_opens_on_its_strongest_edges(show, size, degree):
    result = large_result(size, degree, rounds=())
    ranked = [f"{e.cause} → {e.effect}" for e in sorted(result.edges, key=lambda e: -e.strength)]
    page = show(result)
    for screen in (PHONE, DESKTOP):
        page.set_viewport_size(screen)
        page.reload()
        shown = drawn(page, "link")
        assert 12 <= len(shown) <= 30 and shown == set(ranked[: len(shown)])
        assert page.evaluate(SMALLEST_TEXT) >= 10
    expect(page.get_by_role("status")).to_have_text(
        f"{len(shown)} of {len(ranked)} edges: the strongest."
    )
    assert page.locator(".x-canvas").evaluate("canvas => canvas.scrollWidth <= canvas.clientWidth")
    page.get_by_label("Links drawn").press("End")
    assert drawn(page, "link") == set(ranked)
    boxes = page.locator(".x-variable").evaluate_all(BOXES)
    low, high = (
        np.array([[b[k] for k in keys] for b in boxes])
        for keys in (("left", "top"), ("right", "bottom"))
    )
    assert ((low[:, None] < high) & (high[:, None] > low)).all(axis=2).sum() == len(boxes)


def test_a_large_graph_opens_with_its_outcome(show):
    edges = large_result(45, 7).edges
    outcome = min({edge.effect for edge in edges} - {edge.cause for edge in edges})
    page = show(large_result(45, 7, tiers=[[edges[0].cause], [outcome]]))
    own = {f"{edge.cause} → {outcome}" for edge in edges if edge.effect == outcome}
    assert own <= drawn(page, "link") or drawn(page, "link") <= own
    expect(page.get_by_role("status")).to_contain_text(f"those of {outcome}, then the strongest")


def test_a_band_holds_only_its_members_and_names_are_whole(show):
    names = ["age", "sex", *LONG_NAMES]
    weights = np.zeros((4, 4))
    weights[[0, 1, 2], [2, 2, 3]] = 1
    page = show(make_result(names, weights, tiers=[["age", "sex"]]))
    (band,) = page.locator(".x-band").evaluate_all(BOXES)
    boxes = page.locator(".x-variable").evaluate_all(BOXES)
    assert {b["name"] for b in boxes if b["left"] < band["right"]} == {"age", "sex"}
    for box in boxes[2:]:
        lines = page.locator(".x-variable", has_text=box["name"]).locator("text")
        assert "".join(lines.all_text_contents()) == box["name"] and lines.count() == 3
        for line in lines.evaluate_all(BOXES):
            assert box["left"] < line["left"] and line["right"] < box["right"]


def test_the_command_gives_a_shell_each_name_as_it_is(show, tmp_path):
    names = [*ODD_NAMES[2:5], "it's $(touch made) `touch made` !!", "12", "C:\\\x7f", HOSTILE]
    page = show(make_result(["</script>", *names], np.eye(8, k=1)))
    find(page, "</script>")
    given = set()
    for index in range(len(names)):
        page.get_by_label("Its effect on").select_option(index=index)
        click(page, "Estimate")
        script = (
            f"feddag() {{ printf '%s\\0' \"$@\"; }}\n{page.locator('.x-panel pre').text_content()}"
        )
        words = subprocess.check_output(["sh", "-c", script], cwd=tmp_path).decode().split("\0")
        keys = collect_keys(None, words[5::2])
        assert words[0] == "effect" and keys["exposure"] == "</script>"
        given.add(keys["outcome"])
    assert given == set(names) and not (tmp_path / "made").exists()


def test_a_result_of_the_last_release_claims_no_probability(show):
    page = show(Result.load(RELEASE / "results" / "stability"))
    expect(page.get_by_label("Chance of a link")).to_have_count(0)
    panel = evidence(page, "pressure", "dose")
    expect(panel).to_contain_text("does not say how surely")
    expect(panel).to_contain_text("3 of 3")
    assert len(drawn(show(odd_result()), "link")) == len(odd_result().edges)


def test_a_variable_with_no_edge_differs_from_one_that_was_not_examined(show):
    page = show(partial_result())
    for name, words in (("alone", "no proof of no effect"), ("rare flag", "none was looked for")):
        find(page, name)
        expect(page.locator(".x-panel")).to_contain_text(words)
    page = show(make_result(["a", "b"], np.zeros((2, 2))))
    expect(page.locator(".x-canvas")).to_have_text("No link to draw")


def test_lags_stand_in_order_and_start_no_effect(show):
    page = show(make_result(["x@-1", "x"], np.eye(2, k=1), spec={"lags": 1}))
    expect(page.locator(".x-heading")).to_have_text(["Time t \N{MINUS SIGN} 1", "Time t"])
    expect(evidence(page, "x", "x@-1")).to_contain_text("No effect can be estimated")


def test_a_page_of_the_hub_is_told_which_effect_is_wanted(page, hub):
    run = hub.complete(weighed_result().files())
    page.goto(hub.url)
    mount = """async (graph) => {
      const { explore } = await import("./static/report/explorer.js");
      const container = document.body.appendChild(document.createElement("div"));
      explore(container, graph, { onEffect: (...pair) => (window.wanted = pair) });
    }"""
    page.evaluate(mount, hub.get(f"/v1/runs/{run}/graph?format=explorer").json())
    evidence(page, "ward", "sodium")
    click(page, "Estimate the effect of ward on <b>sodium</b>")
    assert page.evaluate("window.wanted") == ["ward", "<b>sodium</b>"]
