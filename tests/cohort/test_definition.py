"""The cohort's keys give what the same steps in pandas give."""

import numpy as np
import pandas as pd
import pytest

import feddag
from feddag import InputError
from feddag.federation.interface import Floors
from feddag.site.answering import SiteRun
from feddag.spec.run import parse_spec
from feddag.tables.read import read_table


def ward(seed, rows=200):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.normal(55, 20, rows).round(),
            "weight": random.normal(75, 12, rows).round(1),
            "height": random.normal(170, 9, rows).round(),
            "sex": random.choice(["female", "male"], rows),
            "ward": random.choice(["icu", "hdu", "general", None], rows),
            "stage": random.choice(["I", "II", "III"], rows),
            "seen": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(0, 9000, rows), "h"),
        }
    )
    return frame.assign(left=frame.seen + pd.to_timedelta(frame.age.abs(), "D"))


def figures(frames, **keys):
    table = feddag.describe(frames, **{"exact": True} | keys).table
    return {
        (row.variable, row.level): (row.patients, row.count or 0, row.mean or 0) for row in table
    }


def assert_alike(found, expected):
    assert found.keys() == expected.keys()
    for key in found:
        assert found[key] == pytest.approx(expected[key], rel=1e-9), key


FRAMES = [ward(seed) for seed in range(2)]


@pytest.mark.parametrize(
    ("where", "query"),
    [
        (["age >= 18", "ward in ['ICU', 'hdu']"], "age >= 18 and ward in ['icu', 'hdu']"),
        ("40 < age <= 70 and sex != 'male'", "40 < age <= 70 and sex != 'male'"),
        ("ward not in ['icu']", "ward != 'icu' and ward.notna()"),
        ("ward is missing", "ward.isna()"),
        ("stage >= 'II'", "stage != 'I'"),
        ("seen <= '2020-06-30'", "seen < '2020-07-01'"),
        ("bmi < 25", "weight / (height / 100) ** 2 < 25"),
    ],
)
def test_where(where, query):
    keys = {
        "include": ["weight", "bmi"],
        "derive": {"bmi": "weight / (height / 100) ** 2"},
        "columns": {"stage": {"kind": "ordinal", "levels": ["I", "II", "III"]}},
    }
    chosen = [frame.query(query) for frame in FRAMES]
    assert_alike(figures(FRAMES, where=where, **keys), figures(chosen, **keys))
    assert feddag.describe(FRAMES, where=where, exact=True, **keys).flow.eligible == sum(
        map(len, chosen)
    )


def test_one_sites_export_is_recoded_into_the_others():
    first, second = (frame.drop(columns=["seen", "left"]) for frame in FRAMES)
    classes = ["short", "middle", "tall"]
    first, tidy = (
        frame.assign(height=pd.cut(frame.height, [0, 165, 175, 999], labels=classes).astype(str))
        for frame in (first, second)
    )
    tidy.loc[:9, "age"] = np.nan
    export = second.assign(
        age=tidy.age.fillna(-99),
        weight=second.weight / 0.4536,
        sex=second.sex.map({"male": 1, "female": 2}),
        ward=second.ward.fillna("?!"),
    ).rename(columns={"weight": "wt_lb"})
    own = {
        "weight": {"from": "wt_lb", "factor": 0.4536},
        "sex": {"map": {1: "male", 2: "female"}},
        "height": {"cuts": [165, 175], "levels": classes},
    }
    found = figures([first, export], missing=[-99, "?!"], at={"site-2": {"columns": own}})
    assert_alike(found, figures([first, tidy]))


def test_a_new_name_or_unit_leaves_even_the_noise_as_it_is():
    export = FRAMES[1].assign(weight=FRAMES[1].weight * 2).rename(columns={"weight": "wt"})
    at = {"site-2": {"columns": {"weight": {"from_": "wt", "factor": 0.5}}}}
    assert_alike(figures([FRAMES[0], export], at=at, exact=False), figures(FRAMES, exact=False))


