"""`feddag discover --policy`: sites in this process that refuse what a node would refuse."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from feddag.cohort.private.queries import run_rho
from feddag.errors import InputError, Refusal
from feddag.federation.interface import Consortium, Query
from feddag.federation.rounds import Gravity, RunLog
from feddag.site import guard
from feddag.site.absence import absence, going_on
from feddag.site.ledger import check_budget
from feddag.site.local import LocalLink
from feddag.site.policy import Policy
from feddag.spec.run import RunSpec
from feddag.tables.table import Table


class Rehearsal(LocalLink):
    """Every site has the same policy, and meets the run as its first: nothing is remembered."""

    def __init__(self, tables: Sequence[Table], spec: RunSpec, policy: Policy, log: RunLog) -> None:
        self._policy = policy
        self._spec = spec
        willing, refusals = [], []
        for table in tables:
            try:
                permitted = guard.permitted(policy, table)
                guard.check_run(policy, permitted, spec, table.name)
                check_budget(policy, run_rho(spec) if spec.epsilon else 0)
                (site,) = LocalLink([permitted], spec, policy.floors).sites
                guard.check_patients(policy, site.assured_patients)
                willing.append(permitted)
            except Refusal as refusal:
                stop = "" if str(refusal).endswith((".", "?")) else "."
                refusals.append(f"site {table.name!r} {refusal}{stop}")
        if refusals and len(willing) < (spec.min_sites or len(tables)):
            raise InputError(" ".join(refusals) + going_on(len(willing), policy.min_partners))
        with _naming(willing[0].name):
            guard.check_site_count(policy, len(willing))
        if refusals:
            log.notice(absence(refusals), Gravity.MISTAKE)
        super().__init__(willing, spec, policy.floors)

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
