import hashlib
import os
import shutil
import time
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest

from feddag.analyses import catalogue
from feddag.analyses.catalogue import QUERIES, SEARCH
from feddag.cohort.preparation import prepare
from feddag.cohort.support_query import Support
from feddag.disclosure.terms import Public
from feddag.errors import RunError
from feddag.federation import wire
from feddag.federation.codec import Field
from feddag.federation.coordinator import Coordinator
from feddag.federation.interface import Query
from feddag.federation.rounds import RunLog
from feddag.site import protocol, runs
from feddag.site.local import LocalLink
from feddag.tables.read import read_table
from tests.sites import audit_entries, patients, three_sites


@pytest.fixture
def hub(tmp_path):
    return three_sites(tmp_path)


class Tally(Query):
    """Counts in the site's private state how often it was answered."""

    phase: ClassVar[str] = "tally"
    fail: bool = False

    def fields(self, consortium):
        return {"count": Field((), 1000)}

    def answer(self, site):
        site.state["count"] = site.state.get("count", np.array(0)) + 1
        if self.fail:
            raise ArithmeticError(f"the row {site.table.data[0].numbers[0]} is odd")
        return {"count": Public(site.state["count"])}


@pytest.fixture(autouse=True)
def tally(monkeypatch):
    monkeypatch.setitem(QUERIES, "Tally", Tally)
    monkeypatch.setattr(catalogue, "SEARCH", replace(SEARCH, queries=SEARCH.queries | {Tally}))


def rule(reply):
    return protocol.unpack(reply, protocol.REPLIES)[0].rule


def test_masked_sums_equal_those_of_one_process(hub):
    for site in hub.sites.values():
        site.set_policy(allow_exact=True)
    layout = hub.study(exact=True).layout
    tables = [read_table(site.file, name) for name, site in hub.sites.items()]
    local = prepare(hub.spec, Coordinator(LocalLink(tables, hub.spec), RunLog()), RunLog())
    assert wire.pack(layout) == wire.pack(local.layout)


def test_the_audit_log_holds_the_size_and_digest_of_all_that_was_sent(hub):
    hub.study()
    site = hub.sites["a"]
    entries = audit_entries(site.folder)
    assert [(e.reply_bytes, e.reply_sha256) for e in entries] == [
        (len(reply), hashlib.sha256(reply).hexdigest()) for reply in site.sent
    ]
    assert [e.query for e in site.releases()] == ["describe", "Support", "Scale, Consensus"]


def test_nothing_is_released_when_the_audit_log_cannot_be_written(hub):
    federation = hub.begin()
    log = hub.sites["b"].folder / "audit.jsonl"
    log.unlink()
    log.mkdir()
    with pytest.raises(RunError, match="site 'b' refused under rule 'storage'"):
        federation.sum(Tally())


def test_a_repeated_query_gets_the_stored_reply_and_state_survives_a_restart(hub):
    federation = hub.begin()
    assert federation.sum(Tally())["count"] == 3
    for site in hub.sites.values():
        site.restart()
        first = site.sent[-1]
        assert site.respond(site.heard[-1]) == first
    assert federation.sum(Tally())["count"] == 6


def test_two_processes_that_take_turns_share_one_state(hub):
    federation, site = hub.begin(), hub.sites["a"]
    federation.sum(Tally())
    first = site.responder
    site.restart()
    federation.sum(Tally())
    site.responder = first
    assert federation.sum(Tally())["count"] == 9


@pytest.mark.parametrize("number", [1, 2, 4])
def test_a_round_is_never_answered_twice_or_out_of_turn(hub, number):
    federation, site = hub.begin(), hub.sites["a"]
    federation.sum(Tally())
    federation.sum(Tally())
    ask = protocol.unpack(site.heard[-1], protocol.REQUESTS)[0].model_copy(
        update={"number": number}
    )
    assert rule(site.respond(protocol.pack(ask, wire.pack(Support(variables=()))))) == "order"


