"""How often a mistake at one site is named, and how often unharmed sites get an alarm."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

import feddag
from benchmarks.cohort.hospitals import hospitals
from feddag.cohort.differences import Difference


class Mistake(NamedTuple):
    column: str
    kind: str
    harm: Callable[[pd.Series, Generator], pd.Series]


def _unknown(code: int) -> Callable[[pd.Series, Generator], pd.Series]:
    """In 3 to 15% of the cells."""
    return lambda cells, random: cells.mask(
        random.random(len(cells)) < random.uniform(0.03, 0.15), code
    )


MISTAKES = {
    "Weight in pounds": Mistake("weight", "unit", lambda x, _: (x * 2.20462).round()),
    "Glucose in mmol/L": Mistake("glucose", "unit", lambda x, _: (x / 18.016).round(1)),
    "Cholesterol in mmol/L": Mistake("cholesterol", "unit", lambda x, _: (x / 38.67).round(1)),
    "Sex swapped": Mistake("sex", "swapped", lambda x, _: 3 - x),
    "Diabetes swapped": Mistake("diabetes", "swapped", lambda x, _: 1 - x),
    "Smoking swapped": Mistake("smoker", "swapped", lambda x, _: 1 - x),
    "999 in a pressure": Mistake("sbp", "code", _unknown(999)),
    "999 in a flag": Mistake("smoker", "code", _unknown(999)),
}


def outcome(mistake: Mistake, seed: int) -> tuple[bool, bool]:
    """Whether it is named with its site and kind, and whether a proposed line then mends it."""
    random = np.random.default_rng(seed)
    frames = hospitals(random)
    sound, harmed = frames[0][mistake.column], mistake.harm(frames[0][mistake.column], random)
    frames[0][mistake.column] = harmed
    found = [
        each
        for each in feddag.describe(frames, seed=seed).differences
        if (each.column, each.kind, each.sites) == (mistake.column, mistake.kind, ("site-1",))
    ]
    return bool(found), any(_mends(each, sound, harmed) for each in found)


def _mends(difference: Difference, sound: pd.Series, harmed: pd.Series) -> bool:
    value = "".join(difference.lines).partition(" = ")[2]
    if difference.kind == "unit":
        return bool(value) and abs(float(value) * harmed.mean() / sound.mean() - 1) < 0.01
    return value == "[999]" if difference.kind == "code" else bool(value)


def false_alarms(seed: int) -> list[Difference]:
    return feddag.describe(hospitals(np.random.default_rng(seed)), seed=seed).differences


def report(seeds: Iterable[int]) -> None:
    seeds = list(seeds)
    print("| Mistake at one site | Named | With the line that mends it |\n|---|---|---|")
    shares = {}
    for name, mistake in MISTAKES.items():
        shares[name] = np.mean([outcome(mistake, seed) for seed in seeds], axis=0)
        print(f"| {name} | {shares[name][0]:.1%} | {shares[name][1]:.1%} |", flush=True)
    print("| All | {:.1%} | {:.1%} |".format(*np.mean(list(shares.values()), axis=0)))
    alarms = [false_alarms(seed) for seed in seeds]
    kinds = Counter(f"{each.kind} of {each.column}" for own in alarms for each in own)
    print(
        f"\nRuns on unharmed sites with any alarm: {np.mean([bool(x) for x in alarms]):.1%}",
        dict(kinds),
    )
