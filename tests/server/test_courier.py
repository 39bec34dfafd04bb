import itertools
import threading
from types import SimpleNamespace

import httpx
import pytest
from flwr.app import Error, Message
from flwr.supercore.task_identity import TaskIdentity

from feddag.flower.envelope import wrap
from feddag.server import courier
from feddag.server.courier import Cancelled, Courier, Silence


class ScriptedGrid:
    """One node, whose fate for each message in turn is scripted."""

    def __init__(self, fates):
        self.fates, self.replies, self.joins, self.pushed = iter(fates), [], 0, 0

    def get_nodes(self):
        node = SimpleNamespace(node_id=7, name="a", last_activated_at=str(self.joins))
        return [node] if self.joins >= 0 else []

    def push_messages(self, messages):
        [message], fate = messages, next(self.fates)
        self.pushed += 1
        message.metadata.__dict__["_message_id"] = str(self.pushed)
        if fate == "hub fails":
            raise httpx.ReadError("restarting")
        self.joins += {"restarts": 1, "leaves": -1}.get(fate, 0)
        if fate == "answers":
            self.replies.append(Message(wrap(b"reply"), reply_to=message))
        if fate == "crashes":
            self.replies.append(Message(Error(0, "row 7 is Mrs Quill"), reply_to=message))

    def pull_messages(self, ids):
        replies, self.replies = self.replies, []
        return replies


@pytest.fixture(autouse=True)
def inside_a_run(monkeypatch):
    for name in ("_task_id", "_run_id", "_node_id"):
        monkeypatch.setattr(TaskIdentity, name, 1)
    monkeypatch.setattr(courier, "ROLL_CALL_SECONDS", 0)


def exchange(grid, cancelled=None, patience=30, deadline=30):
    carrier = Courier(grid, cancelled or threading.Event(), print)
    return dict(carrier.exchange(b"request", {7: "a"}, patience, deadline))[7]


@pytest.mark.parametrize("fate", ["restarts", "hub fails", "crashes"])
def test_a_request_is_sent_again_as_soon_as_it_is_known_to_be_lost(fate):
    grid = ScriptedGrid([fate, "answers"])
    assert (exchange(grid, deadline=20), grid.pushed) == (b"reply", 2)


def test_a_request_that_vanishes_is_sent_again_in_time(monkeypatch):
    monkeypatch.setattr(courier, "FIRST_REPEAT_SECONDS", 0.05)
    assert exchange(ScriptedGrid(["vanishes", "vanishes", "answers"])) == b"reply"


def test_each_absence_is_told_once_and_so_is_its_end(monkeypatch):
    monkeypatch.setattr(courier, "WORTH_MENTIONING_SECONDS", 0)
    grid, said = ScriptedGrid(["leaves", "leaves", "answers"]), []

    def say(subject, text):
        said.append((subject, text))
        grid.joins = 0

    assert (
        dict(Courier(grid, threading.Event(), say).exchange(b"", {7: "a"}, 25, 30))[7] == b"reply"
    )
    away = ("node 7", "Waiting up to 25 s for site 'a', which is offline.")
    assert said == [away, ("node 7", "Site 'a' is back.")] * 2


def test_every_wait_ends():
    assert exchange(ScriptedGrid(["leaves"]), patience=0.1) == Silence("was offline for 0.1 s")
    assert exchange(ScriptedGrid(["hangs"]), deadline=0.1) == Silence("gave no answer within 0.1 s")
    reason = exchange(ScriptedGrid(itertools.repeat("crashes"))).reason
    assert reason == "cannot run the ClientApp; its SuperNode's log says why"


def test_cancelling_ends_a_wait():
    cancelled = threading.Event()
    threading.Timer(0.1, cancelled.set).start()
    with pytest.raises(Cancelled):
        exchange(ScriptedGrid(["hangs"]), cancelled)
