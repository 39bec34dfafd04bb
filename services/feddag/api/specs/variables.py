"""The run's own rules about kinds and levels, tried on the columns as they were last read."""

from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from feddag.analyses.roles import require_cause, require_groups, require_outcome
from feddag.api.specs.columns import KnownColumn
from feddag.cohort.shaping import unwanted
from feddag.errors import InputError
from feddag.names import listing, name_key
from feddag.spec.run import RunSpec
from feddag.tables.columns import NUMERIC_KINDS, UNDECLARED, ColumnSpec, specs_by_key
from feddag.tables.condition import is_word, parse_conditions
from feddag.tables.labels import Label, label_key, label_text
from feddag.tables.profile import ColumnProfile
from feddag.tables.schema import Variable, variable_of, with_events


class Recoding(NamedTuple):
    """A stored column, and how some site is to read it."""

    keys: ColumnSpec
    stored: KnownColumn


def values_after(recodings: Collection[Recoding], codes: Collection[Label] = ()) -> list[str]:
    """The common values that no site recodes or takes as missing, and those that `map` makes."""
    gone = {label_key(old) for keys, _ in recodings for old in (*(keys.map or ()), *keys.missing)}
    levels = {label_key(level) for keys, _ in recodings for level in keys.levels or ()}
    gone |= set(map(label_key, codes)) - levels
    kept = (x for _, stored in recodings for x in stored.levels if label_key(x) not in gone)
    made = (x for keys, stored in recodings if stored.levels for x in (keys.map or {}).values())
    return list(dict.fromkeys(map(label_text, chain(kept, made))))


def misfits(spec: RunSpec, columns: Mapping[str, Collection[Recoding]]) -> Iterator[str]:
    """`columns` are the stored ones, under the run's names."""
    declared, named = specs_by_key(spec.declared), set(map(name_key, spec.named_columns))
    unused = set(map(name_key, unwanted(spec, columns)))
    texts = (text for keys in spec.scopes for text in keys.where)
    selected = {name_key(each.column) for text in texts for each in parse_conditions(text)}
    codes = {code for keys in spec.scopes for code in keys.missing}
    variables = {}
    for name, recodings in columns.items():
        if (key := name_key(name)) in unused:
            continue
        if key in named and key not in declared:
            for why in {stored.left_out for _, stored in recodings} - {None}:
                yield f"When the columns were read, {name!r} was left out as {why}."
        # `where` may leave any of its column's levels.
        values = [] if key in selected else values_after(recodings, codes)
        try:
            if found := _variable(name, declared.get(key, UNDECLARED), recodings, values):
                variables[key] = found
        except InputError as error:
            yield str(error)
    yield from _in_roles(spec, variables, declared)


def _variable(
    name: str, own: ColumnSpec, recodings: Collection[Recoding], values: list[str]
) -> Variable | None:
    """None if only the run can tell what the column becomes."""
    if own.numeric and (words := list(filter(is_word, values))):
        raise InputError(f"{name!r} is to be a number, but holds {listing(words)}. See `map`.")
    is_numbers = all(stored.kind in NUMERIC_KINDS for _, stored in recodings)
    is_mapped = any(keys.map for keys, _ in recodings)  # which may merge the numbers into a few
    if is_numbers and own.kind == "binary" and not own.levels and not is_mapped:
        raise InputError(f"{name!r} is to be binary, but holds many numbers. See `cuts`.")
    if own.numeric or (is_numbers and not own.discrete and not is_mapped):
        return variable_of({"": ColumnProfile(name=name, look="continuous")}, own)
    if is_numbers or any(keys.cuts or keys.factor for keys, _ in recodings):
        values = list(map(label_text, own.levels or ()))
    if not values:
        return None
    if len(values) == 1 and not own.levels and any(len(s.levels) > 1 for _, s in recodings):
        raise InputError(f"The recodes and missing codes leave only {values[0]!r} in {name!r}.")
    seen = ColumnProfile.model_construct(name=name, look="labels", labels=tuple(values))
    variable = variable_of({"": seen}, own)
    if own.levels and len(variable.levels) > len(own.levels):
        raise InputError(f"{name!r} holds {listing(values)}, and its `levels` lack some of these.")
    return variable


def _in_roles(
    spec: RunSpec, variables: Mapping[str, Variable], declared: Mapping[str, ColumnSpec]
) -> Iterator[str]:
    for key, variable in variables.items():
        event = name_key(declared.get(key, UNDECLARED).event or "")
        try:
            if event in variables and spec.analysis != "describe":
                variable, *_ = with_events([variable, variables[event]], declared)
            _require_role(spec, key, variable)
        except InputError as error:
            yield str(error)


def _require_role(spec: RunSpec, key: str, variable: Variable) -> None:
    def is_among(*names: str | None) -> bool:
        return key in map(name_key, filter(None, names))

    if spec.analysis in ("describe", "effect") and is_among(spec.by):
        require_groups(variable.name, variable.levels)
    if spec.analysis == "effect" and is_among(spec.outcome):
        require_outcome(variable)
    if spec.analysis == "effect" and variable.event and is_among(spec.exposure, *spec.adjust or ()):
        require_cause(variable)
