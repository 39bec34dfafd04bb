import itertools
import re
import subprocess
import sys
import unicodedata
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from feddag.cli.display import show_result
from feddag.cohort.study import ColumnSummary
from feddag.federation.rounds import Round
from feddag.report import drawing as ink
from feddag.report.charts import histogram, line_chart
from feddag.report.drawing import Box, Line, Text
from feddag.report.figures import draw_figures, figure_names
from feddag.report.graphs import SLATE, estimated_graph, graph_svg, wrong_edges
from feddag.report.heat_maps import heat_map
from feddag.report.page import render_report
from tests.report.results import (
    LONG_NAMES,
    ODD_NAMES,
    ROUNDS,
    large_result,
    make_result,
    odd_result,
    partial_result,
    shaped_result,
    weighed_result,
)

SVG = "{http://www.w3.org/2000/svg}"


class Page(HTMLParser):
    def __init__(self, result):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.in_code = False
        self.feed(render_report(result))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.in_code = tag in ("script", "style")
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, text):
        self.texts += [] if self.in_code else [text.strip()]

    def says(self, words):
        return words in " ".join(filter(None, self.texts))


def test_users_text_stays_text_and_nothing_is_fetched():
    markup = '"><img src=x onerror=alert(1)>'
    page = Page(
        odd_result(
            truth=np.eye(11, k=1),
            notices=[markup],
            assumptions=[markup],
            spec={"strategy": markup, "name": markup},
            columns=[
                ColumnSummary(name=markup, kind="binary", rows=9, sites=2, levels={markup: 9})
            ],
        )
    )
    assert not {"img", "link"} & set(page.tags) and page.tags.count("script") == 2
    assert not {"src", "href", "onerror"} & page.attributes
    assert set(ODD_NAMES) <= set(page.texts) and page.texts.count(markup) == 6


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"exact": False}, "The sums carried a little noise"),
        ({"exact": True}, "No noise was added"),
        ({}, "No noise was added"),
        ({"exact": False, "epsilon": 2}, "noise for differential privacy"),
    ],
)
def test_the_methods_say_whether_the_sums_had_noise(keys, words):
    page = Page(odd_result(spec={"strategy": "search", **keys}))
    assert page.says(words)
    assert page.says("These figures carry") != page.says("No noise")


@pytest.mark.parametrize("tiers", [(), (("age", "rare flag"), ("died",))])
def test_a_column_that_was_not_examined_is_not_shown_as_having_no_edges(tiers, capsys):
    result = partial_result(tiers=tiers)
    drawn = [shape.text for shape in estimated_graph(result).shapes if isinstance(shape, Text)]
    assert "No edges|alone|Not examined|rare flag" in "|".join(drawn)
    assert drawn.count("rare flag") == 1
    page = Page(result)
    assert page.says("rare flag binary 600 50.0% 1 Not examined")
    assert page.says("over 4 variables") and page.says("could not be modelled: rare flag.")
    show_result(result)
    assert "Not examined, so their edges are unknown: rare flag" in capsys.readouterr().out


def test_only_an_oriented_edge_has_an_arrowhead():
    result = odd_result()
    groups = ElementTree.fromstring(graph_svg(result)).findall(f"{SVG}g[{SVG}title]")
    heads = [len(group.findall(f"{SVG}path")) == 2 for group in groups]
    assert heads == [edge.oriented for edge in result.edges] and not all(heads)


def test_stability_and_knowledge_appear_only_where_they_exist():
    spec = {"strategy": "search", "stability": 100, "required": [["node", "alone"]]}
    page = Page(odd_result(resampled=True, spec=spec, tiers=[["node"], ["alone"]]))
    for words in ("0.90 0.75 2 of 2", "100 resamples", "2 ordered tiers, 1 required edge."):
        assert page.says(words)
    plain = Page(odd_result())
    assert not plain.says("Stability") and not plain.says("true graph")
    assert plain.says("11 variables was estimated from 1,200 rows at 2 sites")


