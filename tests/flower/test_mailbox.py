import asyncio

import pytest
from flwr.common.serde import recorddict_to_proto
from flwr.proto.message_pb2 import Message, Metadata

from feddag.flower import envelope, mailbox
from feddag.flower.envelope import unwrap_inline, wrap
from feddag.flower.mailbox import Mailbox

RUN, FOREVER = 5, 3600


def content(payload):
    return recorddict_to_proto(wrap(payload))


def post(box, node, name, run=RUN):
    head = Message(metadata=Metadata(run_id=run, message_id=name, dst_node_id=node))
    return box.post(run, head, content(b"request"))


def answer(box, node, name, payload=b"reply"):
    items = content(payload).items
    for number, item in enumerate(items, start=1):
        part = Message(metadata=Metadata(reply_to_message_id=name), content={"items": [item]})
        box.answer(node, part, last=number == len(items))


async def collect(box, *names, run=RUN, seconds=0):
    found = await box.collect(run, names, seconds)
    return {name: reply and unwrap_inline(reply.content) for name, reply in found.items()}


@pytest.fixture
def run():
    with asyncio.Runner() as runner:
        yield lambda call: runner.run(asyncio.wait_for(call, 30))


@pytest.fixture
def box(run):
    box = Mailbox()
    for node in (1, 2):
        run(box.await_mail(node, 0, bool))
    return box


def test_each_side_waits_for_the_other_and_a_reply_comes_whole(box, run, monkeypatch):
    monkeypatch.setattr(envelope, "CHUNK_BYTES", 2)

    async def node():
        await box.await_mail(1, FOREVER, bool)
        assert unwrap_inline(box.fetch(1).content) == b"request"
        assert box.fetch(1) is box.fetch(2) is None
        answer(box, 1, "a", b"in six parts")

    async def server_app():
        await asyncio.sleep(0.01)
        assert post(box, 1, "a")
        return await collect(box, "a", seconds=FOREVER)

    async def both():
        return await asyncio.gather(node(), server_app())

    assert run(both()) == [None, {"a": b"in six parts"}]


def test_only_the_addressee_answers_and_only_the_sender_collects(box, run):
    post(box, 1, "a")
    answer(box, 2, "a", b"another node's")
    assert run(collect(box, "a")) == {}
    answer(box, 1, "a")
    answer(box, 1, "a", b"a second")
    assert run(collect(box, "a", run=RUN + 1)) == {"a": None}
    assert run(collect(box, "a")) == run(collect(box, "a")) == {"a": b"reply"}


def test_nothing_is_taken_for_a_node_that_does_not_listen(box, monkeypatch):
    assert not post(box, 3, "a")
    monkeypatch.setattr(mailbox, "LISTENING_SECONDS", -1)
    assert not post(box, 1, "b")


def test_what_a_run_no_longer_awaits_is_dropped(box, run, monkeypatch):
    post(box, 1, "a")
    post(box, 2, "b")
    run(collect(box, "b"))
    assert box.fetch(1) is None
    monkeypatch.setattr(mailbox, "ORPHAN_SECONDS", -1)
    run(box.await_mail(1, 0, bool))
    assert box.fetch(2) is None
