"""What is refused when a spec is made, where, and in which words."""

import pickle
import re

import pytest

from feddag.spec import definition
from feddag.spec.keys import kebab
from feddag.spec.mistakes import MOST_MISTAKES, SpecError
from feddag.spec.run import RunSpec, parse_spec
from feddag.tables.condition import parse_conditions

EFFECT = {"analysis": "effect", "exposure": "x", "outcome": "y"}
TIMED = {"t": {"kind": "time-to-event", "event": "seen"}}


def mistakes(keys):
    with pytest.raises(SpecError) as refusal:
        parse_spec(keys)
    return [(".".join(map(str, each.place)), each.message) for each in refusal.value.mistakes]


@pytest.mark.parametrize(
    ("keys", "place", "words"),
    [
        ({"tiers": [["age", "sex"]]}, "tiers", "a lone tier says nothing. Add a tier of all"),
        ({"site-timeout": "2,5"}, "site-timeout", 'a number such as 1200.5, not "2,5"'),
        ({"tiers": [["a", "b"], ["B"]]}, "tiers", "'B' is in two tiers, 1 and 2"),
        ({"tiers": [["*"], ["a"], ["*"]]}, "tiers", "'*' is in two tiers, 1 and 3"),
        ({"required": [["a", "b"]], "forbidden": [["A", "b"]]}, "required", "a -> b is both"),
        ({"required": [["a", "b"]], "forbidden": [["*", "b"]]}, "required", "a -> b is both"),
        ({"required": [["a", "b"], ["b", "c"], ["c", "a"]]}, "required", "a -> b -> c -> a"),
        ({"required": [["a", "a"]]}, "required", "cycle: a -> a"),
        ({"required": [["b", "a"]], "tiers": [["a"], ["b"]]}, "required", "2 back to tier 1"),
        ({"required": [["b", "a"]], "tiers": [["*"], ["b"]]}, "required", "2 back to tier 1"),
        ({"required": [["b", "a"]], "no-causes": ["a"]}, "required", "against key 'no-causes'"),
        ({"required": [["b", "a"]], "randomised": ["a"]}, "required", "against key 'randomised'"),
        ({"required": [["b", "a@-1"]], "lags": 1}, "required", "ends in the past"),
        ({"required": [["b", "a"]], "exclude": ["a"]}, "required", "'a', which the run leaves"),
        ({"required": [["b", "a"]], "include": ["b", "c"]}, "required", "'a', which the run"),
        ({"analysis": "describe", "by": "a", "exclude": ["A"]}, "by", "which the run leaves"),
        (EFFECT | {"adjust": ["a"], "exclude": ["a"]}, "adjust", "which the run leaves out"),
        (EFFECT | {"outcome": "X"}, "outcome", "name the same column"),
        (EFFECT | {"outcome": None}, "outcome", "an effect needs"),
        (EFFECT | {"dag": "dag { x -> "}, "dag", "ends too soon"),
        (EFFECT | {"dag": [["x", "y"], ["y", "x"]]}, "dag", "cycle: x -> y -> x"),
        ({"analysis": "check"}, "dag", "a check needs a diagram"),
        ({"sites": ["a", "b"], "min-sites": 3}, "min-sites", "the run has 2 sites"),
        ({"where": ["a > 1", "b >"]}, "where.1", "key 'where', item 2: 'b >': expected a number"),
        ({"at": {"x": {"derive": {"a": "1 +"}}}}, "at.x.derive.a", "expected a column"),
        (
            {"where": "s > 'x'", "columns": {"s": {"levels": ["I", "II"]}}},
            "where",
            "'x' is none of",
        ),
        ({"where": "age >= '18,5'"}, "where", "'18,5' is no number"),
        ({"at": {"x": {"where": "stage > 'I'"}}}, "where", "declare the `levels` of 'stage'"),
        ({"strategy": "GS_FedDAG", "graph-thres": 2}, "graph-thres", "between 0 and 1"),
        ({"include": "age"}, "include", 'must be a list, such as ["age"]'),
        ({"tiers": ["age", "died"]}, "tiers", "must be lists of columns, earliest first"),
        ({"forbidden": ["a", "b"]}, "forbidden", "must be [cause, effect] pairs"),
        ({"required": [["a", "b", "c"]]}, "required", "must be [cause, effect] pairs"),
        (EFFECT | {"dag": [["a"]]}, "dag", "must be [cause, effect] pairs"),
        ({"seed": 1.5}, "seed", "must be a whole number"),
        ({"stability": 5000}, "stability", "must be at most 1000"),
        ({"form": "bent"}, "form", "must be 'auto', 'linear' or 'nonlinear'"),
        ({"columns": {"w [kg]": {"missing": [[0]]}}}, "columns.w [kg].missing.0", "or a word"),
        ({"columns": {"a": {"bounds": [1]}}}, "columns.a.bounds", "must be [lowest, highest]"),
    ],
)
def test_a_mistake_is_named_once_at_its_key(keys, place, words):
    ((found, message),) = mistakes(keys)
    assert found == place
    assert words in message


