"""Starts the processes of a local stack again, as a container engine would."""

import logging
import time
from dataclasses import dataclass, field

from feddag.server.stack import LocalStack

FIRST_DELAY, LONGEST_DELAY = 0.5, 30.0
STEADY_SECONDS = 10.0  # a process that lasts this long did start properly

log = logging.getLogger(__name__)


@dataclass
class _Life:
    began: float = -STEADY_SECONDS
    delay: float = FIRST_DELAY
    due: float | None = None


@dataclass
class Keeper:
    """It never gives up, since one failing process is no reason to end the others."""

    stack: LocalStack
    _lives: dict[str, _Life] = field(default_factory=dict)

    def watch(self) -> None:
        while True:
            self.tend(time.monotonic())
            time.sleep(FIRST_DELAY / 2)

    def tend(self, now: float) -> None:
        for name in self.stack.exited():
            self.stack.kill(name)  # what it had started
            life = self._lives.setdefault(name, _Life())
            steady = now - life.began >= STEADY_SECONDS
            life.delay = FIRST_DELAY if steady else min(2 * life.delay, LONGEST_DELAY)
            life.due = now + life.delay
            where = self.stack.log_file(name)
            log.warning("%r has ended; see %s. It starts again in %g s.", name, where, life.delay)
        for name, life in self._lives.items():
            if life.due is not None and life.due <= now:
                life.began, life.due = now, None
                self.stack.launch(name)
