import json
import shutil

import pandas as pd
import pytest

from feddag.errors import RunError
from feddag.site.audit import AuditLog
from feddag.site.holdings import SiteFiles
from feddag.site.ledger import Ledger
from tests.analyses.discover.private.test_private_runs import COLUMNS
from tests.released.stores import RELEASE, known_then, recorded
from tests.sites import audit_entries, three_sites

THEN = recorded("sites/answers.json")


@pytest.fixture
def hub(tmp_path):
    hub = three_sites(tmp_path)
    for name, site in hub.sites.items():
        shutil.rmtree(site.folder)
        shutil.copytree(RELEASE / "sites" / name, site.folder)
        site.frame = pd.read_csv(site.file)
        site.restart()
    return hub


def test_every_item_is_read(hub, command):
    for name, site in hub.sites.items():
        then, here = THEN[name], ("--site-dir", site.folder)
        assert command("site", "key", *here)[1].strip() == then["key"]
        assert command("site", "approve", "--list", *here)[1] == then["waiting"]
        assert Ledger(site.folder).spent(1e-6) == pytest.approx(then["epsilon"], rel=1e-9)
        lines = (RELEASE / "sites" / name / "audit.jsonl").read_text().splitlines()
        stored = list(map(json.loads, lines))
        read = [entry.model_dump(mode="json") for entry in audit_entries(site.folder)]
        assert known_then(read, stored) == stored
        assert AuditLog(site.folder).verify() == len(stored)


def test_the_same_partners_and_tables_run_again_unasked_and_extend_the_log(hub):
    before = [AuditLog(site.folder).verify() for site in hub.sites.values()]
    pairs = {frozenset(edge[:2]) for edge in hub.discover().edges}
    assert pairs == {frozenset(("pressure", other)) for other in ("age", "dose", "strain")}
    for site, entries in zip(hub.sites.values(), before, strict=True):
        assert AuditLog(site.folder).verify() > entries


def test_a_change_that_was_waiting_can_be_approved(hub, command):
    command("site", "approve", "--site-dir", hub.sites["a"].folder)
    with pytest.raises(RunError, match=r"^site 'b' refused under rule 'partners-changed'"):
        hub.study(sites=["a", "b"])
    command("site", "approve", "--site-dir", hub.sites["b"].folder)
    assert hub.study(sites=["a", "b"]).consortium.rows == 239


def test_a_table_is_compared_with_those_released_before(hub):
    hub.sites["c"].write(hub.sites["c"].frame[1:])
    with pytest.raises(RunError, match="site 'c' refused under rule 'rows-changed'"):
        hub.study()


def test_a_new_unit_does_not_hide_a_change_from_those_released_before(hub):
    hub.sites["c"].write(hub.sites["c"].frame[1:].eval("dose = dose * 1000"))
    with pytest.raises(RunError, match=r"^site 'c' refused under rule 'rows-changed'"):
        hub.study()


def test_an_approval_of_that_release_still_holds(hub):
    folder = hub.sites["b"].folder
    digest = SiteFiles(hub.sites["b"].file, None).current().print.digest
    (folder / "memory" / "tables" / f"{digest}.npz").unlink()  # approved, and not yet run
    assert hub.study().consortium.rows == 359


def test_a_new_waiting_change_joins_the_old_one(hub, command):
    hub.sites["a"].write(hub.sites["a"].frame[1:])
    with pytest.raises(RunError, match="'rows-changed'"):
        hub.study()
    listed = command("site", "approve", "--list", "--site-dir", hub.sites["a"].folder)[1]
    assert listed.startswith(THEN["a"]["waiting"]) and "by 1 row " in listed


def test_its_runs_count_as_exact_but_its_policies_allow_no_more_of_them(hub):
    with pytest.raises(RunError, match=r"'a' .*'allow-exact'.* 'b' .* 'c' "):
        hub.study(exact=True)
    for site in hub.sites.values():
        site.set_policy(allow_exact=True)
    keys = {"columns": {"pressure": {"missing": [float(hub.sites["a"].frame["pressure"][3])]}}}
    with pytest.raises(RunError, match="site 'a' refused under rule 'reading-changed'"):
        hub.study(exact=True, **keys)
    assert hub.study(**keys).consortium.rows == hub.study(exact=True).consortium.rows == 359


def test_a_raised_floor_of_changed_rows_keeps_its_meaning(hub):
    site = hub.sites["c"]
    site.write(site.frame[30:])
    site.set_policy(**{"min-changed-rows": 31})
    with pytest.raises(RunError, match=r"^site 'c' refused under rule 'rows-changed'"):
        hub.study()
    site.set_policy()
    assert hub.study().consortium.rows == 329


def test_the_policy_and_the_privacy_that_was_spent_still_bind(hub):
    with pytest.raises(RunError, match="site 'a' refused under rule 'strategies'"):
        hub.study(strategy="AS_FedDAG_linear")
    hub.sites["c"].set_policy(epsilon_budget=1.2)
    with pytest.raises(RunError, match="site 'c' refused under rule 'epsilon-budget'"):
        hub.discover(epsilon=1, columns=COLUMNS)
    hub.discover(epsilon=0.5, columns=COLUMNS)
    assert THEN["c"]["epsilon"] + 0.05 < Ledger(hub.sites["c"].folder).spent(1e-6) <= 1.2
