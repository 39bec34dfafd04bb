"""What Windows lacks is taken away, in a process of its own."""

import subprocess
import sys

from tests.sites import patients

PROGRAM = """
import asyncio, os, signal, subprocess, sys  # these choose their back ends by the real system

for name in "fcntl grp pty pwd readline resource syslog termios tty uvloop".split():
    sys.modules[name] = None
for name in "fork killpg getpgrp setsid geteuid sched_getaffinity O_DIRECTORY fchown".split():
    delattr(os, name)
for name in "SIGHUP SIGKILL SIGALRM SIGQUIT SIGUSR1".split():
    delattr(signal, name)

from feddag.cli.main import main

for line in sys.argv[1:]:
    sys.argv = ["feddag", *line.split()]
    try:
        main()
    except SystemExit as stop:
        print(f"{line}: {stop.code}")
"""
WORKING = (
    "simulate --set num-nodes=3 --set num-samples=50 --output-dir simulated",
    "discover a.csv b.csv --output-dir result",
    "discover a.csv b.csv --output-dir rehearsed --policy policy.toml",
    "report result",
    "export result --format dot",
    "site key --site-dir site",
)
REFUSED = (
    "up",
    "demo",
    "site run",
    "site check",
    "hub superlink",
    "hub executor --runtime-api-address localhost:1 --root-certificates ca.crt",
)


def test_one_process_works_and_the_other_commands_say_what_they_need(tmp_path):
    for seed, name in enumerate("ab"):
        patients(100, seed).to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "policy.toml").touch()
    command = [sys.executable, "-c", PROGRAM, *WORKING, *REFUSED]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    expected = {f"{line}: 0" for line in WORKING} | {f"{line}: 2" for line in REFUSED}
    assert expected <= set(done.stdout.splitlines()), done.stderr
    assert done.stderr.count("needs Linux or macOS") == len(REFUSED)
