"""What `describe` finds."""

from pydantic import BaseModel, ConfigDict

from feddag.analyses.output import Output


class TableRow(BaseModel):
    """A row of table1.csv: a number, or one level of a discrete variable, in one group."""

    model_config = ConfigDict(frozen=True)

    variable: str
    level: str | None = None
    group: str = "all"
    patients: int
    """Those of the group with a value."""
    count: int | None = None
    share: float | None = None
    mean: float | None = None
    sd: float | None = None


class Described(Output):
    table: tuple[TableRow, ...]
