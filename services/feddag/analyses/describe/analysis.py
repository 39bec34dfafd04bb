"""Table 1, from the figures that preparing a study gives."""

from collections.abc import Iterator

from feddag.analyses.describe.output import Described, TableRow
from feddag.cohort.study import ColumnSummary, Study
from feddag.errors import InputError


def fit(study: Study) -> Described:
    if study.spec.by:
        raise InputError("key 'by' is not available for 'describe'")
    examined = (column for column in study.columns if column.examined)
    return Described(table=tuple(row for column in examined for row in _rows(column)))


def _rows(column: ColumnSummary) -> Iterator[TableRow]:
    name, rows = column.name, column.rows
    if not column.levels:
        yield TableRow(variable=name, patients=rows, mean=column.mean, sd=column.sd)
    for level, count in column.levels.items():
        yield TableRow(variable=name, level=level, patients=rows, count=count, share=count / rows)
