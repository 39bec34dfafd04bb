"""No sum may single out a patient, and awkward columns get a notice or an error by name."""

import numpy as np
import pandas as pd
import pytest

import feddag
from feddag.models.blocks import Blocks
from tests.studies import arrows, simulated, skeleton, study_of


def site_data(study):
    return [site.data(study.consortium) for site in study.federation.link.sites]


def leverage(columns):
    """Near 1 if a combination of the columns marks the first row, whose values sums then show."""
    basis = np.linalg.qr((columns - columns.mean(axis=1, keepdims=True)).T)[0]
    return float(basis[0] @ basis[0])


def summed_columns(study):
    blocks, rows = Blocks(layout=study.layout, width=9), study.consortium.rows
    sites = site_data(study)
    return np.hstack(
        [blocks.columns(blocks.values(s), rows) * s.protection.weights**0.5 for s in sites]
    )


@pytest.mark.parametrize("wild", [{"x2": 9999}, {"x2": -1e200}, {"x2": 9999, "x5": 9999}])
def test_an_outlier_marks_no_row_and_changes_no_edge(wild):
    frames, _ = simulated()
    clean = feddag.discover(frames)
    frames[0].loc[0, list(wild)] = list(wild.values())
    assert leverage(np.vstack(frames).T.clip(-1e9, 1e9)) > 0.99
    assert leverage(summed_columns(study_of(frames))) < 0.6
    result = feddag.discover(frames)
    assert any("Outliers" in notice and "'x2'" in notice for notice in result.summary.notices)
    if len(wild) == 1:
        assert skeleton(result) == skeleton(clean)


@pytest.mark.parametrize("declared", [{}, {"ward": {"levels": ["east", "west", "isolation"]}}])
def test_a_level_with_one_member_gets_no_column(declared):
    frames = [f.assign(ward=np.resize(["east", "west"], len(f))) for f in simulated()[0]]
    frames[0].loc[0, "ward"] = "isolation"
    study = study_of(frames, columns=declared)
    assert leverage(summed_columns(study)) < 0.3
    described = "".join(site.model_dump_json() for site in study.federation.describe())
    assert "east" in described
    assert "isolation" not in described


def test_a_lone_missing_cell_stays_missing():
    frames, _ = simulated()
    frames[0].loc[0, "x2"] = np.nan
    study = study_of(frames)
    np.testing.assert_array_equal(study.layout.cleaned(site_data(study)[0]).values, frames[0].T)


def test_ordinary_rows_stay_as_they_are():
    frames, _ = simulated(noise_type="exp")
    study = study_of(frames)
    for frame, site in zip(frames, site_data(study), strict=True):
        np.testing.assert_array_equal(study.layout.cleaned(site).values, frame.to_numpy().T)


def test_a_constant_column_stays_as_a_variable_without_edges():
    frames, _ = simulated()
    result = feddag.discover([frame.assign(unit=7.5) for frame in frames], exact=True)
    assert result.variables[-1] == "unit"
    assert arrows(result) == arrows(feddag.discover(frames, exact=True))
    assert "'unit'" in result.summary.notices[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.assign(x3=f.x3 * 1e100), "column 'x3' has values beyond"),
        (lambda f: f[:6], "'x0'.* 8 model columns.* 18 rows"),
    ],
)
def test_what_cannot_be_modelled_is_named(change, message):
    with pytest.raises(feddag.InputError, match=message):
        feddag.discover([change(frame) for frame in simulated()[0]])


def test_a_site_too_small_to_count_is_named():
    frames, _ = simulated()
    notices = feddag.discover([*frames, frames[0][:2]]).summary.notices
    assert "Nothing was learned from 'site-4'" in notices[0]


def test_another_unit_at_one_site_is_noticed():
    frames, _ = simulated(num_clients=4)
    frames = [frame.assign(x1=frame.x1 + 20) for frame in frames]
    frames[2]["x1"] /= 38.7
    (notice,) = (text for text in feddag.discover(frames).summary.notices if "site" in text)
    assert notice.startswith("At 'site-3', column 'x1' seems to be in another unit")
    assert "`at.site-3.columns.x1.factor = 38.67`" in notice


def test_a_few_gaps_at_each_site_invent_no_edge():
    random, frames = np.random.default_rng(0), []
    for _ in range(20):
        a, b, c = np.cumsum(random.random((3, 60)) < [[0.5], [0.15], [0.15]], axis=0) % 2
        frames.append(pd.DataFrame({"a": a, "b": np.where(np.arange(60) < 4, np.nan, b), "c": c}))
    assert skeleton(feddag.discover(frames)) == {frozenset("ab"), frozenset("bc")}


def test_an_outlier_is_tamed_among_few_values():
    frames, _ = simulated()
    frames[0] = frames[0][:6].assign(x2=[9999, *frames[0].x2[1:6]])
    assert {c.name: c.sd for c in study_of(frames).columns}["x2"] < 20


def test_near_copies_get_a_notice():
    frames = [
        f.assign(twin=18 * f.x1 + np.resize([-0.1, 0.2, 0.1], len(f))) for f in simulated()[0]
    ]
    summary = feddag.discover(frames).summary
    assert "'twin - x1'" in " ".join(summary.notices)
    assert not summary.model["derived"]
