"""Keys for the size of an effect, and for the check of a diagram."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field, field_validator

from feddag.names import name_key
from feddag.spec.keys import Keys, key
from feddag.spec.mistakes import Mistake, mistake

BOTH = ("effect", "check")
Name = Annotated[str, Field(min_length=1)]


class EffectKeys(Keys):
    exposure: Name | None = key(None, "The column whose effect is wanted.", analyses=BOTH)
    outcome: Name | None = key(None, "The column that it may act on.", analyses=BOTH)
    adjust: tuple[Name, ...] | None = key(
        None,
        "The covariates. By default they come from the diagram, or else from `tiers`.",
        analyses=("effect",),
    )
    dag: tuple[tuple[Name, Name], ...] | Name | None = key(
        None, "Your diagram: [cause, effect] pairs, or dagitty's text.", analyses=BOTH
    )
    dag_path: str | None = key(
        None,
        "Your diagram: dagitty's text, an edge list or a result folder.",
        analyses=BOTH,
        path=True,
    )

    @field_validator("adjust", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    def contradictions(self) -> Iterator[Mistake]:
        yield from super().contradictions()
        if self.dag is not None and self.dag_path:
            yield mistake("dag", "give one of 'dag' and 'dag-path'")
        if self.exposure and self.outcome and name_key(self.exposure) == name_key(self.outcome):
            yield mistake("outcome", "keys 'exposure' and 'outcome' name the same column")
