import csv
import io
import json
import shutil
import subprocess

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from feddag.errors import InputError
from feddag.graph.dagitty import read_dagitty
from feddag.graph.export import export_graph
from feddag.graph.handover import to_bnlearn
from feddag.graph.truth import read_truth
from tests.report.results import (
    ODD_NAMES,
    make_result,
    odd_result,
    partial_result,
    shaped_result,
    weighed_result,
)

RESULT = odd_result(resampled=True)
LINKS = {(ODD_NAMES.index(e.cause), ODD_NAMES.index(e.effect), e.oriented) for e in RESULT.edges}


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_draws_each_name_and_edge():
    done = subprocess.run(
        ["dot", "-Tjson"], input=export_graph(RESULT, "dot").encode(), capture_output=True
    )
    drawn = json.loads(done.stdout)
    assert [node["_ldraw_"][-1]["text"] for node in drawn["objects"]] == ODD_NAMES
    assert {(edge["tail"], edge["head"], "_hdraw_" in edge) for edge in drawn["edges"]} == LINKS


@pytest.mark.parametrize(
    ("format", "parse"),
    [
        ("graphml", nx.parse_graphml),
        ("json", lambda text: nx.node_link_graph(json.loads(text), edges="edges")),
    ],
)
def test_networkx_reads_names_and_attributes_back(format, parse):
    graph = parse(export_graph(RESULT, format))
    assert list(graph) == ODD_NAMES and graph.is_directed()
    read = [(*ends, e["weight"], e["oriented"], e["stability"]) for ends, e in graph.edges.items()]
    assert read == [edge[:5] for edge in RESULT.edges]

    shaped = shaped_result()
    graph = parse(export_graph(shaped, format))
    assert [(e["strength"], e["shape"]) for e in graph.edges.values()] == [
        (edge.strength, edge.shape) for edge in shaped.edges
    ]
    assert graph.nodes["died"] == shaped.summary.variable_models["died"]
    assert graph.nodes["bmi"] == {"derived": True}


def test_dot_holds_the_weight_strength_and_shape():
    attributes = 'estimate="-0.1", strength="0.2", shape="falling", dir=none, style=dashed'
    assert f'"statin" -> "died" [{attributes}];' in export_graph(shaped_result(), "dot")


@pytest.mark.parametrize(
    ("format", "mark"),
    [
        ("dot", '"rare flag" [label="rare flag", examined=false'),
        ("dagitty", '"alone"\n"rare flag" [not_examined]'),
        ("tetrad", "Graph Node Attributes:\nExamined: [rare.flag: false]"),
        ("csv", "alone,0,0,0,0,\r\nrare flag,,,,,\r\n"),
    ],
)
def test_a_variable_that_was_not_examined_is_marked(format, mark):
    assert mark in export_graph(partial_result(), format)


def test_those_marks_are_read_back(tmp_path):
    result = partial_result()
    graph = nx.parse_graphml(export_graph(result, "graphml"))
    assert nx.get_node_attributes(graph, "examined") == {"rare flag": False}
    (tmp_path / "graph.csv").write_text(export_graph(result, "csv"))
    assert (read_truth(tmp_path / "graph.csv", result.variables) == (result.weights != 0)).all()
    reader = pytest.importorskip("causallearn.utils.TXT2GeneralGraph")
    (tmp_path / "graph.txt").write_text(export_graph(result, "tetrad"))
    graph = reader.txt2generalgraph(tmp_path / "graph.txt")
    assert (graph.get_num_nodes(), graph.get_num_edges()) == (5, 2)


def test_a_control_character_does_not_break_graphml():
    result = make_result(["a\x01", "b"], np.eye(2, k=1))
    assert list(nx.parse_graphml(export_graph(result, "graphml")).edges) == [("a\ufffd", "b")]


def test_csv_holds_the_weights_and_no_formula():
    header, *rows = csv.reader(io.StringIO(export_graph(RESULT, "csv")))
    assert header[1:] == [row[0] for row in rows] == [n.replace("=S", "'=S") for n in ODD_NAMES]
    assert (np.array([row[1:] for row in rows], dtype=float) == RESULT.weights).all()


