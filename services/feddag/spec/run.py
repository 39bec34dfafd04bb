"""The run spec: one set of keys for files, `--set`, REST, Flower and Python."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from pydantic import ValidationError, model_validator

from feddag.names import with_nearest
from feddag.spec.causal_rules import exclusion_mistakes, knowledge_mistakes, question_mistakes
from feddag.spec.core import AllKeys, key_usage
from feddag.spec.data import SERIES_KEYS, DataKeys
from feddag.spec.definition import declarations
from feddag.spec.keys import kebab
from feddag.spec.mistakes import MOST_MISTAKES, Mistake, SpecError, mistake, mistakes_in, refuse
from feddag.spec.rules import cohort_mistakes, method_mistakes, privacy_mistakes
from feddag.spec.time import TimeKeys
from feddag.tables.columns import ColumnSpec

SPLIT_KEYS = frozenset({"num_clients", "partition_scheme", "site_column"})


class RunSpec(AllKeys):
    """Everything that a user can say about a run."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        refuse(_misspelt(given))
        return {kebab(name): value for name, value in given.items() if value is not None}

    def contradictions(self) -> Iterator[Mistake]:
        yield from super().contradictions()
        for rules in (
            method_mistakes,
            cohort_mistakes,
            exclusion_mistakes,
            knowledge_mistakes,
            question_mistakes,
            privacy_mistakes,
        ):
            yield from rules(self)

    @property
    def declared(self) -> dict[str, ColumnSpec]:
        """What is declared of each column as the run sees it, with all sites' recodes done."""
        return declarations(self)

    @property
    def named_columns(self) -> tuple[str, ...]:
        """The columns that the analysis asks for by name, which `include` need not list."""
        named = (self.by, self.exposure, self.outcome, *(self.adjust or ()))
        return () if self.analysis == "discover" else tuple(filter(None, named))

    @property
    def names_data(self) -> bool:
        """Whether a key says where the rows come from."""
        return bool(self.dataset or self.centralized_data_path or self.data_dir)

    def other_analyses_keys(self) -> list[str]:
        """The keys that were set in vain. They are no error: one file serves a whole study."""
        return [
            kebab(name)
            for name in sorted(self.model_fields_set)
            if self.analysis not in key_usage(name)["x-analyses"]
        ]

    def given(self) -> dict[str, Any]:
        """Return the keys that were set, as JSON values that `parse_spec` reads back."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)

    def resolved(self) -> dict[str, Any]:
        """Return every key that bears on this run, with defaults filled in."""
        idle = {
            name
            for name in type(self).model_fields
            if self.strategy not in key_usage(name)["x-strategies"]
            or self.analysis not in key_usage(name)["x-analyses"]
        }
        unused = self.foreign_keys if self.is_simulated else DataKeys.model_fields.keys()
        idle |= unused - self.model_fields_set
        if self.epsilon is None:
            idle.add("delta")
        if not self.is_longitudinal:
            idle |= set(TimeKeys.model_fields) | SERIES_KEYS
        return self.model_dump(mode="json", by_alias=True, exclude=idle, exclude_none=True)

    def updated(self, **keys: Any) -> "RunSpec":
        """Return this spec with `keys` replaced; None unsets a key."""
        return parse_spec(self.given() | {kebab(name): value for name, value in keys.items()})


def _misspelt(given: Mapping[Any, Any]) -> Iterator[Mistake]:
    known, seen = [kebab(name) for name in RunSpec.model_fields], set()
    for name, value in given.items():
        if (spelling := kebab(str(name))) not in known:
            yield mistake(spelling, f"unknown key {with_nearest(str(name), known)}")
        elif spelling in seen:
            yield mistake(spelling, f"key {spelling!r} is given twice")
        elif value is not None:
            seen.add(spelling)


def parse_spec(
    keys: Mapping[str, Any], more_rules: Callable[[RunSpec], Iterable[Mistake]] = lambda _: ()
) -> RunSpec:
    """Validate keys in either spelling, or raise one `SpecError` that names all the bad ones.

    `more_rules` judge the spec that the good keys make.
    """
    found: list[Mistake] = []
    dropped: set[object] = set()

    def fresh(mistakes: Iterable[Mistake]) -> Iterator[Mistake]:
        return (m for m in mistakes if dropped.isdisjoint((*m.place[:1], *m.rests_on)))

    while len(found) <= MOST_MISTAKES:
        try:
            spec = RunSpec.model_validate(
                {name: value for name, value in keys.items() if kebab(str(name)) not in dropped}
            )
        except ValidationError as error:
            mistakes = list(mistakes_in(error))
            found += fresh(mistakes)
            # A bad value hides the rules between keys, so the rest is tried without its key.
            blamed = {part for each in mistakes for part in each.place[:1]}
            if blamed <= dropped:
                break
            dropped |= blamed
        else:
            refuse(chain(found, fresh(islice(more_rules(spec), MOST_MISTAKES + 1))))
            return spec
    raise SpecError(found)
