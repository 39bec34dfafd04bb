"""`effect` and `check` through the folder, the report, the commands, the hub and real sites."""

import csv
import io
from html import escape
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

import feddag
from benchmarks.effects.studies import Study
from feddag import Result, RunError
from feddag.cli.main import app
from feddag.client import Client
from feddag.flower.run_config import RunConfig
from tests.api.hub import Hub as Api
from tests.sites import Hub

STUDY = Study("binary", patients=500)
FRAMES = STUDY.frames(0)
DAG = "dag { age -> smoker; {age smoker crp ward} -> {x y}; x -> y }"
KEYS = {"effect": STUDY.keys | {"by": "smoker"}, "check": {"dag": DAG}}
HEADERS = {
    "effect": ("effects", "measure,method,group,contrast,estimate,low,high,p,patients"),
    "check": ("tests", "a,b,given,strength,p,p_adjusted,holds"),
}
HOSTILE = "=$\\frac{$ </svg><script>&"


@pytest.fixture(scope="module")
def results():
    return {name: getattr(feddag, name)(FRAMES, exact=True, **keys) for name, keys in KEYS.items()}


@pytest.mark.parametrize("analysis", KEYS)
def test_a_folder_has_its_table_and_loads_whole(results, analysis, tmp_path):
    result, (table, header) = results[analysis], HEADERS[analysis]
    loaded = Result.load(result.save(tmp_path))
    first, *rows = (tmp_path / f"{table}.csv").read_text().splitlines()
    assert first == header and len(rows) == len(getattr(result, table)) > 1
    assert loaded.output == result.output
    assert loaded.report() == (tmp_path / "report.html").read_text()
    assert escape(result.verdict) in loaded.report()


def test_the_methods_say_what_was_done_and_nothing_else(results):
    binary = results["effect"].methods()
    timed = Study("time-to-event", "number", 300, visits=2)
    survival = feddag.effect(timed.frames(0), **timed.keys | {"adjust": []}).methods()
    for words in ("logistic", "inverse probability", "age, crp", "level of smoker", "No noise"):
        assert words in binary and words not in survival
    for words in (
        "Cox",
        "clustered by patient",
        "Nothing but site",
        "include that noise",
        "life tab",
    ):
        assert words in survival and words not in binary


def test_names_stay_text_in_the_page_the_plots_and_the_tables(tmp_path):
    timed = Study("time-to-event", patients=600)
    frames = [f.rename(columns={"x": HOSTILE, "age": f"{HOSTILE}2"}) for f in timed.frames(0)]
    frames = [f.assign(ward=f.ward.replace("east", "@$x^$")) for f in frames]
    keys = timed.keys | {"exposure": HOSTILE, "adjust": [f"{HOSTILE}2"], "by": "ward"}
    effect = feddag.effect(frames, **keys)
    check = feddag.check(frames, dag=[(f"{HOSTILE}2", HOSTILE), (f"{HOSTILE}2", "crp")])
    for result in (effect, check):
        assert "<script" not in result.report()
        (table,) = result.tables().values()
        cells = [cell for row in csv.reader(io.StringIO(table.decode())) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "@"))]
    assert CliRunner().invoke(app, ["report", str(effect.save(tmp_path))]).exit_code == 0
    for name in ("forest", "balance", "survival"):
        texts = ElementTree.parse(tmp_path / "figures" / f"{name}.svg").getroot().itertext()
        assert any(HOSTILE[:12] in text for text in texts)
        assert (tmp_path / "figures" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    check.save(tmp_path)
    assert not list((tmp_path / "figures").glob("*"))


def test_the_commands_and_flowers_run_config_take_the_same_keys(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for at, frame in enumerate(FRAMES):
        frame.to_csv(f"{at}.csv", index=False)
    (tmp_path / "study.toml").write_text(
        f'exposure = "x"\noutcome = "y"\ndag = "{DAG}"\nexact = true'
    )
    for analysis, result in results.items():
        words = [analysis, *(f"{at}.csv" for at in range(4)), "--config", "study.toml"]
        done = CliRunner().invoke(app, [*words, "--set", "by=smoker"])
        assert done.exit_code == 0 and result.verdict in done.stdout
    given = {"analysis": "effect", "exposure": "x", "adjust": '["a", "b"]', "dag": '[["a", "x"]]'}
    spec = RunConfig.read(given | {"outcome": "y"}).spec()
    assert (spec.adjust, spec.dag) == (("a", "b"), (("a", "x"),))
    assert RunConfig.read({"dag": "{a b} -> c"}).spec().dag == "{a b} -> c"


def test_the_hub_takes_and_serves_both(results, tmp_path):
    with Api(f"sqlite:///{tmp_path}/hub.db") as api:
        hub = api.populated()
        for analysis, result in results.items():
            run = hub.complete(result.files(), analysis=analysis, **KEYS[analysis])
            table = f"{HEADERS[analysis][0]}.csv"
            assert api.get(f"/v1/runs/{run}/{table}").content == result.tables()[table]
            with Client(api.url, api.tokens["viewer"]) as client:
                assert client.result(run).output == result.output


@pytest.mark.parametrize("analysis", KEYS)
def test_real_sites_agree_resume_keep_a_record_and_may_refuse(results, analysis, tmp_path):
    hub = Hub(tmp_path, {f"site-{at}": frame for at, frame in enumerate(FRAMES, 1)})
    keys, site = KEYS[analysis] | {"analysis": analysis}, hub.sites["site-2"]
    site.set_policy(strategies=["search"])
    with pytest.raises(RunError, match="'analyses'"):
        hub.discover(**keys)
    assert not site.releases()
    site.set_policy()
    site.tamper = lambda reply: setattr(site, "online", len(site.releases()) < 5) or reply
    with pytest.raises(RunError, match="offline"):
        hub.discover(**keys)
    site.online, site.tamper = True, lambda reply: reply
    site.restart()
    resumed = hub.discover(resume="2", **keys)
    rounds = [entry.round for entry in site.releases() if entry.round]
    assert rounds == list(range(1, resumed.summary.rounds))
    assert "Influences" in site.releases()[-1].query
    assert hub.discover(**keys).output == resumed.output != results[analysis].output
