import pytest

from feddag.cohort.support_query import Support
from feddag.errors import RunError
from feddag.site import protocol
from feddag.site.ledger import Ledger
from feddag.site.runs import RunFolder
from tests.analyses.discover.private.test_private_runs import COLUMNS
from tests.site.test_memory import approve
from tests.sites import three_sites

PRIVATE = {"epsilon": 1, "columns": COLUMNS}


@pytest.fixture
def hub(tmp_path):
    return three_sites(tmp_path)


def spent(site):
    return Ledger(site.folder).spent(1e-6)


def test_a_run_spends_its_epsilon_and_the_budget_outlasts_a_restart(hub):
    site = hub.sites["b"]
    site.set_policy(**{"epsilon-budget": 1.5})
    hub.discover(**PRIVATE)
    assert spent(site) == pytest.approx(1, abs=1e-4)
    hub.discover(**PRIVATE)
    site.restart()
    before = [len(each.releases()) for each in hub.sites.values()]
    with pytest.raises(RunError, match="epsilon-budget"):
        hub.discover(**PRIVATE)
    assert [len(each.releases()) for each in hub.sites.values()] == before
    assert 1.4 < spent(site) <= 1.5


def test_a_budget_of_one_run_allows_that_run_and_its_resumption(hub, monkeypatch):
    for site in hub.sites.values():
        site.set_policy(**{"epsilon-budget": 1})
    store, failing = RunFolder.store, hub.sites["b"]

    def full_disk(folder, answered, *rest):
        if answered.number == 3 and failing.folder in folder.path.parents:
            raise OSError("no space left")
        store(folder, answered, *rest)

    with monkeypatch.context() as patch, pytest.raises(RunError, match="storage"):
        patch.setattr(RunFolder, "store", full_disk)
        hub.discover(**PRIVATE)
    assert 0 < spent(failing) == spent(hub.sites["a"]) < 1
    for site in hub.sites.values():
        site.restart()
    hub.discover(resume=hub.store.key, **PRIVATE)
    assert [spent(site) for site in hub.sites.values()] == pytest.approx([1] * 3, abs=1e-4)


def test_a_run_that_is_begun_anew_under_its_old_name_pays_again(hub, monkeypatch):
    hub.discover(**PRIVATE)
    name = hub.store.key
    for site in hub.sites.values():
        site.respond(protocol.pack(protocol.Close(run=name, resumable=False)))
    monkeypatch.setattr(hub, "folder", hub.folder / "elsewhere")
    monkeypatch.setattr(hub, "_keys", iter([name]))
    hub.discover(**PRIVATE)
    assert hub.store.key == name
    assert spent(hub.sites["a"]) > 1.4


@pytest.mark.parametrize("policy", [{"require-privacy": True}, {"epsilon-budget": 5}])
def test_a_policy_can_require_privacy(hub, policy):
    hub.sites["c"].set_policy(**policy)
    with pytest.raises(RunError, match="require-privacy"):
        hub.study()
    with pytest.raises(RunError, match="'privacy'"):
        hub.begin(**PRIVATE).sum(Support(variables=()))


def test_a_damaged_ledger_is_not_an_empty_one(hub):
    hub.discover(**PRIVATE)
    (hub.sites["a"].folder / "ledger" / "ledger.json").write_text("{}")
    with pytest.raises(RunError, match="'ledger'"):
        hub.discover(**PRIVATE)


def test_a_small_change_waits_only_where_the_noise_would_not_hide_it(hub):
    hub.study()
    hub.sites["a"].write(hub.sites["a"].frame[1:])
    assert hub.discover(**PRIVATE).summary.sites[0].rows == 119
    with pytest.raises(RunError, match="rows-changed"):
        hub.discover(**PRIVATE | {"epsilon": 1000})


@pytest.mark.parametrize("policy", [{}, {"require-privacy": True}])
def test_a_large_epsilon_is_no_way_to_exact_totals(hub, policy):
    a, b, c = hub.sites.values()
    a.set_policy(**policy)
    b.set_policy(allow_exact=True)
    c.set_policy(epsilon_budget=1e6)
    keys = PRIVATE | {"epsilon": 1e5}
    with pytest.raises(RunError, match=r"^site 'a' refused under rule 'epsilon-spent'[^']*'eps"):
        hub.discover(**keys)
    assert not any(site.releases() for site in hub.sites.values())
    assert "an epsilon of 100,000" in approve(a)
    assert hub.discover(**keys).edges
    with pytest.raises(RunError, match="'epsilon-spent'"):
        hub.begin(**keys)


def test_repeats_wait_once_their_mean_would_have_too_little_noise(hub):
    keys = PRIVATE | {"epsilon": 20}
    for _ in range(2):
        hub.discover(**keys)
        with pytest.raises(RunError, match=r"'a' .*'epsilon-spent'.* 'b' .* 'c' "):
            hub.begin(**keys)
        assert len(hub.begin().describe()) == 3
        for site in hub.sites.values():
            approve(site)
