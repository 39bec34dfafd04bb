"""Finding runs, and comparing two."""

import numpy as np
import pytest
from playwright.sync_api import expect

from feddag.result import Edge, Result
from tests.api.hub import HOSTILE, small_result
from tests.browser.screens import check_screen, click

pytestmark = pytest.mark.slow


def graph_files(variables, *edges):
    """Each edge is a cause, an effect, a relation and a shape."""
    base, weights = small_result(), np.zeros((len(variables), len(variables)))
    for cause, effect, *_ in edges:
        weights[variables.index(cause), variables.index(effect)] = 1
    found = tuple(
        Edge(a, b, 1.0, relation != "open", strength=0.5, shape=shape, link=0.97, relation=relation)
        for a, b, relation, shape in edges
    )
    summary = base.summary.model_copy(update={"variables": tuple(variables), "edges": found})
    return Result(summary, weights, base.rounds).files()


def test_the_list_is_searched_filtered_and_paged_by_the_hub(visit, hub):
    oldest = hub.submit("admin", name="Étude sepsis", analysis="describe")
    hub.submit(name=HOSTILE + "w" * 60)
    for number in range(50):
        hub.submit(name=f"stroke {number}")
    hub.post(f"/v1/runs/{oldest}/cancel")
    page = visit()
    names = page.locator("td:first-child a")
    expect(names).to_have_count(50)
    click(page, "Older")
    expect(names).to_contain_text(["<img src=x", "Étude sepsis"])
    check_screen(page)

    page.get_by_label("Search").fill("ÉTUDE")
    expect(names).to_have_text(["Étude sepsis"])
    names.click()
    expect(page.locator("h1")).to_have_text("Étude sepsis")
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("ÉTUDE")
    page.get_by_label("Owner").select_option("Only mine")
    expect(page.get_by_text("No run matches.")).to_be_visible()
    for choice in ("status=cancelled", "analysis=describe"):
        page.goto(f"{hub.url}/#/runs?{choice}")
        expect(names).to_have_text(["Étude sepsis"])


def test_the_focus_stays_on_its_run_while_the_list_changes(visit, hub):
    hub.submit(name="first")
    page = visit()
    first = page.get_by_role("link", name="first", exact=True)
    first.focus()
    hub.begin(name="second")
    expect(page.locator(".badge")).to_have_text(["running", "running"])
    expect(first).to_be_focused()


def test_two_runs_are_compared_edge_by_edge_and_by_what_was_asked(visit, hub):
    names, up = [HOSTILE, *"bcdefgh"], "rising"
    shared = [(HOSTILE, "b", "causes", up)]
    one = graph_files(
        [*names, "z"], *shared, ("b", "c", "causes", up), ("c", "d", "open", up),
        ("d", "e", "causes", up), ("e", "f", "causes", up), ("f", "g", "open", up),
        ("h", "z", "open", up),
    )  # fmt: skip
    other = graph_files(
        names[::-1], *shared, ("c", "b", "causes", up), ("d", "c", "open", up),
        ("d", "e", "causes", "falling"), ("e", "f", "open", up), ("g", "h", "open", up),
    )  # fmt: skip
    hub.complete(one, name="one", stability=20)
    hub.complete(other, name="other", exclude=["z"])
    page = visit(role="viewer")
    page.get_by_label("Compare one").check()
    page.get_by_label("Compare other").check()
    check_screen(page)
    page.get_by_role("link", name="Compare", exact=True).click()

    edges = page.locator("section", has_text="Edge by edge")
    expect(edges).to_contain_text("agree on 2 of the 7 pairs")
    cells = [row.locator("td").all_text_contents() for row in edges.locator("tbody tr").all()]
    assert {frozenset(pair.split(" and ")): verdict for pair, verdict, *_ in cells} == {
        frozenset(pair): verdict
        for pair, verdict in [
            ("bc", "Reversed"), ("de", "Opposite sign"), ("fg", "Only in A"), ("gh", "Only in B"),
            ("ef", "Other certainty"), ("hz", "Not in both studies"), ("cd", "Same"),
            ((HOSTILE, "b"), "Same"),
        ]
    }  # fmt: skip
    assert cells[0][2:] == [
        f"{edge}rising, 97% chance of a link" for edge in ("b acts on c", "c acts on b")
    ]
    asked = page.locator("section", has_text="What was asked")
    expect(asked.locator("tbody td:first-child")).to_have_text(["exclude", "stability"])
    check_screen(page)
    edges.get_by_label("Find a variable").fill("Z")
    expect(edges.locator("tbody tr")).to_contain_text(["Did not examine z"])


def test_a_failed_run_compares_by_its_question_and_a_deleted_one_says_so(visit, hub):
    good = hub.complete(small_result().files())
    (failing := hub.begin(seed=2**63 - 1)).fail("site 'north' was offline", {})
    page = visit(f"#/compare?a={good}&b={failing.key}")
    expect(page.locator("main")).to_contain_text("Site 'north' was offline")
    expect(page.get_by_role("row").filter(has_text="seed")).to_contain_text(str(2**63 - 1))
    expect(page.get_by_text("Edge by edge")).to_have_count(0)
    hub.call("DELETE", f"/v1/runs/{good}")
    page.reload()
    expect(page.locator("main")).to_contain_text("One of these runs was deleted")
