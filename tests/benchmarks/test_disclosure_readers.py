"""The readers against theory: they must find what is there, and nothing else."""

import numpy as np
import pytest
from scipy.stats import norm

from benchmarks.disclosure.clues import Label
from benchmarks.disclosure.readers import Case, best_reading

NOISE = 3.0


def cases(seed, count, telling, noise, flag=False, shared=0.0):
    """The first `telling` of 60 clues are the secret plus noise; the others are only noise."""
    random = np.random.default_rng(seed)
    truths = random.integers(2, size=count) if flag else random.normal(size=count)
    clues = random.normal(size=(count, 60))
    errors = noise * clues[:, :telling] + shared * random.normal(size=(count, 1))
    clues[:, :telling] = truths[:, None] + errors
    labels = [Label(str(at), frozenset(), ()) for at in range(60)]
    rows = (dict(zip(labels, row, strict=True)) for row in clues)
    return list(map(Case, range(count), truths, rows))


@pytest.mark.parametrize(("telling", "shared"), [(0, 0), (1, 0), (9, 0), (25, NOISE)])
def test_a_number_is_read_as_well_as_theory_allows(telling, shared):
    reading = best_reading(cases(0, 1500, telling, NOISE, shared=shared), cases(1, 40, telling, 0))
    best = np.sqrt(telling / (telling * (1 + shared**2) + NOISE**2))
    assert reading.score == pytest.approx(best, abs=0.06)


@pytest.mark.parametrize("telling", [0, 9])
def test_a_flag_is_read_as_well_as_theory_allows_without_a_rehearsal(telling):
    reading = best_reading(cases(0, 1500, telling, NOISE, flag=True))
    assert reading.score == pytest.approx(norm.cdf(np.sqrt(telling / 2) / NOISE), abs=0.04)
