"""One site's part in one run. Every federation answers through this class."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property

import numpy as np

from feddag.cohort.private.cohort import count_patients, declared_profile
from feddag.cohort.private.queries import check_kind
from feddag.cohort.series.queries import (
    SETTLED,
    profile_series,
    series_view,
    site_series,
    without_scarce,
)
from feddag.cohort.shaping import Shaped, unwanted
from feddag.disclosure.cohorts import MARGIN, CohortReading, generator, resized
from feddag.disclosure.protection import Protection
from feddag.disclosure.reading import Reading
from feddag.disclosure.terms import release
from feddag.errors import Refusal
from feddag.federation.codec import Arrays
from feddag.federation.interface import (
    Consortium,
    Floors,
    Origins,
    Query,
    SiteData,
    SiteDescription,
)
from feddag.names import name_key
from feddag.spec.run import RunSpec
from feddag.tables.profile import ColumnProfile, profile
from feddag.tables.repeats import refuse_copied_rows, refuse_repeated_identifiers
from feddag.tables.series import Series, at_all_lags, lagged_declarations
from feddag.tables.table import Table


class SiteRun:
    def __init__(
        self, name: str, table: Table, spec: RunSpec, floors: Floors, secret: bytes
    ) -> None:
        self.name = name
        self.shaped = Shaped(table, spec, name, floors.min_count, secret)
        self.table = self.shaped.table
        """All rows, recoded."""
        keys = {"columns": self.shaped.declared, "exclude": unwanted(spec, self.table.columns)}
        self.spec = spec.model_copy(update=keys)
        self.floors = floors
        self.state: Arrays = {}
        """Private state. To resume after a restart, update it with what was stored."""
        self.place = 0
        """Sites that share a secret need different places, or their noise would be alike."""
        self._secret = secret
        self._data: tuple[Hashable, SiteData] | None = None

    @cached_property
    def _recorded(self) -> Table:
        """All rows that the run could use: for a series, those that have their earlier steps."""
        if self.spec.is_longitudinal and not self.spec.epsilon:
            return site_series(self.table, self.spec, self.floors.min_count)
        return self.table

    @cached_property
    def _eligible(self) -> Table:
        recorded, marks = self._recorded, self.shaped.eligible
        if marks is None:
            return recorded
        rows = np.flatnonzero(np.isin(recorded.row_numbers, self.table.row_numbers[marks]))
        if isinstance(recorded, Series):
            return recorded.of_rows(rows, recorded.subjects[rows])
        return recorded.take(rows, recorded.name)

    @cached_property
    def cohort(self) -> Table:
        """The rows that every query sees."""
        cohort, shaped, floor = self._eligible, self.shaped, self.floors.min_count
        if shaped.eligible is None:
            return cohort
        if shaped.noised:
            secret = self._secret + self.place.to_bytes(2)
            lasting, fresh = (generator(secret, key) for key in (shaped.purpose, shaped.digest))
            cohort = resized(cohort, lasting, fresh, floor)
        return without_scarce(cohort, floor) if isinstance(cohort, Series) else cohort

    @property
    def digest(self) -> bytes:
        """Of the rows as the run reads them. It does not depend on `place`."""
        return self.shaped.digest if self.shaped.purpose else self.reading.digest

    @cached_property
    def reading(self) -> Reading:
        spec, table, shaped = self.spec, self.cohort, self.shaped
        declared = lagged_declarations(spec.columns, spec.lags)
        if spec.exact:  # no noise needs to stay the same, so a column that is left out has no say
            left_out = set(map(name_key, at_all_lags(spec.exclude, spec.lags)))
            kept = (column for column in table.data if name_key(column.name) not in left_out)
            return Reading(replace(table, data=tuple(kept)), declared)
        if shaped.purpose:
            return CohortReading(table, declared, shaped.stored, shaped.purpose)
        return Reading(table, declared)

    @property
    def patients(self) -> int:
        """The patients whose rows the run can use."""
        return count_patients(self.table, self.spec) if self.spec.epsilon else _count(self.cohort)

    @property
    def assured_patients(self) -> int:
        """What a floor is held against: never more than there are, yet seldom the true number."""
        if self.shaped.eligible is None or not self.shaped.noised:
            return self.patients
        return max(min(_count(self._eligible), self.patients - MARGIN), 0)

    def describe(self) -> SiteDescription:
        table, spec, min_count = self.table, self.spec, self.floors.min_count
        if spec.subject_column is None:
            self._refuse_repeats()
        if spec.epsilon:
            columns = declared_profile(table, spec)
        elif isinstance(self._recorded, Series):
            columns = profile_series(table, self._recorded, spec, min_count)
        else:
            lenient = spec.analysis == "describe"
            columns = profile(table, spec.columns, spec.exclude, min_count, lenient)
            columns = tuple(self.shaped.with_constants(column, min_count) for column in columns)
        edition = 0
        if not spec.epsilon:
            columns = tuple(map(self.shaped.disguised, columns))
        if self.shaped.noised:
            edition = self.reading.edition(self._secret)
            columns = tuple(map(self._with_edition, columns))
        repeated = spec.subject_column and not spec.epsilon
        return SiteDescription(
            name=self.name,
            rows=self.patients if spec.epsilon else self.cohort.rows,
            columns=columns,
            floors=self.floors,
            subjects=self.patients if repeated else None,
            steps=spec.lags + 1,
            edition=edition,
            recorded=None if self.shaped.eligible is None else table.rows,
        )

    def _refuse_repeats(self) -> None:
        stored, spec = self.shaped.stored, self.spec
        refuse_repeated_identifiers(stored.table, stored.declared)
        # A series may stand still. Under `epsilon`, no refusal may turn on measured values.
        if not spec.lags and not spec.epsilon:
            refuse_copied_rows(stored.table)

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
            protection, cohort = self._protection(consortium), self.cohort
            data = SiteData(self.name, cohort, self.spec, consortium, protection, self.state)
            data.origins = self._origins()
            if isinstance(cohort, Series):
                data = series_view(cohort, data)
            self._data = key, data
        return self._data[1]

    def _origins(self) -> Origins:
        definition, lags = self.shaped.definition, self.spec.lags
        if not self.shaped.noised:
            return Origins()
        derived = frozenset(map(name_key, at_all_lags(definition.derive, lags)))
        return Origins(
            recorded=None if self.shaped.eligible is None else self._recorded,
            declared=self.reading.declared,
            derived=derived,
            classed=frozenset(at_all_lags(definition.made, lags)) - derived,
        )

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
            verbatim=self.spec.analysis in ("describe", "effect"),
            judged=consortium.judged,
        )

    def _check(self, consortium: Consortium) -> None:
        for rule, floor in self.floors:
            if getattr(consortium.floors, rule) < floor:
                raise Refusal(rule.replace("_", "-"), f"this site's floor is {floor}")
        if len(consortium.sites) < self.floors.min_partners:
            raise Refusal("min-partners", f"a run needs {self.floors.min_partners} sites")


def _count(table: Table) -> int:
    return table.count_subjects() if isinstance(table, Series) else table.rows
