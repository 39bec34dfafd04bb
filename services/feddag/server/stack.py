"""A whole federation on this machine: real processes on loopback, with TLS and node keys."""

import hashlib
import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import tomli_w

from feddag.errors import InputError, RunError
from feddag.flower import OFFLINE
from feddag.server.certificates import create_authority, issue_certificate
from feddag.server.control import Control, FlowerRun, HubUnavailable
from feddag.site.keys import create_key
from feddag.site.storage import write_private

HOST = "127.0.0.1"
SUPERLINK, SUPEREXEC = "superlink", "superexec"
FEDDAG = "feddag.cli.main:main"
START_SECONDS = 180.0
STOP_SECONDS = 4.0  # the SuperLink lingers for as long as any client holds an idle connection

T = TypeVar("T")


@dataclass(frozen=True)
class Program:
    entry_point: str
    arguments: Sequence[str | Path]
    environment: Mapping[str, str]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


class LocalStack:
    """Its processes go by name: `SUPERLINK`, `SUPEREXEC`, and each site's.

    Flower's Control API has no authentication, so any user of this machine can reach it.
    """

    def __init__(
        self, folder: Path, port: int | None = None, executor_env: Mapping[str, str] | None = None
    ) -> None:
        self.folder = folder.absolute()
        port = port or free_port()
        self.address = f"{HOST}:{port}"
        tls = self.folder / "tls"
        self.ca_file = create_authority(tls)
        certificate = issue_certificate(tls, [HOST, "localhost"])
        write_private(tls / "superexec.secret", secrets.token_hex().encode())
        self.control = Control(self.address, self.ca_file)
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.sites: list[str] = []
        shared_secret: list[str | Path] = ["--superexec-auth-secret-file", tls / "superexec.secret"]
        self.programs = {
            SUPERLINK: Program(
                FEDDAG,
                [
                    *("hub", "superlink"),
                    *("--host", HOST, "--port", str(port)),
                    *("--database", self.folder / "superlink.db"),
                    # With its own SuperExec, a run outlives a restart of the SuperLink.
                    *("--isolation", "process", *shared_secret),
                    *("--ssl-ca-certfile", self.ca_file, "--ssl-certfile", certificate),
                    *("--ssl-keyfile", certificate.with_suffix(".key")),
                    "--enable-supernode-auth",
                    "--disable-runtime-dependency-installation",
                ],
                {},
            ),
            SUPEREXEC: Program(
                FEDDAG,
                [
                    *("hub", "executor"),
                    *("--runtime-api-address", self.address),
                    *("--root-certificates", self.ca_file, *shared_secret),
                ],
                executor_env or {},
            ),
        }

    def use_stock_hub(self) -> Self:
        """Before the start, put Flower's own SuperLink and SuperExec in place of FedDAG's."""
        for name, entry_point in (
            (SUPERLINK, "flwr.superlink.cli:flower_superlink"),
            (SUPEREXEC, "flwr.supercore.cli:flower_superexec"),
        ):
            ours = self.programs[name]
            self.programs[name] = Program(entry_point, ours.arguments[2:], ours.environment)
        return self

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Return once the SuperLink answers."""
        try:
            self.launch(SUPERLINK)
            self.wait_for(self._answers, "the SuperLink to start")
            self.launch(SUPEREXEC)
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """End all processes, the SuperLink last so that the others can sign off."""
        self._end([name for name in self.processes if name != SUPERLINK], signal.SIGTERM)
        self.control.close()
        self._end(list(self.processes), signal.SIGTERM)

    def site_folder(self, name: str) -> Path:
        return self.folder / "sites" / _file_name(name)

    def site_key(self, name: str) -> str:
        """The public half of a site's key, which is made if it has none."""
        return create_key(self.site_folder(name) / "node.key")

    def forget_key(self, name: str) -> None:
        """A revoked key never returns, so a site needs a new one to come back."""
        (self.site_folder(name) / "node.key").unlink(missing_ok=True)

    def log_file(self, name: str) -> Path:
        return self.folder / "logs" / f"{_file_name(name)}.log"

    def site_environment(
        self, name: str, data_path: Path, policy: Mapping[str, Any] | None = None
    ) -> dict[str, str]:
        """Give a site its key and policy, and return the settings of its node."""
        folder = self.site_folder(name)
        self.site_key(name)
        write_private(folder / "policy.toml", tomli_w.dumps(policy or {}).encode())
        return {
            "FEDERATED_DATA_PATH": str(Path(data_path).absolute()),
            "FEDDAG_HUB": self.address,
            "FEDDAG_CA_FILE": str(self.ca_file),
            "FEDDAG_SITE_DIR": str(folder),
            "FEDDAG_KEY_FILE": str(folder / "node.key"),
            "FEDDAG_POLICY_FILE": str(folder / "policy.toml"),
        }

    def add_site(self, name: str, data_path: Path, policy: Mapping[str, Any] | None = None) -> None:
        """Register a site and start its node, without waiting for it."""
        environment = self.site_environment(name, data_path, policy)
        self.add_node(name, Program(FEDDAG, ["site", "run"], environment))

    def add_node(self, name: str, program: Program) -> None:
        if name in self.processes:
            raise InputError(f"the name {name!r} is taken; a site needs one of its own")
        self.control.register(name, self.site_key(name))
        self.programs[name] = program
        self.sites.append(name)
        self.launch(name)

    def remove_site(self, name: str) -> None:
        """Stop a site's node, if it runs here, and revoke its key. It may be added again."""
        if name in self.processes:
            self.kill(name, signal.SIGTERM)
        self.sites = [site for site in self.sites if site != name]
        self.forget_key(name)
        for node in self.control.nodes():
            if node.name == name:
                self.control.unregister(node.id)

    def wait_for_sites(self) -> None:
        def online() -> bool:
            return set(self.sites) <= {node.name for node in self.control.nodes() if node.online}

        self.wait_for(online, "the sites to join")

    def wait_for_run(self, run_id: str, seconds: float = 600.0) -> FlowerRun:
        def finished() -> FlowerRun | None:
            run = self.control.run(run_id)
            return run if run and run.finished else None

        return self.wait_for(finished, f"run {run_id} to end", seconds)

    def wait_for(
        self, condition: Callable[[], T | None], what: str, seconds: float = START_SECONDS
    ) -> T:
        """Return the first true value of `condition`; raise if a process or the time ends first."""
        deadline = time.monotonic() + seconds
        while True:
            with suppress(HubUnavailable):
                if value := condition():
                    return value
            for name in self.exited():
                tail = self.log_file(name).read_text(errors="replace").strip().splitlines()[-3:]
                raise RunError(f"{name} ended: {' '.join(tail)} (from {self.log_file(name)})")
            if time.monotonic() > deadline:
                raise RunError(f"waited {seconds:g} s for {what}; see {self.folder / 'logs'}")
            time.sleep(0.3)

    def exited(self) -> list[str]:
        """Return the processes that ended without being told to."""
        return [name for name, process in self.processes.items() if process.poll() is not None]

    def environment(self) -> dict[str, str]:
        """What every process of the stack gets."""
        return {
            **os.environ,
            **OFFLINE,
            "FLWR_HOME": str(self.folder / "flower"),
            # Flower starts its workers by name, from an environment that may not be activated.
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")]),
            "no_proxy": "*",
        }

    def launch(self, name: str) -> None:
        program, log_file = self.programs[name], self.log_file(name)
        log_file.parent.mkdir(mode=0o700, exist_ok=True)
        command = [sys.executable, "-m", "feddag.server.tethered", program.entry_point]
        with log_file.open("ab") as log:
            self.processes[name] = subprocess.Popen(
                [*command, *program.arguments],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env={**self.environment(), **program.environment},
                start_new_session=True,
            )

    def kill(self, name: str, how: signal.Signals = signal.SIGKILL) -> None:
        """End a process and those that it started. `launch` brings it back."""
        self._end([name], how)

    def _answers(self) -> bool:
        self.control.nodes()
        return True

    def _end(self, names: list[str], how: signal.Signals) -> None:
        ending = [self.processes.pop(name) for name in names]
        for process in ending:
            _signal_group(process, how)
        deadline = time.monotonic() + STOP_SECONDS
        for process in ending:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline - time.monotonic(), 0))
            _signal_group(process, signal.SIGKILL)
            process.communicate()


def _signal_group(process: "subprocess.Popen[bytes]", how: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, how)


def _file_name(name: str) -> str:
    """Site names come from users, and need not be fit for a path."""
    if re.fullmatch(r"[a-z0-9_][a-z0-9_.-]{0,63}", name):
        return name
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name)[:40]
    return f"{readable}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
