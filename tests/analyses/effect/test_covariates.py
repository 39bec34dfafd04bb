"""What is adjusted for, and why, from each source of knowledge."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import feddag
from feddag import InputError
from feddag.analyses.effect.covariates import Adjustment
from feddag.analyses.question import Question
from feddag.diagrams import with_diagram_content
from feddag.graph.dagitty import read_dagitty
from feddag.spec.run import parse_spec

COLUMNS = ("x", "y", "c", "p", "z", "m", "k", "w", "time", "seen")
DIAGRAM = "z -> x -> m -> y; x <- c -> y; p -> y; x <-> k <-> y"


def choose(outcome="y", unusable=(), **keys):
    asked = {"analysis": "effect", "exposure": "x", "outcome": outcome}
    question = Question(parse_spec(asked | keys), COLUMNS, frozenset())
    adjustment = Adjustment(question, "x", outcome, unusable)
    adjustment.check()
    return adjustment


def reasons(adjustment):
    return {own.name: own.reason for own in adjustment.covariates()}


def test_a_diagram_gives_the_most_precise_set_and_a_reason_for_each_column():
    adjustment = choose(dag=DIAGRAM)
    assert adjustment.adjusted == ["c", "p"] and not adjustment.doubt()
    assert reasons(adjustment) == {
        "c": "it closes a back-door path",
        "p": "it bears on the outcome, and the exposure does not cause it",
        "z": "the diagram does not need it",
        "m": "it is a consequence of the exposure (x -> m)",
        "k": "holding it fixed would open a back-door path",
    }


def test_tiers_give_every_earlier_column_but_one_that_the_users_diagram_forbids():
    tiers = [["c", "z"], ["k", "w"], ["x", "p"], ["m", "y"]]
    adjustment = choose(tiers=tiers)
    assert adjustment.adjusted == ["c", "z", "k", "w"] and adjustment.concurrent() == ["p"]
    assert "after the exposure" in reasons(adjustment)["m"]
    assert set(choose(tiers=tiers, dag=DIAGRAM).adjusted) == {"c", "p", "z", "w"}
    assert set(choose(tiers=[["*"], ["x"], ["m", "y"]]).adjusted) == set(COLUMNS) - {*"xmy"}


def test_a_learned_graph_never_takes_out_an_earlier_column():
    learned = "pag { w; c -> x -> y; x -> z; p -> y }"
    adjustment = choose(dag=learned, tiers=[["w", "z", "c"], ["x"], ["y"]])
    assert set(adjustment.adjusted) == {"c", "p", "w", "z"} and not adjustment.doubt()


@pytest.mark.parametrize(
    ("keys", "doubt"),
    [
        ({"dag": "U [latent] x <- U -> y <- x"}, "the path x <- U -> y stays open"),
        ({"dag": DIAGRAM, "adjust": ["c", "k"]}, "the path x <-> k <-> y stays open"),
        ({"dag": DIAGRAM, "where": ["k > 0"]}, "opens the path x <-> k <-> y"),
        ({"dag": DIAGRAM, "adjust": []}, "the path x <- c -> y stays open"),
        ({"dag": DIAGRAM, "unusable": ["c"]}, "the path x <- c -> y stays open"),
        ({"dag": "pdag { c -- x -> y <- c }"}, "the direction of 'c -- x' is open"),
        ({"dag": "pdag { c -> x -> y -- p -- c }", "adjust": []}, "'c' may confound it"),
        ({"dag": "pag { c -> x @-> y }"}, "the path x <-> y stays open"),
        ({"dag": "pag { x <-> y }"}, "the path x <-> y stays open"),
        ({"dag": "pag { y -> x }"}, "the outcome before the exposure"),
        ({"dag": "pag { x @-> m -> y }", "adjust": ["m"]}, "the exposure may cause 'm'"),
    ],
)
def test_an_unidentified_effect_is_said_to_be(keys, doubt):
    assert doubt in choose(**keys).doubt()


def test_tiers_settle_an_open_edge_and_another_column_stands_in_for_a_lost_one():
    settled = choose(dag="pdag { c -- x -> y <- c }", tiers=[["c"], ["x"]])
    assert settled.adjusted == ["c"] and not settled.doubt()
    chain = "x <- c -> p -> y <- x"
    assert choose(dag=chain).adjusted == ["p"] and "c" in choose(dag=chain).wanted
    assert choose(dag=chain, unusable=["p"]).adjusted == ["c"]


def test_randomising_identifies_what_a_learned_graph_leaves_in_doubt():
    for learned in ("pag { x @-> y <- p }", "pag { y @-@ x <-> p -> y }"):
        assert choose(dag=learned).doubt()
        adjustment = choose(dag=learned, randomised=["x"])
        assert adjustment.adjusted == ["p"] and not adjustment.doubt()
    assert choose().is_unfounded and not choose(randomised=["x"]).is_unfounded
    assert choose(dag="pag { w; z; x -> y }", no_causes=["w"]).adjusted == ["w"]


def test_a_result_of_the_last_release_settles_no_cause():
    folder = Path(__file__).parents[2] / "released" / "0.2.0" / "results" / "search"
    keys = with_diagram_content({"analysis": "effect", "dag-path": str(folder)})
    diagram = read_dagitty(keys["dag"], "dag")
    assert diagram.learned and diagram.marked("@->") and not diagram.marked("->")


def test_choosing_patients_by_a_consequence_is_noticed():
    where = ["m > 0", "c > 0", "x != 3", "y < 9"]
    assert choose(dag=DIAGRAM, where=where).selected() == ["m", "y"]
    assert choose(tiers=[["*"], ["x"], ["y"]], derive={"w": "y * 2"}).consequence("w")


def test_groups_of_a_collider_are_not_identified_though_the_whole_is(frames):
    assert not choose(dag=DIAGRAM, by="z", where=["c > 0", "m > 0"]).doubt_in_groups()
    assert not choose(dag=DIAGRAM, where=["z > 0", "w > 0", "m > 0"]).doubt()
    halves = [frame.assign(k=1 * (frame.k > 0)) for frame in frames]
    result = feddag.effect(halves, dag=DIAGRAM, exposure="x", outcome="y", by="k")
    assert result.output.identified
    assert any("`by` opens the path x <-> k <-> y" in own for own in result.summary.notices)


def test_an_event_stands_for_its_time():
    timed = {"time": {"kind": "time-to-event", "event": "seen"}}
    keys = {"columns": timed, "dag": "x <- c -> seen <- x", "tiers": [["w"], ["x"], ["seen"]]}
    assert choose("time", **keys).adjusted == ["c", "w"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"dag": DIAGRAM, "adjust": ["c", "M"]}, r"'m', but it is a consequence .*\(x -> m\)"),
        ({"dag": DIAGRAM, "by": "m"}, "key 'by' names 'm', but it is a consequence"),
        ({"tiers": [["x"], ["m"]], "adjust": ["m"]}, "'m', but the tiers place it after"),
        ({"required": [["x", "w"], ["w", "m"]], "adjust": "m"}, r"\(x -> w -> m\)"),
        ({"derive": {"w": "x * p"}, "adjust": ["w"]}, "'w', but it is derived from 'x'"),
        ({"tiers": [["y"], ["x"]]}, "comes before the exposure"),
        ({"dag": "y -> m -> x"}, "comes before the exposure"),
        ({"tiers": [["c"], ["y"]]}, "'x' is in no tier"),
        ({"tiers": [["c"], ["x", "c"]]}, "in two tiers"),
        ({"dag": DIAGRAM, "randomised": ["x"]}, "z -> x goes against key 'randomised'"),
        ({"dag": "c -> y"}, "must have 'x'"),
    ],
)
def test_a_contradiction_is_refused_by_name(keys, message):
    with pytest.raises(InputError, match=message):
        choose(**keys)


@pytest.fixture(scope="module")
def frames():
    """The effect of x on y is 1, all through m."""

    def site(seed):
        c, p, z, first, second, *noise = np.random.default_rng(seed).normal(size=(9, 700))
        x = z + c + first + noise[0]
        m = x + noise[1]
        y = m + c + p + second + noise[2]
        k = 2 * (first + second) + noise[3]
        return pd.DataFrame(np.transpose([x, y, c, p, z, m, k]), columns=list("xycpzmk"))

    return [site(seed) for seed in range(3)]


def test_a_diagram_in_each_kind_of_file_gives_the_true_effect(frames, tmp_path):
    (tmp_path / "text").write_text(f"dag {{ x [exposure] y [outcome] {DIAGRAM} }}")
    (tmp_path / "list.csv").write_text("from,to\nx,y\nc,x\nz,x\nc,y\np,y\n")
    drawn = feddag.effect(frames, dag_path=tmp_path / "text")
    listed = feddag.effect(frames, dag_path=tmp_path / "list.csv", exposure="x", outcome="y")
    assert drawn.effects == listed.effects and drawn.output.identified
    crude, adjusted = drawn.effects
    assert adjusted.low < 1 < adjusted.high < crude.low
    doubted = feddag.effect(frames, dag_path=tmp_path / "text", adjust=["c", "k"])
    assert doubted.effects[1].high < 1 and doubted.output.identified is False
    assert "is not identified" in doubted.verdict and "did not identify" in doubted.methods()


def test_a_result_brings_its_graph_and_its_tiers(frames, tmp_path):
    tiers = [["c", "p", "z"], ["x"], ["m"], ["y"]]
    feddag.discover(frames, tiers=tiers, exclude=["k"], form="linear", output_dir=tmp_path)
    result = feddag.effect(frames, dag_path=tmp_path, exposure="x", outcome="y")
    assert set(result.output.adjusted) == {"c", "p", "z"} and result.output.source == "result"
    assert feddag.check(frames, dag_path=tmp_path).output.holds
