"""From a site's file to its part of the cohort: names, recodes, formulas, classes, conditions."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from feddag.cohort.eligibility import RULE, CellReader
from feddag.disclosure.codes import honoured
from feddag.disclosure.cohorts import defined_digest, generator, mended, rounded, thinned
from feddag.disclosure.reading import Reading
from feddag.errors import Refusal
from feddag.names import name_key, nearest_hint
from feddag.spec.definition import Definition
from feddag.spec.run import RunSpec
from feddag.tables.columns import UNDECLARED, ColumnSpec, specs_by_key
from feddag.tables.condition import Condition
from feddag.tables.labels import label_key, label_text
from feddag.tables.profile import MAX_CODES, ColumnProfile, profile
from feddag.tables.recode import cut, recoded
from feddag.tables.series import subject_codes
from feddag.tables.table import NO_LABEL, Column, Table

INELIGIBLE = "(not eligible)"  # as a label, it is no number and no level


class Shaped:
    """One site's table under one spec. It keeps all rows: `eligible` says which of them count."""

    def __init__(
        self, table: Table, spec: RunSpec, site: str, min_count: int, secret: bytes
    ) -> None:
        self.definition = definition = Definition.of(spec, site)
        self.noised = not spec.exact and not spec.epsilon
        self._spec = spec
        if mistakes := list(site_mistakes(definition, table.columns)):
            raise Refusal(RULE, " ".join(f"{table.source} {mistake}" for mistake in mistakes))
        self.table = _renamed(table, definition)
        self.declared = _with_codes(definition, self.table.columns)
        if self.declared and self.noised:
            self.declared = _honoured(self.table, self.declared, min_count, spec)
        self.stored = Reading(self.table, dict(self.declared))
        """The file's cells, under the run's names."""
        self._made: set[str] = set()
        self._recode()
        inputs = self._derive()
        derived = self.table
        self._cut(self.declared)
        marks = [self._cells().meeting(condition) for condition in definition.where]
        self.eligible: np.ndarray | None = np.all(marks, axis=0) if marks else None
        if self.noised:
            self._tame(derived, inputs, min_count, secret)
        if spec.epsilon and self.eligible is not None:
            # The number of rows is public there, so it must not depend on any cell.
            self.table = _blanked(self.table, self.eligible, spec.index_columns)
            self.eligible = None

    @cached_property
    def purpose(self) -> bytes:
        """The definition, as the noise goes by it. Names and units alone leave it empty."""
        definition, spec = self.definition, self._spec
        mapped = any(column.map for column in definition.columns.values())
        if not (definition.where or definition.made or mapped):
            return b""
        times = spec.lags, list(map(name_key, spec.index_columns)), spec.time_step
        return json.dumps([definition.meaning, times], sort_keys=True).encode()

    @cached_property
    def digest(self) -> bytes:
        return defined_digest(self.stored, self.purpose)

    def disguised(self, column: ColumnProfile) -> ColumnProfile:
        """Describe a column that the spec made by the spec alone, but for words from the file."""
        if name_key(column.name) not in self._made or column.look in ("excluded", "mixed"):
            return column
        spec = specs_by_key(self.declared)[name_key(column.name)]
        levels = set(map(label_key, spec.levels or ()))
        words = tuple(label for label in column.labels if label_key(label) not in levels)
        return ColumnProfile(
            name=column.name, look="labels" if levels else "continuous", labels=words
        )

    def with_constants(self, column: ColumnProfile, min_count: int) -> ColumnProfile:
        """Of a column that is left out, confirm the common labels that `where` itself names."""
        key = name_key(column.name)
        listing = (c for c in self.definition.where if name_key(c.column) == key and not c.is_order)
        named = {label_key(word) for condition in listing for word in condition.constants}
        if column.look != "excluded" or not named:
            return column
        alone = replace(self.table, data=(self.table.column(column.name),))
        (seen,) = profile(alone, self.declared, (), min_count, lenient=True)
        labels = seen.labels
        if key in self._made:
            labels = tuple(map(label_text, specs_by_key(self.declared)[key].levels or ()))
        confirmed = tuple(label for label in labels if label_key(label) in named)
        return column.model_copy(update={"labels": confirmed})

    def _cells(self) -> CellReader:
        return CellReader(self.table, self.declared, self._made, bool(self._spec.epsilon))

    def _put(self, name: str, column: Column) -> None:
        """Add or replace a column, whose missing codes are then done with."""
        old = self.table.column(name) if self.table.has_column(name) else None
        data = tuple(column if each is old else each for each in self.table.data)
        self.table = replace(self.table, data=data if old else (*data, column))
        self.declared[name] = self.declared[name].model_copy(update={"missing": ()})

    def _usable(self, names: Iterable[str]) -> list[tuple[str, ColumnSpec, Column]]:
        held = (name for name in names if self.table.has_column(name))
        found = ((name, self.declared[name], self.table.column(name)) for name in held)
        return [each for each in found if not each[2].fault]

    def _recode(self) -> None:
        for name, spec, column in self._usable(self.declared):
            if spec.map or spec.factor or spec.cuts:
                self._put(name, recoded(column, spec, self.table.rows))

    def _derive(self) -> dict[str, list[np.ndarray]]:
        """Returns the stored columns behind each formula."""
        formulas = self.definition.derivable(self.table.columns)
        roots: dict[str, dict[str, np.ndarray]] = {}
        for name, formula in formulas.items():
            numbers = {name_key(each): self._cells().numbers(each) for each in formula.columns}
            behind = (roots.get(key, {key: values}) for key, values in numbers.items())
            roots[name_key(name)] = {key: each for found in behind for key, each in found.items()}
            self._put(name, Column(name, formula.values(numbers)))
            self._made.add(name_key(name))
        lacking = set(map(name_key, self.definition.derive.keys() - formulas.keys()))
        kept = (column for column in self.table.data if name_key(column.name) not in lacking)
        self.table = replace(self.table, data=tuple(kept))
        return {name: list(roots[name_key(name)].values()) for name in formulas}

    def _cut(self, names: Iterable[str]) -> None:
        for name, spec, column in self._usable(names):
            if spec.cuts and spec.levels:
                self._put(name, cut(column, spec.cuts, spec.levels, self.table.rows))
                self._made.add(name_key(name))
            elif spec.levels and name in self.definition.derive and column.numbers is not None:
                listed = Condition(name, "in", tuple(map(label_text, spec.levels)))
                kept = listed.matches(column, self.table.rows)
                self._put(name, Column(name, np.where(kept, column.numbers, np.nan)))

    def _tame(
        self, derived: Table, inputs: dict[str, list[np.ndarray]], min_count: int, secret: bytes
    ) -> None:
        """`derived` has the formulas' values before `cuts`."""
        for name, columns in inputs.items():
            values, numeric = derived.column(name).numbers, self.declared[name].numeric
            assert values is not None
            random = generator(secret, self.digest, name_key(name).encode())
            draws = random.random(len(values))[self.stored.places]
            # A level made of other levels may be rare at each site, and has noise of its own.
            if numeric or any(len(np.unique(column)) > MAX_CODES + 1 for column in columns):
                values = mended(values, columns, min_count, draws)
            if self.definition.derive[name].may_fail:
                values = thinned(values, random, draws)
            self._put(name, Column(name, rounded(values, min_count, draws) if numeric else values))
        self._cut(inputs)