def test_formulas_use_each_other_dates_and_a_stored_column_of_their_own_name():
    derive = {"half": "stay / 2", "stay": "left - seen", "weight": "log(weight)"}
    found, pooled = figures(FRAMES, derive=derive), pd.concat(FRAMES)
    assert found["half", None][2] == pytest.approx(pooled.age.abs().mean() / 2)
    assert found["weight", None][2] == pytest.approx(np.log(pooled.weight).mean())


def test_map_reads_text_among_numbers_markers_and_blanks():
    frames = [frame.assign(age=frame.age.where(frame.age <= 80, ">80")) for frame in FRAMES]
    columns = {"age": {"map": {">80": 85}}, "ward": {"map": {"(blank)": "home", "hdu": "icu"}}}
    found, pooled = figures(frames, columns=columns), pd.concat(FRAMES)
    assert found["age", None][2] == pytest.approx(pooled.age.where(pooled.age <= 80, 85).mean())
    assert found["ward", "home"][1] == pooled.ward.isna().sum()
    assert found["ward", "icu"][1] == pooled.ward.isin(["icu", "hdu"]).sum()


def test_site_column_splits_one_file_by_its_centres(tmp_path):
    pooled = pd.concat([FRAMES[0].assign(centre="north"), FRAMES[1].assign(centre=7)])
    pooled.to_csv(path := tmp_path / "all.csv", index=False)
    keys = {"centralized_data_path": path, "site_column": "Centre", "exact": True}
    result = feddag.describe(**keys, at={"7": {"where": "age > 50"}})
    rows = {"north": 200, "7": (FRAMES[1].age > 50).sum()}
    assert {site.name: site.rows for site in result.summary.sites} == rows
    assert "centre" not in [column.name for column in result.columns]
    pooled.iloc[5, -1] = None
    with pytest.raises(InputError, match=r"row 6, column 'centre': the row names no centre"):
        feddag.describe(pooled.reset_index(drop=True), site_column="centre")


def test_a_graph_of_the_eligible_with_a_derived_column_and_its_methods():
    frames = [ward(seed, 600) for seed in range(3)]
    for frame in frames:
        noise = np.random.default_rng(len(frame.age.unique())).normal(0, 3, 600)
        frame["sugar"] = np.where(frame.age < 18, 900, 2e4 * frame.weight / frame.height**2 + noise)
    frames[2]["age"] = frames[2].age.clip(upper=17)
    result = feddag.discover(
        frames,
        include=["bmi", "sugar", "sex"],
        where="age >= 18",
        derive={"bmi": "weight / (height / 100) ** 2"},
        form="linear",
    )
    assert result.variables == ["bmi", "sugar", "sex"]
    assert [{edge.cause, edge.effect} for edge in result.edges] == [{"bmi", "sugar"}]
    assert result.summary.notices[1].startswith("Nothing was learned from 'site-3'")
    page = result.files()["report.html"].decode()
    for words in ("rows at 2 sites", "at site-3 for them", "age &gt;= 18", "Derived: bmi = weight"):
        assert words in page


def test_an_effect_in_a_defined_cohort_is_that_in_its_rows():
    export = FRAMES[1].rename(columns={"weight": "wt"})
    keys = {"exposure": "sex", "outcome": "bmi", "adjust": ["age"], "exact": True}
    found = feddag.effect(
        [FRAMES[0], export],
        include=["age"],
        where="age >= 40",
        derive={"bmi": "weight / (height / 100) ** 2"},
        at={"site-2": {"columns": {"weight": {"from": "wt"}}}},
        **keys,
    )
    tidy = [f.query("age >= 40").eval("bmi = weight / (height / 100) ** 2") for f in FRAMES]
    expected = feddag.effect(tidy, **keys).effects
    assert [e.estimate for e in found.effects] == pytest.approx([e.estimate for e in expected])


