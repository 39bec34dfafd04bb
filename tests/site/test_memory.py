from contextlib import nullcontext
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from feddag.cli.main import app
from feddag.errors import InputError, RunError
from feddag.site.memory import Remembered
from tests.sites import Hub, Site, audit_entries, patients, three_sites


@pytest.fixture
def hub(tmp_path):
    hub = three_sites(tmp_path)
    hub.study()
    return hub


def approve(site, *arguments):
    command = ["site", "approve", "--site-dir", str(site.folder), *arguments]
    return CliRunner().invoke(app, command, catch_exceptions=False).output


def allow_exact(hub):
    for site in hub.sites.values():
        site.set_policy(allow_exact=True)


def more(frame, rows):
    return pd.concat([frame, patients(rows, 50)], ignore_index=True)


def test_a_run_without_one_partner_waits_for_every_remaining_site(hub):
    a, b, _ = hub.sites.values()
    released = len(a.releases())
    with pytest.raises(RunError, match=r"'a' .*'partners-changed'.* 'b' .*'partners-changed'"):
        hub.study(sites=["a", "b"])
    assert "without 'c'" in approve(a)
    with pytest.raises(RunError, match=r"^site 'b' refused"):
        hub.study(sites=["a", "b"])
    assert len(a.releases()) == released
    approve(b, "--list")
    with pytest.raises(RunError, match=r"^site 'b' refused"):
        hub.study(sites=["a", "b"])
    approve(b)
    assert hub.study(sites=["a", "b"]).consortium.rows == 240
    assert hub.study().consortium.rows == 360
    assert [e.rule for e in audit_entries(b.folder) if e.event == "approval"] == [
        "partners-changed"
    ]


def test_partners_are_known_by_key_and_not_by_name(hub, tmp_path):
    hub.sites["z"] = hub.sites.pop("c")
    assert hub.study().consortium.sites == ("a", "b", "z")
    hub.sites["z"] = Site(tmp_path / "stranger", patients(120, 9))
    with pytest.raises(RunError, match="'partners-changed'"):
        hub.study()


CLOSE = {
    "one more": lambda f: more(f, 1),
    "19 more": lambda f: more(f, 19),
    "one fewer": lambda f: f[1:],
    "one cell": lambda f: f.assign(age=np.r_[33.0, f["age"][1:]]),
    "one replaced": lambda f: more(f[1:], 1),
    "one more, new column": lambda f: more(f, 1).assign(extra=np.sqrt(np.arange(121))),
    "one replaced, new unit": lambda f: more(f[1:], 1).eval("dose = dose * 1000"),
}
FAR = {
    "reordered": lambda f: f.iloc[::-1, ::-1],
    "20 more": lambda f: more(f, 20),
    "other patients": lambda f: patients(120, 77),
    "new column": lambda f: f.assign(extra=np.sqrt(np.arange(120))),
}


@pytest.mark.parametrize("change", CLOSE)
def test_a_table_that_differs_by_a_few_rows_waits_for_approval(hub, change):
    site = hub.sites["b"]
    site.write(CLOSE[change](site.frame))
    site.restart()
    with pytest.raises(RunError, match=r"^site 'b' refused under rule 'rows-changed'"):
        hub.begin()
    approve(site)
    assert hub.begin().describe()[1].rows == len(site.frame)


@pytest.mark.parametrize("change", FAR)
def test_other_changes_need_no_approval(hub, change):
    site = hub.sites["b"]
    site.write(FAR[change](site.frame))
    assert hub.study().consortium.rows == 240 + len(site.frame)


def test_a_table_is_compared_with_every_earlier_one(hub):
    site, first = hub.sites["b"], hub.sites["b"].frame
    site.write(patients(200, 5))
    hub.begin()
    site.write(first[1:])
    with pytest.raises(RunError, match="'rows-changed'"):
        hub.begin()


