"""What in a valid spec does not fit the columns as they were last read.

The tables may have changed since, and a rare value is never named, so none of this is refused.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, islice

from feddag.api.specs.columns import KnownColumn, KnownColumns
from feddag.cohort.spec_check import misnamed
from feddag.errors import InputError
from feddag.names import listing, name_key, nearest_hint
from feddag.spec.causal_rules import drawn_diagram
from feddag.spec.definition import Definition
from feddag.spec.mistakes import MOST_MISTAKES
from feddag.spec.run import RunSpec
from feddag.tables.columns import NUMERIC_KINDS, UNDECLARED, ColumnSpec, specs_by_key
from feddag.tables.condition import Condition, is_word
from feddag.tables.labels import BLANK, Label, label_key, label_text
from feddag.tables.markers import is_marker

MOST_WILDCARDS = 100  # Each is matched against all columns. Beyond these, the run itself judges.


def doubts_about(spec: RunSpec, sites: Collection[str], known: KnownColumns) -> list[str]:
    """None, unless a `describe` has read the tables as they are stored."""
    # A column that is empty at all sites is listed with none.
    stored = {
        site: [column.name for column in known.columns if site in (column.sites or known.sites)]
        for site in known.sites
        if site in sites
    }
    if not stored or not known.as_stored or _wildcards(spec) > MOST_WILDCARDS:
        return []
    found: dict[str, None] = {}
    for doubt in chain(misnamed(spec, stored), _of_each_site(spec, stored, known)):
        found[doubt] = None
        if len(found) == MOST_MISTAKES:
            break
    return list(found)


def _wildcards(spec: RunSpec) -> int:
    lists = (spec.adjust or (), spec.no_causes or (), spec.randomised)
    names = set(chain(*spec.tiers, *spec.forbidden, *spec.required, *lists))
    return sum("*" in name for name in names)


def _of_each_site(
    spec: RunSpec, stored: Mapping[str, Sequence[str]], known: KnownColumns
) -> Iterator[str]:
    facts, declared = {column.name: column for column in known.columns}, spec.declared
    names: dict[str, None] = {}
    for site, header in stored.items():
        definition = Definition.of(spec, site, declared)
        names |= dict.fromkeys(definition.names(header))
        columns, derived = specs_by_key(definition.columns), set(map(name_key, definition.derive))
        held = {
            key: facts[source]
            for name, source in definition.sources(header).items()
            if (key := name_key(name)) not in derived
        }
        for key in filter(held.__contains__, columns):
            yield from _of_recodes(columns[key], held[key])
        for condition in definition.where:
            if (key := name_key(condition.column)) in held:
                column = columns.get(key, UNDECLARED)
                yield from _of_condition(condition, column, held[key])
    yield from _of_other_names(spec, list(names))


def _of_recodes(column: ColumnSpec, facts: KnownColumn) -> Iterator[str]:
    if facts.levels:
        olds = (old for old in column.map or () if old != BLANK and not is_marker(old))
        yield from _uncommon("map", list(islice(olds, MOST_MISTAKES)), facts.name, facts.levels)
    values = _mapped(column, facts.levels)
    if column.factor and values and all(map(is_word, values)):
        yield f"`factor` does nothing to {facts.name!r}, which holds words: {listing(values)}."


def _of_condition(condition: Condition, column: ColumnSpec, facts: KnownColumn) -> Iterator[str]:
    values = _mapped(column, facts.levels)
    if column.levels:
        values = list(map(label_text, column.levels))
    elif not values and facts.kind in NUMERIC_KINDS and not column.map:
        for word in filter(is_word, condition.constants):
            yield f"`where` compares {condition.column!r}, which holds numbers, with {word!r}."
    if values and not condition.is_order and not column.factor:
        named = [constant for constant in condition.constants if not is_marker(constant)]
        yield from _uncommon("where", named, condition.column, values)


def _mapped(column: ColumnSpec, levels: Sequence[str]) -> list[str]:
    """The common values, and those that `map` makes."""
    gone = set(map(label_key, (*(column.map or ()), *column.missing)))
    made: Collection[Label] = (column.map or {}).values() if levels else ()
    kept = (level for level in levels if label_key(level) not in gone)
    return list(dict.fromkeys(map(label_text, (*kept, *made))))


def _uncommon(key: str, named: Sequence[str], column: str, values: Sequence[str]) -> Iterator[str]:
    common = set(map(label_key, values))
    for value in (value for value in named if label_key(value) not in common):
        hint = nearest_hint(value, values) if is_word(value) else ""
        yield (
            f"`{key}` names {value!r}, but the common values of {column!r} are "
            f"{listing(values)}.{hint}"
        )


def _of_other_names(spec: RunSpec, names: Sequence[str]) -> Iterator[str]:
    keys = set(map(name_key, names))
    for name in (
        name for name in (*spec.events, *spec.index_columns) if name_key(name) not in keys
    ):
        yield f"No site has the column {name!r}.{nearest_hint(name, names)}"
    if "dag" not in spec.other_analyses_keys() and (diagram := drawn_diagram(spec)):
        try:
            diagram.over(names)
        except InputError as error:
            yield str(error)
