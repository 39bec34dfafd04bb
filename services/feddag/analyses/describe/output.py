"""What `describe` finds."""

from feddag.analyses.output import Item, Output
from feddag.cohort.differences import Difference

ALL = "all"


class TableRow(Item):
    """A row of table1.csv: a number, or one level of a discrete variable, in one group."""

    variable: str
    level: str | None = None
    group: str = ALL
    patients: int
    """Those of the group who have a value."""
    missing: float
    """The share of the group who have none."""
    count: int | None = None
    share: float | None = None
    """Of those who have a value."""
    mean: float | None = None
    sd: float | None = None
    median: float | None = None
    q1: float | None = None
    q3: float | None = None
    smd: float | None = None
    """The standardised difference from the first group."""
    error: float | None = None
    """The noise moves `count` or `mean` by less than this, 19 times in 20."""
    sd_error: float | None = None
    quartile_error: float | None = None
    """The same for `sd`, and for each quartile."""
    bounded: bool | None = False
    """Gross outliers were bounded, which moves `mean` and `sd` by more than their errors say.

    None where the sites do not tell.
    """
    label: str | None = None
    unit: str | None = None


class Flow(Item):
    """Rows, which are patients unless the run has a `subject-column`."""

    recorded: int
    eligible: int
    analysed: int
    """Without the sites that have too few to take part in a sum."""
    subjects: int | None = None
    error: int = 0
    """The noise moves `eligible` and `analysed` by less than this, 19 times in 20."""


class ColumnFacts(Item):
    name: str
    kind: str | None
    sites: tuple[str, ...]
    """Those whose table has the column."""
    left_out: str | None = None
    """Why it is not in the table."""


class Described(Output):
    flow: Flow
    by: str | None
    groups: dict[str, int]
    """The rows of `all`, then of each level of `by`."""
    table: tuple[TableRow, ...]
    columns: tuple[ColumnFacts, ...]
    differences: tuple[Difference, ...]
