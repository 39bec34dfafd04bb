"""What crosses the network, and what a site keeps between rounds."""

import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError

from feddag.analyses.catalogue import QUERIES
from feddag.analyses.discover.feddag.strategy import fit
from feddag.errors import InputError, Refusal
from feddag.federation.wire import pack, unpack
from feddag.site.answering import SiteRun
from tests.analyses.discover.feddag.studies import (
    AS,
    BRIEF,
    GS,
    LINEAR,
    STRATEGIES,
    WatchedLink,
    collider,
    colliders,
    watched_study,
)

# A low `h-thres` cannot be met, so every subproblem but the first is retried.
RETRYING = BRIEF | {"al_mode": "retry", "init_iter": 2, "h_thres": 1e-9, "max_retries": 1}


def trained(frames, link_type=WatchedLink, **keys):
    study, link = watched_study(frames, link_type, **keys)
    return fit(study), link


class RestartingLink(WatchedLink):
    """Each round, every site loses all but its stored state, and reads the query as bytes."""

    def collect(self, number, query, consortium):
        for index, old in enumerate(self.sites):
            self.sites[index] = SiteRun(old.name, old.table, old.spec, old.floors, old._secret)
            self.sites[index].place = old.place
            self.sites[index].state.update({k: np.copy(v) for k, v in old.state.items()})
        return super().collect(number, unpack(pack(query), QUERIES), consortium)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_sites_that_restart_before_every_round_give_the_same_weights(strategy):
    keys = RETRYING | {"strategy": strategy, "update_bits": 8, "required": [["a", "c"]]}
    steady, _ = trained(colliders(strategy), **keys)
    restarted, link = trained(colliders(strategy), RestartingLink, **keys)
    assert "restore" in {query.checkpoint for query in link.queries}
    np.testing.assert_array_equal(steady.raw_weights, restarted.raw_weights)
    np.testing.assert_array_equal(steady.effects.weight, restarted.effects.weight)


def test_a_retry_restores_the_shared_and_the_private_state():
    _, link = trained(colliders(GS), strategy=GS, required=[["a", "c"]], **RETRYING)
    assert [query.checkpoint for query in link.queries[:4]] == ["begin", "none", "keep", "restore"]
    first, again = link.queries[2:4]
    np.testing.assert_array_equal(again.shared, first.shared)
    assert (again.rho, again.alpha) > (first.rho, first.alpha) and again.alpha == first.alpha
    assert [states[0]["training-steps"] for states in link.states[:4]] == [12, 24, 36, 36]

    # After the rollback, the first attempt's query leads to the first attempt's state again.
    site = link.sites[0]
    site.state.update(link.states[2][0])
    site.answer(0, first.model_copy(update={"checkpoint": "restore"}), link.consortium)
    for name, array in link.states[2][0].items():
        np.testing.assert_array_equal(site.state[name], array)


@pytest.mark.parametrize("strategy", [LINEAR, GS])
def test_the_average_is_weighted_by_rows(strategy):
    frames = [collider(0, 100), collider(1, 300)]
    keys = BRIEF | {"update_bits": 32, "required": [["a", "c"]], "exact": True}
    _, link = trained(frames, strategy=strategy, **keys)
    small, large = (s["training-parameters"][link.queries[0].design.sent] for s in link.states[0])
    assert np.abs(small - large).max() > 0.01
    np.testing.assert_allclose(link.queries[1].shared, 0.25 * small + 0.75 * large, atol=1e-6)


def test_only_trainable_entries_are_sent_and_never_a_private_network():
    keys = BRIEF | {"tiers": [["a", "b"], ["c", "d", "e"]], "required": [["a", "c"]]}
    gates = 5 * 4 - 3 * 2 - 1
    _, link = trained(colliders(GS), strategy=GS, **keys)
    assert link.queries[0].fields(link.consortium)["update"].size == 4 * gates
    _, link = trained(colliders(AS), strategy=AS, hidden_size=3, num_hidden_layers=1, **keys)
    assert len(link.queries[0].shared) == gates + 3 * (gates + 1) + 5 * (3 + 3)


def test_error_feedback_sends_later_what_rounding_took_off():
    frames = colliders(GS, sites=4, rows=100)
    _, link = trained(
        frames, strategy=GS, update_bits=8, exact=True, required=[["a", "c"]], **BRIEF
    )
    sent = moved = 0
    for query, replies, states in zip(link.queries, link.replies, link.states, strict=True):
        quantum = query.quantiser(link.consortium)[1]
        sent = sent + replies[0]["update"] * quantum
        moved = moved + (states[0]["training-parameters"][query.design.sent] - query.shared) / 4
    assert 0 < np.abs(sent - moved).max() <= 0.501 * quantum.max()


def test_a_width_that_leaves_a_site_under_four_bits_is_refused():
    keys = {"strategy": LINEAR, "update_bits": 8, "required": [["a", "c"]], **BRIEF}
    with pytest.raises(InputError, match=r"'update-bits'.*17 sites.*3 of 8"):
        trained(colliders(LINEAR, sites=17, rows=20), **keys)
    assert trained(colliders(LINEAR, sites=16, rows=20), **keys | {"num_rounds": 2})[1].queries


def test_a_fraction_of_the_sites_is_drawn_anew_each_round_from_the_seed():
    keys = {"strategy": LINEAR, "fraction_train": 0.1, "h_tol": 0, **BRIEF}
    links = [trained(colliders(LINEAR, 5, 100), seed=seed, **keys)[1] for seed in (0, 0, 1)]
    first, again, other = ([query.selected for query in link.queries] for link in links)
    assert first == again != other
    assert {len(selected) for selected in first} == {2} and len(set(first)) > 2
    for site, reply in zip(links[0].sites, links[0].replies[0], strict=True):
        assert reply["update"].any() == (site.name in first[0])


def test_a_site_refuses_what_would_single_it_out_or_exhaust_it():
    _, link = trained(colliders(GS, 3, 100), strategy=GS, required=[["a", "c"]], **BRIEF)
    query = link.queries[0]
    with pytest.raises(Refusal, match="fraction-train"):
        link.sites[0].answer(
            0, query.model_copy(update={"selected": query.selected[:2]}), link.consortium
        )
    wide = query.design.model_copy(
        update={"networks": query.design.networks.model_copy(update={"hidden_size": 10**6})}
    )
    for change in ({"steps": 10**9}, {"shared": query.shared[1:]}, {"design": wide}):
        with pytest.raises(ValidationError):
            unpack(pack(query.model_copy(update=change)), QUERIES)


def test_the_catalogue_of_queries_does_not_import_torch():
    check = "import sys, feddag.analyses.catalogue; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
