"""Imported once by the process from which the executor forks each ServerApp.

A small run and its report load the libraries and kernels that every run would load again.
"""

import logging

import numpy as np
import pandas as pd

import feddag.server.app  # noqa: F401
from feddag.discovery import discover


def _site(seed: int) -> pd.DataFrame:
    a, b, c = np.random.default_rng(seed).normal(size=(3, 200))
    return pd.DataFrame({"a": a, "b": a + b, "c": (a + b) ** 2 + c})


try:
    discover([_site(0), _site(1)]).files()
except Exception:  # an executor that stays can still tell each run what is wrong
    logging.getLogger(__name__).exception("the executor's trial run failed")
