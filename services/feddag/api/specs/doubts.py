"""What in a valid spec does not fit the columns as they were last read.

The tables may have changed since, and a rare value is never named, so none of this is refused.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, islice

from feddag.api.specs.columns import KnownColumn, KnownColumns
from feddag.api.specs.variables import Recoding, misfits, values_after
from feddag.cohort.recode_notices import idle_factor
from feddag.cohort.spec_check import misnamed
from feddag.errors import InputError
from feddag.names import listing, name_key, nearest_hint
from feddag.spec.causal_rules import drawn_diagram
from feddag.spec.definition import Definition, common_columns
from feddag.spec.mistakes import MOST_MISTAKES
from feddag.spec.run import RunSpec
from feddag.tables.columns import NUMERIC_KINDS, UNDECLARED, specs_by_key
from feddag.tables.condition import Condition, is_date, is_word
from feddag.tables.labels import BLANK, label_key, label_text
from feddag.tables.markers import is_marker

MOST_WILDCARDS = 100  # Each is matched against all columns. Beyond these, the run itself judges.


def doubts_about(spec: RunSpec, sites: Collection[str], known: KnownColumns) -> list[str]:
    found: dict[str, None] = {}
    for doubt in chain(_of_size(spec), _of_columns(spec, sites, known)):
        found[doubt] = None
        if len(found) == MOST_MISTAKES:
            break
    return list(found)


def _of_size(spec: RunSpec) -> Iterator[str]:
    if len(set(spec.sites or ())) == 1:
        yield "A site refuses to be asked alone, unless its policy has `min-partners = 1`."
    if spec.analysis == "discover" and len(spec.include or ()) == 1:
        yield "A graph needs two columns, and `include` has one."


def _of_columns(spec: RunSpec, sites: Collection[str], known: KnownColumns) -> Iterator[str]:
    """None, unless a `describe` has read the tables as they are stored."""
    if not known.as_stored or _wildcards(spec) > MOST_WILDCARDS:
        return
    stored: dict[str, list[str]] = {site: [] for site in known.sites if site in sites}
    for column in known.columns:
        # One that is empty at all sites is listed with none.
        for site in filter(stored.__contains__, column.sites or known.sites):
            stored[site].append(column.name)
    if stored:
        yield from misnamed(spec, stored)
        yield from _of_values(spec, stored, {column.name: column for column in known.columns})


def _wildcards(spec: RunSpec) -> int:
    lists = (spec.adjust or (), spec.no_causes or (), spec.randomised)
    names = set(chain(*spec.tiers, *spec.forbidden, *spec.required, *lists))
    return sum("*" in name for name in names)


def _of_values(
    spec: RunSpec, stored: Mapping[str, Sequence[str]], facts: Mapping[str, KnownColumn]
) -> Iterator[str]:
    names: dict[str, None] = {}
    # Most sites share one `ColumnSpec` for a column, and so it is judged once.
    recodings: dict[str, dict[tuple[int, str], Recoding]] = {}
    common = common_columns(spec)
    for site, header in stored.items():
        definition = Definition.of(spec, site, common)
        names |= dict.fromkeys(definition.names(header))
        columns, derived = specs_by_key(definition.columns), set(map(name_key, definition.derive))
        held = {}
        for name, source in definition.sources(header).items():
            if (key := name_key(name)) not in derived:
                held[key] = own = Recoding(columns.get(key, UNDECLARED), facts[source])
                recodings.setdefault(name, {})[id(own.keys), source] = own
        for condition in definition.where:
            if (key := name_key(condition.column)) in held:
                yield from _of_condition(condition, held[key])
        yield from _of_formulas(definition, held)
    for own in chain.from_iterable(each.values() for each in recodings.values()):
        yield from _of_recodes(own)
    yield from misfits(spec, {name: each.values() for name, each in recodings.items()})
    yield from _of_other_names(spec, list(names))


def _of_recodes(recoding: Recoding) -> Iterator[str]:
    column, facts = recoding
    if facts.levels:
        olds = (old for old in column.map or () if old != BLANK and not is_marker(old))
        yield from _uncommon("map", list(islice(olds, MOST_MISTAKES)), facts.name, facts.levels)
    if column.factor:
        yield from idle_factor(facts.name, values_after([recoding]))


def _of_formulas(definition: Definition, held: Mapping[str, Recoding]) -> Iterator[str]:
    for name, formula in definition.derive.items():
        for column in (each for each in formula.columns if name_key(each) in held):
            values = values_after([held[name_key(column)]], definition.missing)
            if words := listing(filter(is_word, values)):
                yield f"The formula of {name!r} needs numbers, but {column!r} holds {words}."


def _of_condition(condition: Condition, recoding: Recoding) -> Iterator[str]:
    (column, facts), values = recoding, values_after([recoding])
    if column.levels:
        values = list(map(label_text, column.levels))
    elif not values and facts.kind in NUMERIC_KINDS and not column.map:
        for word in (x for x in condition.constants if is_word(x) or is_date(x)):
            yield f"`where` compares {condition.column!r}, which holds numbers, with {word!r}."
    if values and not condition.is_order and not column.factor:
        named = [constant for constant in condition.constants if not is_marker(constant)]
        yield from _uncommon("where", named, condition.column, values)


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
