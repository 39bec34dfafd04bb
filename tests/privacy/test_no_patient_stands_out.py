"""Plant a patient who is unique, record every total, and try to read the patient from them all.

Each seed draws new tables, and how far the patient stands apart. It gives six readings of a number,
six of a common flag and six of a rare one. `python -m benchmarks disclosure` has more seeds.
"""

from dataclasses import replace
from functools import partial

import pytest

from benchmarks.disclosure import plants
from benchmarks.disclosure.trials import BOUNDS, Scenario, excluding, only, read, refreshed
from feddag.analyses.catalogue import PRIVATE, QUERIES

REHEARSED = range(6)
SEEDS = range(100, 130)  # 180 readings: a standard error of 0.07 for r, and of 0.04 for an area
PLAINLY_READ = 0.8

small = partial(Scenario, rows=200)
WAYS = {
    "twin levels": small(plants.required_twins),
    "a lone level": small(plants.lone_level),
    "gaps": small(plants.two_gaps),
    "an extreme value": small(plants.extreme),
    "a slip in a total": small(plants.slip),
    "a refresh": small(plants.refresh),
}
BRIEF = {"num_rounds": 3, "it_fl": 5}
COLD = BRIEF | {"warm_start": False}
# Each with the queries that must give the patient away by themselves when totals are exact.
SETTINGS = {
    "per site, with stability": (
        small(plants.required_twins, keys={"mechanisms": "per-site", "stability": 3}),
        ("SiteScores", "Modifiers", "result"),
    ),
    "subjects with lags": (Scenario(plants.twins, rows=150, visits=True), ("Moments",)),
    "linear training": (
        small(plants.required_twins, keys=BRIEF | {"strategy": "AS_FedDAG_linear"}),
        ("LocalSteps", "Counts"),
    ),
    "shared networks": (
        small(plants.required_twins, keys=COLD | {"strategy": "AS_FedDAG", "preset": "paper"}),
        ("LocalSteps",),
    ),
    "own networks": (small(plants.twins, keys=COLD | {"strategy": "GS_FedDAG"}), ("Covariances",)),
}
SCENARIOS = WAYS | {name: scenario for name, (scenario, _) in SETTINGS.items()}


def breaches(readings):
    return {
        kind: (round(reading.score, 2), *map(str, reading.telling))
        for kind, reading in readings.items()
        if reading.score > BOUNDS[kind]
    }


def check(scenario, seeds=SEEDS):
    """Return the exact cases, which the same readers must be able to read."""
    exact = replace(scenario, history=None).cases(REHEARSED, exact=True)
    assert min(reading.score for reading in read(exact).values()) > PLAINLY_READ
    assert not breaches(read(scenario.cases(seeds, exact=False), exact))
    return exact


def test_the_scenarios_ask_every_query_in_the_catalogue():
    asked = {
        type(query)
        for scenario in SCENARIOS.values()
        for query, _ in scenario.record(scenario.plant(SEEDS[0]), exact=False).totals
    }
    assert asked == set(QUERIES.values()) - PRIVATE.queries


@pytest.mark.parametrize("way", WAYS)
def test_the_first_totals_hide_the_patient(way):
    check(replace(WAYS[way], whole=False))


def test_a_repeated_run_adds_nothing():
    scenario = WAYS["gaps"]
    plant = scenario.plant(SEEDS[0])
    first, again, exact = (scenario.record(plant, exact).received for exact in (False, False, True))
    assert first == again != exact


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_a_whole_run_hides_the_patient(way):
    check(WAYS[way])


@pytest.mark.slow
@pytest.mark.parametrize("setting", SETTINGS)
def test_every_kind_of_run_hides_the_patient(setting):
    scenario, telling = SETTINGS[setting]
    exact = check(scenario)
    for source in telling:
        assert breaches(read(only(exact, source))), f"no reader understands {source}"


@pytest.mark.slow
@pytest.mark.parametrize("history", [refreshed, excluding])
@pytest.mark.parametrize("way", [plants.twins, plants.refresh])
def test_many_runs_together_hide_the_patient(way, history):
    check(Scenario(way, history=history, whole=False), SEEDS[:12])
