"""Plant a patient for each seed, record one run or a history of runs, and read the secrets."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.disclosure.clues import Clues, averaged, changes, clues_of
from benchmarks.disclosure.plants import KINDS, RARE_SHARE, Plant, Way, with_visits
from benchmarks.disclosure.readers import Case, Reading, best_reading
from benchmarks.disclosure.recording import Record, record
from feddag.federation.interface import Query
from feddag.models.blocks import Blocks
from feddag.models.families import Families
from feddag.models.holders import CompleteRows
from feddag.models.regression_query import Regression, Regressions
from feddag.models.table_queries import Counts

BOUNDS = {"value": 0.45, "common": 0.7, "rare": 0.7}
CHANGES = 24
REFRESHED_ROWS = 4  # leave and join each site at each refresh
SPARE_COLUMNS = 5  # enough for a different `exclude` in each run

Cases = dict[str, list[Case]]
"""By the kind of secret."""
History = Callable[[Plant, int], Plant]
"""A plant as the run with this number sees it."""


def refreshed(plant: Plant, number: int) -> Plant:
    """Each run lacks other rows from the end of every table."""

    def window(_: int, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.drop(frame.index[::-1][number * REFRESHED_ROWS :][:REFRESHED_ROWS])

    return _changed(plant, window)


def excluding(plant: Plant, number: int) -> Plant:
    """Each run leaves out other spare columns: numbers and flags that nothing depends on."""

    def widened(site: int, frame: pd.DataFrame) -> pd.DataFrame:
        # By the row's label, so that a row has the same cells before and after others join it.
        random = np.random.default_rng([plant.keys["seed"], site + 1])
        cells = random.normal(size=(frame.index.max() + 1, SPARE_COLUMNS))[frame.index]
        spare = {f"spare{at}": 1 * (x > 0) if at % 2 else x for at, x in enumerate(cells.T)}
        return frame.assign(**spare)

    exclude = [f"spare{at}" for at in range(SPARE_COLUMNS) if number >> at & 1]
    return replace(_changed(plant, widened), keys=plant.keys | {"exclude": exclude})


def _changed(plant: Plant, change: Callable[[int, pd.DataFrame], pd.DataFrame]) -> Plant:
    earlier = plant.earlier and list(starmap(change, enumerate(plant.earlier)))
    return replace(plant, frames=list(starmap(change, enumerate(plant.frames))), earlier=earlier)


@dataclass(frozen=True)
class Scenario:
    way: Way
    rows: int = 400
    """At each site, unless the data are real."""
    keys: dict[str, Any] = field(default_factory=dict)
    visits: bool = False
    history: History | None = None
    whole: bool = True
    """Else each run stops after its first moments and the plant's own queries."""
    questions: Callable[[Plant], Iterable[dict[str, Any]]] | None = None
    """The keys of several runs, whose totals are read together. They take fewer secrets."""

    def plant(self, seed: int) -> Plant:
        random = np.random.default_rng(seed)
        plant = self.way(random, self.rows)
        plant = with_visits(plant, random) if self.visits else plant
        if self.questions:
            plant = replace(plant, secrets={s: k for s, k in plant.secrets.items() if s[-1] < "3"})
        return replace(plant, keys=plant.keys | self.keys | {"seed": seed})

    def record(self, plant: Plant, exact: bool, earlier: bool = False) -> Record:
        frames = plant.earlier if earlier and plant.earlier else plant.frames
        if self.questions:
            runs = [
                record(frames, plant.keys | q | {"exact": exact}) for q in self.questions(plant)
            ]
            totals = [total for run in runs for total in run.totals]
            return replace(runs[0], totals=totals, result=None)
        keys = plant.keys | (plant.earlier_keys if earlier else {})
        return record(frames, keys | {"exact": exact}, partial(_compared, plant), self.whole)

    def cases(self, seeds: Iterable[int], exact: bool) -> Cases:
        found: Cases = {kind: [] for kind in KINDS}
        for seed in seeds:
            plant = self.plant(seed)
            for secret, clues in self._clues(plant, exact).items():
                found[plant.secrets[secret]].append(Case(seed, plant.truth(secret), clues))
        return found

    def _clues(self, plant: Plant, exact: bool) -> dict[str, Clues]:
        """Averaged over a history. A patient who joins does so halfway through it."""
        runs = [self.history(plant, at) for at in range(CHANGES + 1)] if self.history else [plant]

        def mean_of(plants: Sequence[Plant], earlier: bool) -> dict[str, Clues]:
            each = [clues_of(self.record(one, exact, earlier), plant) for one in plants]
            return {secret: averaged(run[secret] for run in each) for secret in plant.secrets}

        if not plant.earlier:
            return mean_of(runs, False)
        half = len(runs) // 2
        before, after = mean_of(runs[: half + 1], True), mean_of(runs[half:], False)
        return {secret: changes(before[secret], after[secret]) for secret in plant.secrets}


def only(cases: Cases, *sources: str) -> Cases:
    """The same cases with only the clues whose source begins with one of these."""

    def kept(clues: Clues) -> Clues:
        return {label: x for label, x in clues.items() if label.source.startswith(sources)}

    return {kind: [c._replace(clues=kept(c.clues)) for c in own] for kind, own in cases.items()}


def read(cases: Cases, rehearsed: Cases | None = None) -> dict[str, Reading]:
    return {kind: best_reading(cases[kind], rehearsed[kind] if rehearsed else ()) for kind in KINDS}


def _compared(plant: Plant, blocks: Blocks) -> list[Query]:
    """The secrets' totals on the rows that hold each compared set of marks."""
    if not plant.compared:
        return []
    place = {name: at for at, name in enumerate(blocks.layout.names)}
    families = [
        (place[secret], tuple(sorted(place[name] for name in (*marks, *plant.public))))
        for secret in plant.secrets
        for marks in plant.compared
        if secret in place
    ]
    # As a cause, a number has its curves summed too.
    regressions = [
        Regression(child=others[0], parents=(secret, *others[1:]), curved=(secret,))
        for secret, others in families
    ]
    tables = [(c, parents) for c, parents in families if blocks.layout.levels[[c, *parents]].all()]
    surprises = np.full(len(place), 2 * np.log(1 / RARE_SHARE - 1))
    every = np.ones(len(tables), bool)
    return [
        CompleteRows(blocks=blocks, families=Families.of(families)),
        Regressions(blocks=blocks, regressions=tuple(regressions)),
        Counts(
            blocks=blocks,
            families=Families.of(tables),
            tabled=every,
            scored=every,
            surprises=surprises,
        ),
    ]
