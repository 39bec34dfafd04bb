"""How a key of the run spec is declared."""

from collections.abc import Iterator
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from feddag.spec.mistakes import Mistake, refuse

AnalysisName = Literal["discover", "describe", "effect", "check"]
ANALYSES: tuple[str, ...] = get_args(AnalysisName)
DISCOVER = ("discover",)

Strategy = Literal["search", "AS_FedDAG_linear", "GS_FedDAG", "AS_FedDAG"]
STRATEGIES: tuple[str, ...] = get_args(Strategy)
SEARCH = ("search",)
LINEAR = ("AS_FedDAG_linear",)
NEURAL = ("GS_FedDAG", "AS_FedDAG")
FEDDAG = LINEAR + NEURAL


def kebab(name: str) -> str:
    """Return the spelling of a key that files and requests use."""
    spelling = name.replace("_", "-")
    return "dirichletAlpha" if spelling == "dirichlet-alpha" else spelling


class Keys(BaseModel):
    """A group of run-spec keys."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=kebab,
        populate_by_name=True,
        allow_inf_nan=False,
    )

    def contradictions(self) -> Iterator[Mistake]:
        """The keys that do not go together. A group adds its own to those of `super()`."""
        yield from ()

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        refuse(self.contradictions())
        return self


def key(
    default: Any,
    description: str,
    *,
    strategies: tuple[str, ...] = STRATEGIES,
    analyses: tuple[str, ...] = ANALYSES,
    path: bool = False,
    **limits: Any,
) -> Any:
    """Declare a key, the strategies and analyses that use it, and whether it names a local path."""
    usage: dict[str, Any] = {
        "x-analyses": list(analyses if strategies == STRATEGIES else DISCOVER),
        "x-strategies": list(strategies),
        "x-path": path,
    }
    return Field(default, description=description, json_schema_extra=usage, **limits)