def test_causal_learn_reads_the_tetrad_text(tmp_path):
    reader = pytest.importorskip("causallearn.utils.TXT2GeneralGraph")
    (tmp_path / "graph.txt").write_text(export_graph(RESULT, "tetrad"))
    graph = reader.txt2generalgraph(tmp_path / "graph.txt")
    assert graph.get_node_names()[:2] == ["heart.rate_", "heart.rate"]
    # In causal-learn's matrix, -1 is a tail and 1 an arrowhead.
    expected = np.zeros((11, 11))
    for cause, effect, oriented in LINKS:
        expected[cause, effect], expected[effect, cause] = -1, 1 if oriented else -1
    assert (graph.graph == expected).all()


def test_dagitty_text_follows_its_grammar():
    result = make_result(['say "ah"', "a\\b\\", "node"], np.diag([1, 0], k=1))
    assert export_graph(result, "dagitty").splitlines() == [
        *("pdag {", r'"say \"ah\""', r'"a\b\_"', '"node_"', r'"say \"ah\"" -- "a\b\_"', "}")
    ]


@pytest.mark.slow
def test_pgmpy_reads_the_dagitty_text():
    from pgmpy.base import DAG

    names = ["heart rate", "Größe (cm)", "x@-1", "alone"]
    weights = np.zeros((4, 4))
    weights[:2, 2] = 1
    graph = DAG.from_dagitty(export_graph(make_result(names, weights), "dagitty"))
    assert set(graph.nodes) == set(names)
    assert set(graph.edges) == {(names[0], names[2]), (names[1], names[2])}
    graph = DAG.from_dagitty(export_graph(partial_result(), "dagitty"))
    assert set(graph.nodes) == set(partial_result().variables) and not graph.latents


def test_an_unknown_format_lists_the_known_ones():
    with pytest.raises(InputError, match="'png', only dot, graphml"):
        export_graph(RESULT, "png")


@pytest.mark.slow
def test_bnlearn_learns_parameters_and_answers_a_query():
    model = to_bnlearn(make_result(["smokes", "chest pain", "alone"], np.diag([1, 0], k=1)))
    import bnlearn

    rows = pd.DataFrame(
        {
            "smokes": ["yes"] * 100 + ["no"] * 100,
            "chest pain": ["yes"] * 70 + ["no"] * 120 + ["yes"] * 10,
            "alone": ["a", "b"] * 100,
        }
    )
    fitted = bnlearn.parameter_learning.fit(model, rows, methodtype="ml")
    answer = bnlearn.inference.fit(fitted, ["smokes"], evidence={"chest pain": "yes"})
    assert answer.get_value(smokes="yes") == pytest.approx(70 / 80)
    assert set(fitted["model"].nodes) == set(rows)


def test_causal_learn_reads_the_pag_that_the_matrix_holds(tmp_path):
    from causallearn.utils.TXT2GeneralGraph import txt2generalgraph

    (path := tmp_path / "graph.txt").write_text(export_graph(weighed_result(), "tetrad"))
    # causal-learn has the mark at the row's end: -1 a tail, 1 a head, 2 a circle.
    ends = txt2generalgraph(str(path)).graph
    expected = np.zeros((5, 5), int)
    expected[[0, 1, 2, 2], [1, 3, 4, 3]] = 2, -1, 2, 1
    expected[[1, 3, 4, 3], [0, 1, 2, 2]] = 1, 1, 2, 1
    assert (ends == expected).all()
    amat = pd.read_csv(io.StringIO(export_graph(weighed_result(), "amat")), index_col=0)
    assert (np.choose(ends.astype(int) + 1, [3, 0, 2, 1]) == amat.to_numpy().T).all()


def test_the_other_formats_show_the_relations_and_hidden_causes():
    result = weighed_result()
    text = export_graph(result, "dagitty")
    assert text.startswith("pag {") and read_dagitty(text, "export")
    assert text.splitlines()[-5:-1] == [
        '"age" @-> "dose"',
        '"dose" -> "died"',
        '"<b>sodium</b>" @-@ "ward"',
        '"<b>sodium</b>" <-> "died"',
    ]
    dot = export_graph(result, "dot")
    assert 'relation="causes-or-confounded", dir=both, arrowtail=odot]' in dot
    assert '-> "died" [relation="hidden-cause", dir=both' in dot
    graph = nx.parse_graphml(export_graph(result, "graphml"))
    assert json.loads(graph.graph["hidden_causes"]) == [["<b>sodium</b>", "died"]]
    assert [*nx.get_edge_attributes(graph, "relation").values()] == [
        e.relation for e in result.edges
    ]
    assert json.loads(export_graph(result, "json"))["graph"]["hidden_causes"]
