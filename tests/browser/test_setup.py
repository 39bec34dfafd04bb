"""Setting up each analysis by picking."""

import pytest
from playwright.sync_api import expect

import feddag
from tests.api.described import described, tables
from tests.api.hub import HOSTILE, wait_until
from tests.browser.screens import PHONE, check_screen, click, serious_violations
from tests.browser.setup_form import (
    add_edge,
    dialog,
    group,
    pick_many,
    pick_one,
    start,
    summary,
    type_names,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def form(visit, hub):
    """The form, on a hub that knows its columns."""
    hub.complete(described(), analysis="describe")
    return visit("#/new")


def test_a_discovery_is_set_up_by_picking(form, hub):
    form.get_by_role("textbox", name="Name of the run").fill("2024")
    form.get_by_label("Use ward").uncheck()
    form.get_by_text("Differences between the sites").click()
    form.get_by_role("button", name="Apply the remedy").first.click()
    expect(form.get_by_role("listitem").filter(has_text="converted")).to_contain_text("weight")

    click(form, "Edit sex")
    form.get_by_role("textbox", name="Label").fill("Sex at birth")
    form.get_by_role("combobox", name="Kind").select_option("Binary: two levels")
    pick_many(form, "Pick… Levels", "male", "female")
    click(form, "Move female earlier")
    form.get_by_label("Where these apply").select_option("south")
    pick_many(form, "Pick… Codes for “not recorded”", "9")
    form.get_by_text("Recode, convert or rename").click()
    pick_many(form, "Recode values", "M")
    form.get_by_label("New value for M").fill("male")
    check_screen(form)
    click(form, "Done")
    expect(form.get_by_role("button", name="Edit sex")).to_be_focused()

    pick_one(form, "Add a condition", "heart")
    form.get_by_role("textbox", name="Value").fill("40")
    click(form, "Add")
    pick_one(form, "Add a condition", "ward")
    for level in ("hdu", "icu"):
        dialog(form).get_by_label(level).check()
    dialog(form).get_by_role("combobox", name="Where it applies").select_option("north")
    assert serious_violations(form) == []
    click(form, "Add")
    click(form, "Add a derived column")
    dialog(form).get_by_label("Name").fill("per_kg")
    dialog(form).get_by_label("Formula").fill("dose / ")
    pick_one(form, "Insert a column", "weight")
    expect(dialog(form).get_by_label("Formula")).to_have_value("dose / weight")
    click(form, "Add")
    pick_many(form, "Pick… Missing codes", "-99", "*")

    pick_many(form, "Add a tier", "age", "sex", "died")
    pick_many(form, "Add a tier", "died")
    click(form, "Add a tier of all other columns")
    click(form, "Move tier 3 earlier")
    add_edge(form, "required edge", "dose", "died")
    add_edge(form, "forbidden edge", "per_kg", "weight", "heart rate")
    expect(summary(form)).to_contain_text("age and sex; then all other columns; then died")
    check_screen(form)

    keys = start(form, hub)
    (proposed,) = (p["keys"] for p in hub.get("/v1/columns").json()["proposals"] if p["keys"])
    for site, own in proposed["at"].items():
        assert keys["at"][site]["columns"].pop("weight") == own["columns"]["weight"]
    assert keys["at"]["south"]["columns"] == {"sex": {"missing": [9], "map": {"M": "male"}}}
    assert keys.pop("at")["north"]["where"] == ["ward in ['hdu', 'icu']"]
    assert keys == {
        "name": "2024",
        "exclude": ["ward"],
        "columns": {
            "sex": {"label": "Sex at birth", "kind": "binary", "levels": ["female", "male"]}
        },
        "where": ["`heart rate` >= 40"],
        "derive": {"per_kg": "dose / weight"},
        "missing": [-99, "*"],
        "tiers": [["age", "sex"], ["*"], ["died"]],
        "required": [["dose", "died"]],
        "forbidden": [["per_kg", "weight"], ["per_kg", "heart rate"]],
    }


def test_one_draft_serves_an_effect_a_check_and_a_description(form, hub):
    form.set_viewport_size(PHONE)
    form.get_by_label("Estimate an effect").check()
    pick_one(form, "Exposure: pick a column", "dose")
    pick_one(form, "Outcome: pick a column", "died")
    pick_one(form, "Groups: pick a column", "sex")
    add_edge(form, "diagram edge", "age", "dose", "died")
    add_edge(form, "diagram edge", "dose", "weight")
    form.get_by_label("Use my list").check()
    pick_many(form, "Pick… Covariates", "age", "weight")
    expect(group(form, "Covariates")).to_contain_text(
        "consequence of the exposure (dose -> weight)"
    )
    check_screen(form)
    click(form, "Remove weight from: Covariates")
    asked = {"exposure": "dose", "outcome": "died"}
    asked |= {"dag": [["age", "dose"], ["age", "died"], ["dose", "weight"]]}

    form.get_by_label("Check a diagram").check()
    expect(summary(form)).to_contain_text("agree with the diagram of 3 edges")
    form.get_by_label("Describe the patients").check()
    expect(summary(form)).to_contain_text("for each level of sex")
    expect(form.get_by_text("and not sent")).to_contain_text("exposure, outcome, dag, adjust")
    form.get_by_label("Estimate an effect").check()
    assert start(form, hub) == asked | {"analysis": "effect", "by": "sex", "adjust": ["age"]}

    form.go_back()
    form.get_by_label("Check a diagram").check()
    click(form, "Paste from dagitty")
    form.get_by_label("Diagram as text").fill("dag { age -> ")
    expect(group(form, "Diagram")).to_contain_text("The diagram ends too soon")
    form.get_by_label("Diagram as text").fill("age -> dose -> died")
    assert start(form, hub) == {"analysis": "check", "dag": "age -> dose -> died"}


def test_mistakes_show_beside_their_fields_and_nothing_is_queued(form, hub):
    pick_many(form, "Add a tier", "age", "sex")
    add_edge(form, "required edge", "dose", "died")
    add_edge(form, "forbidden edge", "dose", "died")
    click(form, "Edit age")
    form.get_by_text("Recode, convert or rename").click()
    factor = form.get_by_role("textbox", name="Multiply by")
    factor.fill("twice")
    why = 'Must be a number such as 1200.5, not "twice"'
    expect(factor).to_have_accessible_description(why)
    expect(factor).to_have_attribute("aria-invalid", "true")
    click(form, "Done")
    form.get_by_label("Search the columns").fill("wei")

    expect(form.get_by_role("region", name="Order in time")).to_contain_text("A lone tier says")
    expect(group(form, "Edges that must be there")).to_contain_text("both required and forbidden")
    expect(summary(form).get_by_role("listitem")).to_have_count(3)
    click(form, "Start the run")
    expect(form.get_by_label("Use age")).to_be_focused()
    expect(form.get_by_label("Use age")).to_have_accessible_description(why)
    assert len(hub.get("/v1/runs").json()["items"]) == 1

    click(form, "Edit age")
    click(form, "Clear all that is said of this column")
    click(form, "Done")
    click(form, "Remove forbidden edge 1")
    click(form, "Remove tier 1")
    expect(form.locator(".setup-mistake:visible")).to_have_count(0)
    assert start(form, hub) == {"required": [["dose", "died"]]}


def test_the_columns_are_read_on_request_and_can_be_typed_until_then(visit, hub):
    page = visit("#/new")
    names = ["__proto__", " ".join(HOSTILE.split()), "agee"]
    pick_many(page, "Pick… Leave out", *names)
    click(page, "Edit __proto__")
    page.get_by_role("textbox", name="Unit").fill("kg")
    click(page, "Done")
    check_screen(page)

    def ask(button):
        click(page, button)
        expect(page.get_by_text("Reading the columns")).to_contain_text("queued")
        (run,) = wait_until(lambda: hub.get("/v1/runs?status=queued").json()["items"])
        assert run["strategy"] == "describe"
        hub.scheduler.tick()
        return hub.claim(run["id"])

    ask("Read the columns").fail("south is offline", {})
    expect(page.get_by_text("The columns were not read")).to_contain_text("south is offline")
    store = ask("Try again")
    page.reload()
    expect(page.get_by_text("Reading the columns")).to_contain_text("running")
    store.succeed(described())
    expect(page.get_by_role("list", name="Columns")).to_contain_text("female, male")
    expect(summary(page)).to_contain_text("names '__proto__', but no site has that column")
    expect(summary(page)).to_contain_text("Did you mean 'age'?")
    assert start(page, hub) == {"exclude": names, "columns": {"__proto__": {"unit": "kg"}}}


def test_200_columns_by_keyboard(visit, hub):
    hub.complete(described(more=193), analysis="describe")
    page = visit("#/new")
    keyboard = page.keyboard
    page.get_by_role("button", name="Use none").focus()
    for key in ("Tab", "End", "ArrowUp", "Space"):
        keyboard.press(key)
    expect(page.get_by_label("Use lab191")).to_be_focused()
    expect(page.get_by_label("Use lab191")).to_be_in_viewport()
    expect(page.get_by_text("199 of 200 used")).to_be_visible()
    for _ in range(2):  # The whole list is one row's worth of stops.
        keyboard.press("Tab")
    expect(page.get_by_role("button", name="Edit a column by name")).to_be_focused()
    page.get_by_label("Search the columns").press_sequentially("lab18")
    click(page, "Leave these out")

    page.get_by_role("button", name="Add a tier", exact=True).press("Enter")
    type_names(page, "age")
    dialog(page).get_by_label("lab0 ").click()
    dialog(page).get_by_label("lab99 ").click(modifiers=["Shift"])
    expect(dialog(page).get_by_role("status")).to_have_text("100 picked")  # lab18 is last
    check_screen(page)
    click(page, "Done")
    expect(page.get_by_role("button", name="76 more…")).to_be_visible()
    expect(page.get_by_role("button", name="Add a tier", exact=True)).to_be_focused()
    for key in ("Tab", "Enter"):
        keyboard.press(key)
    assert start(page, hub) == {
        "exclude": ["lab191", "lab18", *(f"lab18{at}" for at in range(10))],
        "tiers": [["age", *(f"lab{at}" for at in range(100) if at != 18)], ["*"]],
    }


def test_a_training_strategy_and_the_folded_options(visit, hub):
    page = visit("#/new")
    expect(page.get_by_role("textbox", name="seed")).to_be_hidden()
    page.get_by_text("Method", exact=True).click()
    page.get_by_role("combobox", name="form", exact=True).select_option("linear")
    page.get_by_role("combobox", name="strategy").select_option("GS_FedDAG")
    page.get_by_role("textbox", name="seed", exact=True).fill(str(2**63 - 1))
    page.get_by_text("Training", exact=True).click()
    page.get_by_role("textbox", name="lr", exact=True).fill("1e-2")
    page.get_by_role("combobox", name="update-bits").select_option("16")
    page.get_by_role("combobox", name="warm-start").select_option("false")
    add_edge(page, "true edge", "X0", "X1")
    group(page, "Sites").get_by_label("south").uncheck()
    check_screen(page)
    assert start(page, hub) == {
        "strategy": "GS_FedDAG", "seed": str(2**63 - 1), "lr": 0.01, "update-bits": 16,
        "warm-start": False, "true-edges": [["X0", "X1"]], "sites": ["north"],
    }  # fmt: skip


def test_the_columns_in_no_tier_can_be_left_out(form, hub):
    pick_many(form, "Add a tier", "age", "ward")
    pick_many(form, "Add a tier", "died")
    form.get_by_label("Use ward").uncheck()
    click(form, "Leave out the columns in no tier")
    click(form, "Add a derived column")
    dialog(form).get_by_label("Name").fill("months")
    dialog(form).get_by_label("Formula").fill("12 * age")
    click(form, "Add")
    assert start(form, hub) == {
        "tiers": [["age", "ward"], ["died"]],
        "include": ["age", "died", "months"],
        "derive": {"months": "12 * age"},
    }


def test_a_star_in_a_columns_name_is_no_wildcard(visit, hub):
    frames = [table.rename(columns={"dose": "dose*"}) for table in tables().values()]
    hub.complete(feddag.describe(frames).files(), analysis="describe")
    page = visit("#/new")
    pick_many(page, "Add a tier", "dose*")
    pick_many(page, "Add a tier", "died")
    click(page, "Leave out the columns in no tier")
    assert start(page, hub)["include"] == ["dose*", "died"]


def test_a_draft_is_not_called_ready_while_the_hub_cannot_judge_it(visit):
    page = visit("#/new")
    expect(page.get_by_text("Ready", exact=True)).to_be_visible()
    page.context.set_offline(True)
    pick_many(page, "Add a tier", "age")
    expect(page.get_by_text("Not checked")).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_text("1 to mend")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_start_that_the_hub_does_not_answer_says_so_and_makes_one_run(visit, hub):
    page = visit("#/new")
    summary(page)
    page.route("**/v1/runs", lambda route: (route.fetch(), route.abort()), times=1)
    click(page, "Start the run")
    expect(page.get_by_text("No answer. Press Start again.")).to_be_visible()
    assert start(page, hub) == {}
    assert len(hub.get("/v1/runs").json()["items"]) == 1


def test_a_picker_takes_what_is_typed_in_full_and_lists(form, hub):
    def type_and_finish(button, text):
        click(form, button)
        form.keyboard.insert_text(text)
        click(form, "Done")

    for text in ("99", "-9,999", "n/a; 7, 8", "0,5"):
        type_and_finish("Pick… Missing codes", text)
    type_and_finish("Add a tier", '"AGE", "sex"')
    type_and_finish("Pick… Randomised", "Dose")
    type_and_finish("Pick… Randomised", "wei")  # only a search
    click(form, "Add a tier")
    form.keyboard.insert_text("dose")
    for _ in range(2):
        dialog(form).get_by_role("checkbox").click()
    click(form, "Done")
    click(form, "Add a tier")
    form.context.grant_permissions(["clipboard-read", "clipboard-write"])
    form.evaluate("navigator.clipboard.writeText('heart rate\\r\\ndied\\tweight, kg\\r\\n')")
    form.keyboard.press("Control+V")
    expect(dialog(form).get_by_role("status")).to_have_text("3 picked")
    click(form, "Done")
    assert start(form, hub) == {
        "missing": [99, -9, 999, "n/a", 7, 8, "0,5"],
        "tiers": [["age", "sex"], ["heart rate", "died", "weight, kg"]],
        "randomised": ["dose"],
    }


def test_a_misspelt_recode_is_pointed_out_on_a_phone(form):
    form.set_viewport_size(PHONE)
    click(form, "Edit sex")
    form.get_by_text("Recode, convert or rename").click()
    pick_many(form, "Recode values", "mael")
    click(form, "Done")
    expect(form.get_by_text("1 to check")).to_be_visible()
    click(form, "Show what to check")
    expect(summary(form).get_by_text("Did you mean 'male'?")).to_be_in_viewport()
    check_screen(form)


def test_an_outcome_of_three_levels_is_doubted_until_two_are_merged(form, hub):
    form.get_by_role("radio", name="Estimate an effect").check()
    pick_one(form, "Exposure: pick a column", "dose")
    pick_one(form, "Outcome: pick a column", "ward")
    expect(summary(form)).to_contain_text("The outcome 'ward' has the levels")
    click(form, "Edit ward")
    form.get_by_text("Recode, convert or rename").click()
    pick_many(form, "Recode values", "hdu")
    form.get_by_label("New value for hdu").fill("icu")
    click(form, "Done")
    expect(form.get_by_text("Ready", exact=True)).to_be_visible()
    expect(form.get_by_role("listitem").filter(has_text="recoded")).to_contain_text("binary")


def test_a_picker_opens_on_what_is_picked_and_a_mistake_shows_no_backticks(form):
    pick_many(form, "Add a tier", "died")
    click(form, "Pick… Tier 1")
    expect(dialog(form).get_by_role("checkbox").first).to_be_checked()
    click(form, "Cancel")
    click(form, "Edit dose")
    dialog(form).get_by_role("combobox", name="Kind").select_option(label="Time to an event")
    expect(dialog(form)).to_contain_text("needs an event:")
    expect(form.locator(".setup-faults")).to_contain_text("needs an event:")


def test_a_viewer_is_told_at_once(visit):
    page = visit("#/new", role="viewer")
    expect(page.get_by_role("main")).to_contain_text("cannot start one")
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
