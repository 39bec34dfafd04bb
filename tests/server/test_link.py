import pytest

from feddag.errors import InputError, RunError
from feddag.server.store import FolderStore
from feddag.site import protocol
from tests.sites import Hub, patients, three_sites


@pytest.fixture
def hub(tmp_path):
    return three_sites(tmp_path)


def test_sites_come_in_the_order_of_their_names(tmp_path):
    hub = Hub(tmp_path, {f"site-{n}": patients(30, n) for n in (10, 2, 1)})
    assert [site.name for site in hub.begin().describe()] == ["site-1", "site-2", "site-10"]


def test_an_absent_site_fails_the_run_by_name_before_any_release(hub):
    hub.sites["b"].online = False
    with pytest.raises(RunError, match=r"^site 'b' was offline"):
        hub.begin()
    assert not hub.sites["a"].releases()


@pytest.mark.parametrize("paused", [False, True])
def test_min_sites_begins_without_a_site_and_says_so(hub, paused):
    hub.sites["b"].online = paused
    hub.sites["b"].set_policy(paused=paused)
    with pytest.raises(RunError, match="site 'b'"):
        hub.begin(min_sites=3)
    assert hub.study(min_sites=2).consortium.sites == ("a", "c")
    assert "began without one site: 'b'" in hub.log.notices[0]


def test_the_store_hears_who_awaits_approval_and_who_no_longer_does(hub, monkeypatch):
    heard = []
    monkeypatch.setattr(FolderStore, "approvals", lambda _, *said: heard.append(said))
    hub.study()
    with pytest.raises(RunError):
        hub.study(sites=["a", "b"])
    hub.begin(sites=["a", "b"], epsilon=5).describe()
    hub.sites["a"].set_policy(approve_changes=True)
    with pytest.raises(RunError):
        hub.study(sites=["a", "b"])
    rule = "partners-changed"
    assert heard == [
        ({0: None, 1: None, 2: None}, None),
        ({0: rule, 1: rule}, None),
        ({0: None, 1: None}, "epsilon-spent"),
        ({0: None, 1: rule}, None),
    ]


def test_min_sites_never_loses_a_site_later_and_a_resume_takes_no_new_one(hub):
    a, b, c = hub.sites.values()
    c.online = False
    hub.begin(min_sites=2)
    b.online, c.online = False, True
    with pytest.raises(RunError, match="site 'b' was offline"):
        hub.study(resume="1", min_sites=2)
    b.online = True
    assert hub.study(resume="1", min_sites=2).consortium.sites == ("a", "b")
    assert "'c'" in hub.log.notices[0]
    assert [entry.query for entry in a.releases()] == ["describe", "Support", "Scale, Consensus"]


def test_a_resume_finds_sites_that_were_registered_anew(hub):
    hub.begin()
    hub.sites = {"newcomer": None, **hub.sites}
    assert hub.study(resume="1").consortium.sites == ("a", "b", "c")


def test_a_resume_without_a_revoked_site_fails_at_once(hub):
    hub.begin()
    del hub.sites["c"]
    with pytest.raises(RunError, match=r"^site 'c' was revoked"):
        hub.begin(resume="1")


def test_a_resume_with_other_keys_is_refused(hub):
    hub.begin()
    with pytest.raises(InputError, match="cannot resume"):
        hub.begin(resume="1", seed=5)
    with pytest.raises(InputError, match="no journal of run 7"):
        hub.begin(resume="7")


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"sites": ["a", "d"]}, "no site 'd', only 'a', 'b', 'c'"), ({"min_sites": 4}, "are 3 sites")],
)
def test_sites_that_do_not_exist_are_refused(hub, keys, message):
    with pytest.raises(InputError, match=message):
        hub.begin(**keys)


@pytest.mark.parametrize(
    ("tamper", "message"),
    [
        (lambda reply: reply[:-1] if b'"term"' in reply else reply, r"sent \d+ bytes"),
        (lambda reply: reply.replace(b'"number":1', b'"number":2'), "sent .* for query 2"),
        (lambda reply: reply.replace(b'"rows":120', b'"rows":-1'), "sent a reply of the wrong"),
        (lambda reply: protocol.pack(protocol.Agreed()), "sent a reply of the wrong shape"),
        (lambda reply: b"", "sent a reply of the wrong shape"),
        (lambda reply: b"feddag 99.0\nnew\n", "runs feddag 99.0, and the hub"),
    ],
)
def test_a_bad_reply_fails_with_the_sites_name(hub, tamper, message):
    hub.sites["c"].tamper = tamper
    with pytest.raises(RunError, match=f"site 'c' {message}"):
        hub.study()


def test_two_sites_in_one_state_folder_are_caught(hub):
    hub.sites["b"].responder = hub.sites["a"].responder
    with pytest.raises(RunError, match="'a' and 'b' share one secret"):
        hub.begin()


def test_sites_are_offered_no_path(hub):
    hub.begin(output_dir="/srv/results", true_edges=[["age", "pressure"]], seed=3)
    assert protocol.unpack(hub.sites["a"].heard[0], protocol.REQUESTS)[0].spec == {"seed": 3}
