"""The check before a run, for columns that do not seem to mean the same at each site."""

import numpy as np

from feddag.cohort.layout import Layout
from feddag.cohort.preparation_queries import FLAGS, Comparison
from feddag.federation.codec import Arrays
from feddag.federation.interface import Federation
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


def compare_sites(federation: Federation, log: RunLog, layout: Layout, scale: Arrays) -> None:
    sites = [site.name for site in federation.describe()]
    query = Comparison(
        variables=layout.variables,
        centre=layout.centre,
        typical_spread=np.exp(scale["log_spread"] / scale["sites"]),
        level_shares=scale["levels"] / np.repeat(scale["observed"], layout.levels),
    )
    flags = dict(zip(FLAGS, federation.sum(query)["flags"].transpose(1, 2, 0) > 0, strict=True))
    # One site in another unit drags the pooled mean away from all the others.
    flags["location"][flags["spread"].any(axis=1)] = False
    for flag, raised in flags.items():
        columns = np.flatnonzero(raised.any(axis=1))
        for index in columns[:MOST_NAMED]:
            where = listing(sites[site] for site in np.flatnonzero(raised[index]))
            log.notice(f"At {where}, column {layout.names[index]!r} {FINDINGS[flag]}.")
        if rest := [layout.names[index] for index in columns[MOST_NAMED:]]:
            log.notice(f"At some site, each of {listing(rest, len(rest))} also {FINDINGS[flag]}.")