def test_only_a_rising_or_falling_edge_is_drawn_with_a_sign_and_width_is_strength():
    figures = draw_figures(shaped_result(resampled=True, truth=np.eye(6, k=1)))
    lines = [s for s in figures.graph.shapes if isinstance(s, Line) and s.tooltip]
    assert [line.colour for line in lines] == [ink.RED, ink.BLUE, SLATE, SLATE]
    assert np.argsort([line.width for line in lines]).tolist() == [3, 1, 0, 2]
    assert lines[0].tooltip == "age → died: weight 0.0200, rising, strength 0.40, stability 0.90"
    legend = [s.text for s in figures.graph.shapes if isinstance(s, Text)][-4:]
    assert legend == ["Rising", "Falling", "Curved, or by level", "Direction not settled"]
    cells = figures.panels["estimated_heat_map"].cells.shapes
    cells = [shape for shape in cells if getattr(shape, "tooltip", "")]
    assert [cell.fill == ink.MUTED for cell in cells] == [False, False, True, True]


def test_the_page_gives_each_edges_shape_and_each_variables_model():
    page = Page(shaped_result())
    for words in (
        "statin — died \N{MINUS SIGN}0.100 0.20 falling",
        "died logistic curves values per-site bmi age, <b>sodium</b>",
        "normal regression for 3, conditional probability tables for 1, logistic regression for 1.",
        "terms for 1 variable. Causes were allowed to act differently at each site for 1 variable",
        "bmi (from age, <b>sodium</b>)",
        "Thicker edges are stronger",
    ):
        assert page.says(words)
    assert not page.says("modelled as linear")
    assert re.findall(r"Table (\d)", " ".join(page.texts)) == list("1234")


def test_a_result_without_shapes_claims_none():
    page = Page(odd_result(resampled=True, spec={"strategy": "search", "stability": 9}))
    for words in ("Negative coefficient", "any other edge has a positive strength", "more stable"):
        assert page.says(words)
    assert not any(map(page.says, ("Rising", "Strength", "Likelihood", "mean change")))
    assert re.findall(r"Table (\d)", " ".join(page.texts)) == list("123")


def test_the_comparison_judges_each_edge():
    truth, estimate = np.zeros((2, 5, 5))
    truth[[0, 2, 3], [2, 1, 4]] = 1
    estimate[[0, 1, 2], [2, 2, 3]] = 1
    figures = draw_figures(result := make_result(list("abcde"), estimate, truth))
    lines = [shape for shape in figures.panels["comparison"].shapes if isinstance(shape, Line)]
    assert {line.tooltip for line in lines if line.tooltip} == {
        *("a → c: found", "b → c: reversed", "c → d: false", "d → e: missed")
    }
    assert len(figures.panels) == 7 and set(figures.by_name(result)) < set(figure_names())


@pytest.mark.parametrize("size", [2, 60, 200])
def test_a_heat_map_names_each_cell_with_causes_down_the_side(size):
    names = [f"serum_creatinine_value_{n}" if n % 7 == 0 else f"x{n}" for n in range(size)]
    drawn = heat_map("Weights", -np.eye(size, k=1), names)
    cells = [shape for shape in drawn.cells.shapes if isinstance(shape, Box) and shape.tooltip]
    causes, effects = drawn.causes.shapes[1:], drawn.effects.shapes[1:]
    assert len(cells) == size - 1 and min(label.size for label in causes + effects) >= 11
    for cell, pair in zip(cells, itertools.pairwise(names), strict=True):
        beside = "".join(s.text for s in causes if cell.y < s.y < cell.y + cell.height)
        above = "".join(s.text for s in effects if cell.x < s.x < cell.x + cell.width)
        assert (beside, above) == pair and cell.tooltip.startswith(" → ".join(pair))


def path_points(element):
    return np.array(re.findall(r"([\d.]+) ([\d.]+)", element.get("d")), float)


