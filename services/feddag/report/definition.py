"""The cohort's keys in words, for a methods paragraph."""

from collections.abc import Iterator, Mapping
from typing import Any

from feddag.findings import RunSummary
from feddag.names import count, in_prose


def definition_sentences(summary: RunSummary) -> Iterator[str]:
    spec, names = summary.spec, [site.name.casefold() for site in summary.sites]
    if any(site.recorded is not None for site in summary.sites):
        recorded = sum(site.recorded or site.rows for site in summary.sites)
        yield f"The sites had recorded {count(recorded, 'row')}."
    yield from _scope(spec, "")
    for site, keys in spec.get("at", {}).items():
        if site.casefold() in names:
            yield from _scope(keys, f" at {site}")
    if spec.get("include"):
        yield f"Only {count(len(spec['include']), 'listed column')} could be used."
    if spec.get("exclude"):
        yield f"Left out on request: {in_prose(spec['exclude'])}."
    derives = any(keys.get("derive") for keys in summary.scopes)
    if derives and summary.has_noise and not spec.get("epsilon"):
        yield "Any derived value far off the pattern of its site's others was set to that pattern."
        yield "Up to six values per site of a formula that can be undefined were dropped at random."


def _scope(keys: Mapping[str, Any], place: str) -> Iterator[str]:
    columns = keys.get("columns", {})
    if keys.get("where"):
        yield f"Eligible{place} were rows with {' and '.join(keys['where'])}."
    codes = [f"{_values(keys['missing'])} in any column"] if keys.get("missing") else []
    codes += [
        f"{_values(c['missing'])} in {name}" for name, c in columns.items() if c.get("missing")
    ]
    if codes:
        yield f"Read as missing{place}: {'; '.join(codes)}."
    recodes = [
        f"{name} {in_prose(steps)}" for name, c in columns.items() if (steps := list(_recodes(c)))
    ]
    if recodes:
        yield f"Recoded{place}: {'; '.join(recodes)}."
    if formulas := [f"{name} = {text}" for name, text in keys.get("derive", {}).items()]:
        yield f"Derived{place}: {'; '.join(formulas)}."
    bounds = [f"{name} to {c['bounds']}" for name, c in columns.items() if c.get("bounds")]
    if bounds and keys.get("epsilon"):
        yield f"Bounded: {'; '.join(bounds)}."


def _recodes(column: Mapping[str, Any]) -> Iterator[str]:
    if column.get("from"):
        yield f"taken from {column['from']}"
    if column.get("map"):
        yield f"mapped ({in_prose([f'{old} to {new}' for old, new in column['map'].items()])})"
    if column.get("factor"):
        yield f"multiplied by {column['factor']:g}"
    if column.get("cuts"):
        yield f"cut at {_values(column['cuts'])}"


def _values(values: list[Any]) -> str:
    return in_prose([f"{value:g}" if isinstance(value, float) else str(value) for value in values])
