import numpy as np
import pytest

from feddag.models import sparse_tables
from feddag.models.table_queries import table_figures

NOISE, TABLES, WIDTH = 4.2, 300, 3


def skewed_table(random, parents):
    """6,000 patients, with rare levels and strong effects, so that many cells are nearly empty."""
    shares = np.ones(1)
    for _ in range(parents):
        shares = np.outer(shares, random.dirichlet([2, 0.5])).ravel()
    cells = shares[:, None] * random.dirichlet([0.3] * WIDTH, len(shares))
    return random.multinomial(6000, cells.ravel())


@pytest.mark.parametrize("parents", [4, 6])
def test_the_noise_seldom_flatters_a_sparse_table(parents):
    random = np.random.default_rng(0)
    cells = np.concatenate([skewed_table(random, parents) for _ in range(TABLES)])
    sizes, widths = np.full(TABLES, WIDTH * 2**parents), np.full(TABLES, WIDTH)
    noisy = cells + NOISE * random.normal(size=len(cells))

    constants, slopes = sparse_tables.linearised(noisy, sizes, widths, NOISE)
    scores = constants + (slopes * cells).reshape(TABLES, -1).sum(axis=1)

    flattered = scores < table_figures(cells, sizes, widths)[0]
    assert 0.01 < flattered.mean() < 0.2