def test_an_approval_covers_only_the_change_that_was_shown(hub):
    site, first = hub.sites["b"], hub.sites["b"].frame
    site.write(first[1:])
    with pytest.raises(RunError):
        hub.begin()
    shown = approve(site, "--list").split()[0]
    site.write(first[2:])
    with pytest.raises(RunError):
        hub.begin()
    approve(site, shown)
    with pytest.raises(RunError, match="'rows-changed'"):
        hub.begin()
    with pytest.raises(InputError, match="no change"):
        approve(site, shown)


def test_every_waiting_site_is_named_and_approving_its_list_lets_all_runs_go(hub):
    for rows, site in enumerate(hub.sites.values(), start=1):
        site.write(site.frame[rows:])
    runs = [["a", "b", "c"], ["a", "b"], ["a", "c"], ["a", "b"]]
    for sites in runs:
        with pytest.raises(RunError, match=".*".join(f"site '{n}' refused" for n in sites)):
            hub.begin(sites=sites)
    listed = approve(hub.sites["a"], "--list")
    assert len(listed.splitlines()) == 3
    assert all(words in listed for words in ("by 1 row ", "without 'b'", "without 'c'"))
    for site in hub.sites.values():
        approve(site)
    assert [len(hub.begin(sites=sites).describe()) for sites in runs] == [3, 2, 2, 2]


def test_a_hub_cannot_pile_up_waiting_changes(hub, tmp_path, monkeypatch):
    monkeypatch.setattr("feddag.site.memory.MOST_WAITING", 3)
    for number in range(5):
        hub.sites["c"] = Site(tmp_path / f"stranger{number}", patients(120, 9))
        with pytest.raises(RunError, match="'partners-changed'"):
            hub.begin()
    listed = approve(hub.sites["a"], "--list").splitlines()
    assert [line.split(":")[0][-5:] for line in listed] == ["run 4", "run 5", "run 6"]


def test_columns_codes_and_knowledge_change_unasked_on_the_heart_data(tmp_path, shared_data):
    files = sorted((shared_data / "heart-disease").glob("*.csv"))
    hub = Hub(tmp_path, {file.stem: pd.read_csv(file) for file in files})
    runs = [
        {},
        *({"exclude": [name]} for name in hub.sites["va"].frame),
        {"columns": {"chol": {"missing": [0]}, "trestbps": {"missing": [0]}}},
        {"tiers": [["age", "sex"], ["target"]]},
    ]
    assert {hub.study(**keys).consortium.rows for keys in runs} == {920}


def test_24_refreshes_and_24_changes_of_exclude_in_a_day_need_no_approval(tmp_path):
    table = patients(900, 0).join(patients(900, 1).add_suffix("2"))
    hub = Hub(tmp_path, {"a": table[:120], "b": patients(120, 2)})
    for month in range(25):
        hub.sites["a"].write(table[30 * month : 30 * month + 120])
        hub.begin().describe()
        left_out = [name for bit, name in enumerate(table) if month + 1 >> bit & 1]
        hub.begin(exclude=left_out).describe()
    assert approve(hub.sites["a"]) == "Nothing is waiting for approval.\n"
    assert len(hub.sites["a"].releases()) == 50


def test_too_many_variants_wait_and_an_approval_grants_as_many_again(hub):
    site = hub.sites["b"]
    site.set_policy(max_variants=3)

    def run(code, **keys):
        return hub.begin(columns={"age": {"missing": [code, 999]}}, **keys).describe()

    run(1)
    run(2, exclude=["dose", "ward"])
    for code in (3, 4):
        with pytest.raises(RunError, match=r"^site 'b' refused under rule 'max-variants'"):
            run(code)
    run(1, seed=5, strategy="GS_FedDAG", forbidden=[["age", "dose"]])
    hub.begin(columns={"Age": {"missing": [999, 2]}}, exclude=["Ward", "dose"]).describe()
    (listed,) = approve(site, "--list").splitlines()
    assert "3 variants" in listed and "'columns.age.missing', 'exclude'" in listed
    approve(site)
    for code in (3, 4, 5):
        run(code)
    site.write(more(site.frame, 30))
    with pytest.raises(RunError, match="'max-variants'"):
        run(5)
    assert "changes the table again" in approve(site, "--list")


