"""The values among which a study looks for one key's best."""

from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict

if TYPE_CHECKING:
    from optuna import Trial


class Range(BaseModel):
    """A list of choices, or else an interval: of whole numbers if both its ends are."""

    model_config = ConfigDict(frozen=True)

    low: int | float = 0
    high: int | float = 0
    log: bool = False
    choices: tuple[bool | int | float | str, ...] = ()

    def suggest(self, trial: "Trial", name: str) -> Any:
        if self.choices:
            return trial.suggest_categorical(name, self.choices)
        if isinstance(self.low, int) and isinstance(self.high, int):
            return trial.suggest_int(name, self.low, self.high)
        return trial.suggest_float(name, self.low, self.high, log=self.log)

    def holds(self, value: Any) -> bool:
        return value in self.choices if self.choices else self.low <= value <= self.high

    def including(self, value: Any) -> "Range":
        if self.choices:
            return self if self.holds(value) else Range(choices=(*self.choices, value))
        return Range(low=min(self.low, value), high=max(self.high, value), log=self.log)
