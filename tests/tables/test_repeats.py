import numpy as np
import pandas as pd
import pytest

import feddag
from feddag.errors import Refusal
from feddag.federation.interface import Floors
from feddag.lab.datasets import generate
from feddag.site.answering import SiteRun
from feddag.site.holdings import SiteFiles
from feddag.site.protocol import Declined, Offer, pack
from feddag.site.responder import Responder
from feddag.spec.run import parse_spec
from feddag.tables import repeats
from feddag.tables.read import read_table


def describe(source, **keys):
    return SiteRun("a", read_table(source), parse_spec(keys), Floors(), bytes(32)).describe()


def patients(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    measured = {name: rng.normal(100, 15, rows).round(1) for name in ("sbp", "weight", "glucose")}
    return pd.DataFrame(
        {"age": rng.integers(30, 90, rows), "sex": rng.integers(2, size=rows), **measured}
    )


def test_a_join_stops_the_run_with_the_remedy():
    joined = patients().assign(patient_id=range(300)).iloc[[0, *range(300)]]
    with pytest.raises(feddag.InputError, match=r"rows 1 and 2.*`subject-column` to 'patient_id'"):
        feddag.discover([patients(seed=1), joined], exclude=["patient_id"])
    assert describe(joined, subject_column="patient_id").subjects == 300


@pytest.mark.parametrize(
    ("name", "spelling", "values", "refused"),
    [
        ("ID", "{}", 8, True),
        ("MRN", "7{:05}", 150, True),
        ("hadm_id", "{}", 150, True),
        ("Nummer", "P{:03}", 150, True),
        ("study_id", "{}", 12, False),
        ("hospital_id", "{}", 150, False),
        ("ward", "W{:03}", 150, False),
        ("patient", "{}", 2, False),
        ("id", "{}", 300, False),
    ],
)
def test_only_the_identifier_of_a_patient_or_a_stay_may_not_repeat(name, spelling, values, refused):
    table = patients().assign(**{name: [spelling.format(row % values) for row in range(300)]})
    if refused:
        with pytest.raises(Refusal, match=repr(name)) as refusal:
            describe(table)
        assert refusal.value.rule == "repeated-patients"
        describe(table, columns={name: {"levels": ["a"]}})
    else:
        describe(table)


def test_unknown_identifiers_are_no_repeats():
    table = patients().assign(id=[*range(290), *["NA", "0000"] * 5])
    describe(table, columns={"id": {"missing": [0]}})


@pytest.mark.parametrize("most_rows", [200, 10_000])
@pytest.mark.parametrize("share", [0.1, 1])
def test_copied_rows_are_found_without_an_identifier(monkeypatch, share, most_rows):
    monkeypatch.setattr(repeats, "_MOST_ROWS", most_rows)
    table = patients()
    with pytest.raises(Refusal, match=f"identical, and only 300 of the {300 * (1 + share):.0f}"):
        describe(pd.concat([table, table.sample(frac=share, random_state=0)]))


def coarse_tables(rows):
    rng = np.random.default_rng(rows)
    height, weight = rng.normal([[170], [75]], [[9], [12]], (2, rows)).round()
    yield {"height": height, "weight": weight}
    yield {"h": height, "w": weight, "bmi": weight / height**2, "area": np.sqrt(height * weight)}
    yield {name: rng.integers(2, size=rows) for name in "abc"}
    items = (rng.normal(3, 1, rows) + rng.normal(0, 0.7, (8, rows))).round().clip(1, 5)
    yield {"total": items.sum(axis=0), "mean": items.mean(axis=0)} | dict(enumerate(items))
    yield pd.get_dummies(pd.DataFrame(rng.choice(list("abcdefgh"), (rows, 3))))
    labs = np.where(rng.random(rows) < 0.4, np.nan, rng.normal(size=(12, rows)))
    yield {"height": height} | dict(enumerate(labs))


@pytest.mark.parametrize("rows", [60, 400, 1500])
def test_patients_who_are_alike_by_chance_raise_no_alarm(rows):
    for table in coarse_tables(rows):
        describe(pd.DataFrame(table))


@pytest.mark.parametrize("network", ["asia", "alarm", "insurance"])
def test_nor_do_the_benchmark_networks(network):
    spec = parse_spec({"dataset": network, "num_clients": 1, "num_samples": 2000})
    describe(generate(spec).frames()[0])


def test_nor_do_real_studies(shared_data):
    for path in shared_data.glob("*/*.csv"):
        table = read_table(path)
        repeats.refuse_repeated_identifiers(table, {})
        repeats.refuse_copied_rows(table)


def test_a_node_sends_only_the_rules_name(tmp_path):
    patients().iloc[[*range(300)] * 2].to_csv(tmp_path / "a.csv", index=False)
    responder = Responder(tmp_path / "state", SiteFiles(tmp_path / "a.csv", None).current)
    reply = responder.respond(pack(Offer(run="a", spec={})))
    assert reply == pack(Declined(rule="repeated-patients"))
