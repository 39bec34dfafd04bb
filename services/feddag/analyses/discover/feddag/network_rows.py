"""A site's rows as the networks read and predict them."""

from dataclasses import dataclass

import numpy as np

from feddag.analyses.discover.feddag.design import Design
from feddag.analyses.discover.feddag.rows import TrainingRows


@dataclass(frozen=True)
class NetworkRows:
    inputs: np.ndarray
    """Model columns x rows, and a last row of zeros for the padding."""
    targets: np.ndarray
    """Variables x rows: a value or the index of a level."""

    @classmethod
    def of(cls, design: Design, rows: TrainingRows) -> "NetworkRows":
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
        targets = columns[np.searchsorted(design.owners, np.arange(design.size))]
        for variable in np.flatnonzero(design.levels):
            targets[variable] = nearest_level(rows.columns[design.owners == variable])
        with np.errstate(over="ignore"):  # reported as divergence
            inputs = np.vstack([columns, np.zeros(rows.count)]).astype(np.float32)
            return cls(inputs, targets.astype(np.float32))


def nearest_level(indicators: np.ndarray) -> np.ndarray:
    """Each row's level, from the columns of all levels but the first, which are about -1 or 1.

    The privacy noise can lift several of them above 0, and the row must still have one level.
    """
    return np.asarray(np.insert(indicators, 0, 0, axis=0).argmax(axis=0))
