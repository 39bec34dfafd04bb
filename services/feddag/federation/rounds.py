"""The record of a run: one row per exchange with the sites."""

import time
from collections.abc import Callable
from enum import IntEnum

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


class Gravity(IntEnum):
    MISTAKE = 0
    """The data or the spec are likely wrong, or a site is absent."""
    LOSS = 1
    """Something was left out or changed, or is less sure than it looks."""
    REMARK = 2


class RunLog:
    """Collects rounds and notices, and passes each on once, as soon as it is complete."""

    def __init__(
        self,
        on_round: Callable[[Round], None] = lambda _: None,
        on_notice: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.rounds: list[Round] = []
        self.handling: list[str] = []
        """What was done to the data, in sentences for a methods paragraph."""
        self._notices: dict[str, Gravity] = {}
        self._held: list[str] | None = None
        self._on_round = on_round
        self._on_notice = on_notice
        self._open: Round | None = None
        self._started = self._last = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def notices(self) -> list[str]:
        """The gravest first."""
        return sorted(self._notices, key=self._notices.__getitem__)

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

    def notice(self, text: str, gravity: Gravity = Gravity.LOSS) -> None:
        """Tell the user something about the data or the result, and what can be done about it."""
        if text not in self._notices:
            self._notices[text] = gravity
            (self._on_notice if self._held is None else self._held.append)(text)

    def hold(self) -> None:
        """Keep notices back until `release`, which passes on the gravest first."""
        self._held = self._held or []

    def release(self) -> None:
        held, self._held = self._held or [], None
        for text in sorted(held, key=self._notices.__getitem__):
            self._on_notice(text)

    def record(self, sentence: str) -> None:
        if sentence not in self.handling:
            self.handling.append(sentence)
