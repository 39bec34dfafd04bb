"""Whether a discrete column nearly repeats others, so that their difference picks out a patient.

Only such a column needs much lasting noise on its products. The others are called distinct.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from feddag.disclosure.reading import Reading
from feddag.names import name_key
from feddag.tables.table import Column

# Patients in the consortium. The noise on a count takes a twin's 1 this far once in a million.
DISTINCT_FROM = 15
MOST_LEVELS = 20  # of a column that the run does not model
# Fewer rows can only make a column look less distinct. With more columns, none counts as distinct.
MOST_PATIENTS = 20_000
MOST_INDICATORS = 300
RIDGE = 1e-6


def distinctness(
    reading: Reading, levels: Mapping[str, np.ndarray], sizes: list[int]
) -> np.ndarray:
    """For each modelled column, the patients in whom it departs from what all others predict.

    That is the least residual sum of squares of any contrast of its levels, given every discrete
    column of the table, modelled or not. The sum over the sites is at most the pooled table's.
    `levels` holds each row's level by the column's key, and `sizes` how many levels each has.
    """
    rows = np.unique(reading.places, return_index=True)[1][:MOST_PATIENTS]
    blocks = [
        own[rows] == np.arange(1, size)[:, None]
        for own, size in zip(levels.values(), sizes, strict=True)
    ]
    others = (column for column in reading.table.data if name_key(column.name) not in levels)
    blocks += [np.isnan(own[rows])[None] for own in levels.values() if np.isnan(own).any()]
    blocks += [block for column in others for block in _indicators(column, rows)]
    if not sizes or sum(map(len, blocks)) > min(MOST_INDICATORS, len(rows) - 1):
        return np.zeros(len(sizes))
    indicators = np.concatenate(blocks, dtype=np.float32)  # counts stay exact
    counts = indicators.sum(axis=1, dtype=np.float64)
    gram = indicators @ indicators.T - np.outer(counts, counts) / len(rows)
    precision = np.linalg.inv(gram + RIDGE * np.eye(len(gram)))
    ends = np.cumsum([size - 1 for size in sizes])
    spans = map(slice, [0, *ends], ends)
    return np.array([1 / np.linalg.norm(precision[own, own], 2) for own in spans])


def _indicators(column: Column, rows: np.ndarray) -> Iterator[np.ndarray]:
    for cells in (column.numbers, column.codes):
        # A measurement shows in its first rows that it has no levels.
        if cells is not None and len(np.unique(cells[rows[: 5 * MOST_LEVELS]])) <= MOST_LEVELS:
            values, level = np.unique(cells[rows], return_inverse=True)
            if len(values) <= MOST_LEVELS:
                yield level == np.arange(1, len(values))[:, None]
