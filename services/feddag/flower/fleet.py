"""A node's calls to the SuperLink's Fleet API. There is none that fetches an app bundle."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from pathlib import Path

import httpx
from cryptography.hazmat.primitives.asymmetric import ec
from flwr.app import Message, RecordDict
from flwr.app.message import remove_content_from_message
from flwr.common.constant import HEARTBEAT_MIN_INTERVAL
from flwr.common.serde import message_from_proto, message_to_proto, recorddict_to_proto
from flwr.proto import fleet_pb2, message_pb2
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
from google.protobuf.empty_pb2 import Empty

from feddag.flower import routes
from feddag.flower.envelope import MOST_RECORDS, unwrap, unwrap_inline, wrap
from feddag.flower.transport import UPLOAD_SECONDS, await_uploads, open_client

TIMEOUT_SECONDS = 30


class NotAdmitted(Exception):
    """The hub does not know this key, or believes that a node with this key is online."""


@dataclass(frozen=True)
class Delivery:
    message: message_pb2.Message
    tree: ObjectTree | None
    """Names the content at the hub. A message from the relay holds its own."""

    @property
    def run(self) -> int:
        return self.message.metadata.run_id

    @property
    def content_id(self) -> str:
        """The same for a request and its repeats."""
        if self.tree is None:
            return hashlib.sha256(unwrap_inline(self.message.content)).hexdigest()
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
        self.relayed = True
        """Whether `poll` waits for a message. Not at a stock SuperLink."""

    @property
    def _node(self) -> Node:
        return Node(node_id=self.node_id)

    def close(self) -> None:
        self._client.close()

    def activate(self) -> None:
        self.relayed = True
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

    def poll(self, briefly: bool = False) -> Delivery | None:
        request = fleet_pb2.PullMessagesRequest(node=self._node)
        if self.relayed:
            route = routes.AWAIT_BRIEFLY if briefly else routes.AWAIT_MESSAGE
            try:
                found = routes.call(self._client, route, request, fleet_pb2.PullMessagesResponse)
            except routes.NoRelay:
                self.relayed = False
        if not self.relayed:
            found = self._client.PullMessages(request)
        if not found.messages_list:
            return None
        return Delivery(found.messages_list[0], next(iter(found.message_object_trees), None))

    def download(self, delivery: Delivery) -> bytes:
        """Return a delivery's payload, which is empty if it is not in our envelope."""
        if delivery.tree is None:
            return unwrap_inline(delivery.message.content)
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
        if delivery.tree is None:
            return
        self._client.ConfirmMessageReceived(
            ConfirmMessageReceivedRequest(
                node=self._node, run_id=delivery.run, message_object_id=delivery.tree.object_id
            )
        )

    def reply(self, delivery: Delivery, payload: bytes) -> None:
        send = self._reply_inline if delivery.tree is None else self._reply_in_objects
        send(delivery, wrap(payload, self.node_id))

    def _reply_inline(self, delivery: Delivery, content: RecordDict) -> None:
        metadata = message_pb2.Metadata(reply_to_message_id=delivery.message.metadata.message_id)
        for number, (name, record) in enumerate(content.items(), start=1):
            part = recorddict_to_proto(RecordDict({name: record}))
            request = fleet_pb2.PushMessagesRequest(node=self._node)
            request.messages_list.add(metadata=metadata, content=part)
            route = routes.PUSH_LAST_PART if number == len(content) else routes.PUSH_PART
            routes.call(self._client, route, request, Empty)

    def _reply_in_objects(self, delivery: Delivery, content: RecordDict) -> None:
        message = Message(content, reply_to=message_from_proto(delivery.message))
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
