"""The allowance for a long tail: when it is made, and that it gives no outlier away."""

import numpy as np
import pandas as pd
import pytest

import feddag
from feddag.analyses.effect.trimming import Trimming


def sites(outcome, rows, seed):
    random = np.random.default_rng(seed)
    x, hiv = random.integers(0, 2, (2, 3, rows))
    y = outcome(0.5 * x, random.normal(size=x.shape))
    return [pd.DataFrame({"x": x[at], "hiv": hiv[at], "y": y[at]}) for at in range(3)]


def costs(effect, noise):
    return np.exp(effect + 1.5 * noise)


def tail_notices(outcome, rows, stray=None, /, **keys):
    found = []
    for seed in range(8):
        frames = sites(outcome, rows, seed)
        if stray:
            frames[0].loc[0, "y"] = stray
        result = feddag.effect(frames, **{"exposure": "x", "outcome": "y"} | keys, seed=seed)
        found += [notice for notice in result.summary.notices if "long tail" in notice]
    return found


@pytest.mark.parametrize(
    "keys", [{"where": ["hiv == 1"]}, {"outcome": "z", "derive": {"z": "y * (1 + 9 * hiv)"}}]
)
@pytest.mark.parametrize("value", [9999, 12])
def test_no_condition_or_formula_decides_whether_an_outlier_counts(monkeypatch, keys, value):
    figures, answer = [], Trimming.answer

    def recorded(query, site):
        terms = answer(query, site)
        figures.append(terms["deviations"].terms[0].values[0])
        return terms

    monkeypatch.setattr(Trimming, "answer", recorded)
    totals = []
    for flag in (0, 1):
        frames = sites(lambda effect, noise: np.exp(effect / 5 + 0.5 * noise), 200, 0)
        frames[0].loc[0, ["y", "hiv"]] = value, flag
        feddag.effect(frames, **{"exposure": "x", "outcome": "y"} | keys)
        totals.append(sum(figures))
        figures.clear()
    assert totals[0] > 5 and totals[1] == pytest.approx(totals[0], abs=0.1)


@pytest.mark.parametrize(("rows", "stray"), [(30, None), (100, 9999)])
def test_neither_noise_nor_a_stray_code_is_called_a_long_tail(rows, stray):
    assert len(tail_notices(np.add, rows, stray)) <= 1


@pytest.mark.parametrize(
    ("outcome", "keys", "noticed"),
    [
        (costs, {"where": ["hiv == 1"]}, True),
        (costs, {"outcome": "z", "derive": {"z": "y / (1 + hiv)"}}, True),
        (costs, {"outcome": "z", "derive": {"z": "log(y)"}}, False),
        (lambda effect, noise: effect + noise + 20 * (noise > 2.5), {}, True),
    ],
)
def test_a_tail_is_seen_in_a_cohort_a_formula_and_beside_a_normal_bulk(outcome, keys, noticed):
    found = len(tail_notices(outcome, 300, **keys))
    assert found >= 4 if noticed else not found


def test_a_logarithm_is_advised_only_where_there_is_one():
    for sign in (1, -1):
        found = tail_notices(lambda *parts, sign=sign: sign * costs(*parts), 300)
        assert found and all(("logarithm" in notice) is (sign > 0) for notice in found)
