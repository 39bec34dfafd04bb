"""Plant a patient who is unique, record every total, and try to read the patient from them all.

Each seed draws new tables, and how far the patient stands apart. It gives six readings of a number,
six of a common flag and six of a rare one. `python -m benchmarks disclosure` has more seeds.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pytest

from benchmarks.disclosure import plants, questions
from benchmarks.disclosure.trials import BOUNDS, Scenario, excluding, only, read, refreshed
from feddag.analyses.catalogue import PRIVATE, QUERIES
from feddag.disclosure.protection import Protection

FIRST_SEED = 100
BATCH = 16  # seeds, or 96 readings: a standard error of 0.09 for r, and of 0.06 for an area
MOST_BATCHES = 5
BRIEF = {"num_rounds": 3, "it_fl": 5}
COLD = BRIEF | {"warm_start": False}


class Check(NamedTuple):
    scenario: Scenario
    telling: tuple[str, ...]
    """Totals from each of which, by itself, the readers must get a secret when they are exact."""
    rehearsals: int = 4
    """Exact runs, from which the readers learn."""

    def changed(self, **fields):
        return self._replace(scenario=replace(self.scenario, **fields))

    def run(self, batch=BATCH):
        exact = replace(self.scenario, history=None).cases(range(self.rehearsals), exact=True)
        for source in self.telling:
            assert max(each.score for each in read(only(exact, source)).values()) > 0.8, source
        cases = {kind: [] for kind in BOUNDS}
        # A first batch may exceed a bound by chance, which further ones undo. A leak stays.
        for first in range(FIRST_SEED, FIRST_SEED + MOST_BATCHES * batch, batch):
            for kind, more in self.scenario.cases(range(first, first + batch), exact=False).items():
                cases[kind] += more
            breaches = {
                kind: (round(reading.score, 2), *map(str, reading.telling))
                for kind, reading in read(cases, exact).items()
                if reading.score > BOUNDS[kind]
            }
            if not breaches:
                return
        pytest.fail(f"read from {len(cases['value'])} cases: {breaches}")


def small(way, **keys):
    return Scenario(way, rows=200, keys=keys)


def asking(runs):
    return Scenario(plants.twins, rows=200, questions=runs)


WAYS = {
    "twin levels": Check(small(plants.required_twins), ("Moments gram",)),
    "gaps": Check(small(plants.two_gaps), ("Regressions", "Counts")),
    # Curves are flat at their ends in exact runs too. The slip shows that its reader works.
    "an extreme value": Check(small(plants.extreme), ()),
    "a slip in a total": Check(small(plants.slip), ("Moments gram", "Moments 1 isolated")),
    "a refresh": Check(small(plants.refresh), ("Scale", "Moments gram")),
    "a new case of a rare level": Check(small(plants.new_case), ("Moments gram",)),
}
RUNS = WAYS | {
    "twin levels": WAYS["twin levels"]._replace(telling=("Counts", "Modifiers", "result")),
    "a refresh": WAYS["a refresh"]._replace(telling=("Moments step", "result")),
    # No total leaves this row out, so only the site's own scores can show it.
    "a site's only patient at a level": Check(small(plants.lone_level), (), 10),
    "per site, with stability": Check(
        small(plants.required_twins, mechanisms="per-site", stability=3), ("SiteScores",)
    ),
    "subjects with lags": Check(Scenario(plants.twins, rows=150, visits=True), ("Moments",)),
    "effects of twins": Check(asking(questions.effects), ("Regressions", "Means"), 8),
    "survival and propensities of twins": Check(asking(questions.survival), ("LifeTable",), 8),
    "a check of twins": Check(asking(questions.checks), ("Regressions",), 8),
    "Table 1 by twin levels": Check(small(plants.twin_groups), ("GroupTotals", "Bins")),
    "a condition": Check(small(plants.left_out), ("Scale", "Moments gram")),
    "Table 1 under a condition": Check(
        small(plants.left_out, analysis="describe", by="male"), ("GroupTotals",)
    ),
    **{
        f"twin formulas, {amount} apart": Check(
            small(partial(plants.twin_formulas, amount=amount)), ("Moments gram",)
        ).changed(whole=False)
        for amount in (0.5, 10, 600)
    },
    "linear training": Check(
        small(plants.required_twins, strategy="AS_FedDAG_linear", **BRIEF), ("LocalSteps",)
    ),
    "shared networks": Check(
        small(plants.required_twins, strategy="AS_FedDAG", preset="paper", **COLD),
        ("LocalSteps",),
        32,
    ),
    "own networks": Check(small(plants.twins, strategy="GS_FedDAG", **COLD), ("Covariances",)),
}
LONG = ("a site's only patient at a level", "subjects with lags")


def test_the_runs_ask_every_query_in_the_catalogue():
    wanted, asked = set(QUERIES.values()) - PRIVATE.queries, set()
    for scenario, *_ in RUNS.values():
        plant = scenario.plant(FIRST_SEED)
        if scenario.questions:  # one secret shows what they ask
            plant = replace(plant, secrets={"value0": "value"})
        record = scenario.record(plant, exact=False)
        asked |= {type(query) for query, _ in record.totals}
    assert asked == wanted


@pytest.mark.parametrize("way", WAYS)
def test_the_first_totals_hide_the_patient(way):
    WAYS[way].changed(whole=False).run()


@pytest.mark.slow
def test_fresh_noise_hides_a_patient_whom_only_one_of_two_runs_bounds(monkeypatch):
    check = Check(Scenario(plants.bounded_once, rows=200, whole=False), ())
    check.run()
    monkeypatch.setattr(Protection, "_version", "")
    assert read(check.scenario.cases(range(BATCH), exact=False))["common"].score > 0.8


def test_a_repeated_run_adds_nothing():
    scenario = WAYS["twin levels"].scenario
    plant = scenario.plant(FIRST_SEED)
    first, again, exact = (scenario.record(plant, exact).received for exact in (False, False, True))
    assert first == again != exact


@pytest.mark.parametrize(
    "run",
    [
        pytest.param(run, marks=pytest.mark.trial if run in LONG else pytest.mark.slow)
        for run in RUNS
    ],
)
def test_a_whole_run_hides_the_patient(run):
    RUNS[run].run()


@pytest.mark.trial
@pytest.mark.parametrize(
    ("way", "history"),
    [("twin levels", refreshed), ("twin levels", excluding), ("a refresh", refreshed)],
)
def test_many_runs_together_hide_the_patient(way, history):
    WAYS[way].changed(rows=400, history=history, whole=False).run(BATCH // 2)
