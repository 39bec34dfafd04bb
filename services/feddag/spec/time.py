"""Keys for data with several rows per subject."""

from collections.abc import Iterator
from typing import Literal

from feddag.names import name_key
from feddag.spec.keys import Keys, key
from feddag.spec.mistakes import Mistake, mistake

MAX_LAGS = 50


class TimeKeys(Keys):
    lags: int = key(0, "How many earlier visits may act on the present one.", ge=0, le=MAX_LAGS)
    subject_column: str | None = key(
        None, "The patient's identifier, if a patient can have several rows.", min_length=1
    )
    time_column: str | None = key(None, "The column of times: numbers or dates.", min_length=1)
    time_step: float | None = key(
        None, "The length of one lag, in days for dates. By default, the usual interval.", gt=0
    )
    baselines: Literal["auto", "remove", "keep"] = key(
        "auto",
        "Whether to `remove` or `keep` each subject's own mean; `auto` removes it in long series.",
    )

    @property
    def is_longitudinal(self) -> bool:
        return bool(self.lags or self.subject_column or self.time_column)

    @property
    def index_columns(self) -> tuple[str, ...]:
        """The columns that place a row, and are never variables."""
        return tuple(filter(None, (self.subject_column, self.time_column)))

    def contradictions(self) -> Iterator[Mistake]:
        yield from super().contradictions()
        if len(set(map(name_key, self.index_columns))) < len(self.index_columns):
            yield mistake(
                "time-column", "keys 'subject-column' and 'time-column' name the same column"
            )
        if self.time_step and not self.lags:
            yield mistake("time-step", "key 'time-step' needs 'lags'", "lags")
