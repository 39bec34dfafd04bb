"""A missing code must not be a way to take one patient out of a total."""

import numpy as np
import pandas as pd
import pytest

import feddag
from tests.sites import patients, three_sites


def summaries(result):
    return {column.name: column for column in result.summary.columns}


def test_a_code_that_is_one_patient_s_measurement_changes_nothing(tmp_path):
    hub = three_sites(tmp_path)
    plain = hub.discover()
    for age in hub.sites["a"].frame.age.quantile([0.3, 1], "nearest"):
        coded = hub.discover(columns={"age": {"missing": [age]}})
        assert (coded.edges, coded.summary.columns) == (plain.edges, plain.summary.columns)
        assert any("lie among ordinary values" in notice for notice in coded.summary.notices)


@pytest.mark.parametrize(("code", "cells"), [(999, 1), (-9, 1), (0, 2), (5.125, 5)])
def test_a_real_code_counts_however_few_have_it(code, cells):
    frames = [patients(200, seed) for seed in range(3)]
    frames[0].loc[: cells - 1, "dose"] = code
    emptied = [frame.assign(dose=frame.dose.where(frame.dose != code)) for frame in frames]
    coded = feddag.discover(frames, columns={"dose": {"missing": [code]}})
    assert coded.edges[0].weight == pytest.approx(feddag.discover(emptied).edges[0].weight, 0.02)
    assert summaries(coded)["dose"].rows < 600
    assert ("ordinary values" in " ".join(coded.summary.notices)) == (code == 5.125)


def test_an_exact_run_honours_every_code():
    frames = [patients(200, seed) for seed in range(3)]
    columns = {"age": {"missing": [frames[0].age[0]]}}
    assert summaries(feddag.discover(frames, columns=columns, exact=True))["age"].rows == 599


def test_unchanged_noise_does_not_tell_which_columns_a_coded_patient_lacks():
    frames = [patients(200, seed) for seed in range(3)]
    frames = [frame.assign(strain=frame.strain.where(frame.index % 2 == 1)) for frame in frames]
    frames[0].loc[0, "age"] = 999
    plain, coded = (feddag.discover(frames, columns=c) for c in ({}, {"age": {"missing": [999]}}))
    assert summaries(plain)["strain"].mean != summaries(coded)["strain"].mean


def test_a_code_on_a_flag_does_not_tell_whether_a_new_patient_has_it():
    def flagged(rows, seed, share):
        return patients(rows, seed).assign(
            stage=np.random.default_rng(seed).choice(
                ["no", "i", "ii"], rows, p=[1 - share, share / 2, share / 2]
            )
        )

    frames, keys = [flagged(200, seed, 0.5) for seed in range(3)], {"stage": {"missing": ["no"]}}
    grown = [pd.concat([frames[0], flagged(25, 9, 0)]), *frames[1:]]
    before, after = (
        summaries(feddag.discover(each, columns=keys, seed=2)) for each in (frames, grown)
    )
    assert before["stage"].levels != after["stage"].levels
