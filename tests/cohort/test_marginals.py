import numpy as np
import pytest

from feddag.cohort.marginals import QUANTILE_SHARES, marginals


@pytest.mark.parametrize("unit", [1e-200, 1.0, 1e200])
def test_summaries_equal_those_of_each_column_alone(unit):
    random = np.random.default_rng(0)
    values = random.gamma(2, size=(40, 5000)).round(2)
    values[::3, :700], values[1] = np.nan, values[1].clip(min=1)
    found = marginals(values * unit, min_count=5)
    mean, spread = np.nanmean(values, axis=1), np.nanstd(values, axis=1)
    np.testing.assert_allclose(found.mean / unit, mean)
    np.testing.assert_allclose(found.spread / unit, spread)
    quantiles = np.nanquantile((values.T - mean) / spread, QUANTILE_SHARES, axis=0).T
    np.testing.assert_allclose(found.quantiles, quantiles, atol=0.15)
    held = [np.unique(column[~np.isnan(column)], return_counts=True)[1] for column in values]
    assert found.rows.tolist() == [counts.sum() for counts in held]
    assert found.distinct.tolist() == [len(counts) for counts in held]
    ends = [[pair * (pair[0] >= 5) for pair in (counts[:2], counts[::-1][:2])] for counts in held]
    np.testing.assert_array_equal(found.ends, ends)
