import itertools

import numpy as np
import pytest

from feddag.lab.random_graphs import random_dag
from feddag.report import layout as layouts
from feddag.report.layout import lay_out


def overlap(first, second):
    return (
        abs(first.x - second.x) < (first.width + second.width) / 2
        and abs(first.y - second.y) < (first.height + second.height) / 2
    )


@pytest.mark.parametrize("seed", range(4))
def test_nothing_overlaps_and_edges_run_rightwards_clear_of_variables(seed):
    dag = random_dag("ER", 25, 2, np.random.default_rng(seed))
    layout = lay_out(dag, ["name " * (node % 4) + str(node) for node in range(25)], [])
    places = layout.places
    assert not any(itertools.starmap(overlap, itertools.combinations(places.values(), 2)))
    for place in places.values():
        assert place.width / 2 < place.x < layout.width - place.width / 2
        assert place.height / 2 < place.y < layout.height - place.height / 2
    for edge in map(tuple, np.argwhere(dag)):
        points = np.array(layout.routes[edge])
        assert (np.diff(points[:, 0]) >= -1e-9).all()
        for x, y in (points[1:] + points[:-1]) / 2:
            others = (place for node, place in places.items() if node not in edge)
            assert not any(overlap(layouts.Place(x, y, 0, 0), place) for place in others)


def test_a_tree_is_drawn_without_crossings():
    dag = np.zeros((15, 15), dtype=bool)
    order = np.random.default_rng(0).permutation(15)
    dag[order[np.arange(14) // 2], order[1:]] = True
    places = lay_out(dag, list("abcdefghijklmno"), []).places
    for (a, b), (c, d) in itertools.combinations(np.argwhere(dag), 2):
        if places[a].x == places[c].x:
            assert (places[a].y - places[c].y) * (places[b].y - places[d].y) >= 0


def test_tiers_stand_in_order_even_where_an_edge_runs_back():
    layout = lay_out(np.eye(4, k=1, dtype=bool), list("abcd"), [["C"], [], ["a", "d"]])
    x = [layout.places[node].x for node in range(4)]
    assert x[2] < min(x[0], x[3]) and x[0] < x[1]
    assert [band.stage.label for band, _, _ in layout.bands] == ["Tier 1", "Tier 3", "In no tier"]


@pytest.mark.parametrize("tiers", [[["0", "1"]], [["0", "1", "2"], ["5", "9"], ["3", "11"]]])
@pytest.mark.parametrize("seed", range(4))
def test_a_band_holds_only_its_members(tiers, seed):
    dag, names = random_dag("ER", 12, 2, np.random.default_rng(seed)), list(map(str, range(12)))
    layout = lay_out(dag, names, tiers)
    held = [
        {names[node] for node, place in layout.places.items() if left < place.x < right}
        for band, left, right in layout.bands
        if band.stage.is_shaded
    ]
    assert held == list(map(set, tiers))


def test_lags_stand_earliest_first():
    layout = lay_out(np.zeros((4, 4), dtype=bool), ["x", "x@-1", "x@-10", "x@-2"], [])
    assert sorted(range(4), key=lambda node: layout.places[node].x) == [2, 3, 1, 0]


def test_a_dense_graph_gives_up_its_waypoints_but_no_edge():
    dag = np.triu(np.ones((50, 50), dtype=bool), 1)
    routes = lay_out(dag, list(map(str, range(50))), []).routes
    assert len(routes) == 2 * dag.sum() and {len(route) for route in routes.values()} == {4}
