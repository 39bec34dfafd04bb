import numpy as np
import pandas as pd
import pytest

import feddag
from feddag.lab.datasets import generate
from feddag.models import derived
from feddag.models.formulas import find_formula
from feddag.spec.run import parse_spec
from tests.analyses.discover.search.recorded import faults, sites


def body(random, rows):
    height = random.normal(170, 9, rows).round()
    return height, (0.8 * height - 60 + random.normal(0, 12, rows)).round(1)


def pressures(random, rows):
    high = random.normal(135, 18, rows).round()
    return high, (0.4 * high + random.normal(28, 8, rows)).round()


def skewed(random, rows):
    return random.lognormal([[1.5], [0.5]], 0.5, (2, rows)).round(2)


def items(random, rows):
    return random.integers(0, 4, (4, rows))


def dummies(random, rows):
    return np.eye(3, dtype=int)[random.choice(3, rows, p=[0.3, 0.2, 0.5])].T[:2]


FORMULAS = {
    "rounded ratio of powers": (body, lambda h, w: (w / (h / 100) ** 2).round(1)),
    "exact ratio of powers": (body, lambda h, w: w / (h / 100) ** 2),
    "rounded mean": (pressures, lambda high, low: ((high + 2 * low) / 3).round()),
    "ratio of skewed values": (skewed, lambda a, b: (a / b).round(2)),
    "percent change": (pressures, lambda a, b: (100 * (b - a) / a).round(1)),
    "total of items": (items, lambda *each: sum(each)),
    "change": (
        lambda r, n: r.multivariate_normal([0, 0], [[99, 70], [70, 90]], n).T.round(),
        lambda a, b: b - a,
    ),
    "logarithm": (lambda r, n: skewed(r, n)[:1], np.log),
    "last dummy": (dummies, lambda a, b: 1 - a - b),
    "another unit": (lambda r, n: [r.normal(75, 14, n).round(1)], lambda kg: (2.2046 * kg).round()),
    "cut": (lambda r, n: [r.normal(27, 5, n).round(1)], lambda x: (x >= 30).astype(int)),
}


def table(formula):
    """The derived column acts on y, which with `other` acts on z."""

    def draw(random, rows):
        inputs = FORMULAS[formula][0](random, rows)
        derived, (other, e, f) = FORMULAS[formula][1](*inputs), random.normal(size=(3, rows))
        y = 0.6 * (derived - derived.mean()) / derived.std() + e
        named = {f"in{at}": column for at, column in enumerate(inputs)}
        return named | {"d": derived, "y": y, "other": other, "z": 0.6 * y + 0.6 * other + f}

    return draw


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_derived_column_is_named_and_turns_no_arrow(formula):
    frames = sites(table(formula))
    result, tied = feddag.discover(frames), {*frames[0].columns[:-3]}
    ((name, inputs),) = result.summary.model["derived"].items()
    assert {name, *inputs} == tied
    assert name == "d" or formula == "last dummy"
    assert f"{name!r} is derived from" in " ".join(result.summary.notices)
    outside = {edge[:2] for edge in result.edges if edge.oriented and not tied & {*edge[:2]}}
    assert outside == {("y", "z"), ("other", "z")}
    assert not [edge for edge in result.edges if edge.oriented and edge.effect in tied]
    assert len([edge for edge in result.edges if len(tied & {*edge[:2]}) == 1]) == 1


def test_gaps_and_a_few_slips_do_not_hide_a_formula():
    frames = sites(table("rounded ratio of powers"))
    for site, frame in enumerate(frames):
        frame.loc[: 60 * site + 2, ["in1", "d"]] = np.nan
        frame.loc[300:301, "d"] += 3
    assert feddag.discover(frames).summary.model["derived"].keys() == {"d"}


def test_tiers_say_which_column_is_the_derived_one():
    result = feddag.discover(sites(table("last dummy")), tiers=[["in0", "d"], ["in1"]])
    assert result.summary.model["derived"].keys() == {"in1"}


