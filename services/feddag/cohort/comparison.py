"""The check before a run, for columns that do not seem to mean the same at each site."""

from collections.abc import Sequence

import numpy as np

from feddag.cohort.layout import Layout
from feddag.cohort.preparation_queries import FLAGS, Comparison
from feddag.cohort.study import ColumnSummary
from feddag.federation.asking import Asking, summed
from feddag.federation.interface import Consortium
from feddag.federation.rounds import RunLog
from feddag.names import listing

MOST_NAMED = 6  # columns that get a notice of their own for one finding
FINDINGS = {
    "constant": "holds one value throughout, which is read as missing",
    "spread": "has a spread far from the other sites'; check its unit and missing codes",
    "location": "lies far from the other sites' values; check its unit",
    "levels": "lacks a level that is common at other sites; check its coding",
    "code": "repeats one value far from all others; if that stands for a missing cell, list it "
    "under the column's `missing` key",
}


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
