"""The routes that `feddag hub superlink` adds to Flower's. A stock SuperLink answers 404.

They carry Flower's own request and message types, with each message's content inline.
"""

from typing import TypeVar

import httpx
from flwr.supercore.protobuf.client import ProtobufClient
from google.protobuf.message import Message

# A gateway passes only what is under /v1/fleet/.
AWAIT_MESSAGE = "/v1/fleet/await-message"
AWAIT_BRIEFLY = "/v1/fleet/await-message-briefly"
PUSH_PART = "/v1/fleet/push-part"
PUSH_LAST_PART = "/v1/fleet/push-last-part"
SEND = "/v1/relay/send"
COLLECT = "/v1/relay/collect"
AWAIT_RUN = "/v1/relay/await-run"

HOLD_SECONDS = 5.0  # well within any proxy's patience, and a quarter of a heartbeat's life
BRIEF_SECONDS = 2.0  # a node that is at work must soon notice a lost reply or a stopped run
COLLECT_SECONDS = 0.5  # a ServerApp has a roll call and a cancellation to attend to

Reply = TypeVar("Reply", bound=Message)


class NoRelay(Exception):
    """The SuperLink is Flower's stock one."""


def call(client: ProtobufClient, route: str, request: Message, kind: type[Reply]) -> Reply:
    try:
        return client._unary_unary(
            path=route, rpc_method=route, request=request, response_type=kind
        )
    except httpx.HTTPStatusError as error:
        if error.response.status_code == httpx.codes.NOT_FOUND:
            raise NoRelay from None
        raise
