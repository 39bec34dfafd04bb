"""Running studies on a stack of real processes."""

import uuid
from contextlib import ExitStack, contextmanager

import numpy as np

import feddag
from feddag.graph.lookup import named_edges
from feddag.lab.datasets import generate
from feddag.result import Result
from feddag.site.audit import AuditLog, Entry
from feddag.site.memory import Memory
from feddag.site.runs import RunFolder
from feddag.site.storage import locked
from feddag.spec.data import DataKeys
from feddag.spec.run import parse_spec
from tests.api.hub import wait_until

# A short run in which each site keeps private networks from round to round.
TRAINING = {"strategy": "GS_FedDAG", "preset": "paper", "num_rounds": 3, "it_fl": 20, "exact": True}
# Real sites draw secret noise, so only an exact run can equal one in a single process.
ALLOW_EXACT = {"allow-exact": True}


class Study:
    """A run that was submitted to a stack."""

    def __init__(self, stack, **keys):
        self.stack = stack
        self.folder = stack.folder / "results" / uuid.uuid4().hex
        self.spec = parse_spec({"output_dir": str(self.folder), **keys})
        self.id = self.key = stack.control.start_run(self.spec)

    def resume(self):
        self.id = self.stack.control.start_run(self.spec, resume=self.key)
        return self

    def result(self):
        run = self.stack.wait_for_run(self.id)
        assert run.status == "completed", run.details
        return Result.load(self.folder)

    def failure(self):
        run = self.stack.wait_for_run(self.id)
        assert run.status == "failed"
        return run.details


def entries(stack, name, key):
    """What a site's audit log holds of a run."""
    path = AuditLog(stack.site_folder(name)).path
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [entry for entry in map(Entry.model_validate_json, lines) if entry.run == key]


def released(stack, name, key):
    """The rounds that a site has answered, in order."""
    return [e.round for e in entries(stack, name, key) if e.event == "release" and e.round]


def assert_each_round_was_released_once(stack, key):
    for name in stack.sites:
        rounds = released(stack, name, key)
        assert rounds and rounds == list(range(1, len(rounds) + 1))


@contextmanager
def stuck(stack, start, after=1, key=lambda run: run.key):
    """Yield what `start` returns, with site b held in a round that site a has answered.

    A round takes milliseconds. So one of the two is held at all times, and they take turns.
    """
    with ExitStack() as held:
        held.enter_context(locked(stack.site_folder("b") / "audit.lock"))
        run, free, requests = start(), "a", 1
        while True:
            wait_until(lambda: len(entries(stack, free, key(run))) >= requests, 180)  # noqa: B023
            if free == "a" and len(released(stack, "b", key(run))) >= after:
                break
            with held.pop_all():
                held.enter_context(locked(RunFolder(stack.site_folder(free), key(run)).lock))
            free, requests = "b" if free == "a" else "a", requests + 1
        yield run


def simulate(files, **keys):
    """Write a simulated site into each file, and return the true edges."""
    data = generate(DataKeys(num_clients=len(files), graph_seed=1000, data_seed=1000, **keys))
    for path, frame in zip(files, data.frames(), strict=True):
        frame.to_csv(path, index=False)
    return named_edges(data.truth, data.variables)


def join(stack, files):
    for path in files:
        stack.add_site(path.stem, path, ALLOW_EXACT)
    stack.wait_for_sites()


def approve(stack, name):
    memory = Memory(stack.site_folder(name), AuditLog(stack.site_folder(name)))
    memory.approve([change.id for change in memory.waiting()])


def assert_as_in_one_process(result, files, **keys):
    expected = feddag.discover(list(files), exact=True, **keys)
    assert expected.edges
    assert result.variables == expected.variables
    assert [(e.cause, e.effect, e.oriented) for e in result.edges] == [
        (e.cause, e.effect, e.oriented) for e in expected.edges
    ]
    np.testing.assert_allclose(result.weights, expected.weights, rtol=1e-9)
