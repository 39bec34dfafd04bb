"""What a user may declare about a column: the `columns.NAME` table of the run spec."""

import math
from collections.abc import Mapping
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from feddag.names import name_key
from feddag.tables.labels import Label, label_key
from feddag.tables.limits import MAX_LEVELS

Kind = Literal["continuous", "binary", "categorical", "ordinal", "count", "time-to-event"]
NUMERIC_KINDS = ("continuous", "count", "time-to-event")


class ColumnSpec(BaseModel):
    """Declared facts about one column. Whatever is left out is inferred."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Kind | None = Field(default=None, description="How the column is modelled.")
    levels: tuple[Label, ...] | None = Field(
        default=None,
        min_length=1,
        max_length=MAX_LEVELS,
        description="The labels of a discrete column; for an ordinal one, lowest first.",
    )
    missing: tuple[Label, ...] = Field(default=(), description="Codes that mean 'not recorded'.")
    bounds: tuple[FiniteFloat, FiniteFloat] | None = Field(
        default=None, description="The lowest and highest possible value of a continuous column."
    )
    event: str | None = Field(
        default=None,
        description="For a time to event, the column whose last level means that it was seen.",
    )

    @property
    def numeric(self) -> bool:
        """Whether the declaration makes the column one of numbers."""
        return self.kind in NUMERIC_KINDS or self.bounds is not None

    @property
    def discrete(self) -> bool:
        """Whether the declaration makes the column discrete."""
        return self.levels is not None or self.kind not in (None, *NUMERIC_KINDS)

    @model_validator(mode="after")
    def _check(self) -> Self:
        levels = self.levels or ()
        keys = {label_key(level) for level in levels}
        if "" in keys or any(isinstance(v, float) and not math.isfinite(v) for v in levels):
            raise ValueError("a level cannot be empty, infinite or NaN")
        if len(keys) < len(levels):
            raise ValueError("levels must differ in more than letter case or spacing")
        if both := keys & {label_key(code) for code in self.missing}:
            raise ValueError(f"{min(both)!r} cannot be both a level and a missing code")
        if levels and self.kind in NUMERIC_KINDS:
            raise ValueError(f"a {self.kind} column has no levels")
        if (self.kind == "time-to-event") != (self.event is not None):
            raise ValueError("the kind `time-to-event` and `event` go together")
        if levels and self.kind == "binary" and len(levels) != 2:
            raise ValueError(f"a binary column has two levels, not {len(levels)}")
        if self.bounds and self.discrete:
            raise ValueError("only a continuous column has bounds")
        if self.bounds and self.bounds[0] >= self.bounds[1]:
            raise ValueError("bounds are [lowest, highest], and the two must differ")
        return self


UNDECLARED = ColumnSpec()


def specs_by_key(declared: Mapping[str, ColumnSpec]) -> dict[str, ColumnSpec]:
    """Index declarations by `name_key`, which is how they are matched to columns."""
    return {name_key(name): spec for name, spec in declared.items()}
