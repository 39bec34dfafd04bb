"""A real result of `describe`, for two sites of which the second weighs in pounds."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import feddag

ROWS = 300


def tables(sites=("north", "south"), more=0):
    found = {}
    for seed, site in enumerate(sites):
        rng = np.random.default_rng(seed)
        found[site] = pd.DataFrame(
            {
                "age": rng.normal(60, 10, ROWS).round(),
                "sex": rng.choice(["female", "male"], ROWS),
                "weight": (rng.normal(75, 12, ROWS) * (2.2046 if seed else 1)).round(1),
                "heart rate": rng.normal(80, 12, ROWS).round(),
                "ward": rng.choice(["icu", "hdu", "general"], ROWS),
                "dose": rng.normal(10, 2, ROWS).round(1),
                "died": rng.binomial(1, 0.3, ROWS),
            }
            | {f"lab{at}": rng.normal(size=ROWS).round(2) for at in range(more)}
        )
    return found


@cache
def described(sites=("north", "south"), more=0):
    return described_as(tables(sites, more))


def described_as(sites):
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{site}.csv") for site in sites]
        for path, table in zip(paths, sites.values(), strict=True):
            table.to_csv(path, index=False)
        return feddag.describe(paths).files()
