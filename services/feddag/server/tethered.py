"""`python -m feddag.server.tethered MODULE:FUNCTION ARGS` runs a program until stdin closes.

A stack holds the other end, so its processes end with it even if it is killed.
"""

import os
import signal
import sys
import threading
import time
from pkgutil import resolve_name

GRACE_SECONDS = 10


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    if os.getpgrp() != os.getpid():
        sys.exit("this must lead a process group of its own, since it ends the whole group")
    threading.Thread(target=_end_with_parent, daemon=True).start()
    sys.argv.pop(0)
    resolve_name(sys.argv[0])()
