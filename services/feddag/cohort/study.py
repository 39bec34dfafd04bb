"""What every analysis starts from."""

from dataclasses import dataclass, field

from pydantic import BaseModel

from feddag.cohort.differences import Difference
from feddag.cohort.layout import Layout
from feddag.cohort.levels import joint_name
from feddag.cohort.traits import Traits
from feddag.federation.interface import Consortium, Federation
from feddag.federation.rounds import RunLog
from feddag.graph.knowledge import Knowledge
from feddag.spec.run import RunSpec


class ColumnSummary(BaseModel):
    """One variable of the pooled data, and how much informed it."""

    name: str
    kind: str
    rows: int
    sites: int
    mean: float | None = None
    sd: float | None = None
    levels: dict[str, int] = {}
    """Rows at each level of a discrete variable."""
    absorbed: dict[str, list[str]] = {}
    """By level, the rare ones that it has taken in."""
    examined: bool = True
    """False for a column that was not modelled, so that no edge of it was looked for."""
    bounded: bool = False
    """A site said that it had bounded an outlier."""
    label: str | None = None
    unit: str | None = None

    def level_name(self, level: str) -> str:
        return joint_name([level, *self.absorbed.get(level, ())])


@dataclass(frozen=True)
class Study:
    """A run after the preparing rounds. Matrices are over `layout.variables`."""

    spec: RunSpec
    federation: Federation
    log: RunLog
    consortium: Consortium
    layout: Layout
    """The variables that can be modelled; a constant column, for one, is not among them."""
    knowledge: Knowledge
    columns: tuple[ColumnSummary, ...]
    """All variables of the result, in its order."""
    traits: tuple[Traits, ...]
    design_effect: float = 1.0
    """What removing baselines costs, as a factor on `layout.design_effects`."""
    assumptions: tuple[str, ...] = ()
    differences: list[Difference] = field(default_factory=list)
    """What the check across sites finds. It is complete after the next round."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each column that was wanted is not in the layout, to follow "left out as"."""

    def column(self, name: str) -> ColumnSummary:
        return next(column for column in self.columns if column.name == name)