@pytest.mark.parametrize(
    "keys",
    [
        {"tiers": [["a*"], ["b"], ["*"]], "required": [["a1", "b"]]},
        {"tiers": [["BMI*"], ["BMI"]]},  # A column may have a star in its name.
        {"tiers": [["heart.rate"], ["b"], ["*"]], "required": [["heart rate", "b"]]},
        {"tiers": [["seen"], ["b"], ["*"]], "required": [["t", "b"]], "columns": TIMED},
        {"tiers": [["a"], ["*"]], "required": [["b@-1", "a"]], "lags": 1},
        {"no-causes": ["a"], "required": [["a@-1", "a"]], "lags": 1},
        {"include": ["a", "t"], "required": [["a", "seen"]], "columns": TIMED},
        {"tiers": [["a"], ["b"]], "forbidden": [["a", "b"]], "where": "a > 1", "exclude": ["a"]},
        {"analysis": "effect", "dag": "dag { x [exposure] y [outcome] x -> y }"},
        {"analysis": "check", "dag-path": "diagram.txt"},
        {"where": "seen >= '2020-03-01' and size > '<=20'", "columns": {"size": {"cuts": [20]}}},
    ],
)
def test_what_some_table_could_satisfy_is_accepted(keys):
    assert parse_spec(keys).given().keys() == keys.keys()


def test_mistakes_of_every_kind_come_together():
    keys = {"tiers": [["a"], ["a"]], "required": [["b", "c"], ["c", "b"]], "include": "b"}
    keys |= {"forbidden": [["b", "c"]], "sed": 1, "where": ["b >"], "lr": 1, "delta": 1e-9}
    places = [place for place, _ in mistakes(keys)]
    assert sorted(places) == sorted(
        ["sed", "include", "where.0", "lr", "tiers", "required", "required", "delta"]
    )


@pytest.mark.parametrize(
    "value", ["?", "", -1.5, 10**30, [], [[]], [{}], {"a": 1}, {" ": {"a": 1}}]
)
def test_no_key_is_refused_in_pydantics_words(value):
    refused = 0
    for key in map(kebab, RunSpec.model_fields):
        try:
            parse_spec({key: value})
        except SpecError as error:
            refused += 1
            jargon = r"(?i)input|should|tuple|string|dictionary|valid|instance|constrained|\[key"
            assert not re.search(jargon, str(error))
            assert {each.place[0] for each in error.mistakes} == {key}
    assert refused > 50


def test_the_declarations_are_merged_once_however_many_sites_have_keys(monkeypatch):
    merges, merge = [], definition.declarations
    monkeypatch.setattr(definition, "declarations", lambda keys: merges.append(1) or merge(keys))
    parse_spec({"columns": TIMED, "at": {f"site{at}": {"missing": [at]} for at in range(50)}})
    assert len(merges) == 1


def test_a_condition_may_be_pasted_from_a_word_processor():
    pasted = "\u22125 \u2264 t and t \u2265 1 and a \u2260 \u201cx\u201d and b = \u2018\u2265\u2019"
    plain = "-5 <= t and t >= 1 and a != 'x' and b = '\u2265'"
    assert parse_conditions(pasted) == parse_conditions(plain)


def test_a_long_list_of_mistakes_is_cut_and_survives_a_worker_process():
    with pytest.raises(SpecError, match=r"; and more$") as refusal:
        parse_spec({f"key{at}": 1 for at in range(50_000)})
    assert len(refusal.value.mistakes) == MOST_MISTAKES
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)
