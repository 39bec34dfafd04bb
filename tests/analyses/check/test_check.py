"""Diagrams against data that obey them, and against data that do not."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import kstest
from statsmodels.formula.api import ols
from statsmodels.stats.multitest import multipletests

import feddag
from benchmarks.effects.diagrams import Diagrams
from feddag import InputError


def sites(make, rows=600, seed=0):
    random = np.random.default_rng(seed)
    return [pd.DataFrame(make(lambda: random.normal(size=rows), random, at)) for at in range(3)]


def chain(noise, _, site):
    a = noise() + site
    b = a + noise()
    c = b + noise()
    return {"a": a, "b": b, "c": c, "d": c + 0.3 * a + noise() - site, "e": noise() + site}


CHAIN = "a -> b -> c -> d; e"


def test_the_missing_edge_is_named_and_its_size_is_the_partial_correlation():
    frames = sites(chain)
    result = feddag.check(frames, dag=CHAIN, exact=True)
    worst = result.tests[0]
    assert (worst.a, worst.b, worst.given, worst.holds) == ("a", "d", ("c",), False)
    rows = pd.concat([f.assign(site=at) for at, f in enumerate(frames)], ignore_index=True)
    left = [ols(f"{name} ~ c + C(site)", rows).fit().resid for name in "ad"]
    assert worst.strength == pytest.approx(np.corrcoef(*left)[0, 1], abs=0.01)
    assert len(result.tests) == 7
    raw, adjusted = zip(*((test.p, test.p_adjusted) for test in result.tests), strict=True)
    assert list(raw) == sorted(raw)
    assert adjusted == pytest.approx(multipletests(raw, method="holm")[1])
    assert [(str(mend), mend.reversible) for mend in result.mends] == [("a -> d", False)]
    assert result.verdict.endswith("adding the edge a -> d would mend the worst.")
    assert feddag.check(frames, dag=f"{CHAIN}; a -> d").output.holds


def test_knowledge_gives_a_mend_its_direction():
    frames = [frame.rename(columns={"b": "age"}) for frame in sites(chain, 100)]

    def mend(**keys):
        (own,) = feddag.check(frames, dag="dag {a age}", **keys).mends
        return str(own), own.reversible

    assert mend() == ("age -> a", False) and mend(no_causes=[])[1]
    assert mend(no_causes=[], tiers=[["a"], ["age"]]) == ("a -> age", False)


def test_a_hidden_cause_excuses_a_dependence_and_leaves_no_adjustment_set():
    frames = [frame.drop(columns="a") for frame in sites(chain)]
    assert feddag.check(frames, dag="b -> c -> d; e").output.holds is False
    for hidden in ("b <-> d", "U [latent] b <- U -> d"):
        result = feddag.check(frames, dag=f"b -> c -> d; e; {hidden}")
        assert result.output.holds
    advice = {(own.exposure, own.outcome): own.advice for own in result.adjustment_sets}
    assert advice == {("b", "c"): "adjust for nothing", ("c", "d"): "adjust for {b}"}
    (own,) = feddag.check(frames, dag="b [exposure] d [outcome] b -> c -> d <-> b").adjustment_sets
    assert own.open_path == "b <-> d" and not own.minimal


def children(noise, random, _):
    """Every kind of column, each a bent effect of `z` and of nothing else."""
    z = noise()
    size, bend = len(z), np.abs(z) + 0.5 * z
    time, end = random.exponential(np.exp(-bend)), random.uniform(0, 2, size)
    return {
        "z": z,
        "uneven": bend + np.exp(0.5 * z) * noise(),
        "skewed": np.exp(bend + np.exp(0.3 * z) * noise()),
        "flag": 1 * (random.random(size) < expit(2 * bend - 2)),
        "ward": np.array(["b", "c", "a"])[np.digitize(bend + noise(), [0, 1.5])],
        "stage": np.digitize(2 * bend + random.logistic(size=size), [0, 1.5, 3]),
        "count": random.poisson(np.exp(0.5 * bend)),
        "capped": np.minimum(bend + noise(), 1.2),
        "gappy": np.where(random.random(size) < expit(z - 1), np.nan, bend + noise()),
        "time": np.minimum(time, end),
        "seen": 1 * (time < end),
    }


KINDS = {
    "time": {"kind": "time-to-event", "event": "seen"},
    "stage": {"kind": "ordinal"},
    "count": {"kind": "count"},
}
FAN = "z -> {uneven skewed flag ward stage count capped gappy time}"


def test_curves_and_kinds_give_no_false_alarm_and_hide_no_true_one():
    frames = sites(children, 800)
    result = feddag.check(frames, dag=FAN, columns=KINDS)
    assert [test.holds for test in result.tests] == [True] * 36
    assert kstest([test.p for test in result.tests], "uniform").pvalue > 0.01
    for lost in FAN[6:-1].split():
        result = feddag.check(frames, dag=f"z {lost}", columns=KINDS)
        assert result.output.holds is False, lost


def test_a_u_shape_and_a_product_are_told_apart_from_nothing():
    def table(noise, *_):
        a, b = noise(), noise()
        return {"a": a, "b": b, "c": a * b + noise(), "d": a * b + noise(), "u": a**2 + noise()}

    result = feddag.check(sites(table), dag="{a b} -> {c d}; u")
    assert [{mend.cause, mend.effect} for mend in result.mends] == [{"a", "u"}]


def test_a_copy_of_a_given_column_adds_nothing():
    frames = [frame.assign(copy=2 * frame.a) for frame in sites(chain)]
    (test,) = feddag.check(frames, dag="a -> {copy b}").tests
    assert test.holds and test.strength < 0.05


def test_a_patients_rows_count_once():
    def visits(noise, *_):
        lasting = {name: np.repeat(noise()[:60], 10) + 0.2 * noise() for name in "abcdefgh"}
        return lasting | {"who": np.repeat(range(60), 10)}

    frames, dag = sites(visits), "dag {a b c d e f g h}"
    assert feddag.check(frames, dag=dag, subject_column="who").output.holds
    assert not feddag.check([f.drop(columns="who") for f in frames], dag=dag).output.holds


def test_what_cannot_be_tested_is_said_and_never_counted_as_holding():
    frames = sites(chain)
    frames[0], frames[1] = frames[0].drop(columns="a"), frames[1].drop(columns="e")
    result = feddag.check(frames, dag="dag {a e}")
    assert [test.holds for test in result.tests] == [None] and result.output.holds is None
    assert "could be tested" in result.verdict
    assert "no test" in feddag.check(frames, dag=[("b", "c")]).verdict


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "needs a diagram"),
        ({"dag": [("a", "aa")]}, "no site has that column"),
        ({"dag": [("a", "b"), ("b", "a")]}, "cycle"),
        ({"dag": "dag {a}"}, "2 to 70 recorded"),
        ({"dag": CHAIN, "epsilon": 1}, "'epsilon' go only with"),
    ],
)
def test_a_bad_diagram_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        feddag.check(sites(chain, 50), **keys)


@pytest.mark.trial
def test_true_diagrams_seldom_fail_and_a_weak_edge_is_found():
    case, failed, named = Diagrams(awkward=True), 0, 0
    for seed in range(40):
        frames, edges, weak = case.draw(seed)
        failed += not case.check(frames, edges, seed).output.holds
        mends = case.check(frames, [edge for edge in edges if edge != weak], seed).mends
        named += [{mend.cause, mend.effect} for mend in mends[:1]] == [set(weak)]
    assert failed <= 5 and named >= 32


def test_open_edges_make_no_collider_however_they_are_written():
    frames = sites(chain)
    for text in ("a -- b -- c", "a -- b; c -- b", "a -> b; c -- b"):
        result = feddag.check(frames, dag=f"pdag {{ {text} }}")
        assert [test.given for test in result.tests] == [("b",)] and result.output.holds
    assert any("read as 'b -> c'" in notice for notice in result.summary.notices)
    assert not feddag.check(frames, dag="pdag { a -- b -- c -- a }").tests
    with pytest.raises(InputError, match="Give some of them a direction"):
        feddag.check(frames, dag="pdag { a -- b -- c -- d -- a }")


@pytest.mark.parametrize(
    "text",
    ["a @-@ b @-@ c", "a @-@ b; c @-@ b", "b @-@ a; b @-@ c", "a @-@ b @-@ c; a @-> e <-@ d"],
)
def test_a_pag_from_elsewhere_holds_however_its_open_edges_are_written(text):
    def table(noise, *_):
        a, d = noise(), noise()
        b = a + noise()
        return {"a": a, "b": b, "c": b + noise(), "d": d, "e": a + d + noise()}

    result = feddag.check(sites(table), dag=f"pag {{ {text} }}")
    assert result.output.holds
    assert [test.given for test in result.tests if {test.a, test.b} == {"a", "c"}] == [("b",)]


def test_a_results_open_edges_may_make_a_collider_and_neither_reading_excuses_a_missing_edge():
    def table(noise, *_):
        a, c = noise(), noise()
        b = a + c + noise()
        return {"a": a, "b": b, "c": c, "d": b + a + noise()}

    result = feddag.check(sites(table), dag="pag { a @-@ b; c @-@ b }")
    assert [(test.given, test.holds) for test in result.tests] == [((), True)]
    assert "Open edges were read as 'a -> b', 'c -> b'." in result.summary.notices
    (mend,) = feddag.check(sites(table), dag="pag { a @-@ b; d @-@ b }").mends
    assert {mend.cause, mend.effect} == {"a", "d"}


def test_a_pags_open_edges_may_be_written_in_a_circle():
    frames = sites(chain)
    assert feddag.check(frames, dag="pag { a @-@ c @-@ d @-@ a; e }").output.holds
    with pytest.raises(InputError, match="Give some of them a direction"):
        feddag.check(frames, dag="pag { a @-@ b @-@ c @-@ d @-@ a }")


def test_two_columns_that_nothing_causes_are_joined_by_a_hidden_cause():
    def table(noise, *_):
        shared = noise()
        return {"age": shared + noise(), "sex": 1 * (shared > 0)}

    result = feddag.check(sites(table), dag="dag { age sex }")
    assert list(map(str, result.mends)) == ["age <-> sex"] and "age <-> sex" in result.verdict
    assert "↔" in result.files()["report.html"].decode()
