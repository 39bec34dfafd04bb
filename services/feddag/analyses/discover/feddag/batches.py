"""Which of a site's rows the networks see at each step."""

from dataclasses import dataclass

import numpy as np

from feddag.analyses.discover.feddag.design import Design

FULL_BATCH_ROWS = 4096  # the paper takes all rows at each step; its sites have 600
MAX_ACTIVATIONS = 100_000_000

# On the rows that it was fitted to, a network profits from any input at all. So a share of each
# site's rows never trains the networks, and judges the edges.
HELD_OUT_EVERY = 4
FITTING_ROWS, JUDGING_ROWS = 48, 32  # chosen on simulations with seeds under 1000


@dataclass(frozen=True)
class Batches:
    """A batch is some rows that train the networks, then some that judge the edges."""

    fitting: int
    judging: int
    """With none, the fitting rows also judge."""
    rows: np.ndarray
    """Steps x the indices of a batch's rows. The last batch also serves any further steps."""

    @classmethod
    def for_training(
        cls, design: Design, count: int, steps: int, random: np.random.Generator
    ) -> "Batches":
        rows = np.arange(count)
        if not design.published:
            judging = rows[::HELD_OUT_EVERY]
            fitting = random.choice(np.delete(rows, judging), (steps, FITTING_ROWS))
            drawn = np.hstack([fitting, random.choice(judging, (steps, JUDGING_ROWS))])
            return cls(FITTING_ROWS, JUDGING_ROWS, drawn)
        most = _most_rows(design)
        if count <= most:
            return cls(count, 0, rows[None])
        return cls(most, 0, random.integers(count, size=(steps, most), dtype=np.int32))

    @classmethod
    def held_out(cls, design: Design, count: int) -> "Batches":
        """One batch of the rows that never trained the networks."""
        rows = np.arange(count)[::HELD_OUT_EVERY]
        rows = rows[:: -(-len(rows) // _most_rows(design))]
        return cls(len(rows), 0, rows[None])


def _most_rows(design: Design) -> int:
    per_row = sum(size * (outputs + inputs) for size, outputs, inputs in design.network_shapes)
    return min(FULL_BATCH_ROWS, max(MAX_ACTIVATIONS // per_row, 16))
