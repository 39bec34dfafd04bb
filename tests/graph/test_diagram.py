"""Diagrams: their text, their independences and their adjustment sets, against linear algebra."""

from itertools import chain, combinations

import numpy as np
import pytest

from feddag.errors import InputError
from feddag.graph.adjustment import BackDoor
from feddag.graph.dagitty import read_dagitty
from feddag.graph.diagram import Arrow, Diagram
from feddag.graph.separation import implied

SAVED = """dag {
bb="-3,-0.5,2,1.2"
"blood \\"pressure\\"" [outcome,pos="1.4,-1.6"]
U [latent,pos="-0.3,-0.082"]
drug [exposure,pos="-2.2,1.5"]
U -> { drug "blood \\"pressure\\"" }
drug <- age -> ldl.c [pos="0,1"]; age<->sex
}"""


def arrows(text):
    return set(map(str, read_dagitty(text, "dag").arrows))


def test_text_as_dagitty_saves_it():
    diagram = read_dagitty(SAVED, "dag")
    assert (diagram.exposure, diagram.outcome) == ("drug", 'blood "pressure"')
    assert diagram.latent == {"U"} and not diagram.learned
    assert arrows(SAVED) == {
        "U -> drug",
        'U -> blood "pressure"',
        "age -> drug",
        "age -> ldl.c",
        "age <-> sex",
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a->b b->c", {"a -> b", "b -> c"}),
        ("dag study { {a->b} -> c }", {"a -> b", "a -> c", "b -> c"}),
        ("dag -> {a}", {"dag -> a"}),
        ("pag { a @-> b; c <-@ d, e @-@ f  # a note\n }", {"a @-> b", "d @-> c", "e -- f"}),
        ("pdag{il-6--crp}", {"il-6 -- crp"}),
    ],
)
def test_other_spellings(text, expected):
    assert arrows(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dag { a -> b", "ends too soon"),
        ("dag {\n a -> }", "line 2: a name is due at '}'"),
        ('dag { "a -> b }', "a name is due"),
        ("dag { }", "no variables"),
        ("{" * 5000, "too many braces"),
        ("{%s} -> {%s}" % ((" ".join(f"x{n}" for n in range(200)),) * 2), "edges at most"),
        ("a -> b -> c -> a", "cycle: a -> b -> c -> a"),
        ("a -> a", "cycle: a -> a"),
        ("a -> bb", "no site has that column. Did you mean 'b'"),
    ],
    ids=range(9),
)
def test_bad_text_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_dagitty(text, "dag").over(["a", "b", "c"]).dag  # noqa: B018


def linear_model(seed, size=7):
    """A diagram with a latent node and a hidden common cause, its total effects and covariance."""
    random, names = np.random.default_rng(seed), [f"x{at}" for at in range(size)]
    weights = np.triu(
        random.uniform(0.5, 1.5, (size, size)) * (random.random((size,) * 2) < 0.4), 1
    )
    a, b = random.choice(size, 2, replace=False)
    errors = np.eye(size)
    errors[a, b] = errors[b, a] = 0.5
    edges = [Arrow(names[i], "->", names[j]) for i, j in np.argwhere(weights)]
    diagram = Diagram(
        tuple(names), (*edges, Arrow(names[a], "<->", names[b])), frozenset({names[seed % 3]})
    )
    total = np.linalg.inv(np.eye(size) - weights)
    return diagram, total, total.T @ errors @ total


def slope(covariance, cause, effect, given):
    own = [int(name[1:]) for name in (cause, *given)]
    return np.linalg.solve(covariance[np.ix_(own, own)], covariance[own, int(effect[1:])])[0]


def subsets(names):
    return chain.from_iterable(combinations(names, size) for size in range(len(names) + 1))


@pytest.mark.parametrize("seed", range(25))
def test_every_pair_that_can_be_independent_is_listed_and_is_so(seed):
    diagram, _, covariance = linear_model(seed)
    listed = list(implied(diagram))
    assert all(abs(slope(covariance, *way)) < 1e-9 for ways in listed for way in ways)
    possible = {
        frozenset(pair)
        for pair in combinations(diagram.recorded, 2)
        for given in subsets([name for name in diagram.recorded if name not in pair])
        if abs(slope(covariance, *pair, given)) < 1e-9
    }
    assert {frozenset(ways[0][:2]) for ways in listed} == possible


@pytest.mark.parametrize("seed", range(40))
def test_adjusting_gives_the_total_effect_whenever_a_set_is_called_valid(seed):
    diagram, total, covariance = linear_model(seed)
    door = BackDoor(diagram, "x4", "x6")
    others = set(diagram.recorded) - door.consequences - {"x4", "x6"}
    right = {
        s
        for s in subsets(sorted(others))
        if np.isclose(slope(covariance, "x4", "x6", s), total[4, 6])
    }
    assert right == set(filter(door.is_valid, subsets(sorted(others))))
    assert (door.most_precise() in right) == bool(right) == bool(door.minimal())
    assert set(door.minimal()) <= right
    if not right:
        assert door.open_path(door.causes).startswith("x4 <-")


def test_the_most_precise_set_has_the_outcomes_causes_and_no_instrument():
    text = "z -> x -> m -> y; x <- c -> d -> y; p -> m; x -> k <- y"
    door = BackDoor(read_dagitty(text, "dag"), "x", "y")
    assert set(door.most_precise()) == {"d", "p"}
    assert door.minimal() == [("d",), ("c",)]
    assert door.open_path(["p"]) == "x <- c -> d -> y"
    collider = BackDoor(read_dagitty("x <-> m <-> y", "dag"), "x", "y")
    assert collider.open_path(["m"]) == "x <-> m <-> y"
