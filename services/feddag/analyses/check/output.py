"""What `check` finds."""

from feddag.analyses.output import Item, Output

LEVEL = 0.05  # the chance that a true diagram fails


class TestedIndependence(Item):
    """A row of tests.csv. Where too few patients or sites hold its columns, it has no figures."""

    a: str
    b: str
    given: tuple[str, ...]
    strength: float | None = None
    """The size of the departure, from 0 to 1: a partial correlation, or Cramér's V."""
    p: float | None = None
    p_adjusted: float | None = None
    holds: bool | None = None


class Mend(Item):
    cause: str
    effect: str
    reversible: bool
    """The diagram and the knowledge would allow the other direction too."""
    hidden: bool = False
    """They allow neither direction, so that the two would share a hidden cause."""
    mends: int
    """How many of the failed independences it would no longer imply."""

    def __str__(self) -> str:
        return f"{self.cause} {'<->' if self.hidden else '->'} {self.effect}"


class AdjustmentSets(Item):
    """For the total effect of one variable on another, if the diagram is true."""

    exposure: str
    outcome: str
    minimal: tuple[tuple[str, ...], ...]
    most_precise: tuple[str, ...] | None
    open_path: str | None
    """If no set will do, a path that stays open."""

    @property
    def advice(self) -> str:
        if self.most_precise is None:
            return f"no adjustment will do, since the path {self.open_path} stays open"
        *minimal, best = (
            "{" + ", ".join(own) + "}" if own else "nothing"
            for own in (*self.minimal, self.most_precise)
        )
        precise = f"; {best} is the most precise" * (minimal != [best])
        return f"adjust for {' or '.join(minimal)}{precise}"


class Checked(Output):
    verdict: str
    holds: bool | None
    """None if nothing could be tested."""
    variables: tuple[str, ...]
    latent: tuple[str, ...]
    arrows: tuple[str, ...]
    tests: tuple[TestedIndependence, ...]
    mends: tuple[Mend, ...]
    adjustment_sets: tuple[AdjustmentSets, ...]
