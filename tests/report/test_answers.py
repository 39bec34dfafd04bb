"""The sentences with which a report opens."""

import re
from html import unescape

import numpy as np
import pandas as pd
import pytest

import feddag
from feddag.cli.display import show_result
from feddag.report.answers import effect_answer, graph_answer
from feddag.report.exploring import strongest_first
from tests.report.results import LONG_NAMES, make_result, partial_result, weighed_result


def trial(seed, rows=1500):
    """Age raises the chance of treatment and of death. Treatment halves the risk."""
    rng = np.random.default_rng(seed)
    old = rng.integers(2, size=rows)
    treated = (rng.random(rows) < 0.3 + 0.4 * old).astype(int)
    died = (rng.random(rows) < (0.3 + 0.3 * old) / (1 + treated)).astype(int)
    lab = np.where(rng.random(rows) < 0.4, np.nan, rng.normal(size=rows) + 2 * old)
    dose = rng.normal(size=rows)
    columns = {"old": old, "treated": treated, "died": died, "lab": lab, "dose": dose}
    return pd.DataFrame(columns | dict.fromkeys(LONG_NAMES[:1], 3 * dose + rng.normal(size=rows)))


FRAMES = [trial(0), trial(1)]


def effect(exposure="treated", outcome="died", **keys):
    return feddag.effect(FRAMES, exact=True, exposure=exposure, outcome=outcome, **keys)


def figures(sentence):
    return [float(x) for x in re.findall(r"([\d.]+)%? (?:lower|higher|fewer|more)", sentence)]


def test_a_graphs_answer_gives_each_relation_its_own_certainty():
    assert weighed_result().answer() == [
        "3 direct links (edges) were found among 5 variables, in 1,200 rows at 2 sites, but the "
        "graph fits the data badly: take it as a sketch, with links missing or wrong.",
        "No link that was tested has the 90% probability needed to call it a cause.",
        "For 1 edge, the reverse direction is unlikely (5% at most), but something unrecorded "
        "could explain the link: age may act on dose.",
        "For 1 edge, either variable may cause the other, or something unrecorded may cause both: "
        "<b>sodium</b> with ward.",
        "1 edge is there on request, and untested: dose acts on died.",
        "1 other pair is probably linked only by something unrecorded: <b>sodium</b> with died.",
        "A missing edge is no proof of no effect.",
    ]


def test_a_cause_is_named_with_the_assumption_that_it_rests_on():
    summary = weighed_result().summary
    edges = [edge._replace(imposed=False) for edge in summary.edges]
    update = {"edges": edges, "spec": {"hidden-causes": False}, "tiers": [["age"], ["died"]]}
    answer = list(graph_answer(summary.model_copy(update=update)))
    assert answer[1].endswith("if nothing unrecorded causes two variables: dose acts on died.")
    assert "the link is not sure" in answer[2] and "unrecorded" not in answer[3]
    outcome = "died has an edge with dose. It is probably linked with <b>sodium</b> too."
    assert f"In the last tier, {outcome}" in answer


def test_a_doubtful_link_and_an_outcome_without_one_are_said():
    summary = weighed_result().summary
    edges = [summary.edges[0]._replace(link=0.6), summary.edges[2]]
    answer = list(
        graph_answer(summary.model_copy(update={"edges": edges, "tiers": [[], ["died"]]}))
    )
    assert answer[1] == "For 1 of them, the chance of any link at all is under 90%."
    assert answer[-2].startswith("In the last tier, died has no edge. It is probably linked with")


@pytest.mark.parametrize(
    ("no_link", "link", "is_sure"),
    [(0.0, ">0.99", True), (0.1, "0.90", True), (0.11, "0.89", False)],
)
def test_a_sure_link_without_an_edge_is_no_near_miss(capsys, no_link, link, is_sure):
    result = weighed_result(no_link)
    said = "though the graph has no such edge: age with ward."
    assert any(sentence.endswith(said) for sentence in result.answer()) == is_sure
    show_result(result)
    start = "Linked, but the graph has no edge" if is_sure else "Near miss"
    (line,) = (line for line in capsys.readouterr().out.splitlines() if "age, ward" in line)
    assert line == f"{start}: age, ward  link {link}"
    assert "<td>age</td><td>ward</td>" in result.files()["report.html"].decode()


def test_a_formula_is_not_given_as_a_finding():
    frames = [frame[["treated", "died", "dose", "lab"]].dropna() for frame in FRAMES]
    result = feddag.discover([frame.assign(total=frame.dose + frame.lab) for frame in frames])
    ((name, inputs),) = result.summary.derived.items()
    (sentence,) = (sentence for sentence in result.answer() if "total" in sentence)
    assert sentence == (
        f"2 edges are only arithmetic: {name} is computed from {' and '.join(inputs)}."
    )
    edges = strongest_first(result.summary)
    assert len(edges) > 2 and all(name in edge[:2] for edge in edges[-2:])


