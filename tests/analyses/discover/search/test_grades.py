"""Columns of words with too many levels for count tables."""

import numpy as np
import pandas as pd
import pytest

import feddag
from feddag.analyses.discover.search import screen
from feddag.analyses.discover.search.grades import find_grades
from feddag.disclosure.columns import Kind
from feddag.disclosure.products import Products
from feddag.federation.wire import pack, unpack
from feddag.models.contributions import Contributions
from feddag.models.moments import Moments
from feddag.report.methods import methods_paragraph
from feddag.site.local import LocalLink
from tests.analyses.discover.search.recorded import faults, sites

WORDS = np.array([*"qwertyuiopasdfghjklz"])  # their alphabetical order is not that of the bands
TRUTH = "a>c b>c c>d d>e"


def bands(levels, gaps=0.0):
    def draw(random, rows):
        def banded(*causes):
            value = sum(causes) + random.normal(size=rows)
            codes = np.digitize(value / value.std(), np.linspace(-1.6, 1.6, levels - 1))
            return codes, (codes - codes.mean()) / codes.std()

        a, b = banded(), banded()
        c = banded(a[1], -b[1])
        d = banded(c[1])
        columns = {"a": a, "b": b, "c": c, "d": d, "e": banded(d[1])}
        return {
            name: pd.Series(WORDS[codes]).mask(random.random(rows) < gaps)
            for name, (codes, _) in columns.items()
        }

    return draw


def unordered(random, rows):
    def drawn(*causes):
        effects = np.random.default_rng(len(causes)).normal(0, 1.5, (len(causes), 16, 16))
        utility = sum(each[cause] for each, cause in zip(effects, causes, strict=True))
        return (utility + random.gumbel(size=(rows, 16))).argmax(axis=1)

    a, b = drawn(), drawn()
    d = drawn(c := drawn(a, b))
    return dict(zip("abcde", WORDS[[a, b, c, d, drawn(d)]], strict=True))


def diagnoses(random, rows):
    """A tree, so no direction can be known. Each effect follows another contrast of `dx`."""
    effects = np.random.default_rng(3).normal(size=(3, 8, 8))
    region = random.integers(8, size=rows)
    dx = (1.2 * effects[0][region] + random.gumbel(size=(rows, 8))).argmax(axis=1)
    ward = (1.2 * effects[1][dx] + random.gumbel(size=(rows, 8))).argmax(axis=1)
    labs = {f"lab{k}": 0.8 * effects[2][k][dx] + random.normal(size=rows) for k in range(3)}
    return {"region": WORDS[region], "dx": WORDS[dx], "ward": WORDS[ward], **labs}


def in_order(levels):
    return levels in ([*WORDS[:8]], [*WORDS[7::-1]])


def graded(result):
    models = result.summary.model["variables"]
    return [name for name, model in models.items() if model["likelihood"] == "ordinal"]


@pytest.mark.slow
@pytest.mark.parametrize("draw", [bands(6), bands(16), bands(8, gaps=0.1), unordered])
def test_the_graph_is_right(draw):
    result = feddag.discover(sites(draw, 100, rows=1200))
    assert faults(result, TRUTH) == []
    assert graded(result) == [*"abcde"]


def test_an_estimated_order_gives_no_sign_and_is_announced():
    result = feddag.discover(sites(bands(8), 101))
    assert {edge.shape for edge in result.edges} == {"levels"}
    assert {column.kind for column in result.summary.columns} == {"categorical"}
    assert sum("too many levels" in notice for notice in result.summary.notices) == 1


@pytest.mark.parametrize("exact", [False, True])
def test_the_order_is_found_and_reported(exact):
    result = feddag.discover(sites(bands(8), 105, rows=1000), exact=exact)
    assert [*map(in_order, result.summary.model["orders"].values())] == [True] * 5
    assert f"a ({', '.join(result.summary.model['orders']['a'])})" in methods_paragraph(
        result.summary
    )
    assert {edge.cause for edge in result.edges if edge.effect == "c" and edge.oriented} == {*"ab"}


