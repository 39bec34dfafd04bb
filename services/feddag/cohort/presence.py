"""A site's yes or no on levels and gaps, such that no condition or formula can aim it at a patient.

A vote has no noise. So under `where` it is taken on all the site's rows, eligible or not, and a
column that a formula or `cuts` made always gets the same one. Counts are the cohort's own.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feddag.cohort.cleaning import events_seen
from feddag.cohort.marginals import Marginals
from feddag.federation.interface import SiteData
from feddag.names import name_key
from feddag.tables.encode import encode
from feddag.tables.patients import Patients
from feddag.tables.schema import Variable


@dataclass(frozen=True)
class Presence:
    site: SiteData
    variables: tuple[Variable, ...]
    values: np.ndarray
    """The cohort's, once cleaned."""

    @cached_property
    def derived(self) -> np.ndarray:
        return self._among(self.site.origins.derived)

    @cached_property
    def wider(self) -> np.ndarray | None:
        """[variable, row]: the values of all rows, if `where` has left some out."""
        origins = self.site.origins
        if (recorded := origins.recorded) is None:
            return None
        values = np.full((len(self.variables), recorded.rows), np.nan)
        for row, variable in zip(values, self.variables, strict=True):
            if not self.site.table.has_column(variable.name):
                continue
            if variable.was_discrete:
                row[:] = np.where(recorded.column(variable.name).filled(), 0, np.nan)
            else:
                row[:] = encode(recorded, [variable], origins.declared)[0]
        return values

    @property
    def is_disguised(self) -> bool:
        return self.wider is not None or bool(self.site.origins.derived)

    @property
    def gaps(self) -> np.ndarray:
        """Marks the variables that are said to have a gap, whether the cohort has one or not."""
        return self.derived | (False if self.wider is None else np.isnan(self.wider).any(axis=1))

    @property
    def held(self) -> np.ndarray:
        """The same, for having a value."""
        return self.derived | (False if self.wider is None else ~np.isnan(self.wider).all(axis=1))

    def positive(self, own: Marginals) -> np.ndarray:
        lowest = own.low if self.wider is None else np.fmin.reduce(self.wider, axis=1)
        return np.asarray(np.where(self.derived, own.sample[:, 8], lowest) > 0)

    def levels(self, index: int, patients: np.ndarray) -> np.ndarray:
        """Whether the site stands behind each level, of which the cohort has these `patients`."""
        variable, held = self.variables[index], patients >= self.site.protection.least
        if self.site.protection.least > 1:  # a raised floor is about the cohort itself
            return held
        if self.wider is not None:
            held = np.isin(np.arange(len(held)), self.wider[index])
        if self.derived[index] or self._classed[index]:
            held[np.arange(len(held)) != variable.rest] = True
        return held

    def has_event(self, index: int) -> bool:
        """Whether the site stands behind a time to event, as it does with one event."""
        time, origins = self.variables[index], self.site.origins
        if self.site.protection.least == 1 and self.derived[index]:
            return True
        if self.site.protection.least == 1 and origins.recorded and time.event:
            return bool((encode(origins.recorded, [time.event], origins.declared) == 1).any())
        return bool(self.site.holds(events_seen(self.site, time) & ~np.isnan(self.values[index])))

    def together(self, chosen: list[int]) -> np.ndarray:
        """[i, j]: whether the site stands behind a total over two of the chosen variables."""
        least, patients = self.site.protection.least, self.site.patients
        present = ~np.isnan(self.values[chosen])
        if least > 1 or not self.is_disguised:
            return patients.together(present, present) >= least
        usable = present.any(axis=1)
        if self.wider is not None:
            present = ~np.isnan(self.wider[chosen])
        present |= self.derived[chosen, None]
        return (Patients().together(present, present) > 0) & np.outer(usable, usable)

    @cached_property
    def _classed(self) -> np.ndarray:
        return self._among(self.site.origins.classed)

    def _among(self, keys: frozenset[str]) -> np.ndarray:
        """Marks the variables that the site has, and that have one of these columns."""
        return np.array(
            [
                self.site.table.has_column(v.name)
                and not keys.isdisjoint(name_key(each.name) for each in (v, v.event or v))
                for v in self.variables
            ]
        )
