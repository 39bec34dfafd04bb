"""What the queries about a cohort share: their fields, and their list of variables."""

import numpy as np

from feddag.disclosure.labels import column_label
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, Query
from feddag.tables.schema import Variable

NOISE_ROOM = 200  # patients: far more than a site's noise on a count


def votes(*shape: int) -> Field:
    """A field to which each site gives 0 or 1."""
    return Field(shape, 1, 16)


def counts(consortium: Consortium, *shape: int, bits: int = 32) -> Field:
    """A field for numbers of rows, with room for their noise."""
    return Field(shape, room_for(consortium), bits)


def room_for(consortium: Consortium) -> float:
    return 2 * consortium.rows + NOISE_ROOM * consortium.rows / consortium.patients


class OverVariables(Query):
    variables: tuple[Variable, ...]

    @property
    def level_total(self) -> int:
        return sum(len(variable.levels) for variable in self.variables)

    @property
    def labels(self) -> np.ndarray:
        return np.array([column_label(variable.name) for variable in self.variables])

    @property
    def editions(self) -> np.ndarray:
        return np.array([variable.edition for variable in self.variables], np.uint64)

    @property
    def continuous(self) -> np.ndarray:
        return np.array([not variable.levels for variable in self.variables])
