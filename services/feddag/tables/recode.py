"""What `map`, `factor` and `cuts` do to a column. Each cell is recoded by itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feddag.tables.columns import ColumnSpec
from feddag.tables.condition import snapped
from feddag.tables.labels import Label, label_key, label_number, label_text
from feddag.tables.table import NO_LABEL, Column
from feddag.tables.values import without_missing


def recoded(column: Column, spec: ColumnSpec, rows: int) -> Column:
    """Empty the missing codes, then apply `map` and `factor`."""
    if spec.map:
        # As levels, the keys keep a marker or a blank from being a gap, and match a label's code.
        keys = ColumnSpec.model_construct(missing=spec.missing, levels=tuple(spec.map))
        column = _mapped(without_missing(column, keys), spec.map, rows)
        spec = spec.model_copy(update={"missing": ()})
    if spec.factor is not None or spec.cuts:
        numeric = ColumnSpec.model_construct(missing=spec.missing, kind="continuous")
        column = without_missing(column, numeric)
    if spec.factor is not None and column.numbers is not None:
        with np.errstate(over="ignore"):
            column = replace(column, numbers=column.numbers * spec.factor)
    return column


def cut(column: Column, cuts: Sequence[float], levels: Sequence[Label], rows: int) -> Column:
    """Put each number into its class, which includes the upper cut. Words stay as they are."""
    if column.numbers is None:
        return column
    classes = np.searchsorted(cuts, snapped(column.numbers, cuts))
    return _overwritten(column, np.where(np.isnan(column.numbers), NO_LABEL, classes), levels, rows)


def _mapped(column: Column, mapping: dict[str, Label], rows: int) -> Column:
    places = {label_key(old): at for at, old in enumerate(mapping)}
    chosen = np.full(rows, NO_LABEL)
    if column.codes is not None:
        found = [places.get(label_key(label), NO_LABEL) for label in column.labels]
        chosen = column.per_row(np.array(found, int), NO_LABEL)
    for key, at in places.items():
        if column.numbers is not None and (old := label_number(key)) is not None:
            chosen[snapped(column.numbers, [old]) == old] = at
    return _overwritten(column, chosen, list(mapping.values()), rows)


def _overwritten(column: Column, chosen: np.ndarray, new: Sequence[Label], rows: int) -> Column:
    """Give each row the new value at its place in `chosen`, unless that is NO_LABEL."""
    texts = [label_text(int(value) if isinstance(value, bool) else value) for value in new]
    words = [text for text in texts if label_number(text) is None]
    labels = tuple(dict.fromkeys((*column.labels, *words)))
    as_number = np.array([np.nan if text in words else float(text) for text in texts])
    as_code = np.array([labels.index(text) if text in words else NO_LABEL for text in texts])
    kept = chosen == NO_LABEL
    numbers = np.where(
        kept, np.nan if column.numbers is None else column.numbers, as_number[chosen]
    )
    codes = np.where(kept, NO_LABEL if column.codes is None else column.codes, as_code[chosen])
    column = replace(
        column,
        numbers=None if labels and np.isnan(numbers).all() else numbers,
        codes=codes.astype(np.int32) if labels else None,
        labels=labels,
    )
    return column.take(np.arange(rows))  # which drops the labels that no cell has any more
