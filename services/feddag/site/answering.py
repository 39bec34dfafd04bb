"""One site's part in one run. Every federation answers through this class."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property

import numpy as np

from feddag.cohort.private.cohort import count_patients, declared_profile
from feddag.cohort.private.queries import check_kind
from feddag.cohort.series.queries import SETTLED, profile_series, series_view, site_series
from feddag.disclosure.codes import honoured
from feddag.disclosure.protection import Protection
from feddag.disclosure.reading import Reading
from feddag.disclosure.terms import release
from feddag.errors import Refusal
from feddag.federation.codec import Arrays
from feddag.federation.interface import Consortium, Floors, Query, SiteData, SiteDescription
from feddag.names import name_key
from feddag.spec.run import RunSpec
from feddag.tables.profile import ColumnProfile, profile
from feddag.tables.repeats import refuse_copied_rows, refuse_repeated_identifiers
from feddag.tables.series import Series, at_all_lags, lagged_declarations, subject_codes
from feddag.tables.table import Table


class SiteRun:
    def __init__(
        self, name: str, table: Table, spec: RunSpec, floors: Floors, secret: bytes
    ) -> None:
        self.name = name
        self.table = table
        if spec.columns and not spec.exact and not spec.epsilon:
            rows = subject_codes(table, spec) if spec.subject_column else np.arange(table.rows)
            columns = honoured(table, spec.columns, floors.min_count, rows)
            spec = spec.model_copy(update={"columns": columns})
        self.spec = spec
        self.floors = floors
        self.state: Arrays = {}
        """Private state. To resume after a restart, update it with what was stored."""
        self.place = 0
        """Sites that share a secret need different places, or their noise would be alike."""
        self._secret = secret
        self._data: tuple[Hashable, SiteData] | None = None

    @cached_property
    def _series(self) -> Series:
        return site_series(self.table, self.spec, self.floors.min_count)

    @cached_property
    def reading(self) -> Reading:
        spec = self.spec
        table = self._series if spec.is_longitudinal and not spec.epsilon else self.table
        if spec.exact:  # no noise needs to stay the same, so a column that is left out has no say
            left_out = set(map(name_key, at_all_lags(spec.exclude, spec.lags)))
            kept = (column for column in table.data if name_key(column.name) not in left_out)
            table = replace(table, data=tuple(kept))
        return Reading(table, lagged_declarations(spec.columns, spec.lags))

    @property
    def patients(self) -> int:
        """The patients whose rows the run can use."""
        if self.spec.epsilon:
            return count_patients(self.table, self.spec)
        return self._series.count_subjects() if self.spec.is_longitudinal else self.table.rows

    def describe(self) -> SiteDescription:
        table, spec, min_count = self.table, self.spec, self.floors.min_count
        if spec.subject_column is None:
            refuse_repeated_identifiers(table, spec.columns)
            # A series may stand still. Under `epsilon`, no refusal may turn on measured values.
            if not spec.lags and not spec.epsilon:
                refuse_copied_rows(table)
        if spec.epsilon:
            rows, columns = self.patients, declared_profile(table, spec)
        elif spec.is_longitudinal:
            rows, columns = self._series.rows, profile_series(table, self._series, spec, min_count)
        else:
            rows, columns = table.rows, profile(table, spec.columns, spec.exclude, min_count)
        edition = 0
        if not spec.exact and not spec.epsilon:
            edition = self.reading.edition(self._secret)
            columns = tuple(map(self._with_edition, columns))
        repeated = spec.subject_column and not spec.epsilon
        return SiteDescription(
            name=self.name,
            rows=rows,
            columns=columns,
            floors=self.floors,
            subjects=self.patients if repeated else None,
            steps=spec.lags + 1,
            edition=edition,
        )

    def _with_edition(self, column: ColumnProfile) -> ColumnProfile:
        if column.look not in ("continuous", "codes", "unclear", "labels"):
            return column
        # A lag has other rows than its column.
        edition = self.reading.edition(self._secret, "" if self.spec.lags else column.name)
        return column.model_copy(update={"edition": edition})

    def answer(self, number: int, query: Query, consortium: Consortium) -> bytes:
        """Return this site's term of the sum: with its noise and encoded, but not yet masked."""
        check_kind(self.spec, query)
        codec, data = query.codec(consortium), self.data(consortium)
        if data.table.rows < consortium.floors.min_count and not self.spec.epsilon:
            return bytes(codec.size)
        return codec.encode(release(query.answer(data), data.protection, number))

    def data(self, consortium: Consortium) -> SiteData:
        """Return the site as the next query sees it."""
        key = (consortium, SETTLED in self.state)
        if self._data is None or self._data[0] != key:
            self._check(consortium)
            protection = self._protection(consortium)
            data = SiteData(self.name, self.table, self.spec, consortium, protection, self.state)
            if self.spec.is_longitudinal and not self.spec.epsilon:
                data = series_view(self._series, data)
            self._data = key, data
        return self._data[1]

    def _protection(self, consortium: Consortium) -> Protection:
        return Protection(
            self.reading,
            # Without noise there is nothing to keep secret, and any federation draws alike.
            secret=self.spec.seed.to_bytes(8)
            if self.spec.exact
            else self._secret + self.place.to_bytes(2),
            edition=consortium.edition,
            sites=max(len(consortium.sites) - consortium.idle, 1),
            rows=consortium.rows,
            patients=consortium.patients,
            most_columns=consortium.max_columns,
            min_count=consortium.floors.min_count,
            exact=self.spec.exact,
            verbatim=self.spec.analysis == "effect",
        )

    def _check(self, consortium: Consortium) -> None:
        for rule, floor in self.floors:
            if getattr(consortium.floors, rule) < floor:
                raise Refusal(rule.replace("_", "-"), f"this site's floor is {floor}")
        if len(consortium.sites) < self.floors.min_partners:
            raise Refusal("min-partners", f"a run needs {self.floors.min_partners} sites")