def unwanted(spec: RunSpec, names: Iterable[str]) -> tuple[str, ...]:
    """The columns that `exclude` lists, and those that `include` neither lists nor implies."""
    if spec.include is None:
        return spec.exclude
    wanted = set(map(name_key, (*spec.include, *spec.named_columns)))
    events = [c.event for name, c in spec.declared.items() if c.event and name_key(name) in wanted]
    wanted.update(map(name_key, events))
    return (*spec.exclude, *(name for name in names if name_key(name) not in wanted))


def site_mistakes(definition: Definition, stored: Iterable[str]) -> Iterator[str]:
    """What the keys ask of columns that a site lacks. Each completes a sentence about the site."""
    sources = definition.sources(stored := list(stored))
    found = set(map(name_key, sources.values()))
    for name, column in definition.columns.items():
        source = column.source or ""
        if name_key(name) in definition.own_sources and name_key(source) not in found:
            yield f"has no column {source!r} for {name!r}.{nearest_hint(source, stored)}"
    names = definition.names(stored)
    for name in dict.fromkeys(condition.column for condition in definition.where):
        if name_key(name) not in map(name_key, names):
            yield f"has no column {name!r} for `where`.{nearest_hint(name, names)}"


def _renamed(table: Table, definition: Definition) -> Table:
    columns = [
        column if name == stored else replace(column, name=name, stored_name=stored)
        for name, stored in definition.sources(table.columns).items()
        for column in [table.column(stored)]
    ]
    return table if tuple(columns) == table.data else replace(table, data=tuple(columns))


def _with_codes(definition: Definition, names: Iterable[str]) -> dict[str, ColumnSpec]:
    """The declarations, with the codes that are missing in every column. A level is no code."""
    declared = dict(definition.columns)
    spellings = {name_key(name): name for name in declared}
    for name in names if definition.missing else ():
        spec = declared.get(name := spellings.get(name_key(name), name), UNDECLARED)
        meant = set(map(label_key, (*(spec.map or ()), *(() if spec.cuts else spec.levels or ()))))
        codes = (code for code in definition.missing if label_key(code) not in meant)
        declared[name] = spec.model_copy(update={"missing": (*spec.missing, *codes)})
    return declared


def _honoured(
    table: Table, declared: dict[str, ColumnSpec], min_count: int, spec: RunSpec
) -> dict[str, ColumnSpec]:
    """Codes are judged on the stored cells, which are measurements even if they end as levels."""
    patients = subject_codes(table, spec) if spec.subject_column else np.arange(table.rows)
    stored = {
        name: ColumnSpec(missing=column.missing) if column.cuts else column
        for name, column in declared.items()
    }
    return {
        name: declared[name].model_copy(update={"missing": column.missing})
        for name, column in honoured(table, stored, min_count, patients).items()
    }


def _blanked(table: Table, eligible: np.ndarray, placing: Iterable[str]) -> Table:
    def blanked(column: Column) -> Column:
        codes = NO_LABEL if column.codes is None else column.codes.astype(np.int32)
        return replace(
            column,
            numbers=None if column.numbers is None else np.where(eligible, column.numbers, np.nan),
            codes=np.where(eligible, codes, len(column.labels)),
            labels=(*column.labels, INELIGIBLE),
        )

    kept = [table.column(name) for name in placing]
    return replace(table, data=tuple(c if c in kept else blanked(c) for c in table.data))
