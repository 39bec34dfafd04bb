"""Simulated studies of one effect, confounded by covariates and by site, with its true size."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

EFFECT = 0.4  # on the scale of the link
# Each site's share of the patients, and its shifts of age, of the exposure and of the outcome.
SITES = ((0.15, -0.5, -0.8, -0.4), (0.25, 0, -0.2, 0), (0.3, 0.2, 0.3, 0.2), (0.3, 0.5, 0.7, 0.6))
COVARIATES = ["age", "crp", "smoker", "ward"]
TRUTH_ROWS = 2_000_000
COLUMNS = {
    "count": {"y": {"kind": "count"}},
    "time-to-event": {"y": {"kind": "time-to-event", "event": "seen"}},
}


@dataclass(frozen=True)
class Study:
    outcome: str = "continuous"
    exposure: str = "binary"
    """Or `rare`, `levels` or `number`."""
    patients: int = 1200
    curved: bool = False
    gaps: bool = False
    """Outcomes are missing by exposure and age, and a confounder by exposure and outcome."""
    visits: int = 1

    @property
    def keys(self) -> dict[str, Any]:
        keys = {"exposure": "x", "outcome": "y", "adjust": COVARIATES}
        keys |= {"columns": COLUMNS.get(self.outcome, {})}
        return keys | {"subject_column": "patient"} if self.visits > 1 else keys

    def _patients(self, random: np.random.Generator, size: int, site: tuple) -> tuple:
        """The columns but the outcome, and its predictor without the exposure."""
        age, crp = random.normal(site[1], 1, size), random.lognormal(0, 0.5, size)
        smoker, ward = (
            1 * (random.random(size) < expit(-0.7 + 0.4 * age)),
            random.integers(3, size=size),
        )
        bend = self.curved * 0.5 * (np.minimum(age**2, 6) - 1 + np.sin(4 * np.log(crp)))
        drawn = site[2] + 0.5 * age + 0.5 * (crp - 1) + 0.5 * smoker - 0.3 * ward + bend
        base = site[3] + 0.4 * age + 0.4 * (crp - 1) + 0.4 * smoker - 0.4 * (ward == 2) + bend
        latent = drawn + random.logistic(size=size)
        exposure = {
            "binary": 1 * (latent > 0),
            "rare": 1 * (latent > 3.6),
            "levels": np.digitize(latent, [-1, 1]),
            "number": latent / 2,
        }[self.exposure]
        table = {"age": 60 + 12 * age, "crp": 8 * crp, "smoker": smoker, "x": exposure}
        return table | {"ward": np.array(["east", "north", "west"])[ward]}, base

    def _mean(self, linear: np.ndarray) -> np.ndarray:
        if self.outcome == "continuous":
            return 70 + 5 * linear
        return expit(linear - 1) if self.outcome == "binary" else np.exp(linear)

    def frames(self, seed: int) -> list[pd.DataFrame]:
        random = np.random.default_rng(seed)
        return [self._frame(random, site) for site in SITES]

    def _frame(self, random: np.random.Generator, site: tuple) -> pd.DataFrame:
        table, base = self._patients(random, size := round(site[0] * self.patients), site)
        mean, frame = self._mean(base + EFFECT * table["x"]), pd.DataFrame(table)
        # A patient's rows share their draw more often than not, which leaves the margins alone.
        draws = np.array([self._draw(random, mean, table["x"]) for _ in range(self.visits)])
        draws = np.where(random.random(draws.shape) < 0.7, draws[0], draws)
        if self.visits > 1:
            frame = pd.concat(
                [frame.assign(patient=np.arange(size))] * self.visits, ignore_index=True
            )
        frame["y"] = draws.ravel()
        if self.outcome == "time-to-event":
            end = random.uniform(0.2, 2.5, len(frame))
            frame = frame.assign(y=365 * np.minimum(frame.y, end), seen=1 * (frame.y < end))
        if self.gaps:
            high = frame.y > self._mean(np.array(0.5))
            frame.loc[random.random(size) < expit(-2 + frame.x - high), "crp"] = np.nan
            lost = expit(-1.8 + 0.8 * frame.x + (frame.age - 60) / 15)
            frame.loc[random.random(size) < lost, "y"] = np.nan
        return frame

    def _draw(self, random: np.random.Generator, mean: np.ndarray, x: np.ndarray) -> np.ndarray:
        """With uneven noise and overdispersion, which a model's own errors would miss."""
        if self.outcome == "continuous":
            return mean + 4 * (1 + 0.5 * (x > 0)) * random.normal(size=len(mean))
        if self.outcome == "cost":
            return mean * random.lognormal(-0.5, 1, len(mean))
        if self.outcome == "count":
            return random.poisson(mean * random.gamma(3, 1 / 3, len(mean)))
        return (
            1 * (random.random(len(mean)) < mean)
            if self.outcome == "binary"
            else random.exponential(1 / mean)
        )

    @cached_property
    def _means(self) -> np.ndarray:
        """Of the outcome, if no patient were exposed and if all were."""
        random = np.random.default_rng(0)
        bases = [self._patients(random, int(site[0] * TRUTH_ROWS), site)[1] for site in SITES]
        return self._mean(np.concatenate(bases) + EFFECT * np.arange(2)[:, None]).mean(axis=1)

    def truth(self, measure: str, method: str, contrast: str) -> float:
        if method != "doubly-robust":
            effect = EFFECT * (2 if contrast == "2 vs 0" else 1)
            return 5 * effect if self.outcome == "continuous" else float(np.exp(effect))
        without, exposed = self._means / (1 - self._means if measure == "odds-ratio" else 1)
        return float(exposed / without if measure.endswith("ratio") else exposed - without)
