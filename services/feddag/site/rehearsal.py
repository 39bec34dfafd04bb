"""`feddag discover --policy`: sites in this process that refuse what a node would refuse."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from feddag.cohort.private.queries import run_rho
from feddag.errors import InputError, Refusal
from feddag.federation.interface import Consortium, Query
from feddag.site import guard
from feddag.site.ledger import check_budget
from feddag.site.local import LocalLink
from feddag.site.policy import Policy
from feddag.spec.run import RunSpec
from feddag.tables.table import Table


class Rehearsal(LocalLink):
    """Every site has the same policy, and meets the run as its first: nothing is remembered."""

    def __init__(self, tables: Sequence[Table], spec: RunSpec, policy: Policy) -> None:
        self._policy = policy
        self._spec = spec
        permitted = []
        for table in tables:
            with _naming(table.name):
                permitted.append(guard.permitted(policy, table))
                guard.check_run(policy, table, spec)
                guard.check_site_count(policy, len(tables))
                check_budget(policy, run_rho(spec) if spec.epsilon else 0)
        super().__init__(permitted, spec, policy.floors)
        for site in self.sites:
            with _naming(site.name):
                guard.check_patients(policy, site.patients)

    def collect(self, number: int, query: Query, consortium: Consortium) -> list[bytes]:
        with _naming(consortium.sites[0]):
            guard.check_query(self._policy, self._spec, query, consortium)
        return super().collect(number, query, consortium)


@contextmanager
def _naming(site: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise InputError(f"site {site!r} {refusal}") from None
