"""What is said of an edge, where theory says what can be known."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import feddag
from feddag.analyses.discover.confidence.chances import Chances
from feddag.analyses.discover.confidence.verdict import _mended
from feddag.graph.dag import is_dag
from feddag.lab.datasets import generate
from feddag.spec.run import parse_spec
from tests.analyses.discover.search import recorded
from tests.analyses.discover.search.recorded import RECORDS, sites


def linear(effects, hidden="", seed=0, rows=800):
    """Sites from "a>b b>c", in causal order, without the `hidden` columns."""
    pairs = [edge.split(">") for edge in effects.split()]

    def draw(random, rows):
        table = {name: random.normal(size=rows) for pair in pairs for name in pair}
        for cause, effect in pairs:
            table[effect] = table[effect] + 0.7 * table[cause]
        return {name: values for name, values in table.items() if name not in hidden.split()}

    return sites(draw, seed, rows)


def marks(result):
    return {
        f"{edge.cause} {edge.mark} {edge.effect}" if edge.oriented else "-".join(sorted(edge[:2]))
        for edge in result.edges
    }


Y = "a>c b>c c>d"
BETWEEN = "a>b d>c u>b u>c"


@pytest.mark.parametrize(
    ("effects", "keys", "expected"),
    [
        ("a>b b>c", {}, {"a-b", "b-c"}),
        (Y, {}, {"a o-> c", "b o-> c", "c -> d"}),
        (Y, {"hidden_causes": False}, {"a -> c", "b -> c", "c -> d"}),
        (
            Y,
            {"epsilon": 10, "columns": {x: {"bounds": [-6, 6]} for x in "abcd"}},
            {"a o-> c", "b o-> c", "c -> d"},
        ),
        (Y, {"strategy": "AS_FedDAG_linear"}, {"a o-> c", "b o-> c", "c -> d"}),
        ("a>b", {"tiers": [["a"], ["*"]]}, {"a o-> b"}),
        ("a>b b>c", {"no_causes": ["a"]}, {"a o-> b", "b -> c"}),
        ("a>b b>c", {"randomised": ["a"]}, {"a -> b", "b -> c"}),
        ("a>b b>c", {"required": [["a", "b"]]}, {"a -> b", "b -> c"}),
    ],
)
def test_each_edge_has_the_mark_that_its_class_gives_it(effects, keys, expected):
    result = feddag.discover(linear(effects), **keys)
    assert marks(result) == expected
    assert all(edge.link >= 0.9 for edge in result.edges)
    assert [edge.imposed for edge in result.edges].count(True) == len(keys.get("required", ()))


@pytest.mark.parametrize("strategy", ["search", "AS_FedDAG_linear"])
def test_a_hidden_cause_between_two_colliders_is_no_edge(strategy):
    result = feddag.discover(linear(BETWEEN, "u"), strategy=strategy)
    assert marks(result) == {"a o-> b", "d o-> c"}
    assert [{pair.a, pair.b} for pair in result.confounded] == [{"b", "c"}]
    assert np.count_nonzero(result.weights) == 2


def test_without_hidden_causes_those_data_need_false_edges():
    result = feddag.discover(linear(BETWEEN, "u"), hidden_causes=False)
    assert len(result.edges) == 4 and not any(pair.hidden_cause for pair in result.pairs)


def test_columns_without_causes_may_share_a_hidden_one():
    result = feddag.discover(linear("u>age u>sex age>y", "u"))
    assert [{pair.a, pair.b} for pair in result.confounded] == [{"age", "sex"}]
    assert [edge[:2] for edge in result.edges] == [("age", "y")]


def test_the_pairs_sum_to_one_and_agree_with_the_edges():
    result = feddag.discover(dataset="clinical", hidden_nodes=3, graph_seed=100)
    pairs = {frozenset(pair[:2]): pair for pair in result.pairs}
    assert all(sum(pair[2:]) == pytest.approx(1) and min(pair[2:]) >= 0 for pair in result.pairs)
    for edge in result.edges:
        pair = pairs.pop(frozenset(edge[:2]))
        direct = pair.a_causes_b if pair.a == edge.cause else pair.b_causes_a
        assert edge.link == pytest.approx(1 - pair.no_link) and edge.confidence >= direct - 0.002
        assert (edge.relation == "causes") == (edge.oriented and edge.confidence >= 0.9)
    assert pairs and all(pair.no_link <= 0.901 for pair in pairs.values())
    assert result.metrics.wrong_causes <= 0.1 and result.metrics.reversed_arrows <= 0.05


def weakly_linked(seed, spread):
    """Twelve columns that all touch each other a little, and a clean collider below two."""
    slopes = np.triu(np.random.default_rng(seed).normal(0, spread, (12, 12)), 1)
    slopes[range(10), range(2, 12)] += 0.4

    def draw(random, rows):
        values = random.normal(size=(rows, 12)) @ np.linalg.inv(np.eye(12) - slopes)
        values = pd.DataFrame(values).add_prefix("x")
        return values.assign(y=0.5 * values.x4 + 0.5 * values.x9 + random.normal(size=rows))

    return feddag.discover(sites(draw, seed, 1500))


def test_a_bad_fit_is_reported_and_silences_its_own_part_alone():
    clean, rough = (weakly_linked(100, spread) for spread in (0, 0.06))
    assert clean.summary.fit.misfit < 1.5 and rough.summary.fit.misfit > 2.5
    assert len(rough.summary.fit.poor) > 6 and "y" not in rough.summary.fit.poor
    arrows = [edge[:2] for edge in rough.edges if edge.oriented]
    assert ("x9", "y") in arrows and len(arrows) < len(rough.edges) / 4
    assert not any(set(rough.summary.fit.poor).issuperset(pair) for pair in arrows)


@pytest.mark.parametrize("record", ["cap", "detection limit", "count", "mass at zero"])
def test_a_recorded_effect_is_never_taken_for_the_cause(record):
    for seed in range(100, 103):
        frames = [frame[["a", "m"]] for frame in sites(recorded.recorded_as(RECORDS[record]), seed)]
        assert marks(feddag.discover(frames)) == {"a-m"}


def test_a_curve_does_not_rule_out_a_hidden_cause():
    def draw(random, rows):
        male, (e, f) = random.integers(0, 2, rows), random.normal(size=(2, rows))
        return {"height": 13 * male + 6.5 * e, "hb": 1.7 * male + f}

    for seed in range(100, 103):
        assert feddag.discover(sites(draw, seed, 2000)).edges[0].relation != "causes"


@pytest.mark.parametrize("scale", [np.tanh, lambda z: 100 * expit(2 * z)])
def test_a_bounded_record_of_a_linear_effect_is_not_turned_round(scale):
    frames = [frame.assign(d=scale(frame.d / 1.5)) for frame in linear(Y)]
    assert marks(feddag.discover(frames)) == {"a o-> c", "b o-> c", "c -> d"}
    assert marks(feddag.discover([frame[["c", "d"]] for frame in frames])) == {"c-d"}


def test_lines_turn_no_edge_whose_effect_is_mostly_squares_and_products():
    keys = {"sem_type": "quadratic", "num_nodes": 12, "num_clients": 3, "num_samples": 800}
    data = generate(parse_spec(keys | {"graph_seed": 5, "data_seed": 5}))
    at, edges = data.variables.index, feddag.discover(data.frames()).edges
    arrows = [(at(edge.cause), at(edge.effect)) for edge in edges if edge.oriented]
    assert arrows and not any(data.truth[effect, cause] for cause, effect in arrows)


def test_a_formula_is_oriented_only_if_it_was_stated():
    def draw(random, rows):
        years, e, f, g = random.normal(size=(4, rows))
        h, w = 1.7 + 0.09 * e, 72 + 5 * e + 2 * years + 10 * f
        return {"years": years, "h": h, "w": w, "bmi": w / h**2, "glucose": 0.2 * w / h**2 + g}

    frames = sites(draw, 100)
    assert not any(edge.oriented for edge in feddag.discover(frames).edges)
    stated = feddag.discover([f.drop(columns="bmi") for f in frames], derive={"bmi": "w / h**2"})
    assert marks(stated) >= {"h -> bmi", "w -> bmi", "bmi o-> glucose"}


def test_a_weak_effect_beside_strong_ones_keeps_its_edge():
    frames = [frame.assign(d=frame.d + 0.12 * frame.e) for frame in linear(Y + " e>f")]
    result = feddag.discover(frames, tiers=[["e"], ["*"]])
    assert ("e", "d") in [edge[:2] for edge in result.edges]


def test_a_lagged_effect_is_oriented_and_may_be_confounded():
    frames = linear("a>b")
    frames = [frame.assign(b=frame.b.shift(1), t=range(len(frame)))[1:] for frame in frames]
    result = feddag.discover(frames, lags=1, time_column="t")
    assert marks(result) == {"a@-1 o-> b"}


def test_an_open_graph_says_so_first_with_a_line_that_runs():
    frames = linear("a>b b>c")
    first = feddag.discover(frames).summary.notices[0]
    assert first.startswith("The direction of 2 of 2 edges is open.")
    keys = tomllib.loads(first.split("`")[1])
    keys["tiers"][0].append(keys["tiers"][1].pop(0))
    result = feddag.discover(frames, **keys)
    assert marks(result) == {"a o-> b", "b -> c"} and not result.summary.notices


def test_turning_an_edge_leaves_no_cycle():
    dag = np.triu(np.ones((3, 3), bool), 1)
    direct = np.array([[0, 0.7, 0], [0.3, 0, 0.5], [1, 0.5, 0]])
    mended = _mended(dag, Chances(direct, 0 * direct, direct), direct == 1)
    assert is_dag(mended) and mended[2, 0] and mended[0, 1] and mended[2, 1]


def test_the_trials_effect_is_a_near_miss_at_least(shared_data):
    result = feddag.discover(sorted((shared_data / "indomethacin").glob("*.csv")))
    assert {"rx", "outcome"} in [{pair.a, pair.b} for pair in result.pairs]


@pytest.mark.slow
def test_no_arrow_of_rhc_runs_backward_or_turns_with_another_deal(shared_data):
    tiers = tomllib.loads((shared_data / "rhc" / "time-order.toml").read_text())["tiers"]
    time = {name: place for place, tier in enumerate(tiers) for name in tier}
    pooled = pd.concat(map(pd.read_csv, sorted((shared_data / "rhc").glob("*.csv"))))[list(time)]
    deals = [pooled.sample(frac=1, random_state=seed) for seed in range(3)]
    deals = [[shuffled[site::5] for site in range(5)] for shuffled in deals]
    blind = feddag.discover(deals[0], no_causes=[])
    assert len(blind.edges) > 150
    assert not [e for e in blind.edges if e.oriented and time[e.cause] > time[e.effect]]
    told = [e for deal in deals[1:] for e in feddag.discover(deal, tiers=tiers, stability=10).edges]
    sure = {edge[:2] for edge in told if edge.oriented or edge.direction_stability > 0.5}
    assert len(sure) > 50 and not sure & {pair[::-1] for pair in sure}


@pytest.mark.parametrize("keys", [{"lags": 2}, {"dataset": "alarm", "num_samples": 2000}])
def test_few_pairs_without_an_edge_are_thought_to_be_linked(keys):
    result = feddag.discover(num_clients=3, graph_seed=0, **keys)
    edges = {frozenset(edge[:2]) for edge in result.edges}
    likely = [pair for pair in result.pairs if pair.link > 0.5 and {*pair[:2]} not in edges]
    assert len(likely) <= len(edges) / 8
