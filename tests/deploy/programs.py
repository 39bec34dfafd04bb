"""Finding and running the programs that .ci/install-deploy-tools installs."""

import os
import shutil
import subprocess
import time
from pathlib import Path

from tests.postgres import require

ROOT = Path(__file__).resolve().parents[2]
CONFIG = ROOT / "helm/hub/files"
TOOLS = Path("/opt/feddag-deploy-tools")
SEARCH_PATH = f"{TOOLS}/bin:{os.environ['PATH']}:/usr/sbin:/sbin"


def program(name):
    return require(shutil.which(name, path=SEARCH_PATH), name)


def run(name, *arguments, check=True, **options):
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if check and done.returncode:
        raise AssertionError(f"{' '.join(command)}\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done


def until(condition, what, seconds=300):
    """Return the first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.5)
    return value
