"""Runs of `effect` and `check` that aim at a planted patient, and names for what they release.

Each effect is asked of both marks in turn, so that the two runs differ by the patient alone.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from benchmarks.disclosure.plants import Plant
from feddag.analyses.effect.queries import LifeTable, Means, Propensities
from feddag.analyses.effect.trimming import Trimming
from feddag.federation.codec import Arrays
from feddag.federation.interface import Query
from feddag.models.influence_query import Influences
from feddag.models.regression_design import Regression
from feddag.models.regression_query import Holdings

QUERIES = (Holdings, Influences, LifeTable, Means, Propensities, Trimming)
Figures = tuple[str, np.ndarray, list[str], list[str]]
"""A source, its figures, the variables that they are about, and those of their regression."""


def effects(plant: Plant) -> Iterator[dict[str, Any]]:
    """Each secret as the outcome."""
    for mark, secret in product(plant.marks, plant.secrets):
        yield {"analysis": "effect", "exposure": mark, "outcome": secret, "adjust": plant.public}


def survival(plant: Plant) -> Iterator[dict[str, Any]]:
    """Each secret number as a time, and as a covariate of that which is known."""
    numbers, known = [name for name, kind in plant.secrets.items() if kind == "value"], plant.public
    for mark, secret in product(plant.marks, numbers):
        timed = {secret: {"kind": "time-to-event", "event": known[0]}}
        yield {"analysis": "effect", "exposure": mark, "outcome": secret, "columns": timed}
    for mark, secret in product(plant.marks, plant.secrets):
        yield {"analysis": "effect", "exposure": mark, "outcome": known[0], "adjust": [secret]}


def checks(plant: Plant) -> Iterator[dict[str, Any]]:
    """Is each secret independent of one mark, given the other?"""
    first, second = plant.marks
    yield {"analysis": "check", "dag": [(first, name) for name in (second, *plant.secrets)]}


def figures(query: Query, sums: Arrays) -> Iterator[Figures]:
    if isinstance(query, Trimming):
        yield "deviations", np.ravel(sums["deviations"]), *[[query.outcome]] * 2
        return
    layout = query.blocks.layout

    def named(regression: Regression) -> list[str]:
        return [layout.names[member] for member in (regression.child, *regression.parents)]

    match query:
        case Holdings():
            for each, rows in zip(query.regressions, sums["rows"], strict=True):
                own = [*named(each), *(layout.names[v] for v in each.among)]
                yield f"rows {len(each.within)}", np.array([rows]), own, own
        case Influences():
            for at, (each, asked) in enumerate(
                zip(query.regressions, query.directions, strict=True)
            ):
                owners = np.repeat(each.parents, each.widths(query.blocks)[1:])[asked.columns]
                for owner in np.unique(owners):
                    about = [layout.names[each.child], layout.names[owner]]
                    own = sums[str(at)][:, owners == owner]
                    yield f"given {len(each.parents) > 1}", own.ravel(), about, named(each)
        case Means():
            own, unit = named(query.outcome), layout.scale[query.outcome.child]
            for field, values in sums.items():
                power = {"overall": 1, "difference": 1, "squares": 2, "sizes": 2}.get(field, 0)
                yield field, np.ravel(values) * unit**power, own, own
        case Propensities():
            yield "rows", sums["rows"].ravel(), *[named(query.propensity)] * 2
        case LifeTable():
            ends = np.arange(1, query.intervals + 2) * query.step
            # The patient's time is where the two runs' events differ.
            yield "times", sums["cells"][0] @ ends, *[named(query.survival)] * 2
            yield f"cells {query.step}", sums["cells"].ravel(), *[named(query.survival)] * 2