def chart_parts(drawing, colour, axis):
    """The points of the paths of a colour, and the place of each of an axis's labels."""
    root = ElementTree.fromstring(drawing.svg())
    paths = [
        path for path in root.iterfind(".//{*}path[@clip-path]") if colour in path.get("style")
    ]
    ticks = {
        group.find(".//{*}text").text: float(group.find(".//{*}use").get(axis))
        for group in root.iterfind(".//{*}g[@id]")
        if group.get("id").startswith(f"{axis}tick")
    }
    return np.vstack(list(map(path_points, paths))), ticks


def test_a_point_lies_level_with_its_tick():
    chart = line_chart("h", [(1, 100.0), (2, 0.01), (3, 0.0)], logarithmic=True)
    points, ticks = chart_parts(chart, ink.BLUE, "y")
    assert points[:, 1] == pytest.approx([ticks["100"], ticks["0.01"], ticks["0"]])


def test_a_figure_that_never_moved_lies_between_ticks():
    points, ticks = chart_parts(line_chart("rho", [(1, 5e-4), (2, 5e-4)], True), ink.BLUE, "y")
    assert ticks["0.001"] < points[0, 1] < ticks["0.0001"]


def test_the_histogram_counts_weights_on_both_sides_of_the_threshold():
    chart = histogram(np.array([[0, 0.1, -0.1], [0, 0, 0.9]]), 0.4)
    points, ticks = chart_parts(chart, ink.BLUE, "y")
    (x, y), (line, across) = points.T, chart_parts(chart, ink.RED, "x")
    assert line[0, 0] == pytest.approx(across["0.4"])
    tops = y[x < line[0, 0]].min(), y[x > line[0, 0]].min()
    assert tops == pytest.approx((ticks["2"], ticks["1"]))


@pytest.mark.parametrize(("strategy", "marked"), [("GS_FedDAG", True), ("AS_FedDAG_linear", False)])
def test_the_threshold_is_marked_only_on_its_own_scale(strategy, marked):
    spec = {"strategy": strategy, "graph-thres": 0.5}
    result = odd_result(truth=np.eye(11, k=1), raw=np.full((11, 11), 0.2), spec=spec)
    assert Page(result).says("threshold 0.5") == marked


@pytest.mark.parametrize("value", [0.0, 1e-300, -1e300, float("inf"), None])
@pytest.mark.parametrize("size", [1, 3])
def test_empty_graphs_and_extreme_rounds_give_sound_figures(size, value):
    rounds = [
        Round(round=number, phase="train", h=own, rho=value, score=own)
        for number, own in enumerate((value, 1e300, 0.0), 1)
    ]
    result = make_result(list("abc")[:size], *np.zeros((2, size, size)), rounds=rounds)
    assert Page(result).says("No edge was found")
    for drawing in draw_figures(result).by_name(result).values():
        assert float(ElementTree.fromstring(drawing.svg()).get("height")) > 0
        assert not re.search(r"\b(nan|inf)\b", drawing.svg())


def test_a_page_with_no_chart_needs_no_plotting_library():
    code = (
        "import sys; from tests.report.results import odd_result; odd_result(rounds=()).files(); "
        "sys.exit('matplotlib' in sys.modules)"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
    )


def test_each_relation_has_its_own_table_and_an_open_edge_no_cause():
    page = Page(weighed_result())
    for words in (
        "Causes Cause Effect Link Confidence Weight Strength Shape dose → imposed died 0.500",
        "Possible effect Link Confidence Weight Strength Shape age o→ dose >0.99 0.50",
        "Edges 3 Causes 0",
        "Variable Linked with Link Weight Strength Shape <b>sodium</b> o—o ward",
        "<b>sodium</b> died <0.01 0.10 0.90 <0.01 age ward 0.10 0.10 0.10 0.70",
        "The graph fits badly: its misfit (chi-square per degree of freedom) is 3.2",
        "<b>sodium</b> ↔ died: probability 0.90",
        "A missing edge is no proof of no effect",
    ):
        assert page.says(words), words
    assert not page.says("run the study again") and Page(shaped_result()).says(
        "run the study again"
    )


