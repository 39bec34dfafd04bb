"""Missing codes that would take a single patient's measurement out of a total."""

from collections.abc import Mapping

import numpy as np

from feddag.tables.columns import ColumnSpec
from feddag.tables.labels import Label, label_code
from feddag.tables.profile import MAX_CODES
from feddag.tables.table import Table

# Interquartile ranges beyond a column's fifth most extreme value. A normal column's last stays
# within half of that in most tables.
APART = 1.5


def honoured(
    table: Table, declared: Mapping[str, ColumnSpec], min_count: int, patients: np.ndarray
) -> dict[str, ColumnSpec]:
    """The declarations without the codes that are ordinary measurements of a few patients.

    Runs with and without such a code would differ by just those patients, whom their value names.
    `patients` numbers the patient of each row.
    """
    found = dict(declared)
    for name, spec in declared.items():
        numbers = table.column(name).numbers if spec.missing and table.has_column(name) else None
        if numbers is not None and not spec.discrete:
            ordinary = _ordinary(numbers, spec.missing, min_count, patients)
            kept = tuple(code for code in spec.missing if code not in ordinary)
            found[name] = spec.model_copy(update={"missing": kept})
    return found


def _ordinary(
    numbers: np.ndarray, codes: tuple[Label, ...], min_count: int, patients: np.ndarray
) -> list[Label]:
    rare, others = {}, np.isfinite(numbers)
    for code in codes:
        if (number := label_code(code)) is not None:
            cells = np.isin(numbers, [number, float(np.float32(number))])
            if len(np.unique(patients[cells])) < min_count:
                rare[code] = number
            else:
                others &= ~cells
    if len(np.unique(values := np.sort(numbers[others]))) <= max(MAX_CODES, min_count):
        return []
    margin = APART * np.subtract(*np.quantile(values, [0.75, 0.25]))
    low, high = values[min_count - 1], values[-min_count]
    return [
        code
        for code, number in rare.items()
        if low - margin <= number <= high + margin and not number <= 0 < low
    ]