@pytest.mark.parametrize(("days", "waits"), [(29, True), (31, False)])
def test_a_variant_counts_for_30_days(hub, days, waits):
    site = hub.sites["b"]
    site.set_policy(max_variants=1)
    path = site.folder / "memory" / "memory.json"
    state = Remembered.load(path)
    state.counted = [time - timedelta(days=days) for time in state.counted]
    state.save(path)
    with pytest.raises(RunError, match="'max-variants'") if waits else nullcontext():
        assert len(hub.begin(exclude=["dose"]).describe()) == 3


def test_a_missing_code_waits_only_between_exact_runs(hub):
    allow_exact(hub)
    keys = {"columns": {"pressure": {"missing": [float(hub.sites["a"].frame["pressure"][3])]}}}
    hub.study(**keys)
    hub.study(exact=True)
    hub.study(exact=True, exclude=["dose"], seed=1)
    with pytest.raises(RunError, match=r"'a' .*'reading-changed'.* 'b' .* 'c' "):
        hub.begin(exact=True, **keys)
    for site in hub.sites.values():
        assert "'columns.pressure.missing'" in approve(site)
    assert hub.study(exact=True, **keys).consortium.rows == 360


def test_a_change_that_was_approved_with_noise_waits_again_without(hub):
    allow_exact(hub)
    hub.begin(exact=True).describe()
    site = hub.sites["b"]
    site.write(site.frame[1:])
    for exact in (False, True):
        with pytest.raises(RunError, match=r"^site 'b' refused under rule 'rows-changed'"):
            hub.begin(exact=exact).describe()
        assert ("the run is exact" in approve(site)) == exact
        assert hub.begin(exact=exact).describe()[1].rows == 119


def test_one_new_value_among_many_new_rows_waits_only_between_exact_runs(tmp_path):
    hub = three_sites(tmp_path)
    allow_exact(hub)
    site = hub.sites["b"]
    troponin = np.where(np.arange(145) <= 120, np.sqrt(np.arange(145)), np.nan)
    table = more(site.frame, 25).assign(troponin=troponin)
    site.write(table[:120])
    hub.begin(exact=True).describe()
    site.write(table)
    assert hub.begin().describe()[1].rows == 145
    with pytest.raises(RunError, match=r"^site 'b' refused under rule 'rows-changed'"):
        hub.begin(exact=True).describe()
    assert "Column 'troponin' differs by 1 row " in approve(site)


def test_a_policy_can_approve_by_itself_and_the_log_says_so(hub):
    for site in hub.sites.values():
        site.set_policy(approve_changes=True)
    site = hub.sites["a"]
    site.write(more(site.frame, 1))
    assert hub.study(sites=["a", "b"]).consortium.rows == 241
    notes = [e.note for e in audit_entries(site.folder) if e.event == "approval"]
    assert [note.startswith("By the policy") for note in notes] == [True, True]


@pytest.mark.parametrize(
    "keys",
    [
        {"analysis": "check"},
        {"no_causes": ["ward"]},
        {"randomised": ["dose"]},
        {"required": [["dose", "age"]]},
    ],
)
def test_each_key_that_can_choose_an_effects_columns_makes_a_variant(hub, keys):
    asked = {"analysis": "effect", "exposure": "dose", "outcome": "pressure"}
    asked["dag"] = "pag { ward; age -> pressure <- dose }"
    hub.sites["b"].set_policy(max_variants=2)
    hub.begin(**asked).describe()
    with pytest.raises(RunError, match="'max-variants'"):
        hub.begin(**asked | keys).describe()
    (name,) = keys
    assert f"changes '{name.replace('_', '-')}' again" in approve(hub.sites["b"], "--list")


def test_a_column_that_joins_include_by_its_role_makes_a_variant(hub):
    asked = {"analysis": "describe", "include": ["age"]}
    hub.sites["b"].set_policy(max_variants=2)
    hub.begin(**asked).describe()
    hub.begin(**asked, exposure="age").describe()
    with pytest.raises(RunError, match="'max-variants'"):
        hub.begin(**asked, exposure="dose").describe()