def test_three_copies_are_two_formulas():
    frames = [f.assign(twice=2 * f.y, less=f.y - 1) for f in sites(table("cut"))]
    result = feddag.discover(frames, exclude=["in0", "d"])
    assert len(result.summary.model["derived"]) == 2
    assert len(result.edges) == 4


def test_close_agreement_is_no_formula():
    def draw(random, rows):
        first, flag = random.normal(135, 18, rows), random.random(rows) < 0.4
        again = (first + random.normal(0, 2, rows)).round()
        return {"a": first.round(), "b": again, "c": flag, "d": flag ^ (random.random(rows) < 0.02)}

    result = feddag.discover(sites(draw))
    assert not result.summary.model["derived"]
    assert not faults(result, "a>b c>d")


@pytest.mark.parametrize(
    "dose", [lambda flag, e: flag * np.exp(e / 2), lambda flag, e: 7 * flag + e]
)
def test_a_flag_is_not_derived_from_its_own_strong_effect(dose):
    def draw(random, rows):
        x, e = random.normal(size=(2, rows))
        flag = (x + random.logistic(size=rows) > 0) * 1
        return {"x": x, "flag": flag, "dose": dose(flag, e)}

    result = feddag.discover(sites(draw))
    assert not result.summary.model["derived"]
    assert not faults(result, "x>flag flag>dose")


def test_rare_flags_do_not_obey_a_formula_by_being_zero():
    mother, father = 1.0 * (np.random.default_rng(0).random((2, 10000)) < 0.005)
    rare = np.array([mother, father, mother + father])
    assert find_formula(rare[[0, 2]], np.ones(2, bool)) is None
    assert find_formula(rare, np.ones(3, bool))[0].all()


@pytest.mark.parametrize("strays", [0, 0.005])
@pytest.mark.parametrize("seed", range(100, 104))
def test_a_composite_flag_takes_no_edge_from_its_rare_part(seed, strays):
    def draw(random, rows):
        rare, common, other = 1 * (random.random((3, rows)) < [[0.02], [0.2], [strays]])
        y = 4 * rare + random.normal(size=rows)
        return {"rare": rare, "common": common, "any": rare | common | other, "y": y}

    result = feddag.discover(sites(draw, seed, rows=400))
    assert {*result.summary.model["derived"]["any"]} == {"rare", "common"}
    assert not faults(result, "rare>any common>any rare>y")


def test_a_flag_with_a_cause_of_its_own_is_no_composite():
    a, b, other = np.random.default_rng(0).random((3, 1000)) < [[0.1], [0.2], [0.005]]
    tied, derived = find_formula(1.0 * np.array([a, a | b, b, other]), np.ones(4, bool))
    assert (tied.tolist(), derived) == ([1, 1, 1, 0], 1)
    assert not find_formula(1.0 * np.array([a, b, a | b | other]), np.ones(3, bool))


def test_a_logarithm_beside_its_skewed_input_turns_no_edge():
    def draw(random, rows):
        a, e, f = random.normal(size=(3, rows))
        x = np.exp(1 + a / 2 + e / 2).round(2)
        return {"a": a, "x": x, "log": np.log(x).round(3), "y": np.log(x) + f / 2}

    assert not faults(feddag.discover(sites(draw)), "a>x x>log x>y")


def test_flags_must_obey_their_formula_in_every_row():
    flag, coded = np.arange(1000.0) % 2, np.ones(2, bool)
    for drawn in np.random.default_rng(0).integers(0, 2, (10, 3, 100)):
        assert find_formula(1.0 * drawn[[0, 0, 1, 2]], np.ones(4, bool))[0].tolist() == [1, 1, 0, 0]
    assert not find_formula(np.array([flag, np.where(np.arange(1000) < 4, 1 - flag, flag)]), coded)


