import threading
import time
from types import SimpleNamespace
from unittest.mock import Mock

from feddag.node.jobs import Job


def delivery(content):
    return SimpleNamespace(run=1, content_id=content)


def busy_job():
    """A job that computes until it is released."""
    fleet, began, release, finished = Mock(), *(threading.Event() for _ in range(3))

    def respond(payload):
        began.set()
        while not release.is_set():
            time.sleep(0.001)
        return b"reply"

    job = Job(fleet, delivery("query"), [], respond, finished)
    assert began.wait(30)
    return job, fleet, release, finished


def test_an_abandoned_job_stops_computing_and_sends_nothing():
    job, fleet, _, finished = busy_job()
    job.abandon()
    assert finished.wait(30)
    fleet.reply.assert_not_called()
    assert not job.lost


def test_a_repeat_of_the_request_in_hand_gets_the_one_reply():
    job, fleet, release, finished = busy_job()
    repeat = delivery("query")
    assert not job.adopt(delivery("another"))
    assert job.adopt(repeat)
    release.set()
    assert finished.wait(30)
    assert [call.args[0] is repeat for call in fleet.reply.call_args_list] == [True]
    assert not job.adopt(delivery("query"))