@pytest.mark.parametrize(("reason", "is_said"), [("round-limit", True), ("converged", False)])
def test_training_that_was_cut_short_is_said(reason, is_said):
    result = partial_result(spec={"strategy": "GS_FedDAG"}, stop_reason=reason)
    assert ("before it converged" in " ".join(result.answer())) == is_said


def test_an_old_or_empty_result_claims_no_cause():
    answer = " ".join(partial_result().answer())
    assert "acts on" not in answer and "does not say how sure" in answer
    assert "Nothing is known of rare flag" in answer
    assert make_result(["a"], np.zeros((1, 1))).answer()[0].startswith("No direct link")


def test_an_effect_is_given_in_relative_and_absolute_terms():
    result = effect(adjust=["old"])
    relative, absolute, certainty, verdict, caveat = result.answer()
    own = {e.measure: e for e in result.effects if e.method == "doubly-robust"}
    ratio, difference = (
        [e.estimate, e.low, e.high] for e in (own["risk-ratio"], own["risk-difference"])
    )
    assert relative.startswith("For treated 1 vs 0, the risk of died = 1 is")
    assert figures(relative) == pytest.approx([100 - 100 * x for x in ratio], abs=0.06)
    assert figures(absolute) == pytest.approx([-100 * x for x in difference], abs=0.06)
    assert relative.count("lower") == absolute.count("fewer") == 3
    assert (certainty, verdict) == ("Chance alone is unlikely to explain that.", result.verdict)
    assert "treated comes first in time" in caveat and caveat.endswith("other than site and old.")


def test_groups_differ_only_by_the_test_of_the_leading_estimate():
    result = effect(adjust=["dose"], by="old")

    def said(small):
        tests = [
            test.model_copy(update={"p": 0.001 if small(test) else 0.5})
            for test in result.output.subgroups
        ]
        output = result.output.model_copy(update={"subgroups": tests})
        return list(effect_answer(result.summary, output))[-1]

    assert said(lambda test: test.measure == "risk-ratio").startswith("It differs between")
    assert said(lambda test: test.measure != "risk-ratio").startswith("No difference between")


def test_an_interval_around_no_effect_is_no_proof_of_none():
    first, certainty, *_ = effect("dose", "died", adjust=["old"]).answer()
    assert first.startswith("For each unit more of dose, the odds of died = 1 are")
    assert "lower to" in first and "no proof" in certainty


@pytest.mark.parametrize(
    ("keys", "start", "has_caveat"),
    [
        ({}, "With no allowance but for site", True),
        ({"randomised": ["treated"]}, "For treated", False),
        ({"dag": "dag { treated -> died; treated <-> died }"}, "As an association", False),
    ],
)
def test_the_gravest_doubt_stands_in_the_first_sentence(keys, start, has_caveat):
    first, *_, last = effect(**keys).answer()
    assert first.startswith(start) and last.startswith("This is an effect only") == has_caveat


def test_a_plot_names_a_long_column_whole():
    plots = effect(adjust=["old", LONG_NAMES[0]]).plots()
    assert f">{LONG_NAMES[0]}<" in plots["balance"].file()


def test_a_cohort_is_counted_and_its_gaps_are_named():
    answer = feddag.describe(FRAMES, exact=True, by="old").answer()
    pooled = pd.concat(FRAMES)
    young, old = pooled.old.value_counts().sort_index()
    assert answer[:3] == [
        "The cohort has 3,000 patients at 2 sites.",
        f"By old, the groups are 0 ({young:,}) and 1 ({old:,}).",
        f"Over 20% of the values are missing in lab ({pooled.lab.isna().mean():.0%}).",
    ]


def test_a_noisy_count_is_not_given_as_exact():
    groups = feddag.describe(FRAMES, by="old").answer()[1]
    assert groups.count("(about ") == 2


def test_a_lone_site_is_not_said_to_agree_with_others():
    assert "between the sites" in " ".join(feddag.describe(FRAMES, exact=True).answer())
    assert "between the sites" not in " ".join(feddag.describe(FRAMES[:1], exact=True).answer())


@pytest.mark.parametrize(
    ("dag", "says"), [("old -> {lab treated}", "agrees"), ("lab -> dose -> old", "does not agree")]
)
def test_a_check_says_first_whether_the_diagram_holds(dag, says):
    result = feddag.check(FRAMES, exact=True, dag=f"dag {{ {dag} }}")
    assert result.answer()[0].startswith(f"The diagram {says} with the data")
    opening = unescape(result.report().partition("<main>")[2].partition("</section>")[0])
    assert all(sentence in opening for sentence in result.answer())
