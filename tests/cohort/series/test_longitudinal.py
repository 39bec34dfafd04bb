import numpy as np
import pandas as pd
import pytest

from feddag import discover
from feddag.errors import InputError, RunError
from tests.sites import Hub

KEYS = {"lags": 1, "subject_column": "patient", "time_column": "day"}
TRUTH = {("dose@-1", "pressure"), ("pressure@-1", "pressure"), ("pressure", "strain")}


def clinic(seed, subjects=40, steps=16):
    """Frail patients are high in all three. Visits are weekly, and the rows are shuffled."""
    rng = np.random.default_rng(seed)
    dose, pressure, strain = rng.normal(size=(3, subjects, steps + 20))
    for step in range(1, steps + 20):
        pressure[:, step] += 0.5 * pressure[:, step - 1] - 0.8 * dose[:, step - 1]
    frailty = 3 * rng.normal(size=(subjects, 1))
    columns = {"dose": dose, "pressure": pressure, "strain": strain + 0.7 * pressure}
    days = pd.date_range("2024-01-01", periods=steps, freq="7D").strftime("%Y-%m-%d")
    frame = pd.DataFrame({name: (x[:, 20:] + frailty).ravel() for name, x in columns.items()})
    frame["patient"] = np.repeat([f"MRN{seed}-{n}" for n in range(subjects)], steps)
    return frame.assign(day=np.tile(days, subjects)).sample(frac=1, random_state=seed)


def clinics(**sizes):
    return [clinic(seed, **sizes) for seed in range(3)]


def pairs(result):
    return {edge[:2] for edge in result.edges}


@pytest.fixture
def hub(tmp_path):
    return Hub(tmp_path, dict(zip("abc", clinics(), strict=True)))


@pytest.mark.parametrize(
    "strategy", ["search", pytest.param("AS_FedDAG_linear", marks=pytest.mark.slow)]
)
def test_lagged_and_same_time_edges_are_found_behind_baselines(strategy):
    result = discover(clinics(), strategy=strategy, **KEYS)
    assert result.variables == ["dose", "pressure", "strain", "dose@-1", "pressure@-1", "strain@-1"]
    assert pairs(result) == TRUTH
    assert all(edge.oriented for edge in result.edges)


def test_kept_baselines_confound_and_the_result_says_so():
    result = discover(clinics(), baselines="keep", **KEYS)
    assert pairs(result) - TRUTH
    assert not any("@" in effect for _, effect in pairs(result))
    assert any("not removed" in text for text in result.summary.assumptions)


def test_baselines_alone_give_no_edges():
    keys = {"num_nodes": 8, "num_clients": 4, "graph_degree": 0, "lag_degree": 0, "lags": 2}
    assert not discover(baseline_scale=2, graph_seed=1000, data_seed=1000, **keys).edges


def test_habits_in_yes_no_columns_are_baselines_too():
    rng, frames = np.random.default_rng(5), clinics()
    for frame in frames:
        habit = frame.groupby("patient").dose.transform("mean") > 0
        for name in ("smokes", "drinks"):
            frame[name] = np.where(rng.random(len(frame)) < 0.15 + 0.7 * habit, "yes", "no")
    assert pairs(discover(frames, **KEYS)) == TRUTH


def test_a_lab_with_many_gaps_is_not_said_to_stand_still():
    frames = clinics()
    for frame in frames:
        visit = frame.sort_values("day").groupby("patient").cumcount()
        frame["lab"] = frame.dose.where(visit % 3 == 0) + np.sin(frame.index)
    notices = " ".join(discover(frames, **KEYS).summary.notices)
    assert "'lab' are too seldom recorded" in notices and "do not change" not in notices


def test_fixed_and_steadily_rising_columns_have_no_lags():
    frames = clinics()
    for frame in frames:
        number = frame.groupby("patient").ngroup()
        frame["sex"] = np.where(number % 2, "f", "m")
        frame["age"] = 40 + number / 3 + pd.to_datetime(frame.day).dt.day_of_year / 365
    result = discover(frames, **KEYS)
    assert pairs(result) == TRUTH
    assert any("'sex' do not change" in notice for notice in result.summary.notices)


def test_declarations_hold_at_every_lag_and_a_wild_value_stays_in_its_row():
    frames = clinics()
    frames[0].iloc[:40, 0] = -9
    frames[1].iloc[0, 1] = 99999
    assert pairs(discover(frames, columns={"Dose": {"missing": [-9]}}, **KEYS)) == TRUTH


def test_knowledge_names_lags_and_nothing_may_end_in_the_past():
    result = discover(clinics(), forbidden=[["dose@-1", "pressure"]], **KEYS)
    assert ("dose@-1", "pressure") not in pairs(result)
    with pytest.raises(InputError, match="ends in the past"):
        discover(clinics(), required=[["dose", "pressure@-1"]], **KEYS)


def test_two_visits_are_too_few_for_baselines():
    result = discover(clinics(subjects=200, steps=2), **KEYS)
    assert ("pressure@-1", "pressure") in pairs(result)
    assert any("1.0 usable rows" in notice for notice in result.summary.notices)


def test_sites_must_agree_on_the_step():
    frames = clinics()
    frames[0] = frames[0][frames[0].day.isin(sorted(set(frames[0].day))[::2])]
    with pytest.raises(InputError, match="set 'time-step'"):
        discover(frames, **KEYS)


def test_many_rows_of_a_few_subjects_are_refused():
    with pytest.raises(InputError, match="has 4 subjects"):
        discover(clinics(subjects=4, steps=100), **KEYS)


def test_nodes_agree_with_one_process_and_name_no_subject(hub):
    for site in hub.sites.values():
        rare = site.frame.patient.str.endswith(("-1", "-2"))
        common = np.where(site.frame.dose.round(3) * 1000 % 2 < 1, "east", "west")
        site.write(site.frame.assign(ward=np.where(rare, "leprosy", common)))
        site.set_policy(**{"subject-column": "patient", "allow-exact": True})
        site.tamper = lambda reply, site=site: site.restart() or reply
    result = hub.discover(exact=True, **KEYS)
    local = discover([site.file for site in hub.sites.values()], exact=True, **KEYS)
    assert result.edges
    assert np.array_equal(result.weights, local.weights)
    sent = b"".join(reply for site in hub.sites.values() for reply in site.sent)
    assert b"east" in sent
    assert not any(word in sent for word in (b"MRN", b"2024-", b"leprosy"))


def test_the_policy_counts_subjects(hub):
    site = hub.sites["a"]
    site.set_policy(**{"subject-column": "patient", "min-rows": 41})
    with pytest.raises(RunError, match="subject-column"):
        hub.study(exclude=["patient", "day"])
    with pytest.raises(RunError, match="min-rows"):
        hub.study(**KEYS)
    site.set_policy()
    hub.study(**KEYS)
    site.write(
        site.frame[~site.frame.patient.str.endswith("-1") & (site.frame.patient != "MRN0-2")]
    )
    with pytest.raises(RunError, match="rows-changed"):
        hub.study(**KEYS)
