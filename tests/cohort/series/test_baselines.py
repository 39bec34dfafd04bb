import numpy as np
import pytest

from feddag.cohort.series.baselines import filter_for, without_baselines


def autoregression(subjects, steps, slope):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(subjects, steps + 50))
    for step in range(1, steps + 50):
        values[:, step] += slope * values[:, step - 1]
    return values[:, 50:] + 5 * rng.normal(size=(subjects, 1))


@pytest.mark.parametrize("slope", [0.0, 0.5])
def test_the_bias_of_centring_is_gone(slope):
    values = autoregression(20_000, 19, slope)
    subjects = np.repeat(np.arange(20_000), 18)

    def estimate(ordered):
        pair = (values[:, :-1], values[:, 1:])
        return np.polyfit(*(without_baselines(x.ravel(), subjects, ordered) for x in pair), 1)[0]

    assert estimate(False) - slope == pytest.approx(-(1 + slope) / 18, abs=0.01)
    assert estimate(True) == pytest.approx(slope, abs=0.008)


def test_baselines_change_nothing_but_the_mean_and_gaps_stay():
    rng = np.random.default_rng(1)
    subjects = np.repeat(np.arange(6), [1, 2, 3, 9, 9, 30])
    values = np.where(rng.random(54) < 0.2, np.nan, rng.normal(size=54))
    shifted = without_baselines(values + 100 * subjects, subjects, True)
    assert np.array_equal(np.isnan(shifted), np.isnan(values))
    assert np.nanstd(shifted - without_baselines(values, subjects, True)) < 1e-10


@pytest.mark.parametrize("length", [1, 2, 5, 18])
def test_moments_are_traces_of_the_filter(length):
    used = filter_for(length, True)
    root = used.apply(np.eye(length) - 1 / length)
    assert used.moment(1) == pytest.approx(np.trace(root @ root.T), abs=1e-9)
    assert used.moment(2) == pytest.approx(np.square(root @ root.T).sum(), abs=1e-9)
