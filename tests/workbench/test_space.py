import math

import pytest

from feddag.errors import InputError
from feddag.federation.rounds import Round
from feddag.spec.keys import FEDDAG
from feddag.spec.run import parse_spec
from feddag.workbench.runner import Collapsing, attempt, preset_values
from feddag.workbench.space import CollapseWatch, read_ranges, score, search_space

TINY = {"strategy": "AS_FedDAG_linear", "num-nodes": 5, "num-samples": 100}
TINY |= {"warm-start": False, "num-rounds": 12, "it-fl": 5}


@pytest.mark.parametrize("strategy", FEDDAG)
@pytest.mark.parametrize("variables", [10, 20, 40])
def test_the_ranges_hold_the_papers_values(strategy, variables):
    paper = preset_values(
        parse_spec({"strategy": strategy, "preset": "paper"}), variables, 10, 6000
    )
    space = search_space(parse_spec({"strategy": strategy}), stress=False)
    assert {"lr", "graph-thres", "rho-init", "rho-scale", "h-thres", "al-every"} <= space.keys()
    assert [name for name, span in space.items() if not span.holds(paper[name])] == []


def test_a_key_that_is_set_is_not_searched_and_ranges_are_checked():
    spec = parse_spec({"strategy": "GS_FedDAG", "lr": 0.01})
    assert not {"lr", "lambda1", "form"} & search_space(spec, stress=False).keys()
    ranges = read_ranges(spec, ["it_fl=10:300", "rho-max=1:1e6", "gumbel=0,1"])
    assert (ranges["it-fl"].log, ranges["rho-max"].log) == (False, True)
    assert ranges["gumbel"].choices == (False, True)
    for text in ("lr=0.1:1", "it-fl=9:3", "it-fl=0:3", "lambda1=1:2", "al-mode=paper:retry", "x"):
        with pytest.raises(InputError):
            read_ranges(spec, [text])


def test_the_score_and_the_difficulty_bonus():
    spec = parse_spec({"num-nodes": 5, "num-samples": 60})
    outcome = attempt(spec)
    plain = outcome.summary.metrics.f1 - 0.01 * outcome.summary.metrics.shd
    hard = spec.updated(num_nodes=20, num_clients=6, noniid=True, dirichlet_alpha=0.5)
    assert score(outcome, hard, stress=False) == pytest.approx(plain)
    assert score(outcome, hard, stress=True) == pytest.approx(plain + 0.1 * math.log(2 * 3 * 2))


@pytest.mark.parametrize(
    ("keys", "failure", "expected"),
    [
        ({"prune-cyclic": False, "rho-init": 1e-9, "graph-thres": 0.01}, "cyclic", -1),
        ({"graph-thres": 50}, "collapsed", -0.5),
        ({"graph-thres": 50, "graph-degree": 0}, None, -0.5),
        ({"rho-init": 10, "rho-max": 1}, "input", None),
    ],
)
def test_cyclic_and_empty_graphs_get_their_penalty_and_no_bonus(keys, failure, expected):
    spec = parse_spec(TINY | keys)
    outcome = attempt(spec)
    assert (outcome.failure, score(outcome, spec, stress=True)) == (failure, expected)


def test_an_empty_graph_is_pruned_only_if_it_is_not_growing():
    def watch(*rounds):
        on_round = CollapseWatch()
        for edges, h in rounds:
            on_round(Round(round=1, phase="train", h=h, edges=edges))

    watch(*[(0, 0.1 * number) for number in range(9)])
    watch(*[(0, 0.0)] * 4, (1, 0.0), *[(0, 0.0)] * 4)
    with pytest.raises(Collapsing):
        watch((9, 3.0), *[(0, 1 / number) for number in range(1, 6)])
