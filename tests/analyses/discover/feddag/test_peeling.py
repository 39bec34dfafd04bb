import numpy as np
import pytest

from feddag.analyses.discover.feddag.peeling import noise_by_peeling


@pytest.mark.parametrize("seed", range(5))
def test_the_noise_is_found_where_colliders_settle_every_direction(seed):
    random, weights = np.random.default_rng(seed), np.zeros((7, 7))
    weights[[0, 1, 2, 3, 4, 5, 2], [2, 2, 4, 4, 6, 6, 6]] = random.uniform(0.5, 1.5, 7)
    weights[2, 6] *= -1  # or 2 and 4 could be independent by chance, given their effect
    noise, order = random.uniform(0.5, 2, 7), random.permutation(7)
    root = ((np.eye(7) - weights) / noise)[order]
    assert noise_by_peeling(root @ root.T, 10_000) == pytest.approx(noise[order])
