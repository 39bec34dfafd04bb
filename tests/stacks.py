"""Running studies on a stack of real processes."""

import uuid

import numpy as np

import feddag
from feddag.graph.lookup import named_edges
from feddag.lab.datasets import generate
from feddag.result import Result
from feddag.site.audit import AuditLog
from feddag.site.memory import Memory
from feddag.spec.data import DataKeys
from feddag.spec.run import parse_spec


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


def simulate(files, **keys):
    """Write a simulated site into each file, and return the true edges."""
    data = generate(DataKeys(num_clients=len(files), graph_seed=1000, data_seed=1000, **keys))
    for path, frame in zip(files, data.frames(), strict=True):
        frame.to_csv(path, index=False)
    return named_edges(data.truth, data.variables)


def join(stack, files):
    for path in files:
        stack.add_site(path.stem, path)
    stack.wait_for_sites()


def approve(stack, name):
    memory = Memory(stack.site_folder(name), AuditLog(stack.site_folder(name)))
    memory.approve([change.id for change in memory.waiting()])


def assert_as_in_one_process(result, files, **keys):
    expected = feddag.discover(list(files), **keys)
    assert expected.edges
    assert result.variables == expected.variables
    assert [(e.cause, e.effect, e.oriented) for e in result.edges] == [
        (e.cause, e.effect, e.oriented) for e in expected.edges
    ]
    np.testing.assert_allclose(result.weights, expected.weights, rtol=1e-9)
