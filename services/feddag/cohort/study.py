"""What every analysis starts from."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from pydantic import BaseModel

from feddag.cohort.differences import Difference
from feddag.cohort.layout import Layout
from feddag.cohort.traits import Traits
from feddag.federation.interface import Consortium, Federation
from feddag.federation.rounds import RunLog
from feddag.graph.knowledge import Knowledge
from feddag.spec.run import RunSpec
from feddag.tables.labels import sorted_labels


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
    examined: bool = True
    """False for a column that was not modelled, so that no edge of it was looked for."""
    bounded: bool = False
    """A site said that it had bounded an outlier."""
    label: str | None = None
    unit: str | None = None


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
    absorbed: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    """By variable and level, the rare levels that it has taken in."""

    def level_names(self, column: str, levels: Iterable[str]) -> list[str]:
        """A level that has taken in rare ones is named for them all."""
        return [
            " or ".join(sorted_labels([level, *self.absorbed.get((column, level), ())]))
            for level in levels
        ]
