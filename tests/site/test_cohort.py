"""The cohort's keys at real sites, under their policies and their memory."""

import pytest

import feddag
from feddag import InputError, RunError
from feddag.discovery import run_locally
from feddag.federation.rounds import RunLog
from feddag.site.audit import AuditLog
from feddag.site.memory import Memory
from feddag.site.policy import Policy
from feddag.spec.run import parse_spec
from tests.sites import Hub, patients, three_sites

KEYS = {
    "allow-where": {"where": ["age > 50"]},
    "allow-derive": {"derive": {"load": "dose * age"}},
    "allow-recode": {"at": {"b": {"columns": {"dose": {"factor": 1.1}}}}},
}


def described(hub, **keys):
    return hub.discover(analysis="describe", **keys)


def test_each_site_applies_its_own_keys_also_after_a_restart(tmp_path):
    frames = {name: patients(120, seed) for seed, name in enumerate("ab")}
    export = frames["b"].assign(dose=frames["b"].dose * 1000).rename(columns={"dose": "mg"})
    hub = Hub(tmp_path, frames | {"b": export})
    for site in hub.sites.values():
        site.set_policy(allow_exact=True)
        site.tamper = lambda reply, site=site: site.restart() or reply
    keys = {"where": ["age > 50"], "by": "ward", "exact": True}
    at = {"B": {"columns": {"dose": {"from": "mg", "factor": 0.001}}}}
    expected = feddag.describe(list(frames.values()), **keys).table
    found = described(hub, at=at, **keys).table
    assert [(row.variable, row.count) for row in found] == [(r.variable, r.count) for r in expected]
    assert [row.mean or 0 for row in found] == pytest.approx([row.mean or 0 for row in expected])
    with pytest.raises(InputError, match="`at` names 'c'"):
        described(hub, at={"c": {}})


@pytest.mark.parametrize("rule", KEYS)
def test_a_policy_refuses_each_and_one_that_lists_strategies_refuses_all(tmp_path, rule):
    hub = three_sites(tmp_path)
    for policy in ({rule: False}, {"strategies": ["search"]}):
        hub.sites["b"].set_policy(**policy)
        with pytest.raises(RunError, match=f"'b' refused under rule '{rule}'.*'min-sites' to 2"):
            hub.begin(**KEYS[rule])
    hub.sites["b"].set_policy(strategies=["search"], **{rule: True})
    assert len(hub.begin(**KEYS[rule]).describe()) == 3


def test_nothing_reaches_a_column_that_the_policy_keeps_back(tmp_path):
    hub = three_sites(tmp_path)
    hub.sites["a"].set_policy(exclude=["dose"])
    for keys in ({"where": ["dose > 5"]}, {"at": {"a": {"columns": {"x": {"from": "dose"}}}}}):
        with pytest.raises(RunError, match="'a' refused under rule 'cohort-columns'"):
            described(hub, **keys)
    for keys in ({"derive": {"x": "dose + 0"}}, {"columns": {"x": {"from": "dose"}}}):
        assert {c.name: c.sites for c in described(hub, **keys).columns}["x"] == ("b", "c")
    assert not any(b"dose" in reply for reply in hub.sites["a"].sent)


def test_the_policys_subject_column_cannot_be_swapped_for_another(tmp_path):
    frame = patients(120, 0).assign(patient=lambda f: f.index // 2, line=lambda f: f.index)
    hub = Hub(tmp_path, dict.fromkeys("ab", frame))
    hub.sites["a"].set_policy(subject_column="patient")
    with pytest.raises(RunError, match="'subject-column'"):
        hub.begin(subject_column="patient", columns={"patient": {"from": "line"}})
    sites = hub.begin(subject_column="who", columns={"who": {"from": "patient"}}).describe()
    assert sites[0].subjects == 60


def test_min_rows_holds_for_the_eligible(tmp_path):
    hub = three_sites(tmp_path)
    hub.sites["a"].set_policy(min_rows=100)
    with pytest.raises(RunError, match="'a' refused under rule 'min-rows'"):
        hub.begin(where=["age > 55"])


def test_many_definitions_wait_for_approval_but_not_one_that_has_run(tmp_path):
    hub = three_sites(tmp_path)
    hub.sites["a"].set_policy(max_definitions=2)
    for where in ("age > 40", "age > 41", "AGE>40.0"):
        hub.begin(where=[where], columns={"age": {"label": where}})
    with pytest.raises(RunError, match="'max-definitions'"):
        hub.begin(where=["age > 42"])
    memory = Memory(folder := hub.sites["a"].folder, AuditLog(folder))
    (change,) = memory.waiting()
    assert "has another, by 'where'." in change.text
    memory.approve([change.id])
    hub.begin(where=["age > 42"])


def test_an_exact_run_with_another_condition_waits(tmp_path):
    hub = three_sites(tmp_path)
    for site in hub.sites.values():
        site.set_policy(allow_exact=True)
    hub.begin(exact=True)
    with pytest.raises(RunError, match="'reading-changed'"):
        hub.begin(exact=True, where=["age < 80"])


def test_a_rehearsal_names_min_sites_and_goes_on_with_it():
    frames, keys = [patients(rows, rows) for rows in (100, 101, 15)], {"analysis": "describe"}
    with pytest.raises(InputError, match=r"'site-3' refused .*'min-rows'.*'min-sites' to 2"):
        run_locally(frames, parse_spec(keys), RunLog(), Policy())
    result = run_locally(frames, parse_spec(keys | {"min-sites": 2}), RunLog(), Policy())
    assert result.summary.notices[0].startswith("The run began without one site: 'site-3'")
