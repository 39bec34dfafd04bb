import numpy as np
import pandas as pd
import pytest

import feddag
from tests.studies import arrows, simulated, skeleton

MIXED = {"num_nodes": 12, "discrete_share": 0.5, "num_clients": 10, "num_samples": 300}


@pytest.mark.parametrize("gaps", [{}, {"missing_share": 0.2}, {"absent_share": 0.2}])
def test_mixed_tables_with_and_without_gaps(gaps):
    frames, truth = simulated(**MIXED, **gaps)
    result = feddag.discover(frames, true_edges=truth)
    assert result.metrics.skeleton_f1 >= 0.9
    assert result.summary.rounds <= 20
    held = pd.concat(frames).notna().sum()
    rows = {column.name: column.rows for column in result.summary.columns}
    assert rows == pytest.approx(held.to_dict(), abs=12 * bool(gaps))  # four SDs of a count


def test_a_mediator_that_is_often_missing_still_mediates():
    random = np.random.default_rng(0)
    a, b, c = random.normal(size=(3, 3000))
    table = pd.DataFrame({"a": a, "b": 2 * a + b, "c": 2 * (2 * a + b) + c})
    table.loc[random.random(3000) < np.where(a > 0, 0.6, 0.1), "b"] = np.nan
    result = feddag.discover([table[:1500], table[1500:]], tiers=[["a"], ["b"], ["c"]])
    assert skeleton(result) == {frozenset("ab"), frozenset("bc")}
    assert result.weights[1, 2] == pytest.approx(2, abs=0.1)
    assert any("missing at random" in sentence for sentence in result.summary.assumptions)


def test_count_tables_see_what_additive_effects_cannot():
    a, b, noise = np.random.default_rng(0).random((3, 2000)) < [[0.5], [0.5], [0.1]]
    table = pd.DataFrame({"a": a, "b": b, "y": a ^ b ^ noise}).replace({True: "yes", False: "no"})
    result = feddag.discover([table[:1000], table[1000:]], tiers=[["a", "b"], ["y"]])
    assert arrows(result) == {("a", "y", True), ("b", "y", True)}


def test_prevalence_that_differs_by_site_makes_no_edge_and_hides_none():
    random, frames = np.random.default_rng(1000), []
    for prevalence in (0.1, 0.3, 0.6, 0.9):
        table = pd.DataFrame(random.random((400, 4)) < prevalence, columns=list("abcd"))
        frames.append(table.assign(d=table.c.where(random.random(400) < 0.4, table.d)))
    assert skeleton(feddag.discover(frames)) == {frozenset("cd")}


def test_pairs_that_one_site_alone_holds_are_neither_released_nor_used():
    frames, _ = simulated(num_nodes=4, graph_degree=1.5)
    frames = [frames[0], frames[1].drop(columns="x0"), frames[2].drop(columns="x1")]
    result = feddag.discover(frames)
    assert frozenset(("x0", "x1")) not in skeleton(result)
    assert any("x0 - x1" in notice for notice in result.summary.notices)


def test_heart_disease(shared_data):
    files = sorted((shared_data / "heart-disease").glob("*.csv"))
    later = pd.read_csv(files[0]).columns[2:].tolist()
    result = feddag.discover(files, tiers=[["age", "sex"], later])
    columns, notices = {c.name: c for c in result.summary.columns}, " ".join(result.summary.notices)
    assert (columns["age"].rows, columns["chol"].sites) == (920, 3)
    assert "At 'switzerland', column 'chol' holds one value" in notices
    assert "At 'va', column 'chol' repeats one value" in notices
    assert "a value in under half of the rows: 'ca' (3" in notices
    assert len(result.edges) > 5
    assert not [
        edge for edge in result.edges if edge.effect in ("age", "sex") and edge.cause in later
    ]


def test_pima_with_its_knowledge_file(shared_data):
    folder = shared_data / "pima"
    zeros = ("Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI")
    result = feddag.discover(
        [folder / "pima.csv"],
        knowledge_path=folder / "knowledge.txt",
        columns={name: {"missing": [0]} for name in zeros},
    )
    assert ("Glucose", "Outcome", True) in arrows(result)
    assert not [edge for edge in result.edges if edge.cause == "Outcome"]
    assert {c.name: c.rows for c in result.summary.columns}["Insulin"] == pytest.approx(394, abs=12)


@pytest.mark.slow
@pytest.mark.parametrize(("network", "most"), [("sachs", 1), ("child", 1), ("alarm", 8)])
def test_benchmark_networks(network, most):
    result = feddag.discover(dataset=network, num_clients=10, num_samples=600, data_seed=1000)
    assert result.metrics.class_shd <= most


def test_a_count_is_a_number_and_keeps_its_tail():
    random = np.random.default_rng(0)
    a, noise = random.normal(size=(2, 360))
    births = random.poisson(np.exp(0.3 + 0.5 * a))
    table = pd.DataFrame({"a": a, "births": births, "y": 0.6 * births + noise})
    result = feddag.discover([table[:120], table[120:240], table[240:]])
    assert (result.summary.columns[1].kind, result.summary.columns[1].rows) == ("count", 360)
    assert frozenset("ay") not in skeleton(result)


def test_required_causes_may_make_a_table_too_large_to_count():
    codes = np.random.default_rng(0).choice(list("vwxyz"), (600, 7))
    table, required = pd.DataFrame(codes, columns=list("abcdefy")), [[x, "y"] for x in "abcdef"]
    result = feddag.discover([table[:300], table[300:]], required=required)
    assert [list(edge[:2]) for edge in result.edges] == required


def test_effects_per_site_are_found_or_noticed_where_sites_lack_a_column():
    random, frames = np.random.default_rng(0), []
    for sign in (1, -1, 1, -1):
        x, u, noise = random.normal(size=(3, 200))
        frames.append(pd.DataFrame({"x": x, "u": u, "y": sign * x + noise}))
    frames[0] = frames[0].drop(columns="u")
    assert skeleton(feddag.discover(frames)) == {frozenset("xy")}
    frames[1], frames[2] = frames[1].drop(columns="u"), frames[2].assign(v=frames[2].u ** 3)
    frames[0] = frames[0].assign(v=random.normal(size=200))
    assert "seem to differ by site" in " ".join(feddag.discover(frames).summary.notices)
