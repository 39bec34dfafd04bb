import shlex
import subprocess
import sys

import pytest

from feddag.cli.main import main
from tests.postgres import postgres  # noqa: F401


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FEDDAG_STUDY_STORAGE", raising=False)


@pytest.fixture
def feddag(capsys, monkeypatch):
    """Run a command line in this process, check its exit status, and return what it printed."""

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["feddag", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return printed

    return run


@pytest.fixture
def launch():
    """Start a command line as a process, which ends with the test."""
    started = []

    def start(line, **streams):
        command = [sys.executable, "-m", "feddag", *shlex.split(line)]
        streams = streams or {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, text=True, **streams))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
