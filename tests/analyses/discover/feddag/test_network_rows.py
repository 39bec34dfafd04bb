import numpy as np
import pytest

import feddag
from feddag.analyses.discover.feddag.network_rows import nearest_level
from tests.analyses.discover.feddag.studies import AS, BRIEF, GS, collider


def test_a_row_has_one_level_however_many_indicators_the_noise_lifts():
    rows = np.array([[-1, -1, -1], [0, 0, 0], [-1, 1, -1], [0.1, 0.9, -1], [-1, 1.2, 0.3]])
    assert nearest_level(rows.T).tolist() == [0, 0, 2, 2, 2]


@pytest.mark.parametrize("strategy", [GS, AS])
def test_small_sites_with_many_levels_train_under_noise(strategy):
    random = np.random.default_rng(0)
    frames = [
        collider(seed, 60).assign(ward=random.choice(list("pqrst"), 60), e=lambda f: f.e > 1)
        for seed in range(3)
    ]
    result = feddag.discover(frames, strategy=strategy, **BRIEF)
    assert not any("overflowed" in notice for notice in result.summary.notices)
