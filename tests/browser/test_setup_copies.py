"""Where the form's draft comes from: an earlier visit, a run, or a file."""

import json
import tomllib

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from feddag.api.runs.submission import submission_schemas
from feddag.api.tables import RunRow
from feddag.spec.keys import ANALYSES, STRATEGIES
from tests.api.described import described
from tests.api.hub import small_result
from tests.browser.screens import check_screen, click
from tests.browser.setup_form import group, load, pick_one, start, summary

pytestmark = pytest.mark.slow

STUDY = """
name = "Relapse / 再発"
seed = 9223372036854775807
include = ["age", "size", "log_nodes", "hormon", "time"]
where = ["18 <= age < 65 and ward != 'icu'"]
derive.log_nodes = "log(1 + nodes)"
no-causes = []
stability = 10
by = "hormon"
dag = "age -> time"
columns.time = { kind = "time-to-event", event = "relapse", unit = "days" }
columns.age = { bounds = [0.0, 120.5], missing = [true, -1, "?"] }

[at.south]
missing = [99]
columns.time = { from = "rfstime", factor = 30.4 }
columns.size = { cuts = [20.0, 50.0], levels = ["small", "middle", "large"] }
"""


def name_field(page):
    return page.get_by_role("textbox", name="Name of the run")


def test_a_failed_run_is_copied_and_its_typo_mended(visit, hub):
    hub.complete(described(), analysis="describe")
    keys = {"name": "first try", "required": [["dose", "deid"]], "seed": 2**63 - 1}
    store = hub.begin(**keys)
    store.fail("required: there is no variable 'deid'.", {})
    with hub.database.write() as session:  # A lone tier, as release 0.2.0 accepted it.
        stored = update(RunRow).where(RunRow.id == store.key)
        session.execute(stored.values(request=keys | {"tiers": [["age"]]}))
    page = visit(f"#/new?from={store.key}")
    expect(page.get_by_text("which failed")).to_contain_text("no variable 'deid'")
    expect(group(page, "Edges that must be there")).to_contain_text("deid (no site has it)")
    expect(summary(page)).to_contain_text("A lone tier")
    check_screen(page)
    pick_one(page, "Effect of required edge 1: deid", "died")
    click(page, "Add a tier of all other columns")
    page.reload()
    mended = {"required": [["dose", "died"]], "tiers": [["age"], ["*"]], "seed": str(2**63 - 1)}
    assert start(page, hub) == keys | mended


def test_a_draft_survives_other_pages_a_reload_and_a_copy(visit, hub):
    page = visit("#/new")
    name_field(page).fill("mine")
    page.get_by_role("link", name="Sites", exact=True).click()
    page.get_by_role("link", name="New run").first.click()
    expect(name_field(page)).to_have_value("mine")
    page.reload()
    expect(name_field(page)).to_have_value("mine")
    for name in ("second", "third"):
        page.goto(f"{hub.url}/#/new?from={hub.submit(name=name)}")
        expect(name_field(page)).to_have_value(name)
    for name in ("second", "mine", "third"):
        click(page, "Bring back the earlier draft")
        expect(name_field(page)).to_have_value(name)
    click(page, "Sign out")
    expect(name_field(visit("#/new", role="admin"))).to_have_value("")


def test_an_effect_starts_from_a_pair_with_the_runs_cohort_and_graph(visit, hub):
    keys = {"where": ["age >= 18"], "strategy": "GS_FedDAG", "lr": 0.1}
    keys |= {"adjust": ["dose"], "dag": "a -> b"}  # of another question in the same file
    run_id = hub.complete(small_result().files(), **keys)
    page = visit(f"#/new?from={run_id}&analysis=effect&exposure=dose&outcome=died")
    expect(summary(page)).to_contain_text("What is the effect of dose on died?")
    click(page, "Remove the diagram")
    pick_one(page, "Use the graph of a run", run_id)
    expect(page.get_by_text("A discovered graph")).to_be_visible()
    assert start(page, hub) == hub.get(f"/v1/runs/{run_id}/diagram").json()["keys"] | {
        "analysis": "effect", "name": "Effect of dose on died", "exposure": "dose",
        "outcome": "died", "where": ["age >= 18"],
    }  # fmt: skip


def test_a_file_is_loaded_and_saved_whole(visit, hub):
    page, keys = visit("#/new"), tomllib.loads(STUDY)
    load(page, STUDY)
    expect(name_field(page)).to_have_value(keys["name"])
    expect(page.get_by_role("textbox", name="stability")).to_have_value("10")  # It has unfolded.
    with page.expect_download() as download:
        click(page, "Save as TOML")
    assert download.value.suggested_filename == "Relapse-再発.toml"
    assert tomllib.loads(download.value.path().read_text("utf-8")) == keys
    del keys["by"], keys["dag"]  # which are for other analyses
    assert start(page, hub) == keys | {"seed": str(keys["seed"])}
    page.go_back()
    click(page, "Bring back the earlier draft")
    expect(page.get_by_text("and not sent")).to_contain_text("by, dag")


def test_a_bad_file_loses_nothing_and_its_mistakes_can_be_mended(visit, hub):
    page = visit("#/new")
    name_field(page).fill("mine")
    for content, words in [("a = ?", "not TOML"), (b"\xff\xfe", "UTF-8"), ("#" * 2**20, "1 MB")]:
        load(page, content)
        expect(page.get_by_role("alert")).to_contain_text(words)
        expect(name_field(page)).to_have_value("mine")
    load(page, 'tiers = 3\noutput-dir = "x"\nsed = 1\ninclude = "age"\nat.east.missing = 9')
    strays = page.get_by_role("region", name="Keys that the form cannot take")
    for words in ("Must be lists of columns", "names a path", "did you mean 'seed'"):
        expect(strays).to_contain_text(words)
    for key in ("tiers", "output-dir", "sed", "all that is said of the site east"):
        click(page, f"Remove {key}")
    assert start(page, hub) == {"include": ["age"]}


def test_every_key_that_the_api_accepts_has_a_control(visit):
    page, places = visit("#/new"), set()

    def gather():
        for text in page.locator("[data-places]").evaluate_all("n => n.map(x => x.dataset.places)"):
            places.update(map(tuple, json.loads(text)))

    page.get_by_text("Method", exact=True).click()
    for strategy in STRATEGIES[1:]:
        gather()
        page.get_by_role("combobox", name="strategy").select_option(strategy)
    for at, _ in enumerate(ANALYSES):
        page.get_by_role("radiogroup", name="Analysis").get_by_role("radio").nth(at).check()
        gather()
    pick_one(page, "Edit a column by name", "x")
    expect(page.get_by_role("combobox", name="Kind")).to_be_visible()
    gather()
    page.get_by_role("combobox", name="Kind").select_option("Time to an event")
    gather()
    schemas = submission_schemas()
    assert {(key,) for key in schemas["RunSpec"]["properties"]} <= places
    assert {("columns", "x", key) for key in schemas["ColumnSpec"]["properties"]} <= places
