"""The cohort's keys, merged: what holds of a column at all sites, and what one site must do."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import ValidationError

from feddag.names import listing, name_key
from feddag.spec.cohort import CohortKeys, SiteKeys
from feddag.spec.mistakes import Mistake, SpecError, mistake, refuse
from feddag.tables.columns import FACTS, RECODES, UNDECLARED, ColumnSpec, specs_by_key
from feddag.tables.condition import Condition, parse_conditions
from feddag.tables.formula import Formula
from feddag.tables.labels import label_key


def declarations(keys: CohortKeys) -> dict[str, ColumnSpec]:
    """What is declared of each column once it is recoded. It is the same at all sites.

    So levels that one site's `cuts` name are the levels of all. Raises `SpecError` for a clash.
    """
    names: dict[str, str] = {}
    facts: dict[str, dict[str, Any]] = {}
    classed = set()
    for scope in keys.scopes:
        for name, column in scope.columns.items():
            known = facts.setdefault(names.setdefault(name_key(name), name), {})
            stated = column.model_dump(include=set(FACTS), exclude_none=True)
            if column.cuts:
                classed.add(name_key(name))
                if "levels" not in known:
                    stated.setdefault("levels", column.classes)
            for fact, value in stated.items():
                if known.setdefault(fact, value) != value:
                    clash = f"key 'at': the `{fact}` of {name!r} must be alike everywhere"
                    raise SpecError([_of_column(name, clash)])
    derived = {name_key(name): name for scope in keys.scopes for name in scope.derive}
    for key, name in derived.items():
        facts.setdefault(names.setdefault(key, name), {})
    own = specs_by_key(keys.columns)
    return {
        name: _declared(name, known, own.get(key, UNDECLARED), key in classed, key in derived)
        for name, known in facts.items()
        for key in [name_key(name)]
    }


def common_columns(keys: CohortKeys) -> dict[str, ColumnSpec]:
    """The declarations, with the recodes and missing codes that are said of all sites."""
    return _recoded(declarations(keys), keys)


def _recoded(columns: Mapping[str, ColumnSpec], scope: SiteKeys) -> dict[str, ColumnSpec]:
    found, names = dict(columns), {name_key(name): name for name in columns if scope.columns}
    for name, given in scope.columns.items():
        earlier = found[name := names[name_key(name)]]
        update = {k: getattr(given, k) for k in RECODES if getattr(given, k) is not None}
        update["missing"] = tuple(dict.fromkeys((*earlier.missing, *given.missing)))
        found[name] = earlier.model_copy(update=update)
    return found


def _declared(
    name: str, facts: dict[str, Any], own: ColumnSpec, classed: bool, derived: bool
) -> ColumnSpec:
    if classed:
        facts.setdefault("kind", "binary" if len(facts["levels"]) == 2 else "ordinal")
    elif derived and "levels" not in facts:
        # A site names no value of a formula, which could be made to spell out a patient's.
        if facts.setdefault("kind", "continuous") == "binary":
            facts["levels"] = (0, 1)
        elif facts["kind"] in ("categorical", "ordinal"):
            lack = f"key 'derive': {name!r} is discrete, so declare its `levels`"
            raise SpecError([_of_column(name, lack)])
    levels = set(map(label_key, facts.get("levels", ())))
    try:
        return ColumnSpec(**facts, missing=[c for c in own.missing if label_key(c) not in levels])
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise SpecError([_of_column(name, f"key 'at': for column {name!r}, {reason}")]) from None


def _of_column(name: str, message: str) -> Mistake:
    return Mistake(("columns", name), message, ("at",))


@dataclass(frozen=True)
class Definition:
    """How one site's table becomes its part of the cohort."""

    columns: dict[str, ColumnSpec]
    """The declarations, with this site's missing codes and recodes."""
    missing: tuple[Any, ...]
    derive: dict[str, Formula]
    """Each comes after those that it uses."""
    where: tuple[Condition, ...]
    own_sources: frozenset[str]
    """The keys of the columns whose `from` is said of this site alone, which must have it."""

    @classmethod
    def of(
        cls, keys: CohortKeys, site: str, common: dict[str, ColumnSpec] | None = None
    ) -> "Definition":
        """Raises `SpecError` for keys that contradict each other.

        A caller that goes through many sites passes the `common_columns`, which are slow to make.
        """
        scopes = keys.scopes_at(site)
        columns = reduce(_recoded, scopes[1:], common or common_columns(keys))
        names = {name_key(name): name for name in columns}
        formulas = {names[name_key(n)]: text for s in scopes for n, text in s.derive.items()}
        refuse(_mistakes(columns, formulas))
        return cls(
            columns,
            tuple(code for scope in scopes for code in scope.missing),
            _in_order({name: Formula.parse(text) for name, text in formulas.items()}),
            tuple(c for scope in scopes for text in scope.where for c in parse_conditions(text)),
            frozenset(
                name_key(name)
                for scope in scopes[1:]
                for name, column in scope.columns.items()
                if column.source
            ),
        )

    @property
    def has_recodes(self) -> bool:
        return any(column.is_recoded for column in self.columns.values())

    @property
    def made(self) -> frozenset[str]:
        """The keys of the columns whose values the spec sets apart as finely as it likes."""
        classed = (name for name, column in self.columns.items() if column.cuts)
        return frozenset(map(name_key, (*self.derive, *classed)))

    @property
    def meaning(self) -> dict[str, object]:
        """All that decides which rows count and what a cell becomes, by key. Spelling does not."""
        parts: dict[str, object] = {
            f"derive.{name_key(name)}": formula.meaning for name, formula in self.derive.items()
        }
        if self.where:
            parts["where"] = sorted({repr(condition.meaning) for condition in self.where})
        for name, column in self.columns.items():
            pairs = sorted((label_key(a), label_key(b)) for a, b in (column.map or {}).items())
            recodes = name_key(column.source or ""), pairs, column.cuts, column.factor
            for key, value in zip(("from", "map", "cuts", "factor"), recodes, strict=True):
                if value:
                    parts[f"columns.{name_key(name)}.{key}"] = value
        return parts

    def sources(self, stored: Iterable[str]) -> dict[str, str]:
        """The stored name of each column that the site has once `from` is applied, by new name."""
        held = {name_key(name): name for name in stored}
        renamed = {
            name_key(column.source): name
            for name, column in self.columns.items()
            if column.source and name_key(column.source) in held
        }
        taken = set(map(name_key, renamed.values())) - renamed.keys()
        return {renamed.get(key, name): name for key, name in held.items() if key not in taken}

    def names(self, stored: Iterable[str]) -> list[str]:
        """The columns that a site has once they are renamed and derived."""
        renamed, derived = self.sources(stored), set(map(name_key, self.derive))
        kept = [name for name in renamed if name_key(name) not in derived]
        return [*kept, *self.derivable(renamed)]

    def derivable(self, columns: Iterable[str]) -> dict[str, Formula]:
        """The formulas whose columns the site has. It lacks the others, as it may lack any."""
        held, found = set(map(name_key, columns)), {}
        for name, formula in self.derive.items():
            if held.issuperset(map(name_key, formula.columns)):
                found[name] = formula
                held.add(name_key(name))
            else:
                held.discard(name_key(name))
        return found


