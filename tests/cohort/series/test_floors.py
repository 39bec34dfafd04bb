"""One subject has many rows, so no floor may count rows."""

import numpy as np
import pytest

from feddag import InputError, discover
from feddag.analyses.discover.search.strategy import fit
from feddag.federation.interface import Floors
from feddag.models.blocks import Blocks
from feddag.models.families import Families
from feddag.models.holders import CompleteRows
from feddag.models.table_queries import Counts, table_sizes
from feddag.tables.patients import Patients
from tests.cohort.series.test_longitudinal import KEYS, clinics
from tests.studies import asked, study_of

KEPT = KEYS | {"baselines": "keep"}


def among(frame, first, last):
    return frame.patient.str.split("-").str[1].astype(int).between(first, last)


def test_counts_agree_with_sets_of_subjects():
    rng = np.random.default_rng(0)
    subjects, marks = rng.integers(30, size=100), rng.random((4, 100)) < 0.3
    expected = [[len(set(subjects[a & b])) for b in marks] for a in marks]
    assert Patients(subjects).together(marks, marks).tolist() == expected
    assert Patients().together(marks, marks).tolist() == (1 * marks @ marks.T).tolist()


def test_a_subject_s_rows_share_one_weight():
    study = study_of(clinics(), **KEPT)
    site = study.federation.link.sites[0].data(study.consortium)
    weights = site.protection.weights
    assert len(set(zip(site.patients.subjects, weights, strict=True))) == len(set(weights)) == 40


def test_under_a_raised_floor_columns_that_few_subjects_hold_together_are_not_summed():
    frames = clinics()
    for frame in frames:
        frame.loc[among(frame, 0, 18), "dose"] = np.nan
        frame.loc[among(frame, 21, 39), "strain"] = np.nan
    study = study_of(frames, Floors(min_count=6), **KEPT)
    pair = [study.layout.names.index(name) for name in ("dose", "strain")]
    assert sorted(pair) in np.sort(study.layout.withheld).tolist()
    families = Families.of([(pair[0], (pair[1],))])
    query = CompleteRows(blocks=Blocks(layout=study.layout, width=1), families=families)
    assert study.federation.sum(query)["sites"] == 0


def test_a_count_table_averages_fifteen_subjects_a_cell():
    rng, frames = np.random.default_rng(0), clinics(subjects=80, steps=15)
    for frame in frames:
        noise = rng.normal(size=(2, len(frame)))
        frame["pain"] = np.array(list("abc"))[np.digitize(noise[0], [-0.5, 0.5])]
        frame["mood"] = np.array(list("abc"))[np.digitize(noise.sum(axis=0), [-0.5, 0.5])]
    study = study_of(frames, exclude=["dose", "pressure", "strain"], **KEPT)
    fit(study)
    counts = [query for query in asked(study) if isinstance(query, Counts)]
    sizes = np.hstack([table_sizes(study.layout.levels, query.families) for query in counts])
    tabled = np.hstack([query.tabled for query in counts])
    assert sizes[tabled].max() <= 240 / 15 < sizes.max()


def test_few_subjects_allow_few_columns_however_long_their_series():
    frames, rng = clinics(subjects=5, steps=100), np.random.default_rng(0)
    wide = [f.assign(**{f"x{n}": rng.normal(size=len(f)) for n in range(3)}) for f in frames]
    with pytest.raises(InputError, match=r"12 model columns .* over 15 subjects .* most 10"):
        discover(wide, **KEYS)
