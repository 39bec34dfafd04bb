"""A ServerApp's messages: through the relay where a node listens there, else through the Grid."""

import secrets
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from flwr.app import Message
from flwr.common.serde import recorddict_to_proto
from flwr.proto import message_pb2 as wire
from flwr.proto import runtime_pb2 as runtime
from flwr.serverapp import Grid
from flwr.superlink.grid import HttpGrid

from feddag.flower import routes
from feddag.flower.envelope import MESSAGE_TYPE, unwrap, unwrap_inline, wrap
from feddag.flower.transport import UPLOAD_SECONDS, await_uploads

FIRST_UPLOAD_SECONDS = 8.0


@dataclass(frozen=True)
class Reply:
    to: str
    """The id of the message that it answers."""
    sender: int
    payload: bytes | None
    """None for an error. Its text may quote a site's table, and is never read."""


class Post:
    """Calls may raise `GRID_FAULTS`."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._relay = grid._runtime_client if isinstance(grid, HttpGrid) else None
        self._relayed: set[str] = set()
        self._upload_wait = FIRST_UPLOAD_SECONDS

    def send(self, payload: bytes, nodes: Sequence[int], ttl: float) -> dict[int, str]:
        """Return the id of each node's message."""
        sent = self._send_by_relay(payload, nodes)
        self._relayed.update(sent.values())
        if others := [node for node in nodes if node not in sent]:
            content = wrap(payload)
            messages = [Message(content, node, MESSAGE_TYPE, ttl=ttl) for node in others]
            self._grid.push_messages(messages)
            sent |= {m.metadata.dst_node_id: m.metadata.message_id for m in messages}
        return sent

    def receive(self, awaited: Collection[str], pause: float) -> list[Reply]:
        """Return the replies that come within a moment. The Grid is polled after `pause`."""
        self._relayed.intersection_update(awaited)
        replies = []
        if self._relay and self._relayed:
            request = runtime.PullAppMessagesRequest(message_ids=self._relayed)
            try:
                found = routes.call(
                    self._relay, routes.COLLECT, request, runtime.PullAppMessagesResponse
                )
            except routes.NoRelay:  # another SuperLink has taken its place
                return [Reply(name, 0, None) for name in self._relayed]
            replies = [_relayed_reply(message) for message in found.messages_list]
        else:
            time.sleep(pause)
        if others := [name for name in awaited if name not in self._relayed]:
            replies += [_reply(message) for message in self._pull(others)]
        return replies

    def _send_by_relay(self, payload: bytes, nodes: Sequence[int]) -> dict[int, str]:
        if self._relay is None:
            return {}
        names = {secrets.token_hex(16): node for node in nodes}
        request = runtime.PushAppMessagesRequest()
        request.messages_list.add(content=recorddict_to_proto(wrap(payload)))
        for name, node in names.items():
            request.messages_list.add(metadata=wire.Metadata(message_id=name, dst_node_id=node))
        try:
            taken = routes.call(self._relay, routes.SEND, request, runtime.PushAppMessagesResponse)
        except routes.NoRelay:
            self._relay = None
            return {}
        return {names[name]: name for name in taken.message_ids}

    def _pull(self, messages: list[str]) -> list[Message]:
        # A node that dies while uploading blocks this call, so the wait starts short. It grows
        # when it runs out, as the cause may be a slow line.
        await_uploads(self._upload_wait)
        start = time.monotonic()
        replies = list(self._grid.pull_messages(messages))
        if time.monotonic() - start > self._upload_wait / 2:
            self._upload_wait = min(2 * self._upload_wait, UPLOAD_SECONDS)
        return replies


def _reply(message: Message) -> Reply:
    payload = unwrap(message.content.values()) if message.has_content() else None
    return Reply(message.metadata.reply_to_message_id, message.metadata.src_node_id, payload)


def _relayed_reply(message: wire.Message) -> Reply:
    payload = None if message.HasField("error") else unwrap_inline(message.content)
    return Reply(message.metadata.reply_to_message_id, message.metadata.src_node_id, payload)
