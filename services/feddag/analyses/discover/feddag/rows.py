"""A site's rows as model columns."""

import math
from dataclasses import dataclass, field

import numpy as np

from feddag.cohort.coding import column_owners, model_columns
from feddag.cohort.layout import Layout
from feddag.disclosure.columns import Block, Kind
from feddag.disclosure.dither import dither
from feddag.federation.interface import SiteData
from feddag.models.blocks import Blocks
from feddag.models.contributions import Contributions, kinds
from feddag.tables.patients import Patients


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The rows are in an order that their values fix, so the order of the file has no effect."""

    columns: np.ndarray
    """Model columns x rows: standardised values, or -1 and 1 for a level. 0 where missing."""
    observed: np.ndarray
    """Variables x rows."""
    owners: np.ndarray
    fingerprint: int
    """Gives each site random draws of its own, whatever its name or position."""
    least: int
    """The patients with which the site stands behind a total."""
    weights: np.ndarray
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
        usable[self.patients.count(usable) < self.least] = False
        return usable

    def centred(self) -> np.ndarray:
        """The columns less this site's own means, which removes offsets between sites."""
        observed = self.observed[self.owners]
        means = self.columns @ self.weights / (observed @ self.weights).clip(1e-9)
        return (self.columns - means[:, None]) * observed


@dataclass(kw_only=True)
class StandIn(SiteData):
    """A site that the coordinator makes up from a private release."""

    rows: TrainingRows


def site_rows(site: SiteData, layout: Layout) -> TrainingRows:
    if isinstance(site, StandIn):
        return site.rows
    key = (layout.variables, layout.centre.tobytes(), layout.scale.tobytes())
    return site.remember("model columns", key, lambda: _lay_out(site, layout))


def _lay_out(site: SiteData, layout: Layout) -> TrainingRows:
    values, levels = layout.values(site), layout.levels
    blend = np.random.default_rng(0).normal(size=len(values)) @ np.nan_to_num(values, nan=math.pi)
    order, protection = np.argsort(blend), site.protection
    observed, owners = ~np.isnan(values), column_owners(levels)
    columns = model_columns(values, levels)
    columns[levels[owners] > 0] = 2 * columns[levels[owners] > 0] - 1
    columns[~observed[owners]] = 0
    fingerprint = round(1000 * np.abs(blend[order]).sum())
    if not protection.exact:
        described, steps = column_contributions(layout, site), kinds(layout) == Kind.LEVEL
        labels = np.concatenate([block.labels for block in described])
        sizes = np.concatenate([np.linalg.norm(block.loadings, axis=1) for block in described])
        dither(protection, columns, labels, sizes * steps[owners])
        columns[~observed[owners]] = 0
        fingerprint = int(protection.random("training").integers(2**62))
    weights, patients = protection.weights[order], site.patients.take(order)
    return TrainingRows(
        columns[:, order],
        observed[:, order],
        owners,
        fingerprint,
        protection.least,
        weights,
        patients,
    )


def column_contributions(layout: Layout, site: SiteData) -> list[Block]:
    """What one patient adds to each of the model columns."""
    blocks = Blocks(layout=layout, width=1)
    described = Contributions(blocks, site.consortium).of_all()
    spans = np.where(layout.levels, 2, 1)
    return [b._replace(loadings=b.loadings * s) for b, s in zip(described, spans, strict=True)]
