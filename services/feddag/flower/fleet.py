"""A node's calls to the SuperLink's Fleet API. There is none that fetches an app bundle."""

from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from pathlib import Path

import httpx
from cryptography.hazmat.primitives.asymmetric import ec
from flwr.app import Message
from flwr.app.message import remove_content_from_message
from flwr.common.constant import HEARTBEAT_MIN_INTERVAL
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto import fleet_pb2
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.message_pb2 import ConfirmMessageReceivedRequest, ObjectTree
from flwr.proto.node_pb2 import Node
from flwr.proto.run_pb2 import GetRunRequest
from flwr.supercore.error import ApiErrorCode, FlowerError
from flwr.supercore.inflatable import inflatable_object as objects
from flwr.supercore.inflatable import inflatable_protobuf_utils as transfers
from flwr.supercore.inflatable import inflatable_utils as inflation
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from feddag.flower.envelope import unwrap, wrap
from feddag.flower.transport import UPLOAD_SECONDS, await_uploads, open_client

TIMEOUT_SECONDS = 30
MOST_RECORDS = 512  # of one request, which makes 2 GiB in chunks


class NotAdmitted(Exception):
    """The hub does not know this key, or believes that a node with this key is online."""


@dataclass(frozen=True)
class Delivery:
    """A message whose content is still at the hub."""

    message: Message
    tree: ObjectTree

    @property
    def run(self) -> int:
        return self.message.metadata.run_id

    @property
    def content_id(self) -> str:
        """The same for a request and its repeats."""
        return "".join(child.object_id for child in self.tree.children)


def run_is_over(error: Exception) -> bool:
    return _code(error) == ApiErrorCode.FLEET_RUN_STATUS_NOT_ALLOWED


def _code(error: Exception) -> int | None:
    if not isinstance(error, httpx.HTTPStatusError):
        return None
    found = FlowerError.from_json(error.response.text)
    return None if found is None else found.code


class Fleet:
    """Safe to share between threads. Calls raise `httpx.HTTPError`, and never retry."""

    def __init__(self, address: str, ca_file: Path | None, key: ec.EllipticCurvePrivateKey) -> None:
        await_uploads(UPLOAD_SECONDS)
        signer = NodeAuthHttpInterceptor(key, key.public_key())
        self._client = open_client(
            FleetHttpClient, address, ca_file, TIMEOUT_SECONDS, [signer], proxies=True
        )
        self._public_key = public_key_to_bytes(key.public_key())
        self.node_id = 0

    @property
    def _node(self) -> Node:
        return Node(node_id=self.node_id)

    def close(self) -> None:
        self._client.close()

    def activate(self) -> None:
        request = fleet_pb2.ActivateNodeRequest(
            public_key=self._public_key, heartbeat_interval=HEARTBEAT_MIN_INTERVAL
        )
        try:
            self.node_id = self._client.ActivateNode(request).node_id
        except httpx.HTTPStatusError as error:
            if _code(error) == ApiErrorCode.FLEET_NODE_ACTIVATION_FAILED:
                raise NotAdmitted from None
            raise

    def deactivate(self, timeout: float = TIMEOUT_SECONDS) -> None:
        """Go offline, if the hub still has this node online."""
        self._client._client.timeout = httpx.Timeout(timeout)
        with suppress(httpx.HTTPStatusError):
            self._client.DeactivateNode(fleet_pb2.DeactivateNodeRequest(node_id=self.node_id))

    def heartbeat(self) -> None:
        request = SendNodeHeartbeatRequest(
            node=self._node, heartbeat_interval=HEARTBEAT_MIN_INTERVAL
        )
        if not self._client.SendNodeHeartbeat(request).success:
            raise NotAdmitted

    def probe(self) -> tuple[bool, float | None]:
        """Without changing anything, return whether the hub knows `node_id`, and its time."""
        try:
            self._client.GetRun(GetRunRequest(node=self._node))
        except httpx.HTTPStatusError as error:
            known = _code(error) == ApiErrorCode.FLEET_GET_RUN_FAILED
            if not known and error.response.status_code != httpx.codes.UNAUTHORIZED:
                raise
            date = error.response.headers.get("date")
            return known, parsedate_to_datetime(date).timestamp() if date else None
        return True, None

    def is_running(self, run: int) -> bool:
        try:
            self._client.GetRun(GetRunRequest(node=self._node, run_id=run))
        except httpx.HTTPStatusError as error:
            if run_is_over(error) or _code(error) == ApiErrorCode.FLEET_GET_RUN_FAILED:
                return False
            raise
        return True

    def poll(self) -> Delivery | None:
        found = self._client.PullMessages(fleet_pb2.PullMessagesRequest(node=self._node))
        if not found.messages_list:
            return None
        return Delivery(message_from_proto(found.messages_list[0]), found.message_object_trees[0])

    def download(self, delivery: Delivery) -> bytes:
        """Return a delivery's payload, which is empty if it is not in our envelope."""
        ids = [record.object_id for child in delivery.tree.children for record in child.children]
        if len(ids) > MOST_RECORDS:
            return b""
        pull = transfers.make_pull_object_fn_protobuf(
            self._client.PullObject, self._node, delivery.run
        )
        contents = inflation.pull_objects(ids, pull)
        try:
            return unwrap(inflation.inflate_object_from_contents(name, contents) for name in ids)
        except (KeyError, ValueError):  # a record with parts of its own, such as arrays
            return b""

    def confirm(self, delivery: Delivery) -> None:
        """Let the hub delete a delivery's content.

        Call it only once the run's next delivery has come. Until then the ServerApp may still be
        uploading the parts that `download` skips, and would fail on their deletion.
        """
        self._client.ConfirmMessageReceived(
            ConfirmMessageReceivedRequest(
                node=self._node, run_id=delivery.run, message_object_id=delivery.tree.object_id
            )
        )

    def reply(self, delivery: Delivery, payload: bytes) -> None:
        message = Message(wrap(payload, self.node_id), reply_to=delivery.message)
        with objects.no_object_id_recompute():
            message.metadata.__dict__["_message_id"] = message.object_id
            parts = objects.get_all_nested_objects(message)
            request = fleet_pb2.PushMessagesRequest(
                node=self._node,
                messages_list=[message_to_proto(remove_content_from_message(message))],
                message_object_trees=[objects.get_object_tree(message)],
            )
        accepted = self._client.PushMessages(request)
        push = transfers.make_push_object_fn_protobuf(
            self._client.PushObject, self._node, delivery.run, accepted.session_id
        )
        inflation.push_objects(parts, push, object_ids_to_push=set(accepted.objects_to_push))
