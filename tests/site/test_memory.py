import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from feddag.cli.main import app
from feddag.errors import InputError, RunError
from tests.sites import Site, audit_entries, patients, three_sites


@pytest.fixture
def hub(tmp_path):
    hub = three_sites(tmp_path)
    hub.study()
    return hub


def approve(site, *arguments):
    command = ["site", "approve", "--site-dir", str(site.folder), *arguments]
    return CliRunner().invoke(app, command, catch_exceptions=False).output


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
    with pytest.raises(InputError, match="no change"):
        approve(site, shown)


def test_a_missing_code_that_singles_out_a_patient_waits_for_approval(hub):
    site = hub.sites["a"]
    keys = {"columns": {"pressure": {"missing": [float(site.frame["pressure"][3])]}}}
    with pytest.raises(RunError, match="site 'a' refused under rule 'reading-changed'"):
        hub.study(**keys)
    assert site.releases()[-1].query == "Support"
    assert "'pressure'" in approve(site)
    hub.study(**keys)
    hub.study()


def test_leaving_a_column_out_waits_only_where_it_changes_a_filled_gap(tmp_path):
    hub = three_sites(tmp_path)
    site = hub.sites["c"]
    site.write(site.frame.assign(strain=np.r_[np.nan, site.frame["strain"][1:]]))
    hub.study()
    hub.study(exclude=["strain"])
    with pytest.raises(RunError, match="site 'c' refused under rule 'reading-changed'"):
        hub.study(exclude=["pressure"])


def test_reading_a_rare_code_as_a_number_waits_for_approval(tmp_path):
    hub = three_sites(tmp_path)
    for name, site in hub.sites.items():
        site.write(site.frame.assign(grade=np.r_[7 if name == "b" else 1, np.arange(119) % 3 + 1]))
    hub.study(columns={"grade": {"kind": "categorical"}})
    with pytest.raises(RunError, match="site 'b' refused under rule 'reading-changed'"):
        hub.study(columns={"grade": {"kind": "continuous"}})


def test_a_policy_can_approve_by_itself_and_the_log_says_so(hub):
    for site in hub.sites.values():
        site.set_policy(approve_changes=True)
    site = hub.sites["a"]
    site.write(more(site.frame, 1))
    assert hub.study(sites=["a", "b"]).consortium.rows == 241
    notes = [e.note for e in audit_entries(site.folder) if e.event == "approval"]
    assert [note.startswith("By the policy") for note in notes] == [True, True]
