"""What the noise on a family's sums goes by: its members, and the rows that hold them."""

import numpy as np

from feddag.cohort.layout import Layout
from feddag.disclosure.terms import Scores
from feddag.models.families import Families


def conditions(layout: Layout, families: Families) -> np.ndarray:
    """Per family, the label of its complete rows."""
    labels = layout.gap_labels
    return np.asarray(labels[families.children] + families.parents_label(labels))


def editions(layout: Layout, families: Families) -> np.ndarray:
    """Per family, the edition of the rows of its rarest member."""
    members = np.column_stack([families.children, families.slots()])
    rarest = np.append(layout.observed, 1)[members].argmin(axis=1)
    own = np.array([variable.edition for variable in layout.variables], np.uint64)
    return np.asarray((own * (layout.observed < 1))[members[np.arange(len(members)), rarest]])


def scores_of(
    values: np.ndarray,
    layout: Layout,
    families: Families,
    form: str,
    edge_size: float | np.ndarray = 1.0,
) -> Scores:
    return Scores(
        values, families.children, families.slots(), layout.labels, layout.telling, form, edge_size
    )
