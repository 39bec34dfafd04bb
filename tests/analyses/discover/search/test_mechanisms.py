"""Each mechanism is right with it, and wrong without it: so none is dead weight.

The runs are exact, so that the noise of a few chosen seeds does not decide.
"""

import pytest

import feddag
from feddag.analyses.discover.search import bends, joint, noise, refutation, score
from feddag.analyses.discover.search.graphs import Graphs
from feddag.models import modifiers
from feddag.models.gram_score import GramScore
from tests.analyses.discover.search import recorded
from tests.analyses.discover.search.recorded import RECORDS, THROUGH_M, faults, sites
from tests.analyses.discover.search.test_clinical_kinds import CASES
from tests.studies import simulated


def wrong_edges(seed, **keys):
    frames, truth = simulated(seed, **keys)
    return feddag.discover(frames, true_edges=truth, exact=True).metrics.shd


def clinical_false_edges(seed):
    keys = {"graph_seed": seed, "data_seed": seed, "num_nodes": 8, "num_clients": 3, "exact": True}
    return feddag.discover(dataset="clinical", traits=["all"], **keys).metrics.false_adjacency_rate


def faults_in(draw, truth, seed=100, rows=600):
    return len(faults(feddag.discover(sites(draw, seed, rows), exact=True), truth))


MECHANISMS = {
    "the price of misfit": (
        (score, "MISFIT_SHARE", 0),
        lambda: wrong_edges(102, sem_type="gp", num_samples=10000, num_nodes=6, graph_degree=2),
    ),
    "doubt about curves where noise is skewed": (
        (noise, "CURVE_DOUBT", 0),
        lambda: wrong_edges(102, noise_type="exp", num_clients=5),
    ),
    "doubt about products on another scale": (
        (joint, modifiers, "SCALE_SHARE", 0),
        lambda: faults_in(recorded.recorded_as(RECORDS["count"]), THROUGH_M, 103, 6000),
    ),
    "refutation": (
        (refutation, "REFUTING_ERRORS", 1e9),
        lambda: faults_in(recorded.bent_mediator, "m>a m>b"),
    ),
    "no mild curves beside other likelihoods": (
        (bends, "BENT_SHARE", 0),
        lambda: faults_in(*CASES["the value beyond a cap acts"], rows=4000),
    ),
    "modifiers": (
        (modifiers, "MOST_TRIPLES", 0),
        lambda: faults_in(recorded.modified_risk, "x>y arm>y"),
    ),
    "the shortlist of pairs": (
        (Graphs, "shortlist", lambda self, further=False: self.rules),
        lambda: clinical_false_edges(129),
    ),
}


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_graph_is_right_with_it_and_wrong_without(mechanism, monkeypatch):
    (*places, name, off), errors = MECHANISMS[mechanism]
    assert not errors()
    for place in places:
        monkeypatch.setattr(place, name, off)
    assert errors()


def test_parents_that_few_sites_hold_together_cost_more(monkeypatch):
    keys = {"num_nodes": 14, "graph_degree": 2, "num_clients": 8, "num_samples": 400}
    keys |= {"discrete_share": 0.5, "absent_share": 0.25}
    priced, changed = wrong_edges(102, **keys), GramScore.changed
    monkeypatch.setattr(
        GramScore, "changed", lambda self, crowding=None, **fields: changed(self, **fields)
    )
    assert wrong_edges(102, **keys) > 1.5 * priced
