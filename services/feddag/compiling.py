"""Saying why the first run after installing is slow."""

import logging
from functools import cache

from numba.core import event

MESSAGE = (
    "Compiling the search for this machine, which takes 10 to 20 s. "
    "The result is kept, so later runs start at once."
)

log = logging.getLogger(__name__)


class _Herald(event.Listener):
    """numba sends this event only for a kernel that it did not find in its cache."""

    spoken = False

    def on_start(self, event: event.Event) -> None:
        if not self.spoken and event.data["dispatcher"].__module__.startswith("feddag."):
            self.spoken = True
            log.warning(MESSAGE)

    def on_end(self, event: event.Event) -> None:
        pass


@cache
def announce_compilation() -> None:
    """From now on, log one line if this process has to compile a kernel."""
    event.register("numba:compile", _Herald())
