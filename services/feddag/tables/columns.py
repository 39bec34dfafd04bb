"""What a user may declare about a column: the `columns.NAME` table of the run spec."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, field_validator, model_validator

from feddag.names import name_key, with_nearest
from feddag.tables.labels import BLANK, Label, label_key, label_text
from feddag.tables.limits import MAX_LEVELS

Kind = Literal["continuous", "binary", "categorical", "ordinal", "count", "time-to-event"]
NUMERIC_KINDS = ("continuous", "count", "time-to-event")
FACTS = ("kind", "levels", "bounds", "event", "label", "unit")  # of a column as the run sees it
RECODES = ("source", "map", "cuts", "factor")  # which may differ from site to site
MAX_MAPPED = 1000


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

    label: str | None = Field(default=None, max_length=200, description="Its name in a report.")
    unit: str | None = Field(default=None, max_length=50, description="Its unit, for a report.")
    source: str | None = Field(
        default=None, alias="from", min_length=1, description="The column's name in the file."
    )
    map: dict[str, Label] | None = Field(
        default=None, min_length=1, max_length=MAX_MAPPED, description="New values for old ones."
    )
    cuts: tuple[FiniteFloat, ...] | None = Field(
        default=None,
        min_length=1,
        max_length=MAX_LEVELS - 1,
        description="The highest number of each class but the last.",
    )
    factor: FiniteFloat | None = Field(
        default=None, gt=0, description="What the numbers are multiplied by, for another unit."
    )

    @property
    def is_recoded(self) -> bool:
        return any(getattr(self, name) is not None for name in RECODES)

    @property
    def classes(self) -> tuple[str, ...]:
        """Names for the classes of `cuts`, such as <=20, 20-50 and >50."""
        cuts = [label_text(cut) for cut in self.cuts or ()]
        dash = " to " if cuts[0].startswith("-") else "-"
        return (f"<={cuts[0]}", *(a + dash + b for a, b in pairwise(cuts)), f">{cuts[-1]}")

    @property
    def numeric(self) -> bool:
        """Whether the declaration makes the column one of numbers."""
        return self.kind in NUMERIC_KINDS or self.bounds is not None

    @property
    def discrete(self) -> bool:
        """Whether the declaration makes the column discrete."""
        return self.levels is not None or self.kind not in (None, *NUMERIC_KINDS)

    @model_validator(mode="before")
    @classmethod
    def _take_pythons_spelling(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        given = {"from" if name == "from_" else name: value for name, value in given.items()}
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if unknown := [with_nearest(str(name), known) for name in given if name not in known]:
            raise ValueError(f"unknown key {' and '.join(unknown)}")
        return given

    @field_validator("map", mode="before")
    @classmethod
    def _spell_old_values(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        if len({label_key(old) for old in given}) < len(given):
            raise ValueError("the old values must differ in more than letter case or spacing")
        return {label_text(old): new for old, new in given.items()}

    @model_validator(mode="after")
    def _check_recodes(self) -> Self:
        for old, new in (self.map or {}).items():
            if "" in (old, label_key(new)) or (isinstance(new, float) and not math.isfinite(new)):
                raise ValueError(
                    f"`map` takes no empty or infinite value; an empty cell is {BLANK}"
                )
        if self.cuts and any(low >= high for low, high in pairwise(self.cuts)):
            raise ValueError("`cuts` must rise")
        if self.cuts and self.levels and len(self.levels) != len(self.cuts) + 1:
            raise ValueError(f"{len(self.cuts)} `cuts` make {len(self.cuts) + 1} `levels`")
        if self.cuts and self.numeric:
            raise ValueError("`cuts` make a column discrete")
        return self

    @model_validator(mode="after")
    def _check(self) -> Self:
        levels = self.levels or ()
        keys = {label_key(level) for level in levels}
        if "" in keys or any(isinstance(v, float) and not math.isfinite(v) for v in levels):
            raise ValueError("a level cannot be empty, infinite or NaN")
        if len(keys) < len(levels):
            raise ValueError("levels must differ in more than letter case or spacing")
        both = keys & {label_key(code) for code in self.missing}
        if both and not (self.map or self.cuts):
            raise ValueError(f"{min(both)!r} cannot be both a level and a missing code")
        if levels and self.kind in NUMERIC_KINDS:
            raise ValueError(f"a {self.kind} column has no levels")
        if self.kind == "time-to-event" and self.event is None:
            raise ValueError("a time to event needs an `event`: the column that records it")
        if self.kind != "time-to-event" and self.event is not None:
            raise ValueError("`event` goes only with the kind `time-to-event`")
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


def spec_of(declared: Mapping[str, ColumnSpec], name: str) -> ColumnSpec:
    return specs_by_key(declared).get(name_key(name), UNDECLARED)
