"""Serves `routes` in front of Flower's SuperLink, with Flower's authentication.

Flower moves a message and its reply in some twenty requests, besides polls, and each request
writes to its database. Here they take two, which write nothing. Nodes, runs, and the messages of
stock SuperNodes stay with Flower.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar, cast

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from flwr.common.constant import SUPERLINK_NODE_ID, ErrorCode
from flwr.proto import fleet_pb2 as fleet
from flwr.proto import runtime_pb2 as runtime
from flwr.proto.error_pb2 import Error
from flwr.proto.message_pb2 import Message, Metadata
from flwr.supercore.constant import TASK_TOKEN_HEADER
from flwr.supercore.dependencies.task import authenticate_task
from flwr.supercore.error import http_error_translator
from flwr.supercore.protobuf.translation import ProtobufTranslationMiddleware
from flwr.superlink.dependencies.linkstate import get_linkstate
from flwr.superlink.routers.fleet.node_auth import authenticate_node
from flwr.superlink.servicer.fleet.fleet_handlers import pull_messages
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import Message as Proto
from starlette.types import Receive, Scope, Send

from feddag.flower import routes
from feddag.flower.envelope import CHUNK_BYTES
from feddag.flower.mailbox import Mailbox

# One record and its headings. The mailbox counts a reply's parts, so this bounds its bytes too.
MOST_NODE_BYTES = CHUNK_BYTES + 4096

Body = TypeVar("Body", bound=Proto)


class Relay:
    def __init__(self, flower: FastAPI) -> None:
        self._flower = flower
        self._mailbox = Mailbox()
        self._drained: set[int] = set()
        """The nodes for which Flower's own queue is known to hold nothing."""
        self._started_runs = asyncio.Semaphore(0)
        self._routes: dict[str, Callable[[Request], Awaitable[Proto]]] = {
            routes.AWAIT_MESSAGE: partial(self._await_message, seconds=routes.HOLD_SECONDS),
            routes.AWAIT_BRIEFLY: partial(self._await_message, seconds=routes.BRIEF_SECONDS),
            routes.PUSH_PART: partial(self._push_part, last=False),
            routes.PUSH_LAST_PART: partial(self._push_part, last=True),
            routes.SEND: self._send,
            routes.COLLECT: self._collect,
            routes.AWAIT_RUN: self._await_run,
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path")
        if path in self._routes and scope.get("method") == "POST":
            request = Request({**scope, "app": self._flower}, receive)
            response = await http_error_translator(request, self._serve)
            return await response(scope, receive, send)
        await self._flower(scope, receive, send)
        if path == "/v1/control/start-run":
            self._started_runs.release()
        elif path == "/v1/runtime/push-messages":
            self._drained.clear()
            self._mailbox.rouse()
        return None

    def close(self) -> None:
        """Answer the requests that are being held."""
        self._mailbox.close()
        self._started_runs.release()

    async def _serve(self, request: Request) -> Response:
        reply = await self._routes[request.scope["path"]](request)
        return Response(reply.SerializeToString(), media_type="application/protobuf")

    async def _await_message(self, request: Request, seconds: float) -> fleet.PullMessagesResponse:
        pull = await _from_node(request, fleet.PullMessagesRequest)
        node = pull.node.node_id
        await self._mailbox.await_mail(node, seconds, lambda: node not in self._drained)
        if await request.is_disconnected():  # its successor is to get the message
            return fleet.PullMessagesResponse()
        if message := self._mailbox.fetch(node):
            return fleet.PullMessagesResponse(messages_list=[message])
        if node in self._drained:
            return fleet.PullMessagesResponse()
        self._drained.add(node)  # first, so that a push during the call undoes it
        state = get_linkstate(request)
        queued = await run_in_threadpool(pull_messages, pull, state, state.object_store)
        if queued.messages_list:
            self._drained.discard(node)
        return queued

    async def _push_part(self, request: Request, last: bool) -> Empty:
        push = await _from_node(request, fleet.PushMessagesRequest)
        for part in push.messages_list[:1]:
            self._mailbox.answer(push.node.node_id, part, last)
        return Empty()

    async def _send(self, request: Request) -> runtime.PushAppMessagesResponse:
        """The first message holds the content of all, and the others name a node each."""
        run, push = await _from_run(request, runtime.PushAppMessagesRequest)
        request_, *heads = push.messages_list
        taken = []
        for head in heads:
            head.metadata.run_id = run
            if self._mailbox.post(run, head, request_.content):
                taken.append(head.metadata.message_id)
        return runtime.PushAppMessagesResponse(message_ids=taken)

    async def _collect(self, request: Request) -> runtime.PullAppMessagesResponse:
        run, pull = await _from_run(request, runtime.PullAppMessagesRequest)
        found = await self._mailbox.collect(run, pull.message_ids, routes.COLLECT_SECONDS)
        replies = [reply or _unknown(name) for name, reply in found.items()]
        return runtime.PullAppMessagesResponse(messages_list=replies)

    async def _await_run(self, _: Request) -> Empty:
        """Tells an executor only when to ask Flower for a task, so it needs no secret."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._started_runs.acquire(), routes.HOLD_SECONDS)
        return Empty()


def _parse(raw: bytes, kind: type[Body]) -> Body:
    return cast(Body, ProtobufTranslationMiddleware._parse_request(raw, kind))


async def _from_node(request: Request, kind: type[Body]) -> Body:
    """The body names the node, so it is read before anyone is authenticated."""
    raw = bytearray()
    async for piece in request.stream():
        raw += piece
        if len(raw) > MOST_NODE_BYTES:
            raise HTTPException(413, f"a node's request has at most {MOST_NODE_BYTES} bytes")
    request.state.protobuf_request = body = _parse(bytes(raw), kind)
    await run_in_threadpool(authenticate_node, request)
    return body


async def _from_run(request: Request, kind: type[Body]) -> tuple[int, Body]:
    token = request.headers.get(TASK_TOKEN_HEADER)
    task = await run_in_threadpool(authenticate_task, request, token, get_linkstate(request))
    return task.run_id, _parse(await request.body(), kind)


def _unknown(name: str) -> Message:
    metadata = Metadata(src_node_id=SUPERLINK_NODE_ID, reply_to_message_id=name)
    return Message(metadata=metadata, error=Error(code=ErrorCode.MESSAGE_UNAVAILABLE))
