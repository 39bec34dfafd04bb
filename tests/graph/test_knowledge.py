import numpy as np
import pytest

from feddag.errors import InputError
from feddag.graph.knowledge import resolve_knowledge
from feddag.graph.tetrad_knowledge import read_tetrad

VARIABLES = ["Age", "BMI", "Blood Pressure", "Stroke"]


def test_tiers_and_required_edges_are_folded_into_forbidden():
    knowledge = resolve_knowledge(
        VARIABLES, [[" age"], ["STROKE"]], [["bmi", "age"]], [["bmi", "blood  pressure"]]
    )
    expected = np.eye(4, dtype=bool)
    expected[[3, 1, 2], [0, 0, 1]] = True
    assert (knowledge.forbidden == expected).all()
    assert np.argwhere(knowledge.required).tolist() == [[1, 2]]
    assert knowledge.tiers == ((0,), (3,))
    assert np.argwhere(knowledge.settles(np.eye(4, k=1))).tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"tiers": [["strok"], ["*"]]}, "tiers.*'strok'.*Did you mean 'Stroke'"),
        ({"tiers": [["age"], ["AGE"]]}, "'Age' is in two tiers, 1 and 2"),
        ({"forbidden": [["age"]]}, "not a pair"),
        ({"required": [["age", "age"]]}, "cycle: Age -> Age"),
        ({"required": [["age", "bmi"], ["bmi", "age"]]}, "cycle: Age -> BMI -> Age"),
        ({"required": [["age", "bmi"]], "forbidden": [["age", "bmi"]]}, "Age -> BMI is both"),
        ({"required": [["bmi", "age"]], "tiers": [["age"], ["bmi"]]}, "BMI -> Age goes against"),
    ],
)
def test_contradictions_are_refused_by_name(given, message):
    with pytest.raises(InputError, match=message):
        resolve_knowledge(VARIABLES, **given)


def read(tmp_path, text):
    (tmp_path / "knowledge.txt").write_text(text)
    return read_tetrad(tmp_path / "knowledge.txt")


def test_tetrad_sections_and_flags(tmp_path):
    tiers, forbidden, required = read(
        tmp_path,
        '/knowledge\n// a comment\naddtemporal\n3 e\n1*  a\tb\n2- "c d"\n4 f\n\n'
        "forbiddirect\nb e\nrequiredirect\na e\nrequiredgroup\na b\nf\n",
    )
    assert tiers == [["a", "b"], ["c d"], ["e"], ["f"]]
    assert sorted(forbidden) == [["a", "b"], ["b", "a"], ["b", "e"], ["c d", "f"]]
    assert required == [["a", "e"], ["a", "f"], ["b", "f"]]


def test_tetrad_comma_variant(tmp_path):
    text = '/knowledge comma\naddtemporal\n0 heart rate, "a, b"\nforbiddirect\nx y, z\n'
    assert read(tmp_path, text) == ([["heart rate", "a, b"]], [["x y", "z"]], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "none of the sections"),
        ("/knowledge\n1 a b", "line 2: expected one of"),
        ("addtemporal\na b", "line 2: a tier starts with its number"),
        ("addtemporal\n1 a\n2* *", "line 2: a tier's flag"),
        ("forbiddirect\na b c", "line 2: expected a cause and an effect"),
        ("forbiddengroup\na b", "line 2: a group's causes"),
        ("forbiddirect\ntierstructure other", "line 2: only one set of tiers"),
    ],
)
def test_bad_tetrad_files_name_the_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_tetrad_wildcards_and_dots(tmp_path):
    names = ["age", "lab a", "lab b", "lb c", "heart rate", "death"]
    text = "addtemporal\n1 age lb.c\n2* lab*\n3 *\nforbiddirect\nheart.rate d*\n"
    text += "requiredirect\na* heart.rate\n"
    knowledge = resolve_knowledge(names, *read(tmp_path, text), left_out=["lab date"])
    assert knowledge.tiers == ((0, 3), (1, 2), (4, 5))
    assert knowledge.forbidden[[1, 2, 4], [2, 1, 5]].all()
    assert not knowledge.forbidden[[5, 3, 3], [4, 1, 0]].any()
    assert np.argwhere(knowledge.required).tolist() == [[0, 4]]


def test_a_wildcard_yields_to_a_real_name_spares_lags_and_must_match():
    names = ["a*b", "a[1]b", "x", "x@-1"]
    assert resolve_knowledge(names, [["a*b"], ["x*"], ["*@-1"]]).tiers == ((0,), (2,), (3,))
    assert resolve_knowledge(names, [["a[1]*"], []]).tiers == ((1,), ())
    with pytest.raises(InputError, match=r"no variable 'z\*'"):
        resolve_knowledge(names, forbidden=[["z*", "x"]])