def test_flags_that_agree_only_in_the_few_rows_that_hold_everything_are_no_copies(monkeypatch):
    def draw(random, rows):
        a, numbers = random.integers(0, 2, rows), random.normal(size=(2, rows))
        numbers[:, 100:] = np.nan
        return {"a": a, "b": a ^ (np.arange(rows) >= rows - 9), "x": numbers[0], "y": numbers[1]}

    monkeypatch.setattr(derived, "_suspects", lambda pooled: [(0, 1, 2, 3)])
    assert not feddag.discover(sites(draw)).summary.model["derived"]


def staged(random, rows):
    stage = random.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1])
    return {
        "stage": np.array(["I", "II", "III", "IV"])[stage],
        "second": (stage == 1).astype(int),
        "fourth": (stage == 3).astype(int),
        "late": (stage > 1).astype(int),
        "y": 0.4 * stage + random.normal(size=rows),
    }


def test_dummies_and_groups_of_levels_are_derived_from_their_column():
    result = feddag.discover(sites(staged))
    found = result.summary.model["derived"]
    assert found == {"second": ["stage"], "fourth": ["stage"], "late": ["stage"]}
    assert not [edge for edge in result.edges if edge.relation == "causes"]


def test_a_flag_that_nearly_follows_the_levels_is_not_derived():
    def draw(random, rows):
        table = staged(random, rows)
        return {"stage": table["stage"], "treated": table["late"] ^ (random.random(rows) < 0.03)}

    assert not feddag.discover(sites(draw)).summary.model["derived"]


@pytest.mark.parametrize(("draw", "classes"), [(staged, "late"), (table("cut"), "d")])
def test_a_column_is_not_derived_from_its_own_classes(draw, classes):
    result = feddag.discover(sites(draw), tiers=[[classes], ["*"]])
    assert [classes] not in result.summary.model["derived"].values()


@pytest.mark.slow
def test_rare_flags_beside_a_formula_are_not_said_to_be_derived():
    keys = {"dataset": "win95pts", "num_clients": 10, "num_samples": 600}
    data = generate(parse_spec(keys | {"graph_seed": 1, "data_seed": 1}))
    pooled = pd.concat(data.frames())
    found = feddag.discover(data.frames()).summary.model["derived"]
    assert found
    for name, inputs in found.items():
        unusual = pooled[name] != pooled[name].mode()[0]
        missed = pooled.groupby(inputs)[name].transform(lambda each: each != each.mode()[0])
        assert missed.sum() < unusual.sum() / 5, (name, inputs)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [({}, {"dx_name": ["dx"]}), ({"tiers": [["dx_name"], ["*"]]}, {"dx": ["dx_name"]})],
)
@pytest.mark.parametrize(("levels", "seed"), [(3, 3), (4, 4), (4, 5)])
def test_a_column_of_other_names_for_the_same_levels_takes_no_edges(keys, expected, levels, seed):
    def draw(random, rows):
        dx = random.integers(levels, size=rows)
        effects = {name: random.normal(size=rows) + (dx == at) for at, name in enumerate("abc")}
        return {"dx": np.array([*"pqrs"])[dx], "dx_name": np.array([*"zxyw"])[dx], **effects}

    result = feddag.discover(sites(draw, seed), **keys)
    assert result.summary.derived == expected
    ((copy, (source,)),) = expected.items()
    assert faults(result, " ".join(f"{source}>{other}" for other in (copy, *"abc"))) == []


@pytest.mark.parametrize("seed", range(4))
def test_a_copy_of_a_flag_costs_it_no_edge(seed):
    def draw(random, rows):
        flag = random.integers(2, size=rows)
        effects = {name: random.normal(size=rows) + 0.8 * flag for name in "abc"}
        return {"yes": flag, "no": 1 - flag, **effects}

    result = feddag.discover(sites(draw, seed))
    ((copy, (source,)),) = result.summary.derived.items()
    assert faults(result, " ".join(f"{source}>{other}" for other in (copy, *"abc"))) == []
