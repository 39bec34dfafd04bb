"""Saying why the first run after installing is slow."""

import logging
from collections.abc import Callable
from functools import cache

from numba.core import event

MESSAGE = (
    "Compiling the search for this machine and this kind of data, which takes up to about 20 s. "
    "It is kept for later runs."
)

log = logging.getLogger(__name__)


class _Herald(event.Listener):
    """numba sends this event only for a kernel that it did not find in its cache."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._spoken = False

    def on_start(self, event: event.Event) -> None:
        if not self._spoken and event.data["dispatcher"].__module__.startswith("feddag."):
            self._spoken = True
            self._say(MESSAGE)

    def on_end(self, event: event.Event) -> None:
        pass


@cache
def announce_compilation(say: Callable[[str], None] = log.warning) -> None:
    """From now on, `say` one line if this process has to compile a kernel."""
    event.register("numba:compile", _Herald(say))
