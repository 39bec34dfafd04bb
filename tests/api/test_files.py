"""A result's answer, its graph for the explorer, and the names of its downloads."""

from email.message import EmailMessage
from urllib.parse import unquote

import pytest

from feddag.report.certainty import OUTDATED
from feddag.report.exploring import explorer_graph
from tests.api.hub import small_result
from tests.report.results import weighed_result


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("Sepsis 2026: first try", "Sepsis-2026-first-try"),
        ('../..\\"a";\r\nb\u202e.exe', "a-b-exe"),
        ("敗血症 Größe रक्तचाप", "敗血症-Größe-रक्तचाप"),
        ("血" * 100, "血" * 40),
        ("?!", None),
        (None, None),
    ],
)
def test_a_download_carries_the_runs_name(hub, name, stem):
    run = hub.complete(small_result().files(), name=name)
    for path, file in (("edges.csv", "edges.csv"), ("graph?format=dot", "graph.dot")):
        header = hub.get(f"/v1/runs/{run}/{path}").headers["Content-Disposition"]
        plain, _, encoded = header.partition("; filename*=UTF-8''")
        (message := EmailMessage())["Content-Disposition"] = plain
        assert header.isascii()
        assert (unquote(encoded) or message.get_filename()) == f"{stem or run}-{file}"
        assert not encoded or message.get_filename() == f"{run}-{file}"


def test_the_answer_and_the_explorers_graph_come_once_the_run_has_succeeded(hub):
    store, result = hub.begin(), weighed_result()
    answer, graph = (f"/v1/runs/{store.key}/{rest}" for rest in ("answer", "graph?format=explorer"))
    assert hub.get(answer, role=None).status_code == 401
    assert hub.get(answer).status_code == hub.get(graph).status_code == 409
    store.succeed(result.files())
    assert hub.get(answer, role="viewer").json() == {"answer": result.answer(), "warnings": []}
    assert hub.get(graph, role="viewer").json() == explorer_graph(result)


def test_the_answer_of_an_old_result_warns_of_its_age(hub):
    run = hub.complete(small_result().files())
    assert hub.get(f"/v1/runs/{run}/answer").json()["warnings"] == [OUTDATED]


def test_a_cancelled_run_has_no_answer(hub):
    run = hub.submit()
    hub.post(f"/v1/runs/{run}/cancel")
    assert hub.get(f"/v1/runs/{run}/answer").status_code == 404
