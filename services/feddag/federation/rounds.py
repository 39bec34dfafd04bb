"""The record of a run: one row per exchange with the sites."""

import time
from collections.abc import Callable

from pydantic import BaseModel, ConfigDict


class Round(BaseModel):
    model_config = ConfigDict(frozen=True)

    round: int
    phase: str
    h: float | None = None
    rho: float | None = None
    alpha: float | None = None
    loss: float | None = None
    score: float | None = None
    edges: int | None = None
    seconds: float = 0.0
    bytes: int = 0
    """What all sites together uploaded."""


class RunLog:
    """Collects rounds and notices, and passes each on once, as soon as it is complete."""

    def __init__(
        self,
        on_round: Callable[[Round], None] = lambda _: None,
        on_notice: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.rounds: list[Round] = []
        self.notices: list[str] = []
        self._on_round = on_round
        self._on_notice = on_notice
        self._open: Round | None = None
        self._started = self._last = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def exchanged(self, phase: str, size: int) -> None:
        self._open = Round(round=len(self.rounds) + 1, phase=phase, bytes=size)

    def report(self, **figures: float) -> None:
        """Close the latest exchange, with what the strategy made of it."""
        if self._open is None:
            return
        now = time.perf_counter()
        closed = Round(**self._open.model_dump() | figures | {"seconds": now - self._last})
        self._open, self._last = None, now
        self.rounds.append(closed)
        self._on_round(closed)

    def notice(self, text: str) -> None:
        """Tell the user something about the data or the result, in a plain sentence."""
        if text not in self.notices:
            self.notices.append(text)
            self._on_notice(text)
