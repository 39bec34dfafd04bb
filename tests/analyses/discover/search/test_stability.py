import numpy as np
import pandas as pd
from scipy.stats import norm

import feddag
from feddag.models.priors import edge_price
from tests.analyses.discover.search import recorded
from tests.studies import arrows, simulated


def test_a_borderline_edge_is_found_as_often_as_theory_says():
    rows, random = 4000, np.random.default_rng(0)
    x, noise, other = np.linalg.qr(random.normal(size=(rows, 3)))[0].T * np.sqrt(rows)
    threshold = np.sqrt(np.log(rows) + edge_price(3))
    slope = (threshold + 0.7) / np.sqrt(rows)
    table = pd.DataFrame({"x": x, "y": slope * x + noise, "z": x + other})
    result = feddag.discover([table[:2000], table[2000:]], stability=400, form="linear")
    found = {frozenset(edge[:2]): edge for edge in result.edges}
    assert found[frozenset("xz")].stability == 1
    assert found[frozenset("xz")].sites == 2
    assert abs(found[frozenset("xy")].stability - norm.cdf(0.7)) < 0.2
    assert found[frozenset("xy")].stability < 0.9


def test_resampling_repeats_leaves_the_graph_alone_and_reaches_the_files():
    frames, _ = simulated(sem_type="gp")
    plain, first, again = (feddag.discover(frames, stability=n) for n in (0, 20, 20))
    assert arrows(first) == arrows(plain)
    assert first.edges == again.edges
    assert all(0 <= edge.direction_stability <= edge.stability <= 1 for edge in first.edges)
    assert first.files()["edges.csv"].startswith(b"cause,effect,weight,oriented,stability,sites")


def test_sites_counts_only_those_whose_own_rows_show_the_edge():
    random, frames = np.random.default_rng(0), []
    for slope in (1, 1, 1, 0, 0):
        x, noise = random.normal(size=(2, 300))
        frames.append(pd.DataFrame({"x": x, "y": slope * x + noise}))
    assert [edge.sites for edge in feddag.discover(frames, stability=5).edges] == [3]


def test_every_site_supports_causes_that_act_only_together():
    frames = recorded.sites(recorded.either_but_not_both(0), rows=1000)
    assert [edge.sites for edge in feddag.discover(frames, stability=5).edges] == [3, 3]
