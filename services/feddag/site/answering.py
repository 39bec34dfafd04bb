"""One site's part in one run. Every federation answers through this class."""

from feddag.errors import Refusal
from feddag.federation.codec import Arrays
from feddag.federation.interface import Consortium, Floors, Query, SiteData, SiteDescription
from feddag.spec.run import RunSpec
from feddag.tables.profile import profile
from feddag.tables.table import Table


class SiteRun:
    def __init__(
        self, name: str, table: Table, spec: RunSpec, floors: Floors, secret: bytes
    ) -> None:
        self.name = name
        self.table = table
        self.spec = spec
        self.floors = floors
        self.state: Arrays = {}
        """Private state. To resume after a restart, update it with what was stored."""
        self._secret = secret
        self._data: SiteData | None = None

    def describe(self) -> SiteDescription:
        columns = profile(self.table, self.spec.columns, self.spec.exclude, self.floors.min_count)
        return SiteDescription(
            name=self.name, rows=self.table.rows, columns=columns, floors=self.floors
        )

    def answer(self, query: Query, consortium: Consortium) -> bytes:
        """Return this site's term of the sum: checked for range, encoded, not yet masked."""
        if self._data is None or self._data.consortium != consortium:
            self._check(consortium)
            self._data = SiteData(
                self.name, self.table, self.spec, consortium, self._secret, self.state
            )
        return query.codec(consortium).encode(query.answer(self._data))

    def _check(self, consortium: Consortium) -> None:
        for rule, floor in self.floors:
            if getattr(consortium.floors, rule) < floor:
                raise Refusal(rule.replace("_", "-"), f"this site's floor is {floor}")
        if len(consortium.sites) < self.floors.min_partners:
            raise Refusal("min-partners", f"a run needs {self.floors.min_partners} sites")
