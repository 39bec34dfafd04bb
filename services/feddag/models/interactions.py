"""Count tables in the fewest entries: what several of them have in common is sent once.

A table follows from the interactions of each subset of its variables. An interaction is the same,
noise and all, in every table that holds those variables (`disclosure/cells.py`). So the coordinator
gets the same tables as if each had been sent whole.
"""

import numpy as np

from feddag.cohort.layout import Layout
from feddag.disclosure.cells import draw_labels, transform
from feddag.models.families import Families
from feddag.models.family_terms import conditions, editions


class Interactions:
    def __init__(self, layout: Layout, families: Families, sizes: np.ndarray) -> None:
        self._levels = layout.levels
        self.members = np.column_stack([families.children, families.slots()]).astype(np.int64)
        rows = conditions(layout, families) + editions(layout, families)
        labels = draw_labels(self.members, layout.levels, layout.labels, rows)
        distinct, self._entries = np.unique(labels, return_inverse=True)
        # Each entry comes from the largest table that has it, so that few tables need noise.
        order = np.argsort(sizes, kind="stable")
        ranks, largest = np.repeat(np.argsort(order), sizes), np.zeros(len(distinct), np.intp)
        np.maximum.at(largest, self._entries, ranks)
        self.sources = np.isin(np.arange(len(sizes)), order[largest])
        """Marks the tables from which all the others follow."""
        among = np.repeat(self.sources, sizes)
        cells = np.flatnonzero((ranks == largest[self._entries])[among])
        self._cells = np.empty(len(distinct), np.intp)
        self._cells[self._entries[among][cells]] = cells

    def __len__(self) -> int:
        return len(self._cells)

    def of(self, sources: np.ndarray) -> np.ndarray:
        """The entries, from the cells of the `sources` end to end."""
        entries = sources.astype(np.float64)
        transform(self.members[self.sources], self._levels, entries, False)
        return np.asarray(entries[self._cells])

    def tables(self, entries: np.ndarray) -> np.ndarray:
        """The cells of all tables end to end."""
        cells = entries[self._entries]
        transform(self.members, self._levels, cells, True)
        return np.asarray(cells)
