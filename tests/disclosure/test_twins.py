"""Which discrete columns count as distinct, and so get less lasting noise."""

import numpy as np
import pandas as pd
import pytest

from feddag.cohort.gram import square
from feddag.disclosure.noise import DISTINCT_BY_DISTINCT, LEVEL_BY_LEVEL
from feddag.models.blocks import Blocks
from feddag.models.moments import Moments
from tests.studies import study_of


def clinics(seed=0, **columns):
    random, frames = np.random.default_rng(seed), []
    for _ in range(3):
        flags = 1 * (random.random((200, 3)) < [0.4, 0.3, 0.06])
        frame = pd.DataFrame(flags, columns=["diabetes", "smoker", "lupus"])
        frame["ward"] = random.choice(["east", "north", "west"], 200)
        frames.append(frame.assign(**columns))
    return frames


def but_one(frames, column):
    frames[0].loc[0, column] = 1 - frames[0].loc[0, column]
    return frames


def distinct(frames, **keys):
    return set(study_of(frames, **keys).layout.distinct)


def test_unrelated_columns_are_distinct_and_one_with_a_gap_is_not():
    frames = clinics()
    assert distinct(frames) == {"diabetes", "smoker", "lupus", "ward"}
    frames[1].loc[0, "smoker"] = np.nan
    assert distinct(frames) == {"diabetes", "lupus", "ward"}


@pytest.mark.parametrize("exclude", [[], ["twin"]])
@pytest.mark.parametrize(
    ("twin", "repeated"),
    [
        (lambda f: f.diabetes, {"diabetes"}),
        (lambda f: 1 * (f.ward != "north"), {"ward"}),
        (lambda f: f.diabetes ^ f.smoker, set()),
    ],
    ids=["a flag", "two levels", "no sum of flags"],
)
def test_a_near_twin_counts_whether_or_not_it_is_modelled(twin, repeated, exclude):
    found = distinct(but_one(clinics(twin=twin), "twin"), exclude=exclude)
    assert {"diabetes", "smoker", "lupus", "ward"} - found == repeated


def test_a_column_that_the_spec_makes_is_never_distinct():
    frames = clinics(age=np.linspace(20, 90, 200))
    cut = {"age": {"cuts": [60], "levels": ["young", "old"]}}
    assert distinct(frames, columns=cut) == {"diabetes", "smoker", "lupus", "ward"}


@pytest.mark.parametrize(
    ("twin", "amount"), [(False, DISTINCT_BY_DISTINCT), (True, LEVEL_BY_LEVEL)]
)
def test_the_noise_on_a_product_goes_by_it(twin, amount):
    """Two rare flags have so small a product that the rows' weights hardly move it."""
    frames = clinics(gout=1 * (np.arange(200) < 12), **{"twin": lambda f: f.lupus} if twin else {})
    products = []
    for seed in range(60):
        study = study_of(frames, seed=seed)
        blocks = Blocks(layout=study.layout, width=1)
        first, second = blocks.start[[study.layout.names.index(n) for n in ("lupus", "gout")]]
        products.append(square(study.federation.sum(Moments(blocks=blocks))["gram"])[first, second])
    assert np.std(products) == pytest.approx(amount.variance**0.5, rel=0.22)
