"""Hospitals of ordinary variety, with columns in their usual units."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
SHIFT = 0.25  # the SD of a site's offset in each column, in that column's SDs or in logits
STRETCH = 0.12  # the SD of the log of a site's spread
EFFECT_VARIETY = 0.25  # the SD of a site's effect, as a share of the usual one


def hospitals(random: Generator) -> list[pd.DataFrame]:
    """Three to eight sites of 60 to 1,500 patients."""
    sizes = np.exp(random.uniform(np.log(60), np.log(1500), random.integers(3, 9)))
    return [hospital(random, round(size)) for size in sizes]


def hospital(random: Generator, rows: int) -> pd.DataFrame:
    def score(*causes: tuple[float, np.ndarray], noise: float = 0.8) -> np.ndarray:
        effects = sum(size * random.normal(1, EFFECT_VARIETY) * cause for size, cause in causes)
        own = (effects + noise * random.normal(size=rows)) * random.lognormal(0, STRETCH)
        return np.asarray(own + random.normal(0, SHIFT))

    def flag(logit: float, *causes: tuple[float, np.ndarray]) -> np.ndarray:
        chance = 1 / (1 + np.exp(-logit - score(*causes, noise=0) - random.normal(0, SHIFT)))
        return 1.0 * (random.random(rows) < chance)

    age, male = score(noise=1), flag(0)
    height = score((1.3, male - 0.5), noise=0.7)
    weight = score((0.5, height), (0.2, male - 0.5))
    smoker, diabetes = flag(-1.1, (0.5, male), (-0.3, age)), flag(-1.7, (0.5, age), (0.6, weight))
    glucose, crp = score((1.4, diabetes), (0.2, weight)), score((0.3, weight), (0.4, smoker))
    creatinine = score((0.8, male - 0.5), (0.3, age), (0.3, diabetes))
    pressure = score((0.4, age), (0.3, weight))
    frame = pd.DataFrame(
        {
            "age": (62 + 12 * age).round().clip(18),
            "sex": 1 + male,
            "height": (170 + 9 * height).round(),
            "weight": (76 * np.exp(0.19 * weight)).round(1),
            "smoker": smoker,
            "diabetes": diabetes,
            "glucose": (102 * np.exp(0.24 * glucose)).round(),
            "cholesterol": (200 + 38 * score((0.2, age), (-0.3, male))).round(),
            "creatinine": (0.95 * np.exp(0.28 * creatinine)).round(2),
            "crp": (4 * np.exp(crp)).round(1),
            "sbp": (132 + 18 * pressure).round(),
            "stage": np.digitize(score((0.4, age), (0.3, crp)), [-0.6, 0.3, 1.1]) + 1,
            "visits": random.poisson(np.exp(0.6 + 0.4 * score((0.4, age), (0.7, diabetes)))),
            "died": flag(-2, (0.7, age), (0.5, smoker), (0.4, creatinine)),
        }
    )
    for name in ("glucose", "cholesterol", "crp", "smoker"):
        frame.loc[random.random(rows) < random.uniform(0, 0.25), name] = np.nan
    return frame
