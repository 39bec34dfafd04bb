"""What a strategy may ask, and what a site has at hand to answer."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict
from pydantic import Field as Bounded

from feddag.disclosure.protection import MIN_COUNT, Protection
from feddag.disclosure.terms import Terms
from feddag.federation.codec import Arrays, Codec, Field
from feddag.spec.run import RunSpec
from feddag.tables.columns import ColumnSpec
from feddag.tables.patients import Patients
from feddag.tables.profile import ColumnProfile
from feddag.tables.table import Table

T = TypeVar("T")


class Value(BaseModel):
    """Validated, immutable data that can cross the network. It may hold NumPy arrays."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)

    def changed(self, **fields: object) -> Self:
        """A copy that is validated afresh and, unlike `model_copy`, keeps no cached property."""
        own = {name: getattr(self, name) for name in type(self).model_fields}
        return type(self)(**own | fields)


class Floors(Value):
    """The rules that shape the data. A site may raise them; a run keeps the strictest."""

    min_count: int = Bounded(MIN_COUNT, ge=MIN_COUNT)
    """A site's rows behind a label that it names, or a number that it sums. If this is raised, it
    also holds for a level and for any set of rows."""
    min_partners: int = Bounded(2, ge=1)
    """Sites that must stand behind a total."""
    rows_per_column: int = Bounded(3, ge=3)
    """Rows per model column of a summed matrix."""


class SiteDescription(Value):
    """All that a site says about itself outside a sum."""

    name: str
    rows: int = Bounded(ge=0)
    columns: tuple[ColumnProfile, ...]
    floors: Floors
    subjects: int | None = Bounded(None, ge=0)
    """Where a patient may have several rows."""
    steps: int = Bounded(1, ge=1)
    """The steps of time that a row spans."""
    edition: int = Bounded(0, ge=0, lt=2**40)
    """Changes with the site's rows, under a key of its own."""
    recorded: int | None = Bounded(None, ge=0)
    """The rows before `where`, if there is one. `rows` and `subjects` then have noise."""


class Consortium(Value):
    """Who takes part in a run. It goes to the sites with every query."""

    sites: tuple[str, ...]
    rows: int
    """Without those of a site that is too small to take part in a sum."""
    floors: Floors
    subjects: int | None = None
    steps: int = 1
    edition: int = 0
    """Changes with any site's rows."""
    idle: int = Bounded(0, ge=0)
    """The sites that are too small to take part in a sum."""
    judged: tuple[str, ...] | None = None
    """The keys of the columns whose outliers take weight from a row, unless those are all."""

    @classmethod
    def of(cls, descriptions: list[SiteDescription]) -> "Consortium":
        strictest = {
            rule: max(getattr(site.floors, rule) for site in descriptions)
            for rule in Floors.model_fields
        }
        counted = [site for site in descriptions if site.rows >= strictest["min_count"]]
        return cls(
            sites=tuple(site.name for site in descriptions),
            rows=sum(site.rows for site in counted or descriptions),
            floors=Floors(**strictest),
            subjects=sum(site.subjects or 0 for site in descriptions) or None,
            steps=min(site.steps for site in descriptions),
            edition=sum(site.edition for site in descriptions),
            idle=len(descriptions) - len(counted or descriptions),
        )

    @property
    def patients(self) -> int:
        return self.subjects or self.rows

    @property
    def max_columns(self) -> int:
        """The most model columns that one summed matrix may have.

        Many rows of one subject may hold the same values, so each step counts a subject once.
        """
        return min(self.rows, self.patients * self.steps) // self.floors.rows_per_column


@dataclass(frozen=True)
class Origins:
    """How a spec made a site's table. It is empty where totals have no noise."""

    recorded: Table | None = None
    """All rows, if `where` chose among them."""
    declared: Mapping[str, ColumnSpec] = field(default_factory=dict)
    derived: frozenset[str] = frozenset()
    classed: frozenset[str] = frozenset()
    """These two are keys of columns."""


@dataclass
class SiteData:
    """One site's side of one run. Nothing in here leaves the site."""

    name: str
    table: Table
    spec: RunSpec
    consortium: Consortium
    protection: Protection
    state: Arrays
    """What must outlive a round, such as private networks. A node stores it with each reply."""
    cache: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)
    origins: Origins = field(default_factory=Origins)

    @property
    def index(self) -> int:
        return self.consortium.sites.index(self.name)

    @cached_property
    def patients(self) -> Patients:
        return Patients.of(self.table)

    def holds(self, marks: np.ndarray) -> np.ndarray:
        """Whether the site stands behind a total over these rows."""
        return np.asarray(self.patients.count(marks) >= self.protection.least)

    def remember(self, slot: str, key: Hashable, compute: Callable[[], T]) -> T:
        """Keep one recomputable value per slot, for as long as `key` stays the same."""
        if slot not in self.cache or self.cache[slot][0] != key:
            self.cache.pop(slot, None)
            self.cache[slot] = (key, compute())
        self.cache[slot] = key, self.cache[slot][1]  # the same object is quicker to compare
        return self.cache[slot][1]


class Query(Value):
    """One question. On the wire it is data; `answer` is code that the site installed itself."""

    phase: ClassVar[str]

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        """The name, shape and range of every array in the reply."""
        raise NotImplementedError

    def answer(self, site: SiteData) -> Terms:
        """This site's figures, and what they are about. A sum over rows takes their weights."""
        raise NotImplementedError

    def codec(self, consortium: Consortium) -> Codec:
        return Codec(self.fields(consortium), len(consortium.sites))

    @property
    def questions(self) -> tuple["Query", ...]:
        """The questions in this message. A site's rules apply to each."""
        return (self,)


class Batch(Query):
    """Several queries in one round."""

    queries: tuple[Query, ...] = Bounded(min_length=2)

    @property
    def questions(self) -> tuple[Query, ...]:
        return self.queries

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return self.joined(query.fields(consortium) for query in self.queries)

    def answer(self, site: SiteData) -> Terms:
        return self.joined(query.answer(site) for query in self.queries)

    def split(self, sums: Arrays) -> list[Arrays]:
        parts: list[Arrays] = [{} for _ in self.queries]
        for key, array in sums.items():
            index, name = key.split("/", 1)
            parts[int(index)][name] = array
        return parts

    @staticmethod
    def joined(parts: Iterable[dict[str, T]]) -> dict[str, T]:
        return {
            f"{at}/{name}": item for at, part in enumerate(parts) for name, item in part.items()
        }


class Federation(Protocol):
    """All that a strategy knows of the sites."""

    def describe(self) -> list[SiteDescription]: ...

    def sum(self, query: Query) -> Arrays: ...
