"""The sites' own fits, against a shared one."""

import numpy as np
import pytest

from feddag.federation.asking import ask
from feddag.models.residuals import try_at_sites
from tests.studies import moments_of, simulated, study_of

FAMILIES = [(child, (parent,)) for child in range(8) for parent in range(8) if parent != child]


def advantages(frames):
    study = study_of(frames, exact=True)
    pooled = moments_of(study)
    step = try_at_sites(pooled.blocks, FAMILIES, pooled.score, "own", "given")
    (sums,) = ask(study.federation, step)
    return sums["given"] - sums["own"], sums["own"]


def test_the_curves_that_a_wide_table_spares_its_gaps_change_no_comparison(monkeypatch):
    frames = simulated(sem_type="gp")[0]
    for frame in frames:
        frame.iloc[::5, 0] = frame.iloc[::7, 1] = np.nan
    frames[0].iloc[::2, 2] = np.nan
    advantage, own = advantages(frames)
    monkeypatch.setattr("feddag.models.own_model.WIDE", 4)
    quick_advantage, quick_own = advantages(frames)
    assert quick_own != pytest.approx(own)
    assert quick_advantage == pytest.approx(advantage, abs=1e-6)