def test_earlier_steps_need_not_be_eligible_and_a_subject_counts_once():
    frame = pd.DataFrame({"who": np.repeat(range(60), 5), "day": np.tile(range(5), 60)})
    frame["x"], frame["y"] = np.random.default_rng(0).normal(size=(2, 300))
    keys = {"subject_column": "who", "time_column": "day", "lags": 1, "where": "day == 3"}

    def site(**more):
        return SiteRun("a", read_table(frame), parse_spec(keys | more), Floors(), bytes(32))

    assert site(exact=True).cohort.column("x@-1").numbers.tolist() == frame.x[2::5].tolist()
    noised = site(where="day >= 3").describe()
    assert abs(noised.subjects - 60) < 10 and abs(noised.rows - 120) < 25


def test_under_epsilon_the_ineligible_are_unusable_and_their_number_is_not_told():
    frames = [ward(seed, 4000)[["age", "weight", "height"]] for seed in range(2)]
    for frame in frames:
        frame["weight"] += np.where(frame.age < 55, frame.height - 170, 0)
    columns = {"heavy": {"bounds": [20, 130]}, "height": {"bounds": [140, 200]}}
    keys = {"epsilon": 10, "columns": columns, "include": list(columns)}
    keys["derive"] = {"heavy": "weight + 0"}
    young, old = (
        feddag.discover(frames, where=where, **keys) for where in ("age < 55", "age >= 55")
    )
    assert (len(young.edges), len(old.edges)) == (1, 0)
    assert [site.rows for site in young.summary.sites] == [4000, 4000]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"where": "sex == 1"}, "has words in 'sex', which `where` compares with '1'"),
        ({"where": "age != 'old'"}, "has numbers in 'age'"),
        ({"where": "stage > 'I'"}, "declare the `levels` of 'stage'"),
        ({"where": "age > '2020-01-01'"}, "no dates in 'age'"),
        ({"where": "age > 500"}, "too few patients are eligible at 'site-1', 'site-2'"),
        ({"where": "mrn != 5"}, "identifiers or free text in 'mrn'"),
        ({"derive": {"x": "n"}, "columns": {"n": {"from": "mrn"}}}, "identifiers or free text"),
        ({"derive": {"x": "sex * 2"}}, "text in a column of numbers"),
        ({"by": "age"}, "'age' is continuous"),
        ({"by": "seen"}, "'seen' is left out as dates"),
    ],
)
def test_keys_that_do_not_fit_the_cells(keys, message):
    with pytest.raises(InputError, match=message):
        feddag.describe([frame.assign(mrn=frame.index) for frame in FRAMES], **keys)


def test_a_new_name_draws_no_surname_out_of_a_site():
    frame = FRAMES[0].assign(surname=np.resize(["Meier", "Okafor", "Tanaka"], 200))
    spec = parse_spec({"columns": {"group": {"from": "surname", "kind": "categorical"}}})
    described = SiteRun("a", read_table(frame), spec, Floors(), bytes(32)).describe()
    assert "Meier" not in described.model_dump_json()


def test_all_wrong_names_are_reported_at_once():
    with pytest.raises(InputError) as refusal:
        feddag.discover(
            FRAMES,
            include=["agee", "weight", "bmi"],
            where="wardd == 'icu'",
            derive={"bmi": "weight / hieght ** 2"},
            at={"site-1": {"columns": {"age": {"from": "years"}}}, "site-9": {}},
            tiers=[["sexx"], ["weight"]],
        )
    for name in ("agee", "wardd", "hieght", "years", "site-9", "sexx"):
        assert repr(name) in str(refusal.value)


def test_a_misspelt_word_and_a_formula_that_a_site_lacks_are_noticed():
    frames = [*FRAMES, ward(2).drop(columns="height")]
    keys = {"where": "ward in ['icu', 'genral']", "derive": {"ratio": "weight / height"}}
    notices = feddag.describe(frames, **keys).summary.notices
    assert "'genral'" in notices[0] and "Did you mean 'general'" in notices[0]
    assert any("no 'ratio' at 'site-3'" in notice for notice in notices)


def notices(frames, **keys):
    return " ".join(feddag.describe(frames, **keys).summary.notices)


