"""The coordinator's half of the check: from the sites' flags to differences and remedies."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from feddag.cohort.checks.codings import USUAL_CODES
from feddag.cohort.checks.comparison import DETAILS, FLAGS, RATIO_STEP, Comparison
from feddag.cohort.checks.consensus import MOST_LEVELS, Consensus
from feddag.cohort.checks.units import combined, is_fahrenheit, likely_factor
from feddag.cohort.differences import Difference, Kind, announce, as_value, spec_line
from feddag.cohort.study import ColumnSummary
from feddag.federation.asking import Asking, summed
from feddag.federation.codec import Arrays
from feddag.federation.interface import Consortium, SiteDescription
from feddag.federation.rounds import RunLog
from feddag.names import name_key
from feddag.spec.definition import Definition
from feddag.spec.run import RunSpec
from feddag.tables.columns import ColumnSpec, spec_of
from feddag.tables.labels import label_text
from feddag.tables.schema import Variable
from feddag.tables.tokens import spelt

MOST_VOICE = 1000  # rows; at more, sites differ by more than chance anyway
RIVAL = 0.8  # of the largest ratio's log: the other side is then as likely to be the odd one
MADE = ". It is computed by a formula or `cuts`, so check the columns that it is computed from"
FINDINGS: dict[Kind, str] = {
    "constant": "holds one value throughout, which is read as missing",
    "spread": "has a spread far from the other sites'; check its unit and missing codes",
    "location": "lies far from the other sites' values; check its unit",
    "levels": "lacks a level that is common at other sites; check its coding",
    "code": "repeats one value far from all others; if that stands for a missing cell, list it "
    "under the column's `missing` key",
}


def consensus_query(variables: tuple[Variable, ...], sites: Sequence[SiteDescription]) -> Consensus:
    """No site counts for more than the middle one, so that a large one cannot outvote the rest."""
    middle = int(np.median([site.rows for site in sites if site.rows] or [1]))
    return Consensus(variables=variables, voice=min(middle, MOST_VOICE))


def compare_sites(
    spec: RunSpec,
    sites: Sequence[SiteDescription],
    asked: tuple[Consensus, Arrays],
    columns: Sequence[ColumnSummary],
    found: list[Difference],
    log: RunLog,
) -> Asking[None]:
    """Add to the differences `found`, and announce them all."""
    (consensus, totals), floor = asked, Consortium.of(list(sites)).floors.min_count
    query = Comparison(
        variables=consensus.variables,
        voice=consensus.voice,
        centre=np.array([column.mean or 0.0 for column in columns]),
        level_rows=np.array([rows for column in columns for rows in column.levels.values()], float),
        heard=sum(min(site.rows, consensus.voice) for site in sites if site.rows >= floor),
        **totals,
    )
    flags = np.rint((yield from summed(query))["flags"]).astype(int)
    named = {name_key(each.column) for each in found if each.kind in ("coding", "code")}
    for at in np.flatnonzero(flags.any(axis=0)).tolist():
        raised: dict[Kind, dict[str, int]] = {}
        for site, number in zip(sites, flags[:, at].tolist(), strict=True):
            if number:
                raised.setdefault(FLAGS[number // DETAILS - 1], {})[site.name] = number % DETAILS
        if name_key(query.variables[at].name) not in named:
            found += _verdicts(spec, columns[at].sites, query.variables[at], raised)
    announce(found, log)
    log.release()


def _verdicts(
    spec: RunSpec, sites_in_all: int, variable: Variable, raised: dict[Kind, dict[str, int]]
) -> Iterator[Difference]:
    name = variable.name
    # One site's fault drags the totals away from all the others, who then raise flags too.
    if "unit" in raised or "code" in raised:
        raised.pop("spread", None)
        raised.pop("location", None)
    if "spread" in raised:
        raised.pop("location", None)
    for kind, details in raised.items():
        if kind == "unit":
            yield _unit(spec, name, details)
            continue
        if kind == "swapped":
            details = _most_opposed(details, sites_in_all)
        for detail in sorted(set(details.values())):
            sites = [site for site in details if details[site] == detail]
            if kind == "swapped":
                yield _swapped(spec, variable, divmod(detail, MOST_LEVELS), sites)
            elif kind == "code" and detail:
                yield _code(spec, name, USUAL_CODES[detail - 1], sites)
            else:
                yield Difference(kind=kind, column=name, sites=sites, finding=FINDINGS[kind])


def _most_opposed(details: dict[str, int], sites_in_all: int) -> dict[str, int]:
    """Each site's pair of levels. If most sites raise the flag, some only answer the odd one."""
    graded = {site: divmod(detail, MOST_LEVELS**2) for site, detail in details.items()}
    outvoted = 2 * len(details) > sites_in_all > 2
    least = max(grade for grade, _ in graded.values()) if outvoted else 0
    return {site: pair for site, (grade, pair) in graded.items() if grade >= least}


