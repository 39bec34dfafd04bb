import numpy as np
import pandas as pd

from feddag.analyses.discover.search.design import Design
from feddag.analyses.discover.search.modifiers import modifier_gains
from feddag.analyses.discover.search.pooled import gather
from tests.studies import study_of


def test_a_cause_without_an_effect_of_its_own_stands_out_and_a_level_never_does():
    frames = []
    for rows in np.random.default_rng(0).normal(size=(3, 800, 30)):
        frame = pd.DataFrame(rows).add_prefix("x").assign(smoker=rows[:, 3] > 0)
        slope = frame.x2 / 3 + frame.smoker
        frames.append(frame.assign(x0=frame.x0 + np.tanh(frame.x1) * slope).drop(columns="x3"))
    study = study_of(frames)
    design, at = Design(layout=study.layout, width=5), study.layout.names.index
    dag = [(at("x1"),) if name == "x0" else () for name in study.layout.names]
    gains = modifier_gains(study, design, gather(study, design).score, dag)
    assert np.argwhere(gains > 20).tolist() == [[at("x0"), at("x2")]]
    assert not study.federation.seen[-1][1]["products"][:, :, at("smoker")].any()
