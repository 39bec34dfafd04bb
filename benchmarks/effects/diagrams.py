"""How often a true diagram fails `check`, and whether a missing edge is found and named."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

import feddag

SITES, WEAK = 4, 0.2


@dataclass(frozen=True)
class Diagrams:
    """Each variable has an SD of 1 within a site, and acts on its children as it is recorded."""

    size: int = 10
    patients: int = 2000
    awkward: bool = False
    """Flags, levels, bent effects, skewed records, uneven noise and gaps."""

    def draw(self, seed: int) -> tuple[list[pd.DataFrame], list[tuple[str, str]], tuple[str, str]]:
        """Returns the tables, the true edges, and the one among them of `WEAK` SD."""
        random, names = np.random.default_rng(seed), [f"v{at}" for at in range(self.size)]
        shape, site = (self.size, self.size), np.arange(self.patients) % SITES
        weights = random.uniform(0.2, 0.6, shape) * random.choice([-1, 1], shape)
        weights = np.triu(weights * (random.random(shape) < 3 / (self.size - 1)), 1)
        weak = tuple(np.sort(random.choice(self.size, 2, replace=False)))
        weights[weak] = WEAK
        causes, table = np.zeros((self.size, self.patients)), {}
        for at, name in enumerate(names):
            traits = (random.random(5) < (0.25, 0.15, 0.3, 0.3, 0.3)) & self.awkward
            bent = (random.random(self.size) < 0.3 * self.awkward) & (
                np.arange(self.size) != weak[0]
            )
            terms = np.where(bent[:, None], 1.6 * np.abs(causes) - 1.3, causes)
            others = (
                weights[:, at] * (np.arange(self.size) != weak[0] if at == weak[1] else 1) @ terms
            )
            noise = (
                random.logistic(0, 0.44, self.patients)
                if traits[:2].any()
                else random.normal(0, 0.8, self.patients)
            )
            value = others + noise * np.exp(0.3 * traits[2] * others.clip(-2, 2))
            value /= value.std()
            if at == weak[1]:
                value = (1 - WEAK**2) ** 0.5 * value + WEAK * causes[weak[0]]
            value += random.normal(0, 0.3, SITES)[site]
            if traits[:2].any():
                value = np.digitize(value, [0.5] if traits[0] else [-0.5, 0.6]) * 1.0
            causes[at] = (value - value.mean()) / value.std()
            value = np.exp(0.7 * value) if traits[3] and not traits[:2].any() else value
            table[name] = np.where(random.random(self.patients) < 0.1 * traits[4], np.nan, value)
        frames = [own for _, own in pd.DataFrame(table).groupby(site)]
        edges = [(names[cause], names[effect]) for cause, effect in np.argwhere(weights)]
        return frames, edges, (names[weak[0]], names[weak[1]])

    def check(self, frames: list[pd.DataFrame], edges: list[tuple[str, str]], seed: int):
        text = " ".join([*frames[0].columns, *(f"{cause} -> {effect}" for cause, effect in edges)])
        return feddag.check(frames, dag=text, seed=seed)


CASES = {
    "linear": Diagrams(),
    "linear, 800 patients": Diagrams(patients=800),
    "awkward": Diagrams(awkward=True),
    "awkward, 20 variables, 6,000 patients": Diagrams(20, 6000, awkward=True),
}


def verdicts(name: str, seeds: range) -> Iterator[str]:
    case, rows = CASES[name], []
    for seed in seeds:
        frames, edges, weak = case.draw(seed)
        true, lacking = (
            case.check(frames, own, seed) for own in (edges, [e for e in edges if e != weak])
        )
        named = [{mend.cause, mend.effect} for mend in lacking.mends[:1]] == [set(weak)]
        rows.append((true.output.holds is False, lacking.output.holds is False, named))
    yield (
        f"| {name} | {len(rows)} | " + " | ".join(f"{x:.1%}" for x in np.mean(rows, axis=0)) + " |"
    )