@pytest.mark.parametrize("keys", [{"include": ["weight"]}, {"exclude": ["sex", "ward", "age"]}])
def test_a_condition_on_a_column_that_is_left_out_is_checked_too(keys):
    assert "`where`" not in notices(FRAMES, where="sex != 'male' and ward in ['ICU']", **keys)
    assert "names 'hud', but no site" in notices(FRAMES, where="ward in ['icu', 'hud']", **keys)
    lettered = [*FRAMES, ward(2).replace({"sex": {"male": "M", "female": "F"}})]
    assert "At 'site-3', column 'sex' seldom or never has 'male'" in notices(
        lettered, where="sex != 'male'", **keys
    )
    assert "does not see 'age'" in notices(FRAMES, where="age >= 18", **keys)


def test_of_a_column_that_is_left_out_a_site_confirms_only_common_labels_that_where_names(tmp_path):
    frame = ward(0)
    frame.loc[:3, "ward"] = "burns"
    frame.to_csv(path := tmp_path / "north.csv", index=False)
    spec = parse_spec({"where": ["ward in ['icu', 'burns']", "age != 50"], "include": ["weight"]})
    columns = SiteRun("north", read_table(path), spec, Floors(), b"secret").describe().columns
    assert {c.name: c.labels for c in columns if c.labels} == {"ward": ("icu",)}


@pytest.mark.parametrize(
    ("where", "column", "levels"),
    [
        ("ward in ['icu', 'hdu']", "ward", {"icu", "hdu"}),
        ("ward != 'icu'", "ward", {"general", "hdu"}),
        ("stage >= 'II'", "stage", {"II", "III"}),
        ("grade < 3", "grade", {"1", "2"}),
        ("sex == 'male'", "sex", set()),
    ],
)
def test_a_level_that_where_rules_out_is_no_rare_level(where, column, levels):
    frames = [frame.assign(grade=1 + frame.height % 3) for frame in FRAMES]
    columns = {"stage": {"kind": "ordinal", "levels": ["I", "II", "III"]}}
    result = feddag.describe(frames, where=where, columns=columns, include=["weight", column])
    assert {row.level for row in result.table if row.variable == column} == levels
    assert "rare" not in result.methods().casefold()


def test_a_level_that_only_one_site_rules_out_stays():
    frames, at = [*FRAMES, ward(2)], {"site-1": {"where": "ward != 'icu'"}}
    table = feddag.describe(frames, at=at, include=["ward"]).table
    assert {row.level for row in table} == {"general", "hdu", "icu"}


def test_classes_that_cuts_make_at_one_site_are_not_taken_for_other_codes():
    classed = FRAMES[0].assign(age=np.where(FRAMES[0].age > 50, "old", "young"))
    at = {"site-2": {"columns": {"age": {"cuts": [50], "levels": ["young", "old"]}}}}
    for include in (["weight"], ["weight", "age"]):
        told = notices([classed, FRAMES[1]], at=at, where="age == 'old'", include=include)
        assert "`where`" not in told


def test_a_factor_that_a_site_did_not_need_is_taken_back():
    at = {"site-4": {"columns": {"weight": {"factor": 0.4536}}}}
    result = feddag.describe([*FRAMES, ward(2), ward(3)], at=at, exact=True)
    assert result.proposals == ["at.site-4.columns.weight.factor = 1"]


def test_no_recode_is_proposed_for_a_column_that_a_formula_makes():
    frames = [*FRAMES, ward(2), (pounds := ward(3)).assign(weight=pounds.weight * 2.2046)]
    # Exact, since one draw of the noise raises a false alarm about `sex` on these rows.
    proposals = feddag.describe(frames, exact=True).proposals
    assert proposals == ["at.site-4.columns.weight.factor = 0.4536"]
    result = feddag.describe(frames, derive={"grams": "1000 * weight"}, include=["grams"])
    assert [each.kind for each in result.differences] == ["unit"] and not result.proposals
    assert "computed by a formula" in result.differences[0].finding
