import csv
import io

import numpy as np
import pandas as pd
import pytest

import feddag
from benchmarks.cohort.accuracy import misses
from benchmarks.cohort.hospitals import hospital
from feddag.analyses.describe.quantiles import Histogram, Number
from feddag.analyses.describe.queries import GroupTotals
from feddag.federation.rounds import RunLog
from feddag.pipeline import run
from feddag.site.local import LocalLink
from feddag.spec.run import parse_spec
from feddag.tables.split import read_sites

FRAMES = [hospital(np.random.default_rng(seed), 400).drop(columns="crp") for seed in range(3)]
POOLED = pd.concat(FRAMES, ignore_index=True)
BREAST_CANCER = """
include = ["age", "meno", "size", "grade", "log_nodes", "hormon", "time"]
derive.log_nodes = "log(1 + nodes)"
by = "hormon"
[columns]
time = { kind = "time-to-event", event = "relapse", label = "Relapse-free time", unit = "days" }
[at.rotterdam.columns]
time = { from = "rtime" }
relapse = { from = "recur" }
[at.gbsg.columns]
time = { from = "rfstime" }
relapse = { from = "status" }
size = { cuts = [20, 50], levels = ["<=20", "20-50", ">50"] }
"""


def test_without_noise_it_is_pandas():
    result = feddag.describe(FRAMES, by="diabetes", exact=True)
    found = list(misses(result, POOLED))
    assert len(result.rounds) <= 5 and len(found) > 150
    assert max(miss.size for miss in found if miss.figure != "quartile") < 1e-9
    assert max(miss.size for miss in found) < 0.04 and all(miss.within for miss in found)
    rows = {(row.variable, row.level, row.group): row for row in result.table}
    groups = POOLED.groupby("diabetes")
    means, variances = groups.glucose.mean(), groups.glucose.var()
    assert rows["glucose", None, "1"].smd == pytest.approx(
        np.diff(means)[0] / variances.mean() ** 0.5
    )
    shares = groups.smoker.mean()
    spread = (shares * (1 - shares)).mean() ** 0.5
    assert rows["smoker", "1", "1"].smd == pytest.approx(np.diff(shares)[0] / spread)
    assert rows["smoker", "1", "0"].missing == pytest.approx(
        groups.get_group(0).smoker.isna().mean()
    )


def test_with_noise_the_stated_errors_hold_and_are_not_idle():
    results = [feddag.describe(FRAMES, by="diabetes", seed=seed) for seed in range(8)]
    found = pd.DataFrame([miss for result in results for miss in misses(result, POOLED)])
    assert (found.groupby("figure").within.mean() > 0.9).all()
    assert found[found.figure == "mean"].within.mean() < 1
    assert found[found.figure == "mean"]["size"].max() < 0.2
    assert "19 times in 20" in results[0].report()


def test_a_group_and_a_column_that_one_site_alone_holds_together_are_not_summed():
    frames = [frame.copy() for frame in FRAMES]
    frames[0]["stage"] = frames[0].stage.clip(upper=3)
    frames[1] = frames[1].drop(columns="sbp")

    class Watched(LocalLink):
        def collect(self, number, query, consortium):
            asked.extend(part for part in query.questions if isinstance(part, GroupTotals))
            return super().collect(number, query, consortium)

    spec, asked = parse_spec({"analysis": "describe", "by": "stage"}), []
    result = run(spec, Watched(read_sites(frames), spec), RunLog())
    assert {row.group for row in result.table if row.variable == "sbp"} == {"all", "1", "2", "3"}
    assert not asked[0].shown[3, [v.name for v in asked[0].variables].index("sbp")]


def test_it_goes_on_where_a_graph_would_be_refused_and_text_stays_text():
    frames = [frame[["age", "sex", "weight"]].astype({"weight": object}) for frame in FRAMES]
    frames[0].loc[3, "weight"] = "70 kg"
    columns = {"age": {"label": "=cmd()<script>", "unit": "<b>"}}
    result = feddag.describe(frames, columns=columns, include=["age", "weight"])
    assert [(c.name, c.left_out) for c in result.columns] == [
        ("age", None),
        ("weight", "unreadable"),
    ]
    files = result.files()
    assert not any(b"70 kg" in content for content in files.values())
    assert b"<script>" not in files["report.html"]
    assert next(csv.DictReader(io.StringIO(files["table1.csv"].decode())))["label"].startswith("'=")