def _mistakes(columns: Mapping[str, ColumnSpec], formulas: Mapping[str, str]) -> Iterator[Mistake]:
    sources: dict[str, str] = {}
    for name, column in columns.items():
        if column.source and (other := sources.setdefault(name_key(column.source), name)) != name:
            yield _of_column(
                name, f"key 'columns': {other!r} and {name!r} are both `from` {column.source!r}"
            )
        if column.cuts and len(column.levels or ()) != len(column.cuts) + 1:
            yield _of_column(
                name, f"key 'at': the `cuts` of {name!r} must be one fewer than its `levels`"
            )
        if name in formulas and (column.map or column.factor):
            yield _of_column(
                name, f"key 'derive': {name!r} is a formula, so it takes no `map` or `factor`"
            )


def _in_order(formulas: dict[str, Formula]) -> dict[str, Formula]:
    """A formula that names its own column means the stored one."""
    names = {name_key(name): name for name in formulas}
    needs = {
        name: sorted({names[key] for c in f.columns if (key := name_key(c)) in names} - {name})
        for name, f in formulas.items()
    }
    try:
        return {name: formulas[name] for name in TopologicalSorter(needs).static_order()}
    except CycleError as error:
        circle = f"key 'derive': {listing(error.args[1][1:])} need each other"
        raise SpecError([mistake("derive", circle)]) from None
