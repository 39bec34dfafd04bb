"""The names in a spec against the sites' columns, with all mistakes in one message."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from feddag.errors import InputError
from feddag.graph.lookup import VariableIndex
from feddag.graph.patterns import Patterns
from feddag.names import listing, name_key, nearest_hint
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
    index, patterns = VariableIndex(columns), Patterns(columns)
    for key in ("tiers", "forbidden", "required"):
        for name in (name for group in getattr(spec, key) for name in group):
            try:
                for match in patterns.matches(name):
                    index.position(match, key)
            except InputError as error:
                yield str(error)
