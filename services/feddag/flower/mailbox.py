"""Messages in flight, in the SuperLink's memory. Whoever asks for one waits until it is there.

Nothing here needs to last: a ServerApp sends again whatever a restart has lost.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field

from flwr.proto.message_pb2 import Message
from flwr.proto.recorddict_pb2 import RecordDict

from feddag.flower.envelope import MOST_RECORDS

LISTENING_SECONDS = 15.0  # since a node's last call; three times the longest that one is held
ORPHAN_SECONDS = 120.0  # since a ServerApp's last call; by then Flower has failed its run
BATCH_BYTES = 64 * 2**20


@dataclass
class _Parcel:
    head: Message
    content: RecordDict
    """Shared by all parcels of one request."""
    fetched: bool = False
    reply: Message = field(default_factory=Message)
    parts: int = 0
    answered: bool = False


@dataclass
class _Party:
    """A node or a run, with its parcels by message id."""

    parcels: dict[str, _Parcel] = field(default_factory=dict)
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    called: float = field(default_factory=time.monotonic)


class Mailbox:
    """For one event loop. Its callers have been authenticated."""

    def __init__(self) -> None:
        self._nodes: dict[int, _Party] = defaultdict(_Party)
        self._runs: dict[int, _Party] = defaultdict(_Party)
        self._closed = False

    def post(self, run: int, head: Message, content: RecordDict) -> bool:
        """Keep a message, unless its node does not fetch from here."""
        node, name = self._nodes.get(head.metadata.dst_node_id), head.metadata.message_id
        if node is None or time.monotonic() - node.called > LISTENING_SECONDS:
            return False
        sender = self._runs[run]
        sender.called = time.monotonic()
        node.parcels[name] = sender.parcels.setdefault(name, _Parcel(head, content))
        node.changed.set()
        return True

    async def await_mail(self, node: int, seconds: float, also: Callable[[], bool]) -> None:
        """Return once the node has mail, or `also` holds after a `rouse`, or the time is up."""
        for run, sender in list(self._runs.items()):
            if time.monotonic() - sender.called > ORPHAN_SECONDS:
                self._keep_only(self._runs.pop(run), ())
        await self._wait(self._nodes[node], seconds, lambda: bool(self._next(node)) or also())

    def fetch(self, node: int) -> Message | None:
        if (parcel := self._next(node)) is None:
            return None
        parcel.fetched = True
        return Message(metadata=parcel.head.metadata, content=parcel.content)

    def answer(self, node: int, part: Message, last: bool) -> None:
        """Add to a node's reply. One that nobody waits for is dropped."""
        parcel = self._nodes[node].parcels.get(part.metadata.reply_to_message_id)
        if parcel is None or parcel.answered or parcel.parts >= MOST_RECORDS:
            return
        parcel.reply.MergeFrom(part)
        parcel.reply.metadata.src_node_id = node
        parcel.parts, parcel.answered = parcel.parts + 1, last
        if last:
            self._runs[parcel.head.metadata.run_id].changed.set()

    async def collect(
        self, run: int, names: Collection[str], seconds: float
    ) -> dict[str, Message | None]:
        """Wait for all replies, and return those that came. None stands for an unknown message.

        A reply is kept until its run stops asking for it, so a lost response loses nothing.
        """
        sender = self._runs[run]
        self._keep_only(sender, names)
        parcels = sender.parcels
        found: dict[str, Message | None] = {name: None for name in names if name not in parcels}
        if not found:
            await self._wait(sender, seconds, lambda: all(p.answered for p in parcels.values()))
        size = 0
        for name, parcel in parcels.items():
            if parcel.answered and size < BATCH_BYTES:
                found[name], size = parcel.reply, size + parcel.reply.ByteSize()
        return found

    def rouse(self) -> None:
        for party in (*self._nodes.values(), *self._runs.values()):
            party.changed.set()

    def close(self) -> None:
        """End all waits, now and from now on."""
        self._closed = True
        self.rouse()

    def _next(self, node: int) -> _Parcel | None:
        return next((p for p in self._nodes[node].parcels.values() if not p.fetched), None)

    def _keep_only(self, sender: _Party, names: Collection[str]) -> None:
        for name in sender.parcels.keys() - set(names):
            self._nodes[sender.parcels.pop(name).head.metadata.dst_node_id].parcels.pop(name, None)

    async def _wait(self, party: _Party, seconds: float, ready: Callable[[], bool]) -> None:
        party.called = time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (self._closed or ready()):
                    party.changed.clear()
                    await party.changed.wait()