def test_both_breast_cancer_cohorts_as_they_come(shared_data, command, tmp_path):
    files = sorted((shared_data / "breast-cancer").glob("*.csv"))
    assert "columns.size.cuts = [20, 50]" in command("describe", *files)[1]
    (tmp_path / "study.toml").write_text(BREAST_CANCER)
    code, shown, _ = command("describe", *files, "--config", "study.toml", "--output-dir", "out")
    assert code == 0 and "Relapse-free time, days" in shown
    rows = {(r.variable, r.level, r.group): r for r in feddag.Result.load(tmp_path / "out").table}
    gbsg, rotterdam = map(pd.read_csv, files)
    small = (gbsg["size"] <= 20).sum() + (rotterdam["size"] == "<=20").sum()
    assert rows["size", "<=20", "all"].count == pytest.approx(small, abs=9)
    assert ("grade", "1 or 2", "1") in rows
    assert rows["log_nodes", None, "all"].missing * 3668 < 2 * 6 + 9  # thinned, and noise


@pytest.mark.parametrize("study", ["stroke", "periodontal", "rhc"])
def test_real_studies_as_they_come_with_few_notices(shared_data, study):
    result = feddag.describe(sorted((shared_data / study).glob("*.csv")))
    assert len(result.rounds) <= 5 and len(result.summary.notices) <= 20
    if study == "stroke":
        assert "rows at 35 sites" in result.methods()
        assert any("'min-sites' to 33" in notice for notice in result.summary.notices)


def test_quartiles_of_a_pressure_that_is_mostly_rounded_to_tens():
    found = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        exact = random.normal(125 + seed, 18, (3, 300))
        read = np.where(random.random(exact.shape) < 0.8, exact.round(-1), exact.round())
        frames = [pd.DataFrame({"pressure": each}) for each in read]
        every = misses(feddag.describe(frames, seed=seed), pd.concat(frames))
        found += [miss for miss in every if miss.figure == "quartile"]
    assert len(found) == 18 and all(miss.within for miss in found)
    assert np.mean([miss.size for miss in found]) < 0.04


def test_quartiles_that_the_noise_leaves_open_are_not_given():
    number, edges = Number(60, 14, 1), np.array([30.5, 46.5, 53.5, 59.5, 66.5, 73.5, 88.5])
    rows = np.array([-4.0, 3, 3, 5, 3, 9, 5, 3])
    assert Histogram(number, edges, rows).quartiles(3) is None
    assert Histogram(number, edges, 10 * rows.clip(0)).quartiles(3).quartile_error < 7


def test_where_sites_do_not_tell_of_bounding_the_table_does_not_deny_it():
    random = np.random.default_rng(0)
    frames = [
        pd.DataFrame({"age": random.normal(60, 9, 500), "crp": random.lognormal(1, 1.3, 500)})
        for _ in range(3)
    ]
    assert feddag.describe(frames).table[0].bounded is False
    result = feddag.describe(frames, where="age > 30", derive={"root": "sqrt(age)"})
    assert {row.bounded for row in result.table} == {None}
    means = [line for line in result.lines() if "mean (SD)" in line]
    assert ["‡" in line for line in means] == [False, True, False]
    for shown in ("\n".join(result.lines()), result.files()["report.html"].decode()):
        assert "sites do not say whether they bounded" in shown and "dropped at random, to" in shown


def test_a_figure_that_rounds_to_zero_is_printed_without_a_sign():
    values = np.linspace(-2, 2, 401) - 1e-4
    frame = pd.DataFrame({"change": [*values, *(values - 1e-4)], "arm": [0] * 401 + [1] * 401})
    lines = feddag.describe([frame, frame + np.array([1e-6, 0])], by="arm", exact=True).lines()
    (means,) = (line for line in lines if "mean (SD)" in line)
    assert means.count("0.00") == 4 and "-" not in means
