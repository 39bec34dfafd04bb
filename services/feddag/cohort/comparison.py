"""The check before a run, for columns that do not seem to mean the same at each site."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from feddag.cohort.cleaning import clean
from feddag.cohort.fields import OverVariables, votes
from feddag.cohort.layout import Layout
from feddag.cohort.study import ColumnSummary
from feddag.disclosure.terms import Terms, Votes
from feddag.federation.asking import Asking, summed
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, SiteData
from feddag.federation.rounds import RunLog
from feddag.names import listing
from feddag.tables.patients import Patients

# mg/dL against mmol/L is a factor of 18 or more, which two sites split into 4.2 each.
SPREAD_RATIO = 3.5
LOCATION_SPREADS = 2.5
EXPECTED_LEVEL_ROWS = 10  # finding none of that many has a chance of 1 in 22,000
CODE_GAP = 1.2  # standard deviations between a repeated extreme value and nearly all others
FLAGS = ("constant", "spread", "location", "levels", "code")
MOST_NAMED = 6  # columns that get a notice of their own for one finding
FINDINGS = {
    "constant": "holds one value throughout, which is read as missing",
    "spread": "has a spread far from the other sites'; check its unit and missing codes",
    "location": "lies far from the other sites' values; check its unit",
    "levels": "lacks a level that is common at other sites; check its coding",
    "code": "repeats one value far from all others; if that stands for a missing cell, list it "
    "under the column's `missing` key",
}


class Comparison(OverVariables):
    """Each site compares itself with the consortium, and raises flags in its own slot."""

    phase: ClassVar[str] = "check"

    centre: np.ndarray
    typical_spread: np.ndarray
    level_shares: np.ndarray

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        shape = (len(consortium.sites), len(FLAGS), len(self.variables))
        return {"flags": votes(*shape)}

    def answer(self, site: SiteData) -> Terms:
        cleaned = clean(site, self.variables)
        flags = np.zeros(self.fields(site.consortium)["flags"].shape, bool)
        mine = dict(zip(FLAGS, flags[site.index], strict=True))
        mine["constant"][:] = cleaned.constant
        ends = np.cumsum([len(variable.levels) for variable in self.variables])
        for index in np.flatnonzero((cleaned.observed > 0) & ~self.continuous).tolist():
            span = slice(ends[index] - len(self.variables[index].levels), ends[index])
            expected = self.level_shares[span] * cleaned.observed[index]
            lacking = (cleaned.level_counts(index, len(expected)) == 0) & (
                expected >= EXPECTED_LEVEL_ROWS
            )
            mine["levels"][index] = lacking.any()
        own, measured = cleaned.marginals, (cleaned.observed > 0) & self.continuous
        spread, typical = own.spread[measured], self.typical_spread[measured]
        mine["spread"][measured] = np.maximum(spread / typical, typical / spread) > SPREAD_RATIO
        distance = np.abs(own.mean - self.centre)[measured] / np.maximum(spread, typical)
        mine["location"][measured] = distance > LOCATION_SPREADS
        for index in np.flatnonzero(measured & own.ends.any(axis=(1, 2))).tolist():
            held = np.flatnonzero(~np.isnan(cleaned.values[index]))
            column, patients = cleaned.values[index, held], site.patients.take(held)
            mine["code"][index] = _ends_in_code(column, patients, site.consortium.floors.min_count)
        return {"flags": Votes(flags)}


def _ends_in_code(column: np.ndarray, patients: Patients, min_count: int) -> bool:
    """Whether an extreme value is common yet far from all others, as 0 for "unknown" is."""
    for end in (column.min(), column.max()):
        others, sharing = column[column != end], patients.count(column == end)
        common = sharing >= min_count and 2 * len(others) >= len(column) and np.ptp(others) > 0
        near = (column != end) & (np.abs(column - end) < CODE_GAP * others.std())
        if common and patients.count(near) < min_count:
            return True
    return False


def compare_sites(
    consortium: Consortium,
    log: RunLog,
    layout: Layout,
    columns: Sequence[ColumnSummary],
    typical_spread: np.ndarray,
) -> Asking[None]:
    sites = consortium.sites
    shares = [rows / max(c.rows, 1) for c in columns for rows in c.levels.values()]
    query = Comparison(
        variables=layout.variables,
        centre=layout.centre,
        typical_spread=typical_spread,
        level_shares=np.array(shares),
    )
    sums = yield from summed(query)
    flags = dict(zip(FLAGS, sums["flags"].transpose(1, 2, 0) > 0, strict=True))
    # One site in another unit drags the pooled mean away from all the others.
    flags["location"][flags["spread"].any(axis=1)] = False
    for flag, raised in flags.items():
        found = np.flatnonzero(raised.any(axis=1))
        for index in found[:MOST_NAMED]:
            where = listing(sites[site] for site in np.flatnonzero(raised[index]))
            log.notice(f"At {where}, column {layout.names[index]!r} {FINDINGS[flag]}.")
        if rest := [layout.names[index] for index in found[MOST_NAMED:]]:
            log.notice(f"At some site, each of {listing(rest, len(rest))} also {FINDINGS[flag]}.")