def _unit(spec: RunSpec, name: str, steps: dict[str, int]) -> Difference:
    logs = {site: (step - DETAILS // 2) * RATIO_STEP for site, step in steps.items()}
    odd = max(logs, key=lambda site: (abs(logs[site]), logs[site]))
    sites = [site for site in logs if logs[site] / logs[odd] > RIVAL]
    rivals = [site for site in logs if logs[site] / logs[odd] < -RIVAL]
    ratio = math.exp(logs[odd])
    size = (
        f"{float(f'{ratio:.2g}'):g} times" if ratio > 1 else f"1/{float(f'{1 / ratio:.2g}'):g} of"
    )
    others = f"those at {', '.join(map(repr, rivals))}" if rivals else "the other sites'"
    lines = []
    remedy = ". Check the unit, and set the column's `factor` for the site"
    if _is_made(spec, sites, name):
        remedy = MADE
    elif is_fahrenheit(name, ratio):
        lines = [spec_line(s, ("derive", name), f"({spelt(name)} - 32) / 1.8") for s in sites]
    elif factor := likely_factor(name, ratio):
        factors = {site: combined(factor, _given(spec, site, name).factor) for site in sites}
        lines = [spec_line(s, ("columns", name, "factor"), f) for s, f in factors.items()]
    finding = f"seems to be in another unit: its values are about {size} {others}"
    finding += remedy * (not lines)
    return Difference(kind="unit", column=name, sites=sites, finding=finding, lines=lines)


def _swapped(
    spec: RunSpec, variable: Variable, pair: Sequence[int], sites: list[str]
) -> Difference:
    name, (first, second) = variable.name, (variable.levels[level] for level in pair)
    mapping = {first: as_value(second), second: as_value(first)}
    mapped = any(_given(spec, site, name).map for site in sites)
    remedy = MADE if _is_made(spec, sites, name) else "; check its `map`" * mapped
    return Difference(
        kind="swapped",
        column=name,
        sites=sites,
        finding=f"seems to have {first!r} and {second!r} the other way round: their frequencies, "
        f"or their associations with other columns, are the opposite of the other sites'{remedy}",
        lines=[spec_line(site, ("columns", name, "map"), mapping) for site in sites if not remedy],
    )


def _code(spec: RunSpec, name: str, code: float, sites: list[str]) -> Difference:
    """A code that several sites use is declared for all. A line keeps the codes that were given."""
    scope = sites[0] if len(sites) == 1 else None
    given = spec_of(spec.scopes_at(scope or "")[-1].columns, name)
    codes = [*(as_value(label_text(each)) for each in given.missing), code]
    made = _is_made(spec, sites, name)
    scaled = made or any(_given(spec, site, name).factor for site in sites)
    return Difference(
        kind="code",
        column=name,
        sites=sites,
        finding=f"repeats one value far from all others, {code:g}, which may be a code for a "
        "missing value" + MADE * made,
        lines=[spec_line(scope, ("columns", name, "missing"), codes)] * (not scaled),
    )


def _is_made(spec: RunSpec, sites: Sequence[str], name: str) -> bool:
    """A recode of such a column would be refused, do nothing, or replace its formula."""
    return any(name_key(name) in Definition.of(spec, site).made for site in sites)


def _given(spec: RunSpec, site: str, name: str) -> ColumnSpec:
    return spec_of(Definition.of(spec, site).columns, name)
