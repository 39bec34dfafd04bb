"""Ordinary tables that noise must not break, bias or give edges."""

import numpy as np
import pandas as pd
import pytest

import feddag
from feddag.models.blocks import Blocks
from feddag.models.contributions import Contributions
from feddag.models.expansion import mend
from feddag.models.priors import noise_price
from feddag.models.regression_design import Regression
from tests.studies import skeleton, study_of

TRUE = set(map(frozenset, ["ab", "bc", "sc"]))


def clinics(seed, rows=200, count=3, **columns):
    random, frames = np.random.default_rng(seed), []
    for _ in range(count):
        a, b, c, u = random.normal(size=(4, rows))
        s = 1 * (random.random(rows) < 0.4)
        frame = pd.DataFrame({"a": a, "b": a + b, "s": s, "c": a + b + s + c, "u": u})
        frames.append(frame.assign(**{name: make(frame, random) for name, make in columns.items()}))
    return frames


def weight(result, cause, effect):
    return next(edge.weight for edge in result.edges if edge[:2] == (cause, effect))


@pytest.mark.parametrize("seed", range(2))
def test_skewed_numbers_leave_a_flag_its_weight(seed):
    frames = clinics(seed, b=lambda f, _: np.exp(1.5 * f.b), u=lambda f, _: np.exp(2 * f.u))
    keys = {"required": [["s", "c"]], "seed": seed}
    noisy, exact = (feddag.discover(frames, exact=exact, **keys) for exact in (False, True))
    assert weight(noisy, "s", "c") == pytest.approx(weight(exact, "s", "c"), abs=0.15)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "column",
    [
        lambda f, _: f.u.where(f.index < 6),
        lambda f, random: np.exp(f.u) * (random.random(len(f)) < 0.03),
    ],
    ids=["nearly empty", "nearly always 0"],
)
def test_a_column_with_few_values_spoils_no_other(column, seed):
    result = feddag.discover(clinics(seed, u=column), seed=seed)
    assert skeleton(result) == TRUE
    assert not [notice for notice in result.summary.notices if "down-weighted" in notice]


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(("rows", "count"), [(6, 30), (20, 3)])
def test_tiny_sites_find_the_strongest_edge(rows, count, exact):
    for seed in range(3):
        result = feddag.discover(clinics(seed, rows, count), exact=exact)
        assert frozenset("bc") in skeleton(result)


def test_the_strong_effect_of_a_rare_level_is_not_shrunk():
    rare = {"s": lambda f, _: 1 * (f.index < 5), "c": lambda f, _: f.u + 4 * (f.index < 5)}
    shifts = []
    for seed in range(12):
        frames = [frame[["s", "c"]] for frame in clinics(seed, **rare)]
        keys = {"required": [["s", "c"]], "seed": seed}
        noisy, exact = (feddag.discover(frames, exact=exact, **keys) for exact in (False, True))
        shifts.append(weight(noisy, "s", "c") - weight(exact, "s", "c"))
    assert abs(np.mean(shifts)) < 0.2  # three standard errors of this mean


@pytest.mark.parametrize("exact", [False, True])
def test_rare_flags_are_not_linked_by_chance(exact):
    flags = {f"f{n}": lambda f, random: 1 * (random.random(len(f)) < 0.005) for n in range(6)}
    results = (feddag.discover(clinics(seed, 2000, **flags), exact=exact) for seed in range(4))
    assert sum(len(skeleton(result) - TRUE) for result in results) <= 2  # of 180 pairs


@pytest.mark.slow
def test_noise_links_small_cells_no_more_often_than_chance_does():
    found = np.zeros(2)
    for seed in range(300, 360):
        flags = np.random.default_rng(seed).random((3, 400, 8)) < np.geomspace(0.015, 0.3, 8)
        runs = (feddag.discover(list(1.0 * flags), exact=x, seed=seed) for x in (False, True))
        found += [len(result.edges) for result in runs]
    assert found[0] <= found[1] + 2 * np.sqrt(found[1])


@pytest.mark.parametrize("variance", [2, 8])
def test_the_price_of_noise_restores_the_rate_of_chance_edges(variance):
    random = np.random.default_rng(0)
    gains = random.chisquare(2, 10**6) + random.normal(0, variance**0.5, 10**6)
    assert np.mean(gains - noise_price(variance, 3) > 10) == pytest.approx(np.exp(-5), rel=0.05)


def test_independent_skewed_columns_are_no_slip():
    for seed in range(5):
        frames = list(map(pd.DataFrame, np.random.default_rng(seed).lognormal(size=(3, 200, 6))))
        notices = feddag.discover([frame.add_prefix("x") for frame in frames]).summary.notices
        assert not [notice for notice in notices if "down-weighted" in notice]


def test_a_slip_is_named_by_its_columns():
    frames = clinics(0, total=lambda f, _: f.a + f.u)
    frames[0].loc[0, "total"] += 1
    (notice,) = (
        notice for notice in feddag.discover(frames).summary.notices if "down-weighted" in notice
    )
    assert "'a', 'u', 'total'" in notice


def test_noise_leaves_a_likelihood_no_negative_information():
    study = study_of(clinics(0))
    blocks, place = Blocks(layout=study.layout, width=1), study.layout.names.index
    regression = Regression(child=place("a"), parents=(place("s"), place("c")), likelihood="count")
    gram = np.array([[0, 0, 0], [0, 30.0, 5], [0, 5, -1]])
    mend(gram, regression, blocks, Contributions(blocks, study.consortium), 0.01)
    assert np.linalg.eigvalsh(gram[1:, 1:]).min() > 0
