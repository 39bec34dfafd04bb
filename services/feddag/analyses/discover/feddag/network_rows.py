"""A site's rows as the networks read and predict them."""

from dataclasses import dataclass

import numpy as np

from feddag.analyses.discover.feddag.design import Design
from feddag.analyses.discover.feddag.rows import Rows


@dataclass(frozen=True)
class NetworkRows:
    inputs: np.ndarray
    """Model columns x rows, and a last row of zeros for the padding."""
    targets: np.ndarray
    """Variables x rows: a value or the index of a level."""

    @classmethod
    def of(cls, design: Design, rows: Rows) -> "NetworkRows":
        columns, observed = rows.columns, rows.observed[design.owners]
        continuous = (design.levels == 0)[design.owners, None]
        if design.published:
            layout, owners = design.layout, design.owners[:, None]
            columns = (columns * layout.scale[owners] + layout.centre[owners]) * observed
        else:
            # On a pooled scale, the sites that vary most would fill the range of shared networks,
            # and the others could not adapt them within a round.
            centred = rows.centred()
            variance = np.square(centred).sum(axis=1) / np.maximum(observed.sum(axis=1), 1)
            spread = np.sqrt(np.maximum(variance, 1e-12))[:, None]
            columns = np.where(continuous, centred / spread, columns)
        first = np.searchsorted(design.owners, np.arange(design.size))
        level = np.arange(len(columns)) - first[design.owners] + 1
        targets = np.add.reduceat(
            np.where(continuous, columns, (columns > 0) * level[:, None]), first
        )
        with np.errstate(over="ignore"):  # reported as divergence
            inputs = np.vstack([columns, np.zeros(rows.count)]).astype(np.float32)
            return cls(inputs, targets.astype(np.float32))
