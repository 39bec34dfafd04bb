"""Notice that a patient has several rows, which would count as the evidence of several patients."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from feddag.errors import Refusal
from feddag.names import name_key
from feddag.tables import identifiers
from feddag.tables.columns import UNDECLARED, ColumnSpec, specs_by_key
from feddag.tables.table import NO_LABEL, Column, Table
from feddag.tables.times import cell_codes
from feddag.tables.values import without_missing

RULE = "repeated-patients"

# Fewer copies than these are left alone: real tables have a stray one, and it moves no estimate.
_FEWEST_COPIES = 5
_LEAST_SHARE = 0.01
_RARE = 0.01  # A row is rare if independent columns would give it this many twins, or fewer.
_NEAR_SHARE = 2 / 3  # of a row's information, on which a near copy agrees exactly
_NEAR_STEPS = 3  # of rounding, by which a near copy may differ in every measurement
_WIDEST_REACH = 0.1  # of the rows, which that difference may pass over, or else to the next value
_FEWEST_VALUES = 11  # of a measurement, as opposed to codes
# These bound the work, at about 4 million comparisons a column.
_MOST_ROWS = 10_000
_PROBES = 400
_SORTING_COLUMNS = 12


def refuse_repeated_identifiers(table: Table, declared: Mapping[str, ColumnSpec]) -> None:
    """Refuse a table in which a patient's or a stay's identifier stands in several rows."""
    specs = specs_by_key(declared)
    for column in table.data:
        spec = specs.get(name_key(column.name), UNDECLARED)
        if column.fault or spec.kind or spec.levels or spec.bounds:
            continue  # A declaration says that the column is a variable.
        fewest = identifiers.fewest_patients(
            column.stored_name or column.name, column.labels, table.rows
        )
        if fewest is None:
            continue
        column = without_missing(column, spec)
        if column.numbers is not None and (np.modf(column.numbers)[0] > 0).any():
            continue
        codes = cell_codes(column, table.rows)
        rows = np.bincount(codes[codes != NO_LABEL])
        if len(rows) >= fewest and rows.max() > 1:
            first, second = table.row_numbers[codes == np.argmax(rows > 1)][:2]
            raise Refusal(
                RULE,
                f"{table.source}, rows {first} and {second}: the identifier {column.name!r} "
                f"repeats, with {len(rows):,} values in {rows.sum():,} rows, and each row would "
                f"count as a patient. Set `subject-column` to {column.name!r}, or keep one row "
                "for each patient. If the column identifies no patient, declare its `kind`.",
            )


def refuse_copied_rows(table: Table) -> None:
    """Refuse a table with more identical rows than chance explains, as a join leaves.

    Patients are often identical in a few discrete or rounded columns. But chance then makes
    many more of them nearly identical, whatever ties the columns together. A join does not.
    """
    hashes = table.row_hashes()
    _, rows, copies = np.unique(hashes, return_index=True, return_counts=True)
    repeated = copies > 1
    if repeated.sum() < max(_FEWEST_COPIES, _LEAST_SHARE * len(rows)):
        return
    kept = _neighbourhood(table.data, rows)
    columns = [column.take(rows[kept]) for column in table.data]
    # The rows lie in the order of their hashes, so the first ones are a random sample.
    rare, near = _rare_and_near(columns, len(kept), min(len(kept), _PROBES))
    unexplained = rare & ~near & repeated[kept[: len(near)]]
    if unexplained.sum() >= max(_FEWEST_COPIES, near.mean() * (~near).sum()):
        example = hashes[rows[kept[unexplained.argmax()]]]
        first, second = table.row_numbers[hashes == example][:2]
        raise Refusal(
            RULE,
            f"{table.source}: rows {first} and {second} are identical, and only {len(rows):,} of "
            f"the {table.rows:,} rows differ, too few for chance. Each duplicate would count as "
            "a patient. Remove them, or set `subject-column` to a column that identifies patients.",
        )


def _neighbourhood(columns: Sequence[Column], rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Choose rows that lie together. A random few would lose the near copies of each."""
    if len(rows) <= _MOST_ROWS:
        return np.arange(len(rows))
    keys = [cell_codes(column.take(rows), len(rows)) for column in columns[:_SORTING_COLUMNS]]
    start = (len(rows) - _MOST_ROWS) // 2
    return np.sort(np.lexsort(keys)[start : start + _MOST_ROWS])


def _rare_and_near(
    columns: Sequence[Column], rows: int, probes: int
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Of the first `probes` among distinct rows, mark the rare ones and those with a near copy."""
    codes = [(cell_codes(column, rows) + 1).astype(np.int16) for column in columns]
    counts = [np.bincount(each) for each in codes]
    tied = np.array([count[each[:probes]] for each, count in zip(codes, counts, strict=True)])
    information = np.log(rows / tied).astype(np.float32)
    measured = [
        not column.labels and len(count) > _FEWEST_VALUES
        for column, count in zip(columns, counts, strict=True)
    ]
    coarsest = tied[measured].max(axis=0, initial=0)
    reach = np.maximum(np.minimum(_NEAR_STEPS * coarsest, _WIDEST_REACH * rows), 1.5 * tied)

    shared = np.zeros((probes, rows), np.float32)
    close = np.ones((probes, rows), bool)
    for index, (each, count) in enumerate(zip(codes, counts, strict=True)):
        same = each[:probes, None] == each
        shared += same * information[index, :, None]
        if measured[index]:
            ranks = (np.cumsum(count) - count // 2).astype(np.int16)[each]
            same |= np.abs(ranks[:probes, None] - ranks) <= reach[index, :, None]
        close &= same
    total = information.sum(axis=0)
    near = close | (shared >= _NEAR_SHARE * total[:, None])
    np.fill_diagonal(near, False)
    return rows * np.exp(-total) <= _RARE, near.any(axis=1)
