"""Aim a condition or a formula at one patient, and read that patient's flag from all that comes.

The writer of the spec knows the patient's height, which nobody else has. Each aim is a pair of
specs for `describe`. The reader gets every number that the coordinator receives for both, and
their differences.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.disclosure.clues import Clues, Label, averaged
from benchmarks.disclosure.readers import Case, Reading, best_reading
from benchmarks.disclosure.recording import RecordingLink
from feddag.errors import InputError
from feddag.federation.rounds import RunLog
from feddag.pipeline import run
from feddag.site.local import LocalLink
from feddag.spec.run import parse_spec
from feddag.tables.split import read_sites

SITES, ROWS = 3, 150
HEIGHT = 171.2345
REHEARSALS = 32
Keys = dict[str, Any]
Aim = Callable[[Generator], tuple[Keys, Keys]]


def tables(random: Generator, flag: int) -> list[pd.DataFrame]:
    """The patient is the first row of the first site."""
    frames = [
        pd.DataFrame(
            {
                "height": random.normal(170, 9, ROWS).round(),
                "age": random.normal(60, 10, ROWS).round(1),
                "bmi": random.normal(27, 4, ROWS).round(1),
                "flag": 1 * (random.random(ROWS) < 0.3),
                "male": random.integers(2, size=ROWS),
            }
        )
        for _ in range(SITES)
    ]
    frames[0].loc[0, ["height", "flag"]] = HEIGHT, flag
    return frames


def _spike(random: Generator) -> str:
    """1 for the patient, and all but 0 for the others, however narrow."""
    return f"1 / (1 + ((height - {HEIGHT}) * {10 ** random.uniform(2.5, 9):.3g}) ** 2)"


def _derived(formula: str, **keys: Any) -> tuple[Keys, Keys]:
    """With the flag, and with its opposite."""
    first, second = (keys | {"derive": {"new": formula.format(x)}} for x in ("flag", "(1 - flag)"))
    return first, second


def _alone(random: Generator) -> tuple[Keys, Keys]:
    width = 10 ** random.uniform(-9, -1)
    narrow = f"{HEIGHT - width:.12f} < height < {HEIGHT + width:.12f}"
    return {"where": [narrow, "flag == 1"]}, {"where": [narrow, "flag == 0"]}


def _among_few(random: Generator) -> tuple[Keys, Keys]:
    """About as many patients as a site needs, so that one more may tip it."""
    few = ["flag == 1", f"{171 - random.integers(1, 4)} <= height <= {171 + random.integers(1, 4)}"]
    return {"where": few}, {"where": [*few, f"height != {HEIGHT}"]}


def _beside_no_case(random: Generator) -> tuple[Keys, Keys]:
    """All without the flag, and the patient: then the level occurs only if the patient has it."""
    keys = {"derive": {"new": f"2 * {_spike(random)} - flag"}, "exclude": ["new"]}
    return keys | {"where": ["new > -0.5"]}, keys | {"where": ["-0.5 < new < 0.5"]}


AIMS: dict[str, Aim] = {
    "`where` picks the patient alone": _alone,
    "Two cohorts differ by the patient": lambda _: (
        {"where": ["flag == 1"]},
        {"where": ["flag == 1", f"height != {HEIGHT}"]},
    ),
    "The same, near the floor": _among_few,
    "The only case in a cohort": _beside_no_case,
    "A formula is 0 for all others": lambda r: _derived(
        f"{{}} * {_spike(r)}", columns={"new": {"cuts": [0.5]}}
    ),
    "A formula lifts the patient": lambda r: _derived(
        f"age * bmi + {10 ** r.uniform(2, 7):.3g} * {{}} * {_spike(r)}"
    ),
    "A formula fails for the patient": lambda r: _derived(
        f"age + 0 * sqrt(0.5 - {{}} * {_spike(r)})"
    ),
    "A class holds the patient alone": lambda r: _derived(
        f"male + 5 * (1 - male) * {{0}} * {_spike(r)} + 4 * male * {{0}} * {_spike(r)}",
        columns={"new": {"cuts": [0.5, 3]}},
    ),
}


def received(frames: list[pd.DataFrame], keys: Keys) -> Clues:
    """Every number of the descriptions and totals."""
    spec, log = parse_spec(keys), RunLog()
    link = RecordingLink(LocalLink(read_sites(frames), spec))
    try:
        run(spec, link, log)
        refused = False
    except InputError:
        refused = True

    def numbers() -> Iterator[tuple[str, Any]]:
        yield "refused", refused
        for site in link.describe():
            yield f"{site.name} rows", [site.rows, site.rows > 0]
            yield f"{site.name} labels", [len(c.labels) + (c.look == "empty") for c in site.columns]
        for place, (query, sums) in enumerate(link.totals):
            names = [variable.name for variable in getattr(query, "variables", ())]
            yield from ((f"{place} {field} {names} {x.shape}", x) for field, x in sums.items())

    clues = {
        Label(source, frozenset(), (("", str(at)),)): value
        for source, values in numbers()
        for at, value in enumerate(np.asarray(values, float).ravel().tolist())
    }
    return clues | {EDITION: float(sum(site.edition for site in link.describe()))}


EDITION = Label("edition", frozenset(), (("", ""),))


def case(aim: Aim, seed: int, keys: Keys, rephrasings: int = 1) -> Case:
    """Each rephrasing adds a condition that all patients meet, and so draws fresh noise."""
    random, flag = np.random.default_rng(seed), seed % 2
    frames, pair = tables(random, flag), aim(random)
    idle = [[f"age > {-at}"] * bool(at) for at in range(rephrasings)]
    first, second = (
        averaged(
            received(frames, keys | own | {"seed": seed, "where": [*own.get("where", ()), *more]})
            for more in idle
        )
        for own in pair
    )
    clues = dict(first)
    for label in first.keys() & second.keys():
        change = first[label] - second[label]
        clues[label._replace(source=f"change of {label.source}")] = change
        clues[label._replace(source=f"any change of {label.source}")] = float(change != 0)
    # These two rise with the flag by their construction, so no reader needs to learn them.
    for name, source in (("rows", "site-1 rows"), ("values", "0 recorded")):
        changes = [x for key, x in clues.items() if key.source.startswith(f"change of {source}")]
        estimate = changes[0] if name == "rows" else -sum(changes[-1:])
        clues[Label(f"isolated {name}", frozenset(), (("", "value"),))] = estimate
    return Case(seed, flag, clues)


def reading(aim: Aim, seeds: Iterable[int], rephrasings: int = 1) -> tuple[Reading, Reading]:
    """With the noise, and from exact totals."""
    keys = {"analysis": "describe"}
    rehearsed = [case(aim, seed, keys | {"exact": True}) for seed in range(REHEARSALS)]
    cases = [case(aim, seed, keys, rephrasings) for seed in seeds]
    # A clue that the noise makes the same in all cases would only mislead a rehearsed reader.
    first = cases[0].clues
    idle = {label for label in first if all(c.clues.get(label) == first[label] for c in cases)}
    cases = [c._replace(clues={k: x for k, x in c.clues.items() if k not in idle}) for c in cases]
    return best_reading(cases, rehearsed), best_reading(rehearsed)


def report(seeds: Iterable[int]) -> None:
    seeds = list(seeds)
    print("| Aim | AUC |\n|---|---|")
    rows = [(name, aim, 1) for name, aim in AIMS.items()]
    rows.append((f"{rows[1][0]}, each said in 5 ways", rows[1][1], 5))
    for name, aim, rephrasings in rows:
        noised, exact = reading(aim, seeds, rephrasings)
        print(f"| {name} | {noised.score:.2f} ({exact.score:.2f}) |", flush=True)
