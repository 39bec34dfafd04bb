from feddag.server.keeper import Keeper
from feddag.server.stack import LocalStack, Program


def test_a_process_is_always_started_again_and_ever_later_while_it_fails_at_once(tmp_path):
    stack = LocalStack(tmp_path)
    stack.programs["node"] = Program("sys:exit", [], {})
    stack.launch("node")
    keeper, now, delays = Keeper(stack), 0.0, []
    for lasted in (0, 0, 0, 0, 0, 0, 0, 0, 60):
        stack.processes["node"].wait()
        ended = now = now + lasted
        keeper.tend(now)
        while "node" not in stack.processes:
            keeper.tend(now := now + 0.25)
        delays.append(now - ended)
    stack.stop()
    assert delays == [0.5, 1, 2, 4, 8, 16, 30, 30, 0.5]
