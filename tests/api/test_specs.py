"""Checking, saving, loading and copying specs, and the columns that the hub knows."""

import subprocess
import sys
import tomllib

import pytest
from sqlalchemy import update

import feddag
from feddag.api.tables import RunRow
from feddag.cohort.levels import OTHER
from tests.api.described import described, described_as, tables

EFFECT = {"analysis": "effect", "exposure": "dose", "outcome": "died"}


def check(hub, keys):
    return hub.post("/v1/specs/check", role="researcher", json=keys).raise_for_status().json()


def question(hub, run_id):
    return hub.get(f"/v1/runs/{run_id}/question", role="viewer").json()["question"]


def test_all_mistakes_are_refused_before_the_queue_as_the_check_foretells(hub):
    keys = {"tiers": [["age"]], "required": [["a", "a"]], "include": "age", "output-dir": "x"}
    keys |= {"sites": ["nort"], "at": {"east": {"missing": [9]}}}
    refusal = hub.post("/v1/runs", json=keys)
    mistakes = refusal.json()["mistakes"]
    assert refusal.status_code == 422
    assert sorted(each["key"] for each in mistakes) == sorted(keys)
    assert all(each["message"] in refusal.json()["detail"] for each in mistakes)
    assert check(hub, keys) == {"question": [], "mistakes": mistakes, "doubts": []}
    assert check(hub, {"at": keys["at"]})["mistakes"][0]["path"] == ["at", "east"]
    assert hub.post("/v1/runs", json={"at": keys["at"]}).status_code == 422
    assert check(hub, {})["mistakes"] == []
    assert hub.get("/v1/runs").json()["items"] == []


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"tiers": [["died"], ["*"]]}, [("tiers", "comes before the exposure")]),
        ({"tiers": [["age"], ["died"]]}, [("tiers", "'dose' is in no tier")]),
        ({"dag": "age -> died"}, [("dag", "must have 'dose'")]),
        (
            {"dag": "age -> dose -> a -> b -> died", "adjust": ["a", "age", "b"], "by": "died"},
            [("by", "the outcome"), ("adjust", "dose -> a)"), ("adjust", "dose -> a -> b")],
        ),
        ({"analysis": "check", "dag": "age -> died"}, [("dag", "must have 'dose'")]),
        ({"analysis": "check", "dag": "dag { dose }"}, [("dag", "2 to 70 recorded")]),
        ({"analysis": "check", "dag": "dose -> died", "adjust": ["died"]}, []),
        ({"dag": "a -> dose -> died", "include": ["b"], "adjust": ["a"]}, []),
        ({"tiers": [["age"], ["do*"], ["died"]]}, []),
        (
            {"seed": -1, "tiers": [["a"]], "dag": "dose -> a -> died", "adjust": ["a"]},
            [("seed", "at least 0"), ("tiers", "lone tier"), ("adjust", "dose -> a)")],
        ),
        ({"tiers": [["age"], ["died"]], "adjust": [[]]}, [("adjust", "must be text")]),
        ({"tiers": [["age"], ["died"]], "dag-path": "x"}, [("dag-path", "names a path")]),
        ({"tiers": [["*"], ["dose"], ["died"]], "adjust": ["age"]}, []),
    ],
)
def test_covariates_and_diagrams_are_judged_without_data(hub, keys, expected):
    found = check(hub, EFFECT | keys)["mistakes"]
    assert [each["key"] for each in found] == [key for key, _ in expected]
    assert all(words in each["message"] for each, (_, words) in zip(found, expected, strict=True))


def test_a_run_says_what_it_asked(hub):
    keys = EFFECT | {"by": "sex", "adjust": "age", "where": "age >= 18", "sites": ["north"]}
    keys |= {"at": {"north": {"columns": {"dose": {"factor": 2, "missing": [0, 99]}}}}}
    assert (
        question(hub, hub.submit(**keys))
        == check(hub, keys)["question"]
        == [
            "What is the effect of dose on died, overall and for each level of sex?",
            "Adjust for age.",
            "Ask north.",
            "Count only patients with age >= 18.",
            "At north, treat 0 or 99 in dose as missing.",
            "At north, multiply dose by 2.",
        ]
    )
    assert question(hub, hub.submit(exclude=["ward"], tiers=[["age", "sex"], ["*"]])) == [
        "What causes what, among all columns but ward?",
        "Ask all sites.",
        "In order of time: age and sex; then all other columns.",
    ]


