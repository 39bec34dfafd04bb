"""Containers without a Docker engine: bubblewrap for the files, and a network namespace each.

The networks are bridges in a namespace of their own, and none leads out of it.
"""

import ctypes
import os
import shutil
import signal
import subprocess
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from tests.deploy import resolver
from tests.deploy.images import Image
from tests.deploy.programs import program, run, until
from tests.postgres import require

CLONE_NEWNET = 0x40000000
STOP_SECONDS = 3
ETC = {"hosts": "127.0.0.1 localhost\n", "resolv.conf": f"nameserver {resolver.ADDRESS}\n"}


@dataclass(frozen=True)
class Mount:
    source: Path | None
    """None is a scratch folder, which lasts until the container stops."""
    target: str
    read_only: bool = False


@dataclass(frozen=True)
class Container:
    """Its root is always read-only, and its user has no capability."""

    host: str
    image: Image
    command: tuple[str, ...]
    user: str
    groups: tuple[str, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)
    mounts: tuple[Mount, ...] = ()


class Engine:
    def __init__(self, folder):
        require(os.geteuid() == 0, "root's power to make namespaces")
        self.folder = folder
        self.processes = {}
        self._prefix = f"feddag-{uuid.uuid4().hex[:6]}"
        self._networks = {}
        self._hosts = {}
        run("ip", "netns", "add", self._prefix)
        self._resolver = resolver.Resolver(self._look_up)
        self._etc = {}
        for name, text in ETC.items():
            path = self._etc[f"/etc/{name}"] = folder / name
            path.write_text(text)
            path.chmod(0o644)

    def close(self):
        for name in list(self.processes):
            self.stop(name, signal.SIGKILL)
        self._resolver.close()
        for namespace in [*map(self._namespace, self._hosts), self._prefix]:
            run("ip", "netns", "delete", namespace)

    def add_host(self, host, networks):
        if host in self._hosts:
            return
        self._hosts[host] = {}
        namespace, number = self._namespace(host), len(self._hosts)
        run("ip", "netns", "add", namespace)
        switch, own = [], ["link set lo up"]
        for name in networks:
            if name not in self._networks:
                n = self._networks[name] = len(self._networks)
                switch.append(f"link add name bridge{n} up type bridge")
            n = self._networks[name]
            address = self._hosts[host][name] = f"10.213.{n}.{number}"
            pair = f"type veth peer name eth{n} netns {namespace}"
            switch.append(f"link add name port{n}-{number} up master bridge{n} {pair}")
            own += [f"address add {address}/24 dev eth{n}", f"link set eth{n} up"]
        for where, commands in ((self._prefix, switch), (namespace, own)):
            run("ip", "-n", where, "-batch", "-", input="\n".join(commands) + "\n")
        with self.inside(host):
            self._resolver.listen(host)

    def move(self, host):
        """Give it other addresses, as Docker may when it starts a container again."""
        pids = ("netns", "pids", self._namespace(host))
        until(lambda: not run("ip", *pids).stdout, f"{host} to close its connections")
        for name, old in self._hosts[host].items():
            network, _, number = old.rpartition(".")
            new = self._hosts[host][name] = f"{network}.{int(number) + 100}"
            device = f"eth{self._networks[name]}"
            for verb, address in (("delete", old), ("add", new)):
                where = ("-n", self._namespace(host))
                run("ip", *where, "address", verb, f"{address}/24", "dev", device)

    def addresses(self, host):
        return list(self._hosts[host].values())

    def neighbours(self, host):
        """The hosts on a network of its own, with their addresses there."""
        return {
            other: address
            for other, addresses in list(self._hosts.items())
            for network, address in list(addresses.items())
            if network in self._hosts[host]
        }

    @contextmanager
    def inside(self, host):
        """Connections that this thread opens meanwhile come from `host`."""

        def enter(file):
            assert ctypes.CDLL(None).setns(file.fileno(), CLONE_NEWNET) == 0

        with (
            Path("/proc/thread-self/ns/net").open() as home,
            Path("/run/netns", self._namespace(host)).open() as there,
        ):
            enter(there)
            try:
                yield
            finally:
                enter(home)

    def run(self, container, stdin=b""):
        command = self._command(container)
        return subprocess.run(command, input=stdin, capture_output=True, timeout=600)

    def start(self, name, container):
        with (path := self.folder / f"{name}.log").open("ab") as log:
            path.chmod(0o666)  # nginx opens /dev/stdout anew
            self.processes[name] = subprocess.Popen(
                self._command(container),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def stop(self, name, how=signal.SIGTERM):
        process = self.processes.pop(name)
        for sent in (how, signal.SIGKILL):
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, sent)
                process.wait(STOP_SECONDS)
        process.wait()
        shutil.rmtree(self.folder / "scratch" / name, ignore_errors=True)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def root(self, name):
        """A running container's own view of its files."""
        pid = self.processes[name].pid
        return Path("/proc", Path(f"/proc/{pid}/task/{pid}/children").read_text().strip(), "root")

    def until(self, condition, what, seconds=300):
        """Wait, and fail at once with its log if a container fails."""

        def checked():
            for name, process in self.processes.items():
                assert not process.poll(), f"{name} failed:\n{self.log(name)[-3000:]}"
            return condition()

        return until(checked, what, seconds)

    def _look_up(self, host, name):
        """As in Docker, a name resolves only while its container runs."""
        return self.neighbours(host).get(name) if name in self.processes else None

    def _namespace(self, host):
        return f"{self._prefix}-{host}"

    def _scratch(self, host, target):
        folder = self.folder / "scratch" / host / target.lstrip("/")
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o1777)
        return folder

    def _command(self, container):
        files = container.image.files | self._etc
        mounts = {target: Mount(source, target, True) for target, source in files.items()}
        mounts |= {mount.target: mount for mount in container.mounts}

        command = [program("nsenter"), f"--net=/run/netns/{self._namespace(container.host)}"]
        command += [program("bwrap"), "--die-with-parent", "--unshare-pid", "--unshare-ipc"]
        command += ["--dev", "/dev", "--proc", "/proc", "--perms", "1777", "--tmpfs", "/dev/shm"]
        parents = {str(parent) for target in mounts for parent in PurePosixPath(target).parents}
        for target in sorted(parents | mounts.keys()):
            if (mount := mounts.get(target)) is None:
                command += ["--perms", "0755", "--dir", target]
            else:
                source = mount.source or self._scratch(container.host, target)
                command += ["--ro-bind" if mount.read_only else "--bind", source, target]
        command += ["--remount-ro", "/", "--chdir", "/tmp", "--clearenv"]
        threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        for pair in (threads | container.image.environment | container.environment).items():
            command += ["--setenv", *pair]
        user, group = container.user.split(":")
        groups = ",".join([group, *container.groups])
        command += ["setpriv", f"--reuid={user}", f"--regid={group}", f"--groups={groups}"]
        return [*map(str, command), "--inh-caps=-all", "--no-new-privs", *container.command]
