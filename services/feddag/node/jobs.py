"""One request being answered on a thread of its own, so that no run holds up another."""

import ctypes
import logging
import sys
import threading
import time
import traceback
from collections.abc import Callable

from feddag.flower.fleet import Delivery, Fleet, run_is_over

log = logging.getLogger(__name__)


class Abandoned(BaseException):
    """Raised inside a job whose run has ended. Not an `Exception`, so that nothing catches it."""


class Job:
    def __init__(
        self,
        fleet: Fleet,
        delivery: Delivery,
        earlier: list[Delivery],
        respond: Callable[[bytes], bytes],
        finished: threading.Event,
    ) -> None:
        self.run = delivery.run
        self.checked = time.monotonic()
        """When the run was last known to be running."""
        self.done = False
        self.lost = False
        """Whether the request or the reply was lost on the way."""
        self._fleet = fleet
        self._delivery = delivery
        self._earlier = earlier
        self._respond = respond
        self._finished = finished
        self.computing = False
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def adopt(self, delivery: Delivery) -> bool:
        """Take over a repeat of the request that is being computed, and reply to that instead."""
        mine = self._delivery
        with self._lock:
            repeat = (delivery.run, delivery.content_id) == (mine.run, mine.content_id)
            if repeat and self.computing:
                self._delivery = delivery
                return True
        return False

    def abandon(self) -> None:
        """Stop the computation at its next line of Python.

        The site's state is written so that it survives a kill at any point, and so it survives
        this. A half-run import would not, so that case is left to the next call.
        """
        with self._lock:
            if not self.computing or self._thread.ident is None:
                return
            frames = traceback.walk_stack(sys._current_frames()[self._thread.ident])
            if any("importlib" in frame.f_code.co_filename for frame, _ in frames):
                return
            self.computing = False
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(self._thread.ident), ctypes.py_object(Abandoned)
            )

    def _work(self) -> None:
        try:
            payload = self._fleet.download(self._delivery)
            self.computing = True
            reply = self._respond(payload)
            with self._lock:
                self.computing = False
            self._fleet.reply(self._delivery, reply)
            for delivery in self._earlier:
                self._fleet.confirm(delivery)
        except Abandoned:
            log.info("dropped the work for a run that has ended")
        except Exception as error:
            if not run_is_over(error):
                log.warning("a message was lost, and the hub will send it again: %s", error)
                self.lost = True
        finally:
            self.computing = False
            self.done = True
            self._finished.set()
