"""Columns of words with too many levels for count tables."""

import numpy as np
import pandas as pd
import pytest

import feddag
from feddag.models.contributions import Contributions
from feddag.models.moments import Moments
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


def graded(result):
    models = result.summary.model["variables"]
    return [name for name, model in models.items() if model["likelihood"] == "ordinal"]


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


def test_tables_stay_where_they_can_be_filled():
    assert graded(feddag.discover(sites(bands(5), 102, rows=2000))) == []


def test_a_declared_order_is_kept_and_gives_signs():
    columns = {name: {"kind": "ordinal", "levels": [*WORDS[:8]]} for name in "abcde"}
    result = feddag.discover(sites(bands(8), 103), columns=columns)
    assert {e.cause: e.shape for e in result.edges if e.effect == "c"} == {
        "a": "rising",
        "b": "falling",
    }


def test_grades_keep_the_noise_of_their_levels_and_are_checked(monkeypatch):
    asked, collect = [], LocalLink.collect

    def recording(link, number, query, consortium):
        asked.extend((link, part, consortium) for part in query.questions)
        return collect(link, number, query, consortium)

    monkeypatch.setattr(LocalLink, "collect", recording)
    feddag.discover(sites(bands(8), 104))
    levels = next(query.blocks for _, query, _ in asked if isinstance(query, Moments))
    stepped = next(q.blocks for _, q, _ in asked if getattr(q, "blocks", levels).grades)
    consortium = asked[-1][2]
    plain, recoded = (Contributions(each, consortium).of_all() for each in (levels, stepped))
    for variable, (old, new) in enumerate(zip(plain, recoded, strict=True)):
        assert (new.labels == old.labels).all()
        assert new.loadings == pytest.approx(stepped.contrasts(variable) @ old.loadings)

    for places in [(0.2,) * 8, (0.2, 0.4, 0.6), (np.nan, *np.linspace(0.1, 0.9, 7))]:
        with pytest.raises(ValueError, match="grade of its own"):
            levels.changed(grades=((0, places),))
