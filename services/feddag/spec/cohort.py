"""Keys that make one cohort from each hospital's export."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, StringConstraints

from feddag.names import name_key
from feddag.spec.keys import Keys, key
from feddag.spec.mistakes import Mistake, mistake
from feddag.tables.columns import ColumnSpec
from feddag.tables.condition import parse_conditions
from feddag.tables.formula import Formula
from feddag.tables.labels import Label
from feddag.tables.limits import MAX_COLUMNS, MAX_SITES

MAX_CONDITIONS = 50
MAX_DERIVED = 20  # copies of a column would each get noise of their own, to be averaged
MAX_CODES = 100


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, str | int | float) else given


def _condition(source: str) -> str:
    parse_conditions(source)
    return source


def _formula(source: str) -> str:
    Formula.parse(source)
    return source


def _distinct(named: dict[str, Any]) -> dict[str, Any]:
    seen: dict[str, str] = {}
    for name in named:
        if (first := seen.setdefault(name_key(name), name)) != name:
            raise ValueError(f"{first!r} and {name!r} are one name")
    return named


Name = Annotated[str, StringConstraints(pattern=r"\S", max_length=1000)]
Codes = Annotated[tuple[Label, ...], BeforeValidator(_listed)]
Conditions = Annotated[
    tuple[Annotated[str, AfterValidator(_condition)], ...], BeforeValidator(_listed)
]
Formulas = Annotated[
    dict[Name, Annotated[str, AfterValidator(_formula)]], AfterValidator(_distinct)
]


class SiteKeys(Keys):
    """What may be said for all sites, or under `at` for one."""

    columns: dict[str, ColumnSpec] = key(
        {}, "A column's kind, levels, missing codes, bounds, label, unit and recodes."
    )
    missing: Codes = key((), "Codes that mean 'not recorded' in any column.", max_length=MAX_CODES)
    where: Conditions = key(
        (), "Conditions that an eligible row meets, such as `age >= 18`.", max_length=MAX_CONDITIONS
    )
    derive: Formulas = key(
        {}, "New columns, each a formula such as `log(1 + nodes)`.", max_length=MAX_DERIVED
    )


class CohortKeys(SiteKeys):
    include: tuple[str, ...] | None = key(
        None, "The columns to use; all by default.", min_length=1, max_length=MAX_COLUMNS
    )
    exclude: tuple[str, ...] = key((), "Columns to leave out.")
    at: Annotated[dict[Name, SiteKeys], AfterValidator(_distinct)] = key(
        {}, "By site: its own `columns`, `missing`, `where` and `derive`.", max_length=MAX_SITES
    )

    @property
    def scopes(self) -> tuple[SiteKeys, ...]:
        """The keys for all sites, then those for each one."""
        return (self, *self.at.values())

    @property
    def selects_or_derives(self) -> bool:
        return any(keys.where or keys.derive for keys in self.scopes)

    @property
    def events(self) -> tuple[str, ...]:
        """The columns that say whether a time's event was seen."""
        return tuple(c.event for keys in self.scopes for c in keys.columns.values() if c.event)

    def scopes_at(self, site: str) -> tuple[SiteKeys, ...]:
        own = (keys for name, keys in self.at.items() if name_key(name) == name_key(site))
        return (self, *own)

    def contradictions(self) -> Iterator[Mistake]:
        yield from super().contradictions()
        if len({name_key(name) for keys in self.scopes for name in keys.derive}) > MAX_DERIVED:
            yield mistake("derive", f"key 'derive': a run derives at most {MAX_DERIVED} columns")
