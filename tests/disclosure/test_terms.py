"""The noise of each kind of term, against its stated law."""

from itertools import combinations, permutations
from types import SimpleNamespace

import numpy as np
import pytest

from feddag.disclosure.cells import Cells
from feddag.disclosure.labels import label, numbered
from feddag.disclosure.noise import CELL, OWN_SHARE, Amount, Noise
from feddag.disclosure.terms import Computed, Scores, Sums, Tally, release

LABELS = numbered(label("entry"), 20_000)


def site(key=0, edition=0, sites=1):
    """As much of a `Protection` as a term's noise needs."""
    return SimpleNamespace(
        noise=lambda number: Noise(key.to_bytes(32), edition, sites, number),
        exact=False,
        repeats=1,
        min_count=5,
        patients=10**6,
    )


def released(term, protection):
    return release({"term": term}, protection, 1)["term"]


def total(edition=0, sites=3, form=None):
    term = Sums(np.zeros(len(LABELS)), LABELS, 1.0, Amount(2.0, 3.0), form)
    return sum(released(term, site(key, edition, sites)) for key in range(sites))


@pytest.mark.parametrize("form", [None, "ranks"])
@pytest.mark.parametrize("sites", [1, 3, 8])
def test_the_shares_add_up_to_normal_noise_with_a_lasting_and_a_fresh_part(sites, form):
    editions = np.array([total(edition, sites, form) for edition in range(2)])
    np.testing.assert_allclose(np.cov(editions), 2**2 + 3**2 * np.eye(2), atol=0.4)
    assert abs(editions.mean()) < 0.1
    assert np.mean(editions**4) / 13**2 == pytest.approx(3, abs=0.1)


def test_two_forms_of_a_question_share_most_of_their_noise():
    together = np.corrcoef(total(form="values"), total(form="ranks"))[0, 1]
    assert together == pytest.approx(1 - OWN_SHARE, abs=0.01)


def test_a_derived_figure_sees_only_the_noisy_one():
    counted = Tally(np.array([40, 100]), np.array([label("rare"), 0], np.uint64))
    reply = release({"count": counted, "twice": Computed(lambda n: 2 * n, counted)}, site(), 1)
    assert (reply["count"] != [40, 100]).tolist() == [True, False]
    np.testing.assert_array_equal(reply["twice"], 2 * reply["count"])


def cell_noise(tables, levels, protection, repeats=1):
    """[repeat, a level of each member...] for each table. Each repeat counts other rows."""
    members = np.array([[*table, -1, -1][:3] for table in tables] * repeats)
    shapes = [levels[list(table)] for table in tables]
    ends = np.cumsum([shape.prod() for shape in shapes])
    conditions = np.repeat(numbered(label("rows"), repeats), len(tables))
    term = Cells(
        np.zeros(ends[-1] * repeats),
        members,
        levels,
        LABELS[:3],
        conditions,
        np.zeros((), np.uint64),
    )
    parts = np.split(released(term, protection).reshape(repeats, -1), ends[:-1], axis=1)
    return [p.reshape(repeats, *shape, order="F") for p, shape in zip(parts, shapes, strict=True)]


def test_every_cell_of_every_table_has_one_variance():
    for noise in cell_noise([(0,), (2, 1), (0, 1, 2)], np.array([2, 3, 5]), site(), 4000):
        np.testing.assert_allclose(noise.var(axis=0), CELL.variance, rtol=0.1)


def test_a_table_s_margins_have_the_noise_of_the_smaller_tables():
    tables = [(0, 1, 2), (2, 0, 1), (0, 1), (2, 1), (2,)]
    whole, turned, *margins = (t[0] for t in cell_noise(tables, np.array([2, 3, 5]), site()))
    np.testing.assert_allclose(turned, whole.transpose(2, 0, 1), atol=1e-9)
    for axes, margin in zip(["ab", "cb", "c"], margins, strict=True):
        np.testing.assert_allclose(margin, np.einsum(f"abc->{axes}", whole), atol=1e-9)


@pytest.mark.parametrize("telling", [[1, 1, 1], [1, 0, 0], [0, 1, 0], [1, 0, 1]])
def test_equivalent_graphs_get_the_same_noise_on_their_scores(telling):
    chains = [[(0, 1), (1, 2)], [(2, 1), (1, 0)], [(1, 0), (1, 2)]]
    complete = [list(combinations(order, 2)) for order in permutations(range(3))]
    graphs = [*chains, [(0, 1), (2, 1)], *complete]
    parents = [
        [*(a for a, b in graph if b == child), -1, -1][:2] for graph in graphs for child in range(3)
    ]
    children, telling = np.tile(range(3), len(graphs)), np.array(telling, bool)
    term = Scores(np.zeros(len(children)), children, np.array(parents), LABELS[:3], telling, "")
    noise = released(term, site()).reshape(-1, 3).sum(axis=1)
    assert np.ptp(noise[:3]) + np.ptp(noise[4:]) < 1e-9
    assert abs(noise[3] - noise[0]) > 1e-3
