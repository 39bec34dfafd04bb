"""The names in a spec against the sites' columns, with all mistakes in one message."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from feddag.cohort.shaping import site_mistakes
from feddag.errors import InputError
from feddag.graph.lookup import VariableIndex
from feddag.graph.patterns import Patterns
from feddag.names import listing, name_key, nearest_hint
from feddag.spec.definition import Definition, common_columns
from feddag.spec.mistakes import MOST_MISTAKES
from feddag.spec.run import RunSpec
from feddag.tables.formula import Formula
from feddag.tables.series import at_all_lags

Headers = Mapping[str, Sequence[str]]
"""Each site's columns, as the run names them."""


def refuse_mistakes(mistakes: Iterable[str]) -> None:
    if found := list(dict.fromkeys(mistakes)):
        more = [f"And {len(found) - MOST_MISTAKES} more."] * (len(found) > MOST_MISTAKES)
        raise InputError(" ".join(found[:MOST_MISTAKES] + more))


def unknown_sites(spec: RunSpec, sites: Collection[str]) -> Iterator[str]:
    for name in spec.at:
        if name_key(name) not in map(name_key, sites):
            yield f"`at` names {name!r}, but the sites are {listing(sites, 40)}."


def misnamed(spec: RunSpec, stored: Headers) -> Iterator[str]:
    """With all files' own headers at hand, name what real sites would find one by one."""
    headers, lacking, common = {}, dict[str, list[str]](), common_columns(spec)
    for site, columns in stored.items():
        definition = Definition.of(spec, site, common)
        headers[site] = definition.names(columns)
        for mistake in site_mistakes(definition, columns):
            lacking.setdefault(mistake, []).append(site)
    for mistake, sites in lacking.items():
        yield f"{'Site' if len(sites) == 1 else 'Each of'} {listing(sites)} {mistake}"
    yield from unknown_columns(spec, headers)
    yield from _unknown_in_question(spec, [name for each in headers.values() for name in each])


def unknown_columns(spec: RunSpec, headers: Headers) -> Iterator[str]:
    columns = {name_key(name): name for header in headers.values() for name in header}
    derived = {name_key(name) for keys in spec.scopes for name in keys.derive}

    def lacking(
        key: str, names: Iterable[str], known: Mapping[str, str], who: str
    ) -> Iterator[str]:
        for name in names:
            if name_key(name) not in known and name_key(name) not in derived:
                hint = nearest_hint(name, known.values())
                yield f"`{key}` names {name!r}, but {who} that column.{hint}"

    unrenamed = [name for name, column in spec.columns.items() if not column.source]
    named = {"columns": unrenamed, "exclude": spec.exclude, "include": spec.include or ()}
    named |= {"by": [spec.by] if spec.by else []}
    for key, names in named.items():
        yield from lacking(key, names, columns, "no site has")
    for name, column in spec.columns.items():
        if column.source and name_key(name) not in columns:
            yield from lacking("from", [column.source], columns, "no site has")
    for site, header in headers.items():
        own = {name_key(name): name for name in header}
        for keys in spec.scopes_at(site)[1:]:
            unrenamed = [name for name, column in keys.columns.items() if not column.source]
            yield from lacking(f"at.{site}", unrenamed, own, "the site lacks")
    yield from _underived(spec, headers, columns)
    yield from _unknown_in_knowledge(spec, at_all_lags(columns.values(), spec.lags))


def _underived(spec: RunSpec, headers: Headers, columns: Mapping[str, str]) -> Iterator[str]:
    for keys in (keys for site in headers for keys in spec.scopes_at(site)):
        for name, text in keys.derive.items():
            if name_key(name) not in columns:
                needed = Formula.parse(text).columns
                absent = [column for column in needed if name_key(column) not in columns]
                hint = nearest_hint(absent[0], columns.values()) if absent else ""
                yield (
                    f"`derive` needs {listing(absent or needed)} for {name!r}, but no site has "
                    f"{'that' if absent else 'them all'}.{hint}"
                )


def _unknown_in_knowledge(spec: RunSpec, columns: list[str]) -> Iterator[str]:
    keys = ("tiers", "forbidden", "required")
    return _unknown({key: chain(*getattr(spec, key)) for key in keys}, columns)


def _unknown_in_question(spec: RunSpec, columns: list[str]) -> Iterator[str]:
    """The names that an analysis would refuse only one by one."""
    idle = spec.other_analyses_keys()
    named = {key: [getattr(spec, key)] for key in ("exposure", "outcome")}
    named |= {"adjust": [*(spec.adjust or ())], "no-causes": [*(spec.no_causes or ())]}
    named |= {"randomised": [*spec.randomised] * (spec.analysis != "describe")}
    used = {key: filter(None, names) for key, names in named.items() if key not in idle}
    return _unknown(used, at_all_lags(dict.fromkeys(columns), spec.lags))


def _unknown(named: Mapping[str, Iterable[str]], columns: list[str]) -> Iterator[str]:
    index, patterns = VariableIndex(columns), Patterns(columns)
    for key, names in named.items():
        for name in dict.fromkeys(names):
            try:
                for match in patterns.matches(name):
                    index.position(match, key)
            except InputError as error:
                yield str(error)
