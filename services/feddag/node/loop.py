"""`feddag site run`: a long-lived SuperNode that only dials out, and runs only installed code."""

import logging
import signal
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from feddag.flower.fleet import Delivery, Fleet, NotAdmitted
from feddag.node.jobs import Job
from feddag.site import health
from feddag.site.holdings import SiteFiles
from feddag.site.keys import read_key
from feddag.site.responder import Responder
from feddag.site.settings import SiteSettings
from feddag.site.storage import occupying, write_private

HEARTBEAT_SECONDS = 4.5  # the hub takes a node for offline after 20 s of silence
FASTEST_POLL, SLOWEST_POLL = 0.04, 1.0
POLITENESS = 3  # seconds without a poll, for each second that the hub took over the last
RUN_CHECK_SECONDS = 2
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.25, 5.0
TIDY_SECONDS = 300
MOST_JOBS = 8
NOT_ADMITTED = (
    "the hub does not admit this key. Have its operator register the line that `feddag site key` "
    "prints, and make sure that no other node uses it"
)

log = logging.getLogger(__name__)


def open_fleet(settings: SiteSettings) -> Fleet:
    fleet = Fleet(settings.hub_address(), settings.ca_file, read_key(settings.key_path))
    with suppress(FileNotFoundError):
        fleet.node_id = int((settings.site_dir / "node-id").read_text())
    return fleet


def run_node(settings: SiteSettings) -> None:
    """Serve until SIGINT or SIGTERM."""
    files = SiteFiles(settings.table_path(), settings.policy_file)
    folder = settings.site_dir
    with ExitStack() as cleanup:
        fleet = open_fleet(settings)
        cleanup.callback(fleet.close)
        cleanup.enter_context(occupying(folder / "node.lock", "node"))
        cleanup.callback(health.clear, folder)
        table = files.current().table
        log.info("%s has %d rows and %d usable columns", table.source, table.rows, len(table.data))
        node = Node(fleet, Responder(folder, files.current, settings.site_name), folder)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            node.serve()
        except KeyboardInterrupt:
            with suppress(httpx.HTTPError):
                fleet.deactivate(timeout=2)
            log.info("stopped")


class Node:
    def __init__(self, fleet: Fleet, responder: Responder, folder: Path) -> None:
        self._fleet = fleet
        self._responder = responder
        self._folder = folder
        self._jobs: list[Job] = []
        self._unconfirmed: dict[int, list[Delivery]] = {}
        self._finished = threading.Event()
        self._tidied = self._active = -float("inf")

    def serve(self) -> None:
        """Stay with the hub through any outage: there is no one else to go to."""
        delay, complaint = FIRST_RETRY_SECONDS, ""
        while True:
            health.report(self._folder, connected=False)
            start = time.monotonic()
            try:
                self._join()
                complaint = ""
                self._listen()
            except (httpx.HTTPError, NotAdmitted, ValueError) as error:
                reason = NOT_ADMITTED if isinstance(error, NotAdmitted) else _one_line(error)
                if reason != complaint:
                    log.warning("cannot use the hub, and will keep trying: %s", reason)
                complaint = reason
            lasted = time.monotonic() - start > 2 * LONGEST_RETRY_SECONDS
            delay = FIRST_RETRY_SECONDS if lasted else min(2 * delay, LONGEST_RETRY_SECONDS)
            time.sleep(delay)

    def _join(self) -> None:
        """Leave and join again. The ServerApp sees that, and repeats whatever was in flight."""
        known_id = self._fleet.node_id
        if known_id:
            self._fleet.deactivate()
        self._fleet.activate()
        if self._fleet.node_id != known_id:
            write_private(self._folder / "node-id", str(self._fleet.node_id).encode())
        health.report(self._folder, connected=True)
        log.info("joined the hub as node %d", self._fleet.node_id)

    def _listen(self) -> None:
        """Answer requests, until one of them is lost."""
        beat = time.monotonic()
        while self._reap():
            if (start := time.monotonic()) - beat > HEARTBEAT_SECONDS:
                self._fleet.heartbeat()
                health.report(self._folder, connected=True)
                beat = start
            if start - self._tidied > TIDY_SECONDS:
                self._responder.tidy()
                self._unconfirmed.clear()  # the hub deletes what is left when a run ends
                self._tidied = start
            if len(self._jobs) < MOST_JOBS:
                self._take_request()
                if self._fleet.relayed:  # the hub has done the waiting
                    continue
            if self._finished.wait(self._pause(time.monotonic() - start)):
                self._finished.clear()
                self._active = time.monotonic()
                time.sleep(FASTEST_POLL)

    def _pause(self, calls_took: float) -> float:
        """Between polls of a stock SuperLink. The next request is likeliest soon after a reply.
        But a slow hub is spared: many sites' polls would leave it no time for the replies."""
        eager = SLOWEST_POLL / 2 if self._jobs else (time.monotonic() - self._active) / 8
        polite = min(POLITENESS * calls_took, HEARTBEAT_SECONDS)
        return max(FASTEST_POLL, min(eager, SLOWEST_POLL), polite)

    def _take_request(self) -> None:
        if (delivery := self._fleet.poll(briefly=bool(self._jobs))) is None:
            return
        earlier = self._unconfirmed.pop(delivery.run, [])
        if any(job.adopt(delivery) for job in self._jobs):
            self._unconfirmed[delivery.run] = [*earlier, delivery]
        else:
            self._unconfirmed[delivery.run] = [delivery]
            respond = self._responder.respond
            self._jobs.append(Job(self._fleet, delivery, earlier, respond, self._finished))

    def _reap(self) -> bool:
        """Forget finished jobs and end those of ended runs. Return whether none was lost."""
        done = [job for job in self._jobs if job.done]
        self._jobs = [job for job in self._jobs if job not in done]
        for job in self._jobs:
            if job.computing and time.monotonic() - job.checked > RUN_CHECK_SECONDS:
                job.checked = time.monotonic()
                if not self._fleet.is_running(job.run):
                    job.abandon()
        return not any(job.lost for job in done)


def _one_line(error: Exception) -> str:
    return str(error).partition("\n")[0] or type(error).__name__
