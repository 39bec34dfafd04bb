"""All sites in this process, each answering with the code that a hospital runs."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from feddag.federation.interface import Consortium, Floors, Query, SiteDescription
from feddag.site.answering import SiteRun
from feddag.spec.run import RunSpec
from feddag.tables.table import Table


class LocalLink:
    def __init__(
        self, tables: Sequence[Table], spec: RunSpec, floors: Floors | None = None
    ) -> None:
        floors = floors or Floors(min_partners=min(Floors().min_partners, len(tables)))
        # One person holds all these files, so the sites' keys need only be repeatable.
        secret = spec.seed.to_bytes(32, "little")
        self.sites = [SiteRun(table.name, table, spec, floors, secret) for table in tables]
        # By the rows, so that neither the files' names nor their order matter.
        noisy = [site for site in self.sites if site.shaped.noised]
        for place, site in enumerate(sorted(noisy, key=lambda site: site.digest)):
            site.place = place

    def describe(self) -> list[SiteDescription]:
        return [site.describe() for site in self.sites]

    def collect(self, number: int, query: Query, consortium: Consortium) -> list[bytes]:
        workers = min(len(self.sites), os.cpu_count() or 1)
        # One BLAS thread a site: its rounding then does not depend on the machine's size.
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(workers) as pool:
            return list(pool.map(lambda site: site.answer(number, query, consortium), self.sites))
