"""A site's rows as model columns."""

import math
from dataclasses import dataclass, field

import numpy as np

from feddag.cohort.coding import column_owners, model_columns
from feddag.cohort.layout import Layout
from feddag.federation.interface import SiteData
from feddag.tables.patients import Patients


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows are in an order that their values fix, so the order of the file has no effect."""

    columns: np.ndarray
    """Model columns x rows: standardised values, or -1 and 1 for a level. 0 where missing."""
    observed: np.ndarray
    """Variables x rows."""
    owners: np.ndarray
    fingerprint: int
    """Gives each site random draws of its own, whatever its name or position."""
    min_count: int
    patients: Patients = field(default_factory=Patients)

    @property
    def count(self) -> int:
        return self.columns.shape[1]

    def usable(self, parents: np.ndarray) -> np.ndarray:
        """Variables x rows: where a variable and all its `parents` have a value.

        A filled-in parent would act as measurement error, and draw edges from its neighbours.
        """
        usable = self.observed.copy()
        for cause, effect in np.argwhere(parents & ~self.observed.all(axis=1, keepdims=True)):
            usable[effect] &= self.observed[cause]
        usable[self.patients.count(usable) < self.min_count] = False
        return usable

    def centred(self) -> np.ndarray:
        """The columns less this site's own means, which removes offsets between sites."""
        observed = self.observed[self.owners]
        means = self.columns.sum(axis=1) / np.maximum(observed.sum(axis=1), 1)
        return (self.columns - means[:, None]) * observed


@dataclass(kw_only=True)
class StandIn(SiteData):
    """A site that the coordinator makes up from a private release."""

    rows: Rows


def site_rows(site: SiteData, layout: Layout) -> Rows:
    if isinstance(site, StandIn):
        return site.rows
    key = (layout.variables, layout.centre.tobytes(), layout.scale.tobytes())
    return site.remember("model columns", key, lambda: _lay_out(site, layout))


def _lay_out(site: SiteData, layout: Layout) -> Rows:
    values, levels = layout.values(site), layout.levels
    blend = np.random.default_rng(0).normal(size=len(values)) @ np.nan_to_num(values, nan=math.pi)
    order = np.argsort(blend)
    values = values[:, order]
    observed, owners = ~np.isnan(values), column_owners(levels)
    columns = model_columns(values, levels)
    columns[levels[owners] > 0] = 2 * columns[levels[owners] > 0] - 1
    columns[~observed[owners]] = 0
    fingerprint = round(1000 * np.abs(blend).sum())
    min_count = site.consortium.floors.min_count
    return Rows(columns, observed, owners, fingerprint, min_count, site.patients.take(order))
