"""`feddag up` and `feddag serve` as real processes, for tests and benchmarks."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx

from feddag.api.schemas import CONNECTION_FILE
from tests.api.hub import wait_until

ADMIN_TOKEN = "an-admin-token-for-these-tests"


def _invocation(arguments, settings):
    environment = {f"FEDDAG_{name.upper()}": str(value) for name, value in settings.items()}
    command = [sys.executable, "-m", "feddag", *map(str, arguments)]
    return {"args": command, "env": os.environ | environment}


def feddag(*arguments, cwd=None, **settings):
    """Run a command to its end. Settings become `FEDDAG_` variables."""
    return subprocess.run(
        **_invocation(arguments, settings), cwd=cwd, capture_output=True, text=True
    )


@contextmanager
def _background(*arguments, ready, cwd=None, **settings):
    """Yield the process once `ready()`, and interrupt it at the end."""
    with subprocess.Popen(**_invocation(arguments, settings), cwd=cwd) as process:
        try:
            wait_until(lambda: process.poll() is not None or ready(), seconds=300)
            assert process.poll() is None, f"feddag {arguments[0]} ended"
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(60)
            process.kill()


def up(folder, *files, **settings):
    ready = (folder / ".feddag" / CONNECTION_FILE).exists
    return _background("up", *files, "--port", 0, ready=ready, cwd=folder, **settings)


def serve(port, **settings):
    def ready():
        with suppress(httpx.TransportError):
            url = f"http://127.0.0.1:{port}/readyz"
            return httpx.get(url, trust_env=False, verify=False).is_success

    return _background("serve", ready=ready, port=port, admin_token=ADMIN_TOKEN, **settings)
