"""Differences that show in the sites' descriptions alone: names, labels and codes."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from feddag.cohort.differences import Difference, as_value, spec_line
from feddag.federation.interface import SiteDescription
from feddag.names import listing, name_key
from feddag.tables.labels import PLAIN_NUMBER, label_code, label_key
from feddag.tables.profile import MAX_CODES, ColumnProfile

# What registries write for "not recorded".
USUAL_CODES = (
    *(0, -1, -2, -7, -8, -9, -77, -88, -98, -99, -888, -999, -9999, -99.9, -999.9),
    *(7, 8, 9, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 8888, 9998, 9999, 99999, 999999),
    *(9.9, 9.99, 99.9, 99.99, 999.9, 999.99),
)
APART = 3  # a code's distance from a scale's steps, as a multiple of their range
ALIKE = 0.75  # difflib's ratio of two names
MOST_UNMATCHED = 300  # columns whose names are compared
_NUMERIC = ("continuous", "codes", "unclear")
_CLASS = re.compile(
    rf"(?:<=|≤) ?({PLAIN_NUMBER})|{PLAIN_NUMBER} ?(?:-|\N{{EN DASH}}|to) ?({PLAIN_NUMBER})"
)

Views = dict[str, ColumnProfile]


def views_by_column(
    sites: Sequence[SiteDescription], exclude: Iterable[str] = ()
) -> dict[str, Views]:
    """Each column under its first spelling, as each site that uses it sees it."""
    found: dict[str, Views] = defaultdict(dict)
    spellings: dict[str, str] = {}
    excluded = set(map(name_key, exclude))
    for site in sites:
        for column in site.columns:
            if column.look != "excluded" and name_key(column.name) not in excluded:
                found[spellings.setdefault(name_key(column.name), column.name)][site.name] = column
    return dict(found)


def coding_differences(columns: dict[str, Views], declared: set[str]) -> Iterator[Difference]:
    """`declared` has the keys of the columns whose levels the user has listed."""
    for name, views in columns.items():
        by_labels: dict[frozenset[str], list[str]] = defaultdict(list)
        for site, view in views.items():
            if len(view.labels) > 1:
                by_labels[frozenset(map(label_key, view.labels))].append(site)
        if not by_labels:
            continue
        groups = sorted(by_labels.values(), key=lambda own: (-len(own), _rank(views[own[0]])))
        usual = views[groups[0][0]].labels
        if measured := [site for site, view in views.items() if view.look == "continuous"]:
            worded = [views[own[0]].labels for own in groups if not _numbers(views[own[0]].labels)]
            yield from (_classed(name, measured, labels) for labels in worded[:1])
            continue
        for own in groups[1:]:
            yield from _recoded(name, own, views[own[0]].labels, usual)
        if name_key(name) not in declared:
            yield from _stray_codes(name, views)


def _rank(view: ColumnProfile) -> tuple[bool, int]:
    """Between as many sites, words are the better coding, and long ones the clearer."""
    return bool(_numbers(view.labels)), -len("".join(view.labels))


def _numbers(labels: Sequence[str]) -> list[float]:
    return [number for x in labels if (number := label_code(x)) is not None]


def _classed(name: str, sites: list[str], classes: Sequence[str]) -> Difference:
    tops = {x: float(m[1] or m[2]) for x in classes if (m := _CLASS.fullmatch(x))}
    last = [label for label in classes if label not in tops]
    lines: list[str] = []
    if tops and len(last) == 1 and len(set(tops.values())) == len(tops):
        levels = [*sorted(tops, key=tops.__getitem__), *last]
        lines = [
            spec_line(None, ("columns", name, "cuts"), sorted(tops.values())),
            spec_line(None, ("columns", name, "levels"), levels),
        ]
    finding = f"holds numbers, where other sites have {listing(classes)}"
    return Difference(kind="coding", column=name, sites=sites, finding=finding, lines=lines)


def _recoded(
    name: str, sites: list[str], own: Sequence[str], usual: Sequence[str]
) -> Iterator[Difference]:
    numbers = _numbers(own), _numbers(usual)
    shifted = sorted(numbers) == [[0, 1], [1, 2]] and len(own) == len(usual) == 2
    if not shifted and (set(map(label_key, own)) & set(map(label_key, usual))):
        return
    if max(len(own), len(usual)) > MAX_CODES:
        return  # Each hospital has wards and doctors of its own.
    pairs = {label: match for label in own if (match := _spelt_alike(label, usual))}
    if len(pairs) < len(own) and not any(numbers):
        return  # So it is with a few wards, too.
    guessed = len(pairs) < len(own)
    if guessed:
        ordered = sorted(usual, key=lambda label: not _denies(label))
        own = sorted(own, key=lambda label: not _denies(label))
        pairs = dict(zip(own, ordered, strict=True)) if len(own) == len(usual) else {}
    finding = f"has {listing(own)}, where other sites have {listing(usual)}"
    finding += ". Which is which is a guess" * (guessed and bool(pairs))
    mapping = {old: as_value(new) for old, new in pairs.items()}
    lines = [spec_line(site, ("columns", name, "map"), mapping) for site in sites if pairs]
    yield Difference(kind="coding", column=name, sites=sites, finding=finding, lines=lines)


def _denies(label: str) -> bool:
    return label_key(label) in ("0", "n", "no", "none", "absent", "negative")


def _spelt_alike(label: str, others: Sequence[str]) -> str | None:
    """The one other word that begins as this one, as "female" does for "F"."""
    key = label_key(label)
    found = [x for x in others if label_key(x).startswith(key) or key.startswith(label_key(x))]
    return found[0] if len(found) == 1 and not _numbers([label]) else None


def _stray_codes(name: str, views: Views) -> Iterator[Difference]:
    """Such as the 9 of 0, 1 and 9."""
    codes = sorted({number for view in views.values() for number in _numbers(view.labels)})
    steps = [code for code in codes if code not in USUAL_CODES or code in (0, 7, 8, 9)]
    while len(steps) > 2 and steps[-1] > 6 and steps[-2] < 5:
        steps.pop()
    if len(steps) < 2:
        return
    reach = min(APART * (steps[-1] - steps[0]), 4)
    strays = {
        c for c in codes if c in USUAL_CODES and not steps[0] - reach <= c <= steps[-1] + reach
    }
    if sites := [site for site, view in views.items() if strays & set(_numbers(view.labels))]:
        yield Difference(
            kind="code",
            column=name,
            sites=sites,
            finding=f"has {', '.join(f'{c:g}' for c in sorted(strays))} among its codes, which is "
            "modelled as a level but may stand for a missing cell",
            lines=[spec_line(None, ("columns", name, "missing"), sorted(strays))],
        )


def name_differences(columns: dict[str, Views], sites: int) -> Iterator[Difference]:
    """Columns of one sort that no site has together, and whose names are each other's nearest."""
    partial = [name for name, views in columns.items() if len(views) < sites][:MOST_UNMATCHED]
    letters = {name: "".join(filter(str.isalnum, name_key(name)))[:50] for name in partial}

    def likeness(one: str, other: str) -> float:
        first, second = columns[one], columns[other]
        sorts = ({view.look in _NUMERIC for view in views.values()} for views in (first, second))
        digits = (list(filter(str.isdigit, letters[name])) for name in (one, other))
        if (
            first.keys() & second.keys()
            or next(sorts) != next(sorts)
            or next(digits) != next(digits)
        ):
            return 0.0
        earlier, later = sorted((letters[one], letters[other]))
        return difflib.SequenceMatcher(None, earlier, later).ratio()

    nearest = {name: max(partial, key=lambda other: likeness(name, other)) for name in partial}
    for name, other in nearest.items():
        rarer = (len(columns[name]), -partial.index(name)) < (
            len(columns[other]),
            -partial.index(other),
        )
        if rarer and nearest[other] == name and likeness(name, other) >= ALIKE:
            yield Difference(
                kind="name",
                column=name,
                sites=list(columns[name]),
                finding=f"may be what other sites call {other!r}",
                lines=[spec_line(site, ("columns", other, "from"), name) for site in columns[name]],
            )
