"""Working through a large array of columns a part at a time."""

from collections.abc import Iterator

import numpy as np

CHUNK_ROWS = 4096  # rows handled at a time, which keeps copies small beside the table
BATCH_CELLS = 1 << 16  # a batch and its copies stay in the processor's cache


def chunks(rows: int, size: int = CHUNK_ROWS) -> list[slice]:
    return [slice(start, start + size) for start in range(0, rows, size)]


def sorted_batches(values: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield some variables' values in rising order with gaps last, and how many each holds."""
    for part in chunks(len(values), max(1, BATCH_CELLS // max(values.shape[1], 1))):
        ordered = np.sort(values[part], axis=1)
        yield ordered, values.shape[1] - np.isnan(ordered).sum(axis=1)


def at_ranks(ordered: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Each variable's entry at its own position, or the nearest that exists."""
    return ordered[np.arange(len(ordered)), np.clip(ranks, 0, ordered.shape[1] - 1)]