def test_an_exception_leaves_as_a_code_and_spoils_no_state(hub, caplog):
    federation, site = hub.begin(), hub.sites["a"]
    federation.sum(Tally())
    with pytest.raises(RunError, match="site 'a' refused under rule 'internal'"):
        federation.sum(Tally(fail=True))
    cell = str(site.frame["age"][0])
    assert cell in caplog.text
    assert cell.encode() not in b"".join(site.sent)
    resumed = hub.begin(resume=hub.store.key)
    assert [resumed.sum(Tally())["count"] for _ in range(2)] == [3, 6]


def test_text_among_numbers_is_refused_before_any_site_releases(hub, caplog):
    site = hub.sites["c"]
    site.write(site.frame.astype({"dose": object}).replace({site.frame["dose"][7]: "Mrs Quill"}))
    with pytest.raises(RunError, match=r"site 'c' refused under rule 'values'.*missing") as failure:
        hub.begin()
    assert "Quill" in caplog.text
    assert "Quill" not in str(failure.value)
    assert not any(site.releases() for site in hub.sites.values())


@pytest.mark.parametrize(
    ("disturb", "expected"),
    [
        (lambda site: site.write(patients(120, 99)), "table-changed"),
        (lambda site: site.write(site.frame[::-1]), "table-changed"),
        (lambda site: site.file.unlink(), "table"),
        (lambda site: site.set_policy(paused=True), "paused"),
        (lambda site: site.set_policy(min_count=9), "policy-changed"),
        (lambda site: site.set_policy(min_cuont=9), "policy"),
        (lambda site: site.policy_file.unlink(), "policy"),
        (lambda site: shutil.rmtree(site.folder / "runs"), "unknown-run"),
        (lambda site: ((site.folder / "secret").unlink(), site.restart()), "unknown-run"),
    ],
)
def test_a_change_during_a_run_stops_it(hub, disturb, expected):
    federation = hub.begin()
    federation.sum(Tally())
    disturb(hub.sites["b"])
    with pytest.raises(RunError, match=f"site 'b' refused under rule '{expected}'"):
        federation.sum(Tally())


def test_saving_the_same_rows_again_does_not_stop_a_run(hub):
    federation, site = hub.begin(), hub.sites["b"]
    site.write(site.frame)
    assert federation.sum(Tally())["count"] == 3


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (b"", "protocol"),
        (b"feddag 9999.0\n{}\n", "version"),
        (f"feddag {protocol.VERSION}\n{'[' * 100_000}\n".encode(), "protocol"),
        (protocol.pack(protocol.Offer(run="1", spec={"no-such-key": 1})), "protocol"),
    ],
    ids=["empty", "version", "nested", "key"],
)
def test_a_malformed_request_is_refused(hub, payload, expected):
    assert rule(hub.sites["a"].respond(payload)) == expected


def test_only_installed_queries_are_answered(hub, monkeypatch):
    federation = hub.begin()
    monkeypatch.delitem(QUERIES, "Tally")
    with pytest.raises(RunError, match="'protocol'"):
        federation.sum(Tally())


def test_state_is_deleted_after_success_and_kept_for_a_while_after_failure(hub):
    site = hub.sites["a"]
    for run, resumable in (("1", False), ("2", True)):
        hub.begin().sum(Tally())
        site.respond(protocol.pack(protocol.Close(run=run, resumable=resumable)))
    [kept] = site.folder.glob("runs/*")
    assert hub.begin(resume="2").sum(Tally())["count"] == 3
    site.responder.tidy()
    assert kept.exists()
    long_ago = time.time() - (runs.KEEP_DAYS + 1) * 24 * 3600
    os.utime(kept, (long_ago, long_ago))
    site.responder.tidy()
    assert not kept.exists()


def test_a_site_keeps_its_files_to_its_owner(hub):
    hub.study()
    site = hub.sites["a"]
    written = set(site.folder.rglob("*")) - {site.file, site.policy_file}
    assert [p for p in written if p.is_file() and p.stat().st_mode & 0o077] == []
