import numpy as np
import pandas as pd
import pytest

from feddag.federation.asking import ask
from feddag.models.modifiers import SEVERAL, find_modifiers
from tests.studies import moments_of, study_of


def shown_modifiers(frames, child, parents):
    study = study_of(frames)
    pooled, names = moments_of(study), study.layout.names
    families = [(names.index(child), tuple(map(names.index, parents)))]
    barred = np.eye(len(names), dtype=bool)
    (found,) = ask(study.federation, find_modifiers(pooled, families, barred))
    return {names[v] for triple in found.triples for v in triple} - {child, *parents}, study


def test_numbers_and_levels_that_change_a_parent_s_slope_stand_out():
    frames = []
    for rows in np.random.default_rng(0).normal(size=(3, 800, 50)):
        frame = pd.DataFrame(rows).add_prefix("x").assign(smoker=rows[:, 3] > 0)
        slope = frame.x2 / 2 + frame.smoker
        frames.append(frame.assign(x0=frame.x0 + np.tanh(frame.x1) * slope).drop(columns="x3"))
    assert shown_modifiers(frames, "x0", ["x1"])[0] == {"x2", "smoker"}


def test_two_causes_with_no_effect_of_their_own_stand_out():
    frames = [
        pd.DataFrame(r).add_prefix("x") for r in np.random.default_rng(0).normal(size=(3, 600, 20))
    ]
    frames = [frame.assign(x0=frame.x0 + 0.4 * frame.x1 * frame.x2) for frame in frames]
    assert shown_modifiers(frames, "x0", [])[0] == {"x1", "x2"}


def test_the_sums_over_a_small_cell_of_two_flags_get_noise_in_units_of_its_patient():
    random, frames = np.random.default_rng(0), []
    for site in range(3):
        a, c = random.random((2, 200)) < 0.3
        b = ~a & (random.random(200) < 0.5) | (np.arange(200) == a.argmax()) & (site == 0)
        frames.append(pd.DataFrame({"a": a, "b": b, "c": c, "y": a + random.normal(size=200)}))
    study = shown_modifiers(frames, "y", ["a"])[1]
    query, site = study.federation.seen[-1][0], study.federation.link.sites[0]
    sizes = query.answer(site.data(study.consortium))["products"].size
    # A residual of one SD, times both flags in their own SDs.
    term = SEVERAL / (frames[0].a.std() * frames[0].b.std())
    assert sizes[0, 0, study.layout.names.index("b"), 0] == pytest.approx(term, rel=0.2)
