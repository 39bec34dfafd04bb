"""Each fault hits real processes in the middle of a round."""

import signal

import numpy as np
import pytest

import feddag
from feddag.server.stack import SUPEREXEC, SUPERLINK, LocalStack
from feddag.site.runs import RunFolder
from feddag.site.storage import locked
from tests.stacks import (
    TRAINING,
    Study,
    assert_as_in_one_process,
    assert_each_round_was_released_once,
    join,
    released,
    simulate,
    stuck,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    files = [tmp_path_factory.mktemp("data") / f"{name}.csv" for name in "abc"]
    simulate(files, num_nodes=5, num_samples=300)
    return files


@pytest.fixture(scope="module")
def stack(tmp_path_factory, files):
    with LocalStack(tmp_path_factory.mktemp("stack")) as stack:
        join(stack, files)
        yield stack


def working(study, name):
    try:
        with locked(RunFolder(study.stack.site_folder(name), study.key).lock, wait=False):
            return False
    except BlockingIOError:
        return True


def assert_trained_as_in_one_process(result, files, keys):
    expected = feddag.discover(files, **keys)
    curve, expected_curve = (
        [(row.h, row.loss) for row in run.rounds if row.h is not None] for run in (result, expected)
    )
    assert curve
    np.testing.assert_allclose(curve, expected_curve, rtol=1e-6)
    np.testing.assert_allclose(result.raw_weights, expected.raw_weights, rtol=1e-6)
    np.testing.assert_allclose(result.weights, expected.weights, rtol=1e-6)


def test_a_node_is_killed_and_comes_back_with_its_private_state(stack, files):
    with stuck(stack, lambda: Study(stack, **TRAINING), after=4) as study:
        stack.kill("b")
    stack.launch("b")
    assert_trained_as_in_one_process(study.result(), files, TRAINING)
    assert_each_round_was_released_once(stack, study.key)


def test_the_server_app_is_killed_and_the_run_resumed(stack, files):
    with stuck(stack, lambda: Study(stack, exact=True)) as study:
        stack.kill(SUPEREXEC)
    stack.launch(SUPEREXEC)
    assert_as_in_one_process(study.resume().result(), files)
    assert_each_round_was_released_once(stack, study.key)
    assert not list(study.folder.glob(".journal-*"))


def test_a_resumed_effect_has_the_noise_of_one_that_ran_through(stack):
    """The columns that bound its rows reach a restarted node with the next query."""
    keys = {"analysis": "effect", "exposure": "x1", "outcome": "x2", "adjust": ["x3"]}
    with stuck(stack, lambda: Study(stack, **keys), after=2) as study:
        stack.kill(SUPEREXEC)
        stack.kill("b")
    stack.launch(SUPEREXEC)
    stack.launch("b")
    stack.wait_for_sites()
    effects = study.resume().result().effects
    assert effects[1].noise > 0 and effects == Study(stack, **keys).result().effects
    assert_each_round_was_released_once(stack, study.key)


def test_the_superlink_is_killed_and_comes_back(stack, files):
    with stuck(stack, lambda: Study(stack, exact=True)) as study:
        stack.kill(SUPERLINK)
    stack.launch(SUPERLINK)
    assert_as_in_one_process(study.result(), files)
    assert_each_round_was_released_once(stack, study.key)


def test_a_stuck_study_does_not_hold_up_another(stack, files):
    with stuck(stack, lambda: Study(stack, exact=True)) as first:
        second = Study(stack, exact=True, exclude=["x1"], stability=5).result()
    assert_as_in_one_process(first.result(), files)
    assert_as_in_one_process(second, files, exclude=["x1"], stability=5)
    assert max(edge.stability for edge in second.edges) == 1
    assert max(edge.sites for edge in second.edges) == 3


def test_a_site_that_stays_away_is_named_and_the_run_can_be_resumed(stack, files):
    with stuck(stack, lambda: Study(stack, exact=True, site_timeout=2, min_sites=2)) as study:
        stack.kill("b", signal.SIGTERM)
    assert "site 'b' was offline for 2 s" in study.failure()
    stack.launch("b")
    stack.wait_for_sites()
    assert_as_in_one_process(study.resume().result(), files)


def test_stopping_a_run_ends_the_work_at_the_sites(stack):
    study = Study(stack, **TRAINING | {"it_fl": 20_000})
    stack.wait_for(
        lambda: all(2 in released(stack, name, study.key) for name in "abc"), "the preparation"
    )
    stack.wait_for(lambda: all(working(study, name) for name in "abc"), "the first steps")
    stack.control.stop_run(study.id)
    logs = [stack.log_file(name) for name in "abc"]
    stack.wait_for(lambda: all("dropped the work" in log.read_text() for log in logs), "the sites")
    assert stack.control.run(study.id).status == "stopped"


@pytest.mark.parametrize(
    "keys",
    [
        TRAINING | {"strategy": "AS_FedDAG"},
        {"strategy": "AS_FedDAG_linear", "num_rounds": 3, "exact": True},
    ],
    ids=lambda keys: keys["strategy"],
)
def test_training_agrees_with_one_process(stack, files, keys):
    assert_trained_as_in_one_process(Study(stack, **keys).result(), files, keys)
