import json
import re
import tomllib

import numpy as np
import pytest
from typer.testing import CliRunner

from feddag.analyses.discover.feddag.queries import Covariances
from feddag.cli.main import app
from feddag.cohort.preparation import prepare
from feddag.cohort.scale_query import Scale
from feddag.errors import InputError, RunError
from feddag.federation.masking import fingerprint, public_key
from feddag.result import Result
from feddag.site.keys import SiteSecret
from feddag.site.policy import TEMPLATE, Policy, read_policy
from tests.sites import three_sites


@pytest.fixture
def hub(tmp_path):
    return three_sites(tmp_path)


def rehearse(hub, *settings):
    """Run `feddag discover` with the policy of site b."""
    files = [str(site.file) for site in hub.sites.values()]
    options = ["--policy", str(hub.sites["b"].policy_file), "--output-dir", str(hub.folder / "r")]
    sets = [word for setting in settings for word in ("--set", setting)]
    CliRunner().invoke(app, ["discover", *files, *options, *sets], catch_exceptions=False)
    return Result.load(hub.folder / "r")


@pytest.mark.parametrize(
    ("policy", "keys", "rule"),
    [
        ({"paused": True}, {}, "paused"),
        ({"strategies": ["GS_FedDAG"]}, {}, "strategies"),
        ({"min_rows": 121}, {}, "min-rows"),
        ({"min_partners": 4}, {}, "min-partners"),
        ({"columns": ["height"]}, {}, "columns"),
        ({"exclude": ["agee"]}, {}, "policy"),
        ({}, {"secure_aggregation": False}, "allow-unmasked"),
        ({}, {"exact": True}, "allow-exact"),
        ({}, {"strategy": "GS_FedDAG", "fraction_train": 0.5}, "allow-fraction-train"),
    ],
)
def test_a_node_and_a_rehearsal_refuse_alike_before_any_release(hub, policy, keys, rule):
    hub.sites["b"].set_policy(**policy)
    with pytest.raises(RunError, match=f"site 'b' refused under rule '{rule}'"):
        hub.begin(**keys)
    assert not any(site.releases() for site in hub.sites.values())
    with pytest.raises(InputError, match=f"refused under rule '{rule}'"):
        rehearse(hub, *(f"{name}={json.dumps(value)}" for name, value in keys.items()))


def test_an_exact_run_needs_the_consent_of_every_site_for_as_long_as_it_lasts(hub):
    hub.sites["b"].set_policy(allow_exact=True)
    with pytest.raises(RunError, match=r"^site 'a' .*without noise.* site 'c' .*'allow-exact'"):
        hub.begin(exact=True)
    for site in hub.sites.values():
        site.set_policy(allow_exact=True)
    assert hub.discover(exact=True).edges == rehearse(hub, "exact=true").edges != []

    federation = hub.begin(exact=True)
    for name in "ac":
        hub.sites[name].set_policy()
    with pytest.raises(RunError, match=r"^site 'a' .*'allow-exact'.* site 'c' .*'allow-exact'"):
        prepare(hub.spec, federation, hub.log)


def test_the_defaults_refuse_19_rows_and_a_run_alone(hub):
    with pytest.raises(RunError, match="'min-partners'"):
        hub.begin(sites=["a"])
    site, frame = hub.sites["a"], hub.sites["a"].frame
    site.write(frame[:19])
    with pytest.raises(RunError, match="'min-rows'"):
        hub.begin()
    site.write(frame[:20])
    assert hub.begin().describe()[0].rows == 20


def test_a_column_that_is_kept_back_is_neither_named_nor_summed(hub):
    hub.sites["a"].set_policy(exclude=["Dose"])
    hub.sites["b"].set_policy(columns=["age", "dose", "pressure", "strain"])
    columns = {column.name: column.sites for column in hub.study().columns}
    assert (columns["age"], columns["dose"], columns["ward"]) == (3, 2, 2)
    assert b"dose" not in b"".join(hub.sites["a"].sent)


def test_the_strictest_floor_holds_for_the_whole_run(hub):
    hub.sites["b"].set_policy(min_count=30, rows_per_column=10)
    floors = hub.study().consortium.floors
    assert (floors.min_count, floors.rows_per_column) == (30, 10)


def test_a_search_cannot_carry_a_query_of_the_training_strategies(hub):
    study = hub.study()
    with pytest.raises(RunError, match="'strategies'"):
        study.federation.sum(Covariances(layout=study.layout))


def test_a_reply_past_the_limit_is_refused_without_being_computed(hub):
    hub.sites["a"].set_policy(max_reply_megabytes=1)
    with pytest.raises(RunError, match="site 'a' refused under rule 'max-reply-megabytes'"):
        hub.begin().sum(Scale(variables=(), gappy=(0,) * 1000, holders=np.zeros(0)))


def test_a_policy_can_list_its_partners(hub):
    a, b, _ = hub.sites.values()
    a.set_policy(partners=[fingerprint(public_key(SiteSecret(b.folder).identity))])
    with pytest.raises(RunError, match=r"^site 'a' refused under rule 'partners'"):
        hub.begin()
    assert hub.study(sites=["a", "b"]).consortium.rows == 240


def test_sites_that_consent_answer_unmasked_with_the_same_sums(hub):
    masked = hub.study().layout.centre
    for site in hub.sites.values():
        site.set_policy(allow_unmasked=True)
    assert (hub.study(secure_aggregation=False).layout.centre == masked).all()
    first = hub.sites["a"].sent[-1]
    hub.study(secure_aggregation=False)
    assert hub.sites["a"].sent[-1] == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("min-row = 50", "did you mean 'min-rows'"),
        ("min-rows = 19", "key 'min-rows'"),
        ("min-count = 4", "key 'min-count'"),
        ('strategies = ["all"]', "key 'strategies"),
        ("paused = ", "not TOML"),
    ],
)
def test_a_bad_policy_is_explained(tmp_path, text, message):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_policy(tmp_path / "p.toml")


def test_the_template_changes_nothing_and_shows_every_rule():
    assert tomllib.loads(TEMPLATE) == {}
    uncommented = tomllib.loads("\n".join(re.findall(r"^# ([a-z-]+ = .*)", TEMPLATE, re.M)))
    assert Policy.model_validate(uncommented).model_fields_set == set(Policy.model_fields)
