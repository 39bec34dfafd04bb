"""What changes the noise on a run's totals, and what must not."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

import feddag
from feddag.cohort.gram import square
from feddag.cohort.support_query import Support
from feddag.disclosure.noise import COUNT, FEW_ROWS, LEVEL_BY_NUMBER
from feddag.federation.asking import ask
from feddag.federation.codec import Field
from feddag.federation.interface import Query
from feddag.models.blocks import Blocks
from feddag.models.holders import Holders
from feddag.models.moments import Moments
from feddag.models.regression import regress
from feddag.models.regression_query import Regression
from feddag.tables.schema import Variable
from tests.sites import patients, three_sites
from tests.studies import study_of


def clinics():
    frames = [patients(200, seed) for seed in range(3)]
    extra = np.random.default_rng(9).normal(size=(3, 200))
    return [
        frame.assign(strain=frame.strain + (frame.ward == "west"), extra=own)
        for frame, own in zip(frames, extra, strict=True)
    ]


def gram_of(study):
    """The summed products, by the name of each column's variable."""
    blocks = Blocks(layout=study.layout, width=1)
    names = np.take(study.layout.names, blocks.owner)
    return pd.DataFrame(square(study.federation.sum(Moments(blocks=blocks))["gram"]), names, names)


def test_a_repeat_gives_the_same_totals_and_other_keys_give_others(tmp_path):
    (tmp_path / "other").mkdir()
    hub = three_sites(tmp_path)
    first = gram_of(hub.study())
    for site in hub.sites.values():
        site.restart()
    assert gram_of(hub.study()).equals(first)
    pd.testing.assert_frame_equal(gram_of(hub.study(seed=1)), first)
    other = gram_of(three_sites(tmp_path / "other").study())
    assert (other - first).abs().to_numpy().max() > 1


def test_new_rows_at_one_site_change_the_fresh_noise_of_all_and_leave_the_lasting(tmp_path):
    hub = three_sites(tmp_path)
    # Nobody has these levels, so their counts are all noise.
    levels = tuple(f"level {n}" for n in range(40))
    unheld = [Variable(name=f"x{n}", kind="categorical", levels=levels) for n in range(100)]
    before = hub.begin().sum(Support(variables=unheld))["rows"]
    hub.sites["c"].write(pd.concat([hub.sites["c"].frame, patients(30, 3)]))
    after = hub.begin().sum(Support(variables=unheld))["rows"]
    expected = COUNT.lasting**2 + COUNT.fresh**2 * np.eye(2)
    np.testing.assert_allclose(np.cov(before, after), expected, atol=0.12 * COUNT.variance)


def test_new_rows_at_one_site_change_the_weights_at_the_others():
    first, second, third = clinics()
    drawn = []
    for study in map(study_of, ([first, second, third], [first, second, third[1:]])):
        drawn.append(study.federation.link.sites[0].data(study.consortium).protection.weights)
    assert abs(np.corrcoef(drawn)[0, 1]) < 0.25


def test_sending_a_rare_label_to_another_level_draws_fresh_noise():
    frames = [frame.assign(grade=np.resize([1, 1, 2, 3], 200)) for frame in clinics()]
    frames[0].loc[0, "grade"] = 4
    studies = [
        study_of(frames, columns={"grade": {"levels": [1, 2, 3, *more]}})
        for more in ([], [4.5, 4.6])
    ]
    first, second = (gram_of(study).loc["grade", ["age", "dose", "extra"]] for study in studies)
    # The patient leaves grade 3 for grade 1, so grade 2 differs by its noise alone.
    assert (first - second).iloc[0].abs().max() > 0.5


@pytest.fixture(scope="module")
def edges():
    return weights_of(clinics())


def weights_of(frames, **keys):
    return {(e.cause, e.effect): e.weight for e in feddag.discover(frames, **keys).edges}


@pytest.mark.parametrize(
    "change",
    [
        lambda frames: [frame.sample(frac=1, random_state=0) for frame in frames],
        lambda frames: [frame[frame.columns[::-1]] for frame in frames],
        lambda frames: frames[::-1],
    ],
    ids=["rows", "columns", "sites"],
)
def test_no_order_changes_a_weight(change, edges):
    assert len(edges) == 4
    assert weights_of(change(clinics())) == pytest.approx(edges, rel=1e-6)


def test_another_unit_changes_only_its_own_weight(edges):
    found = weights_of([frame.assign(age=12 * frame.age + 7) for frame in clinics()])
    found["age", "pressure"] *= 12
    assert found == pytest.approx(edges, rel=1e-6)


def test_excluding_a_column_leaves_the_other_weights(edges):
    found = weights_of(clinics(), exclude=["extra"])
    # A level's noise has a share that is each question's own. Its standard error is 4%.
    assert found == pytest.approx(edges, rel=0.03)
    for cause in ("age", "dose"):
        assert found[cause, "pressure"] == pytest.approx(edges[cause, "pressure"], rel=1e-4)