def test_the_wrong_edges_are_those_that_the_shd_counts():
    truth, estimate = np.zeros((2, 7, 7))
    truth[[0, 2, 3, 6], [2, 1, 4, 5]] = 1
    estimate[[0, 1, 2, 5], [2, 2, 3, 6]] = 1
    result = make_result(list("abcdefg"), estimate, truth)
    assert Page(result).says("From To false c d missed d e open, stored reversed f g reversed b c")
    assert len(wrong_edges(result)) == result.metrics.shd == 4


@pytest.mark.parametrize(
    "name", [*LONG_NAMES, "x" * 200, "収縮期血圧" * 9, "रक्तचापस्थिति" * 6, "Preg.ended...37.wk@-1"]
)
def test_a_long_name_is_drawn_whole_within_its_box(name):
    shapes = estimated_graph(make_result([name, "b"], np.eye(2, k=1))).shapes
    (box,) = (shape for shape in shapes if isinstance(shape, Box) and shape.tooltip == name)
    texts = (shape for shape in shapes if isinstance(shape, Text))
    lines = [
        s.text
        for s in texts
        if s.x == pytest.approx(box.x + box.width / 2) and box.y < s.y < box.y + box.height
    ]
    assert "".join(lines) == name and len(lines) > 1 and box.width < 160
    assert not any(unicodedata.category(line[0]).startswith("M") for line in lines)


def test_a_line_of_a_name_ends_between_its_words():
    assert ink.wrapped(LONG_NAMES[0]) == ["serum_creatinine_", "baseline_value_", "mg_per_dl"]
    assert ink.wrapped("hypercholesterolaemia@-1") == ["hypercholesterolaemia@-1"]


def test_no_chart_has_a_single_dot_and_a_round_gives_no_second_number_of_edges():
    once = make_result(list("ab"), np.eye(2, k=1), rounds=ROUNDS[:2])
    assert draw_figures(once).by_round == {}
    assert Page(once).says("Training ended with h = 12.0 and rho = 0.0100.")
    twice = make_result(list("ab"), np.eye(2, k=1))
    assert list(draw_figures(twice).by_round) == ["h", "rho", "score"]
    assert Page(twice).texts.count("Edges") == 2 and Page(twice).says("Edges 1")  # and a heading


def test_a_large_graph_is_drawn_by_its_strongest_edges_and_whole_in_its_file():
    result = large_result(45, 7)
    files = draw_figures(result).by_name(result)
    shown, whole = (
        [
            s.tooltip.partition(":")[0]
            for s in files[name].shapes
            if isinstance(s, Line) and s.tooltip
        ]
        for name in ("strongest_edges", "graph")
    )
    ranked = sorted(result.edges, key=lambda edge: -edge.strength)
    assert shown == [f"{edge.cause} → {edge.effect}" for edge in ranked[: len(shown)]]
    assert 12 <= len(shown) <= 30 and len(whole) == len(ranked) > 300
    assert Page(result).says(f"{len(shown)} of {len(ranked)} edges: the strongest")


def test_an_overview_keeps_the_outcome_however_weak_its_edges():
    edges = large_result(45, 7).edges
    outcome = min({edge.effect for edge in edges} - {edge.cause for edge in edges})
    result = large_result(45, 7, tiers=[[edges[0].cause], [outcome]])
    own = sorted((edge for edge in edges if edge.effect == outcome), key=lambda e: -e.strength)
    picture = draw_figures(result).graph
    assert picture.title.endswith(f"edges: those of {outcome}, then the strongest")
    assert all(f"{edge.cause} → {edge.effect}:" in picture.svg() for edge in own[:12])


def test_an_old_result_calls_no_edge_a_cause():
    page = Page(partial_result())
    assert page.says("Directed, with no probability From To") and not page.says("cause to effect")
