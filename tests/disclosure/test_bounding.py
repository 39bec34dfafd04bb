"""Which rows count, and for how much."""

import numpy as np
import pandas as pd
import pytest

from feddag.disclosure.bounding import bound
from feddag.disclosure.noise import WEIGHTS
from feddag.tables.read import read_table
from tests.studies import study_of

ROWS = 400


def weights(frame):
    return bound(read_table(frame), {}, 5, 3 * ROWS).weights


def with_a_total(seed=0):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(ROWS, 6)), columns=list("abcdef"))
    return frame.assign(total=frame.a + frame.b + frame.c)


@pytest.mark.parametrize("gaps", ["", "e", "ef", "ae"])
@pytest.mark.parametrize("slips", [[0.5], [0.5, 0.5], [0.5, -1, 0.1]])
def test_a_slip_in_a_total_gets_no_weight(slips, gaps):
    frame, random = with_a_total(), np.random.default_rng(1)
    frame.loc[: len(slips) - 1, "total"] += slips
    for name in gaps:
        frame.loc[(random.random(ROWS) < 0.2) & (frame.index >= len(slips)), name] = np.nan
    slipped, others = np.split(weights(frame), [len(slips)])
    assert slipped.max() < 1e-3
    assert (others == 1).all()


def test_a_slip_gets_no_weight_in_a_row_that_lacks_another_value():
    frame = with_a_total()
    frame.loc[0, "total"] += 0.5
    frame.loc[:80, "e"] = np.nan
    assert np.flatnonzero(weights(frame) < 1e-3).tolist() == [0]


@pytest.mark.parametrize("shape", [lambda x: x, lambda x: np.exp(x / 2)], ids=["normal", "log"])
@pytest.mark.parametrize("seed", range(5))
def test_ordinary_rows_keep_their_weight(seed, shape):
    random = np.random.default_rng(seed)
    values = (random.normal(size=(ROWS, 10)) + random.normal(size=(ROWS, 1))) / 2**0.5
    assert (weights(shape(values)) == 1).all()


def test_the_random_weights_have_the_stated_mean_and_variance():
    study = study_of([with_a_total(seed) for seed in range(3)])
    drawn = [s.data(study.consortium).protection.weights for s in study.federation.link.sites]
    np.testing.assert_allclose(np.mean(drawn, axis=1), 1)
    assert np.var(drawn) * 3 * ROWS == pytest.approx(WEIGHTS**2, rel=0.15)
    assert abs(np.corrcoef(drawn)[0, 1]) < 0.15
