"""Code a site's table against the variables that all sites have agreed on."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from feddag.names import name_key
from feddag.tables.columns import NUMERIC_KINDS, UNDECLARED, ColumnSpec, specs_by_key
from feddag.tables.labels import label_key, label_number
from feddag.tables.schema import Variable
from feddag.tables.table import Column, Table
from feddag.tables.values import numbers_of, without_missing


def encode(
    table: Table, variables: Sequence[Variable], declared: Mapping[str, ColumnSpec]
) -> NDArray[np.float64]:
    """Return a fresh array of variables by rows.

    A continuous value stays as it is and a discrete one becomes its index into the levels. NaN
    stands for a missing cell, a label that no level takes, or a column that the site lacks, and
    for a time whose event is missing.
    """
    specs = specs_by_key(declared)
    encoded = np.full((len(variables), table.rows), np.nan)
    for values, variable in zip(encoded, variables, strict=True):
        if table.has_column(variable.name):
            spec = specs.get(name_key(variable.name), UNDECLARED)
            column = without_missing(table.column(variable.name), spec, _labels(variable))
            if variable.kind in NUMERIC_KINDS:
                values[:] = numbers_of(table, column)
            else:
                _write_levels(values, column, variable)
        if variable.event:
            values[np.isnan(encode(table, [variable.event], declared)[0])] = np.nan
    return encoded


def _labels(variable: Variable) -> dict[str, int]:
    """Each label that is known, and its level."""
    return dict(variable.merged) | {level: at for at, level in enumerate(variable.levels)}


def _write_levels(values: NDArray[np.float64], column: Column, variable: Variable) -> None:
    index = {label_key(label): float(at) for label, at in _labels(variable).items()}
    codes = {code: at for key, at in index.items() if (code := label_number(key)) is not None}

    def level(label: str | float) -> float:
        if (key := label_key(label)) in index:
            return index[key]
        if variable.nearest and (number := label_number(key)) is not None:
            return codes[min(codes, key=lambda code: (abs(code - number), code))]
        return np.nan if variable.rest is None else variable.rest

    if column.labels:
        values[:] = column.per_row(list(map(level, column.labels)), np.nan)
    if column.numbers is not None:
        present = ~np.isnan(column.numbers)
        distinct, inverse = np.unique(column.numbers[present], return_inverse=True)
        values[present] = np.array(list(map(level, distinct.tolist())))[inverse]