def test_an_exact_relation_survives_the_noise():
    frames = [frame.assign(total=frame.age + 3 * frame.dose) for frame in clinics()]
    study = study_of(frames)
    gram, scale = gram_of(study), dict(zip(study.layout.names, study.layout.scale, strict=True))
    left = gram.total * scale["total"] - gram.age * scale["age"] - 3 * gram.dose * scale["dose"]
    np.testing.assert_allclose(left.drop("ward"), 0, atol=1e-8)
    assert abs(left["ward"]) / scale["total"] < LEVEL_BY_NUMBER.fresh / 10
    assert (gram - gram_of(study_of(frames, exact=True))).abs().to_numpy().max() > 1


class Bare(Query):
    phase: ClassVar[str] = "bare"

    def fields(self, consortium):
        return {"sum": Field((), 1e6)}

    def answer(self, site):
        return {"sum": np.array(site.table.column("age").numbers.sum())}


@pytest.mark.parametrize("exact", [False, True])
def test_a_bare_array_cannot_be_released(exact):
    with pytest.raises(TypeError, match="must answer with terms"):
        study_of(clinics(), exact=exact).federation.sum(Bare())


def test_sites_that_lack_a_column_leave_its_noise_to_those_that_know_its_shape():
    random, names = np.random.default_rng(0), [f"x{n}" for n in range(30)]
    frames = [pd.DataFrame(random.normal(size=(400, 30)), columns=names) for _ in range(6)]
    frames[:2] = [f.assign(total=f.x0 + f.x1) for f in frames[:2]]
    study = study_of(frames)
    blocks, place = Blocks(layout=study.layout, width=1), study.layout.names.index
    family = Regression(child=place("total"), parents=tuple(map(place, names)))
    ask(study.federation, regress(study, blocks, Holders(study), [family]))
    query, sums = study.federation.seen[-1]
    gram, scale = square(sums["0"]), study.layout.scale[[family.child, *family.parents]]
    assert np.abs([1, -1, -1] * scale[:3] @ gram[:3]).max() < FEW_ROWS.fresh / 3

    sites = [site.data(study.consortium) for site in study.federation.link.sites]
    noise = gram - sum(query.answer(site)["0"].terms[0].values for site in sites)
    assert noise[3:, 3:].var() == pytest.approx(FEW_ROWS.variance, rel=0.2)


def weights_at_first_site(study):
    return study.federation.link.sites[0].data(study.federation.consortium).protection.weights


def test_a_search_among_a_few_columns_keeps_the_rows_that_others_would_bound():
    frames = [frame.assign(more=frame.extra**3, most=-frame.extra) for frame in clinics()]
    frames[0].loc[0, "extra"] = 9
    whole, narrow = study_of(frames), study_of(frames, include=["age", "strain"])
    assert weights_at_first_site(whole)[0] < 0.3 and weights_at_first_site(narrow)[0] > 0.6


@pytest.mark.parametrize(
    ("column", "counts"), [("total", False), ("extra", False), ("part", False), ("strain", True)]
)
def test_a_slip_counts_in_no_narrow_run_on_a_part_of_its_relation(column, counts):
    """Else the totals of three runs, each on one part, would leave the patient."""
    parts = np.random.default_rng(10).normal(size=(3, 200))
    frames = [f.assign(part=p, total=f.extra + p) for f, p in zip(clinics(), parts, strict=True)]
    frames[0].loc[0, "total"] -= np.sign(frames[0].total[0])
    study = study_of(frames, include=["age", column])
    assert study.federation.consortium.judged == ("age", column)
    weights = weights_at_first_site(study)
    assert weights[1:].min() > 0.5 and (weights[0] > 0.5 if counts else weights[0] < 1e-3)


def test_each_narrow_choice_of_numbers_draws_fresh_noise_at_all_sites():
    frames = [frame.assign(more=frame.extra**3, most=-frame.extra) for frame in clinics()]
    one, other = (study_of(frames, include=["ward", "age", n]) for n in ("strain", "extra"))
    assert abs(np.corrcoef(weights_at_first_site(one), weights_at_first_site(other))[0, 1]) < 0.25
    levels = tuple(f"level {n}" for n in range(40))
    unheld = [Variable(name=f"x{n}", kind="categorical", levels=levels) for n in range(100)]
    drawn = [study.federation.sum(Support(variables=unheld))["rows"] for study in (one, other)]
    expected = COUNT.lasting**2 + COUNT.fresh**2 * np.eye(2)
    np.testing.assert_allclose(np.cov(drawn), expected, atol=0.12 * COUNT.variance)
