"""Which of a site's rows meet `where`, and a column's cells as the numbers of a formula."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from feddag.errors import Refusal
from feddag.names import listing, name_key
from feddag.tables.columns import ColumnSpec, spec_of
from feddag.tables.condition import Condition, day_number, is_word
from feddag.tables.labels import is_code, label_code, label_key, label_text
from feddag.tables.markers import is_marker
from feddag.tables.profile import identifies
from feddag.tables.table import Column, Table
from feddag.tables.times import column_times, looks_like_date
from feddag.tables.values import numbers_of, without_labels, without_missing

RULE = "cohort-columns"


@dataclass(frozen=True)
class CellReader:
    """A table, as conditions and formulas read it."""

    table: Table
    declared: Mapping[str, ColumnSpec]
    made: Collection[str]
    """The keys of the columns that a formula or `cuts` made. No refusal may turn on their cells."""
    singly: bool
    """Under `epsilon`, a cell is read without the others, and is missing if it cannot be read."""

    def numbers(self, name: str) -> np.ndarray:
        """Dates count in days."""
        spec = ColumnSpec.model_construct(missing=self._spec(name).missing, kind="continuous")
        column = without_missing(self._stored(name), spec)
        if self.singly:
            numbers = np.full(self.table.rows, np.nan) if column.numbers is None else column.numbers
            return np.where(np.isfinite(numbers), numbers, np.nan)
        if any(map(looks_like_date, column.labels)):
            return column_times(replace(self.table, data=(column,)), name)
        return numbers_of(self.table, column)

    def meeting(self, condition: Condition) -> np.ndarray:
        """Mark the rows that meet a condition. Only `is missing` holds of a missing cell."""
        name, levels = condition.column, self._spec(condition.column).levels
        if condition.constants and None not in (days := list(map(day_number, condition.constants))):
            return self._on_days(condition, days)
        if not condition.is_order:
            return condition.matches(self._comparable(condition), self.table.rows)
        bound = label_code(condition.constants[0])
        if levels and not all(map(is_code, levels)):
            return self.meeting(condition.among(list(map(label_text, levels))))
        assert bound is not None, "the spec refuses an order of undeclared words"
        return condition.orders(self.numbers(name), bound)

    def _on_days(self, condition: Condition, days: list[float | None]) -> np.ndarray:
        name = condition.column
        if self.singly:
            raise self._refusal(f"reads no dates in {name!r} under 'epsilon'")
        if not any(map(looks_like_date, self._stored(name).labels)):
            raise self._refusal(f"has no dates in {name!r}")
        whole = np.floor(self.numbers(name))
        dated = replace(condition, constants=tuple(map(str, days)))
        if dated.is_order:
            return dated.orders(whole, float(dated.constants[0]))
        return dated.matches(Column(name, whole), self.table.rows)

    def _comparable(self, condition: Condition) -> Column:
        """The column without its gaps, unless it is coded otherwise than the condition expects."""
        name, keys = condition.column, set(map(label_key, condition.constants))
        column = without_missing(self._stored(name), self._spec(name), condition.constants)
        if self.singly:
            markers = [x for x in column.labels if is_marker(x) and label_key(x) not in keys]
            return without_labels(column, markers)
        coded = bool(column.label_numbers) or any(map(is_code, column.labels))
        coded |= column.numbers is not None and not np.isnan(column.numbers).all()
        worded = not all(map(is_code, column.labels))
        comparable = any(coded if is_code(key) else worded for key in keys)
        if keys and (coded or worded) and not comparable and name_key(name) not in self.made:
            raise self._refusal(
                f"has {'words' if worded else 'numbers'} in {name!r}, which `where` compares with "
                f"{listing(condition.constants)}. Recode them with `map`"
            )
        return column

    def _spec(self, name: str) -> ColumnSpec:
        return spec_of(self.declared, name)

    def _stored(self, name: str) -> Column:
        column = self.table.column(name)
        if not self.singly and name_key(name) not in self.made and identifies(self.table, column):
            raise self._refusal(
                f"seems to hold identifiers or free text in {name!r}, which no condition or "
                "formula may use"
            )
        return column

    def _refusal(self, problem: str) -> Refusal:
        return Refusal(RULE, f"{self.table.source} {problem}.")


def ruled_out(
    conditions: Sequence[Condition], name: str, levels: Sequence[str], declared: ColumnSpec
) -> np.ndarray:
    """Mark the levels that no eligible row can have. A last mark is for all other labels."""
    own = (c for c in conditions if name_key(c.column) == name_key(name) and c.constants)
    marks = [mark for condition in own for mark in _failing(condition, levels, declared)]
    return np.asarray(np.any([np.zeros(len(levels) + 1, bool), *marks], axis=0))


def _failing(
    condition: Condition, levels: Sequence[str], declared: ColumnSpec
) -> Iterator[np.ndarray]:
    """Nothing where the labels alone do not tell, as when a number means a labelled value."""
    keys = list(map(label_key, levels))
    if condition.is_order and not all(map(is_code, declared.levels or ())):
        condition = condition.among(list(map(label_text, declared.levels or ())))
    named = set(map(label_key, condition.constants))
    listed = np.array([*(key in named for key in keys), not named.issubset(keys)])
    if condition.test == "not in":
        yield np.append(listed[:-1], False)
    elif condition.test == "in":
        if all(map(is_code, keys)) or all(map(is_word, named)):
            yield ~listed
    elif all(map(is_code, (*keys, *named))):
        yield np.append(~condition.orders(np.array(keys, float), float(*named)), False)
