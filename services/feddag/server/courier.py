"""Gets a request to each node and its reply back, through restarts on either side.

Flower's `send_and_receive` sleeps for 3 s, never sends again, and leaves out whoever is missing.
"""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

from flwr.serverapp import Grid

from feddag.flower.post import Post, Reply
from feddag.flower.transport import GRID_FAULTS

ROLL_CALL_SECONDS = 1.0
FASTEST_POLL, SLOWEST_POLL = 0.04, 1.0
FIRST_REPEAT_SECONDS = 30.0
WORTH_MENTIONING_SECONDS = 5.0
MOST_CRASHES = 3
REVOKED = "was revoked by the hub's operator"
SENT_AGAIN = "a request is sent again"

log = logging.getLogger(__name__)


class Cancelled(Exception):
    """The run's store no longer wants the run."""


@dataclass(frozen=True)
class Silence:
    """In place of a reply. `reason` completes a sentence that begins with the site's name."""

    reason: str


@dataclass
class _Errand:
    repeat_after: float
    due: float = 0.0
    """When to send next, if the node is online."""
    joined: str | None = None
    """When the node had last joined, as of the last sending."""
    absent_since: float | None = None
    missed: bool = False
    """The last word on the node was that it is offline."""
    mentioned: bool = False
    crashes: int = 0


Payload = bytes | Mapping[int, bytes]
"""One message for all nodes, or one for each."""


def payload_for(payload: Payload, node: int) -> bytes:
    return payload if isinstance(payload, bytes) else payload[node]


class Courier:
    def __init__(
        self,
        grid: Grid,
        cancelled: threading.Event,
        say: Callable[[str, str], None],
        revoked: Callable[[], Collection[int]] = tuple,
    ) -> None:
        """`say` gets the subject and the text of a passing state."""
        self._grid = grid
        self._post = Post(grid)
        self._revoked = revoked
        self._cancelled = cancelled
        self._say = say
        self._names: dict[int, str] = {}
        self._joined: dict[int, str] = {}
        self._called = -float("inf")
        self._slowest = 0.0

    def online(self) -> dict[int, str]:
        """Return the registered names, perhaps empty, of the nodes that are online."""
        if time.monotonic() - self._called > ROLL_CALL_SECONDS:
            try:
                nodes = list(self._grid.get_nodes())
                self._names = {node.node_id: node.name for node in nodes}
                self._joined = {node.node_id: node.last_activated_at for node in nodes}
            except GRID_FAULTS as error:
                log.warning("cannot list the nodes: %s", error)
            self._called = time.monotonic()
        return self._names

    def pause(self, seconds: float) -> None:
        if self._cancelled.wait(seconds):
            raise Cancelled

    def exchange(
        self, payload: Payload, sites: Mapping[int, str], patience: float, deadline: float
    ) -> Iterator[tuple[int, bytes | Silence]]:
        """Yield one outcome per node, as they come.

        A node may be offline for `patience` seconds at a stretch, and has `deadline` in all.
        One that is revoked after its reply gets a second outcome, which overrules the first.
        """
        start = time.monotonic()
        # A node that is merely slow, as a stock one is, must not drown in repeats.
        errands = {node: _Errand(max(FIRST_REPEAT_SECONDS, 3 * self._slowest)) for node in sites}
        sent: dict[str, int] = {}
        admitted = set(sites)
        while errands:
            self.pause(0)
            self.online()
            for node in admitted.intersection(self._revoked()):
                admitted.remove(node)
                errands.pop(node, None)
                yield node, Silence(REVOKED)
            began = time.monotonic()
            for node, errand in list(errands.items()):
                silence = self._watch(node, errand, sites[node], patience)
                if not silence and began - start > deadline and errand.absent_since is None:
                    silence = Silence(f"gave no answer within {deadline:g} s")
                if silence:
                    del errands[node]
                    yield node, silence
            try:
                self._send(payload, errands, sent, deadline)
                pause = min(max(FASTEST_POLL, (began - start) / 8), SLOWEST_POLL)
                awaited = [message for message in sent if sent[message] in errands]
                replies = self._post.receive(awaited, pause)
            except GRID_FAULTS as error:
                log.warning("the SuperLink failed a call, which will be tried again: %s", error)
                self.pause(SLOWEST_POLL)
                continue
            for reply in replies:
                node = sent.pop(reply.to, 0)
                if (
                    node in errands
                    and (outcome := _outcome(reply, node, errands[node])) is not None
                ):
                    if not errands.pop(node).mentioned:
                        self._slowest = max(self._slowest, time.monotonic() - start)
                    yield node, outcome

    def _watch(self, node: int, errand: _Errand, name: str, patience: float) -> Silence | None:
        if node in self._joined:
            # A node that has joined anew has lost whatever it had fetched.
            if errand.absent_since is not None or errand.joined != self._joined[node]:
                errand.due = 0.0
            if errand.missed:
                self._say(f"node {node}", f"Site {name!r} is back.")
            errand.absent_since, errand.missed = None, False
            return None
        if errand.absent_since is None:
            errand.absent_since = time.monotonic()
        absent = time.monotonic() - errand.absent_since
        if absent >= patience:
            return Silence(f"was offline for {patience:g} s")
        if absent > WORTH_MENTIONING_SECONDS and not errand.missed:
            errand.missed = errand.mentioned = True
            text = f"Waiting up to {patience:g} s for site {name!r}, which is offline."
            self._say(f"node {node}", text)
        return None

    def _send(
        self, payload: Payload, errands: dict[int, _Errand], sent: dict[str, int], deadline: float
    ) -> None:
        now = time.monotonic()
        due = [node for node in errands if node in self._joined and errands[node].due <= now]
        by_payload: dict[bytes, list[int]] = {}
        for node in due:
            by_payload.setdefault(payload_for(payload, node), []).append(node)
        posted = (self._post.send(each, nodes, deadline) for each, nodes in by_payload.items())
        for node, message in (pair for ids in posted for pair in ids.items()):
            sent[message] = node
            errand = errands[node]
            if errand.joined is not None:
                rejoined = errand.joined != self._joined[node]
                why = "has joined anew" if rejoined else "has not answered"
                log.info("%s to site %r, which %s", SENT_AGAIN, self._names[node], why)
            errand.joined, errand.due = self._joined[node], now + errand.repeat_after
            errand.repeat_after *= 1.5


def _outcome(reply: Reply, node: int, errand: _Errand) -> bytes | Silence | None:
    if reply.payload is not None:
        return reply.payload
    # Errors come from the SuperLink, for a lost message, or from a stock node whose ClientApp died.
    errand.crashes += reply.sender == node
    errand.due = time.monotonic() + ROLL_CALL_SECONDS
    if errand.crashes >= MOST_CRASHES:
        return Silence("cannot run the ClientApp; its SuperNode's log says why")
    return None