def test_a_dummy_variable_does_not_set_the_order():
    frames = [site.assign(middle=1 * (site.c == WORDS[3])) for site in sites(bands(8), 106)]
    result = feddag.discover(frames)
    assert in_order(result.summary.model["orders"]["c"])
    assert faults(result, TRUTH + " c>middle") == []


def test_groups_of_a_graded_column_are_graded_with_it():
    thirds = dict(zip(WORDS, "mmmzzaaa", strict=False))
    result = feddag.discover([site.assign(third=site.c.map(thirds)) for site in sites(bands(8))])
    assert result.summary.derived == {"third": ["c"]}
    assert result.summary.model["orders"]["third"][1] == "z"


@pytest.mark.parametrize("seed", range(4))
def test_levels_without_an_order_decide_no_direction(seed):
    result = feddag.discover(sites(diagnoses, seed, rows=1000))
    assert "dx" in graded(result)
    assert len(result.edges) >= 4
    assert not any(edge.oriented for edge in result.edges)


@pytest.mark.slow
def test_two_gradings_do_not_share_the_noise_on_their_products(monkeypatch):
    def draw(random, rows):
        columns, flag = bands(8)(random, rows), random.integers(2, size=rows)
        step = columns["e"].map({word: at - 3.5 for at, word in enumerate(WORDS)})
        return columns | {"flag": flag, "y": flag * (1 + 0.4 * step) + random.normal(size=rows)}

    def last_entries(shift):
        """The noise on `y` times the last product, at each site and in each regression."""

        def grading(*args):
            found = find_grades(*args)
            moved = [(v, (g[0] + shift, *g[1:])) for v, g in found.grades]
            return found._replace(grades=tuple(moved))

        def recording(products, release):
            drawn = noise(products, release)
            if products.blocks[0].number == "y" and products.blocks[-1].kind == Kind.PRODUCT:
                seen.append(drawn[0, -1])
            return drawn

        seen = []
        monkeypatch.setattr(screen, "find_grades", grading)
        monkeypatch.setattr(Products, "noise", recording)
        feddag.discover(sites(draw, 107))
        return seen

    noise = Products.noise
    assert np.abs(np.subtract.outer(last_entries(0), last_entries(1e-6))).min() > 1e-4


def test_tables_stay_where_they_can_be_filled():
    assert graded(feddag.discover(sites(bands(5), 102, rows=2000))) == []


def test_a_declared_order_is_kept_and_gives_signs():
    columns = {name: {"kind": "ordinal", "levels": [*WORDS[:8]]} for name in "abcde"}
    result = feddag.discover(sites(bands(8), 103), columns=columns)
    assert {e.cause: e.shape for e in result.edges if e.effect == "c"} == {
        "a": "rising",
        "b": "falling",
    }


def test_grades_keep_the_noise_of_their_levels_and_are_checked_at_the_site(monkeypatch):
    asked, collect = [], LocalLink.collect

    def recording(link, number, query, consortium):
        asked.extend((link, part, consortium) for part in query.questions)
        return collect(link, number, query, consortium)

    monkeypatch.setattr(LocalLink, "collect", recording)
    feddag.discover(sites(bands(8), 104))
    levels = next(query.blocks for _, query, _ in asked if isinstance(query, Moments))
    stepped = next(q.blocks for _, q, _ in asked if getattr(q, "blocks", levels).grades)
    sent = unpack(pack(Moments(blocks=stepped)), {"Moments": Moments})
    assert (sent.blocks.grades, sent.blocks.form) == (stepped.grades, stepped.form)
    consortium = asked[-1][2]
    plain, recoded = (Contributions(each, consortium).of_all() for each in (levels, stepped))
    for variable, (old, new) in enumerate(zip(plain, recoded, strict=True)):
        assert (new.labels == old.labels).all()
        assert new.loadings == pytest.approx(stepped.contrasts(variable) @ old.loadings)

    for places in [(0.2,) * 8, (0.2, 0.4, 0.6), (np.nan, *np.linspace(0.1, 0.9, 7))]:
        with pytest.raises(ValueError, match="grade of its own"):
            levels.changed(grades=((0, places),))