def test_a_question_says_how_each_column_is_recoded(hub):
    columns = {"sex": {"from": "gender", "map": {"M": 1, "F": 0}, "levels": [1, 0]}}
    assert check(hub, {"columns": columns | {"age": {"cuts": [40, 65.5]}}})["question"][2:] == [
        "Read sex from the column gender.",
        "Recode sex (M as 1 and F as 0).",
        "Cut age into classes (at 40 and 65.5).",
        "Set the levels of sex (1; 0).",
    ]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_what_does_not_fit_the_known_columns_is_doubted_and_not_refused(hub):
    assert check(hub, {"where": "agee > 1"})["doubts"] == []
    hub.complete(described(), analysis="describe")
    renamed = {"columns": {"pulse": {"from": "heart rate"}}}
    timed, merged = {"kind": "time-to-event", "event": "died"}, {"ward": {"map": {"hdu": "icu"}}}
    for keys, words in [
        ({"columns": {"sex": {"map": {"femal": 1}}}}, "Did you mean 'female'?"),
        ({"at": {"south": {"columns": {"ward": {"factor": 2}}}}}, "does nothing to 'ward'"),
        ({"where": "agee > 1"}, "no column 'agee' for `where`. Did you mean 'age'?"),
        ({"where": "ward in ['icu', 'ICCU']"}, "names 'ICCU'"),
        ({"where": "age != 'old'"}, "holds numbers"),
        ({"where": "sex == 'male'", "columns": {"sex": {"map": {"male": "m"}}}}, "'female', 'm'"),
        ({"derive": {"bmi": "wieght / 2"}}, "Did you mean 'weight'?"),
        (renamed | {"tiers": [["heart rate"], ["*"]]}, "no variable 'heart rate'"),
        (EFFECT | {"adjust": ["aeg"]}, "no variable 'aeg'"),
        (EFFECT | {"dag": "aeg -> dose -> died"}, "The diagram has 'aeg'"),
        ({"columns": {"dose": {"kind": "time-to-event", "event": "deid"}}}, "column 'deid'"),
        ({"where": "age > '2020-01-01'"}, "holds numbers"),
        ({"sites": ["north"]}, "refuses to be asked alone"),
        ({"include": ["age"]}, "needs two columns"),
        (EFFECT | {"outcome": "ward"}, "the outcome 'ward' has the levels"),
        (EFFECT | {"by": "AGE"}, "groups need a discrete column"),
        (EFFECT | {"columns": {"dose": timed | {"event": "ward"}}}, "with two levels"),
        (EFFECT | {"outcome": "age", "columns": {"dose": timed}}, "only the outcome may be"),
        ({"columns": {"ward": {"kind": "binary"}}}, "a binary column has at most 2"),
        ({"columns": {"age": {"kind": "binary"}}}, "holds many numbers"),
        ({"columns": {"sex": {"kind": "count"}}}, "is to be a number"),
        ({"columns": {"ward": {"levels": ["icu", "hdu"]}}}, "its `levels` lack"),
        ({"derive": {"x": "2 * sex"}}, "needs numbers, but 'sex' holds"),
        ({"missing": [0]}, "leave only '1' in 'died'"),
    ]:
        (doubt,) = check(hub, keys)["doubts"]
        assert words in doubt
    assert hub.post("/v1/runs", json=keys).is_success
    for keys in [
        renamed | {"where": "pulse > 1", "derive": {"x": "pulse * 2"}, "required": [["x", "d*"]]},
        {"columns": {"sex": {"map": {"MALE": 1, "female": 0, "(blank)": 2}, "factor": 2}}},
        {"columns": {"age": {"cuts": [60]}}, "where": "age == '>60' and died == true"},
        {"exposure": "for another analysis", "dag": "a -> b"},
        EFFECT | {"dag": "dag { u [latent] u -> dose -> died }"},
        {"lags": 1, "forbidden": [["age@-1", "dose"]]},
        EFFECT | {"outcome": "ward", "columns": merged},
        EFFECT | {"outcome": "ward", "at": {"north": {"columns": merged}}},
        EFFECT | {"outcome": "ward", "where": "ward != 'hdu'"},
        EFFECT | {"by": "age", "columns": {"age": {"cuts": [60], "kind": "binary"}}},
        EFFECT | {"outcome": "age", "columns": {"age": timed}},
        EFFECT | {"by": "age", "columns": {"age": {"map": {n: n // 60 for n in range(120)}}}},
        {"derive": {"x": "2 * sex"}, "columns": {"sex": {"map": {"male": 1, "female": 0}}}},
        {"missing": [0], "exclude": ["died"]},
        {"missing": [0], "columns": {"died": {"levels": [0, 1]}}},
    ]:
        assert check(hub, keys) | {"question": []} == {"question": [], "mistakes": [], "doubts": []}


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_level_that_stands_for_rare_ones_is_not_offered(hub):
    frames = list(tables().values())
    for frame in frames:
        frame.loc[:11, "ward"] = [f"rare{at % 6}" for at in range(12)]
    result = feddag.describe(frames)
    assert OTHER in next(c.levels for c in result.summary.columns if c.name == "ward")
    hub.complete(result.files(), analysis="describe")
    columns = {column["name"]: column for column in hub.get("/v1/columns").json()["columns"]}
    assert columns["ward"]["levels"] == ["general", "hdu", "icu"]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_question_about_a_column_that_was_left_out_is_doubted(hub):
    sites = {site: table.assign(arm=1) for site, table in tables().items()}
    hub.complete(described_as(sites), analysis="describe")
    (doubt,) = check(hub, EFFECT | {"exposure": "arm"})["doubts"]
    assert "'arm' was left out as constant" in doubt


def test_a_stored_spec_that_is_now_refused_still_opens_and_is_copied(hub):
    run_id, stored = hub.submit(), {"tiers": [["age", "sex"]], "seed": 2**63 - 1}
    with hub.database.write() as session:
        session.execute(update(RunRow).values(request=stored))
    assert "In order of time: age and sex." in question(hub, run_id)
    keys = hub.get(f"/v1/runs/{run_id}/keys").json()["keys"]
    assert keys == stored | {"seed": str(2**63 - 1)}
    assert [each["key"] for each in check(hub, keys)["mistakes"]] == ["tiers"]


def test_a_file_is_read_right_or_wrong(hub):
    def read(text):
        return hub.post("/v1/specs/from-toml", json={"toml": text})

    text = "\ufeffno_causes = []\nsed_x = nan\nmissing = [1900-01-01]\nmin_sites = 1\nmin-sites = 2"
    assert read(text).json()["keys"] == {
        "no-causes": [], "sed_x": "nan", "missing": ["1900-01-01"], "min_sites": 1, "min-sites": 2
    }  # fmt: skip
    assert "line 2" in read("a = 1\nb = ?\n").json()["detail"]
    for bad in ("a = " + "[" * 30 + "]" * 30, "a = " + "[" * 5000, "a = " + "9" * 5000):
        assert read(bad).status_code == 422
    unfinished = {"tiers": [["a"], [None]], "seed": "x", "name": None}
    saved = hub.post("/v1/specs/to-toml", json=unfinished).json()["toml"]
    assert read(saved).json()["keys"] == {"tiers": [["a"], []], "seed": "x"}


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_saved_file_runs_on_the_command_line(hub, tmp_path):
    keys = {"analysis": "describe", "name": 'a "b"\n[c]', "seed": str(2**63 - 1), "by": "sex"}
    keys |= {"include": ["age"], "at": {"north": {"columns": {"age": {"label": "Âge"}}}}}
    saved = hub.post("/v1/specs/to-toml", json=keys).json()["toml"]
    assert tomllib.loads(saved) == keys | {"seed": 2**63 - 1}
    (tmp_path / "study.toml").write_text(saved, encoding="utf-8")
    for name, table in tables().items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    command = ["describe", "north.csv", "south.csv", "--config", "study.toml"]
    done = subprocess.run(
        [sys.executable, "-m", "feddag", *command], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert "Âge" in done.stdout.decode()


def test_the_columns_come_from_the_most_fitting_describe(hub, result_files):
    hub.complete(result_files)
    assert hub.get("/v1/columns").json()["run_id"] is None
    narrow = hub.complete(described(), analysis="describe", exclude=["ward"])
    found = hub.get("/v1/columns", role="viewer").json()
    assert (found["run_id"], found["as_stored"]) == (narrow, False)
    plain = hub.complete(described(), analysis="describe")
    hub.complete(described(), analysis="describe", where="age > 70")
    hub.complete(described(("north", "east")), analysis="describe")
    found = hub.get("/v1/columns").json()
    assert (found["run_id"], found["as_stored"]) == (plain, True)
    assert hub.get("/v1/columns?site=north").json()["sites"] == ["north", "east"]

    columns = {column["name"]: column for column in found["columns"]}
    assert list(columns) == list(tables()["north"])
    assert columns["sex"]["levels"] == ["female", "male"]
    assert columns["age"]["median"] == pytest.approx(60, abs=2)
    assert any("weight" in each["finding"] and each["keys"] for each in found["proposals"])


def test_a_learned_graph_serves_as_a_diagram(hub, result_files):
    keys = hub.get(f"/v1/runs/{hub.complete(result_files)}/diagram").json()["keys"]
    assert '"dose" @-> "died"' in keys["dag"]
    assert "Choose the covariates from the diagram." in check(hub, EFFECT | keys)["question"]
    assert hub.get(f"/v1/runs/{hub.submit()}/diagram").status_code == 409
