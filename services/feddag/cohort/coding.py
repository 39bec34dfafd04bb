"""How a discrete variable becomes model columns: one for each level but the first."""

import numpy as np

from feddag.tables.schema import Variable


def model_columns(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Code variables x rows. A number, which has 0 `levels`, stays as it is, and so does NaN."""
    owners = column_owners(levels)
    columns, coded = values[owners], levels[owners] > 0
    level = 1 + np.arange(len(owners)) - np.searchsorted(owners, owners)
    codes = columns[coded]
    columns[coded] = np.where(np.isnan(codes), np.nan, codes == level[coded, None])
    return columns


def model_width(variable: Variable) -> int:
    return max(len(variable.levels) - 1, 1)


def column_owners(levels: np.ndarray) -> np.ndarray:
    """The variable of each model column."""
    return np.repeat(np.arange(len(levels)), np.maximum(levels - 1, 1))
