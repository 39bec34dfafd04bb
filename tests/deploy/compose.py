"""Runs a compose project on `Engine`, from what `docker compose config` makes of its files."""

import json
import os
import shlex
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from graphlib import TopologicalSorter
from pathlib import Path

from feddag.client import Client
from tests.deploy.engine import Container, Mount
from tests.deploy.images import image_name
from tests.deploy.programs import ROOT, run

DEMO = ("docker-compose.yml",)
HUB = (*DEMO, "deploy/compose.hub.yml")
NOT_RUN = {"grafana"}


def configuration(files=DEMO, **variables):
    arguments = [f"--file={file}" for file in files] + ["--env-file=/dev/null", "config"]
    environment = {"PATH": os.environ["PATH"]} | {k: str(v) for k, v in variables.items()}
    done = run("docker-compose", *arguments, "--format=json", cwd=ROOT, env=environment)
    assert not done.stderr, done.stderr
    return json.loads(done.stdout)


class Project:
    def __init__(self, engine, images, config):
        self.engine, self._images = engine, images
        self._name = config["name"]
        self.services = {
            name: service
            for name, service in config["services"].items()
            if service.get("deploy", {}).get("replicas") != 0
        }
        self._ready = set()
        for name, service in self.services.items():
            engine.add_host(name, service.get("networks", ()))

    def up(self, *names):
        """Start these services, or all, each once those that it depends on are ready."""
        needs = {name: set(self._service(name, "depends_on")) for name in self.services}
        waiting = set(names or self.services) - NOT_RUN
        order = list(TopologicalSorter(needs).static_order())
        for name in reversed(order):
            if name in waiting:
                waiting |= needs[name]
        waiting -= self.engine.processes.keys()
        for name in filter(waiting.__contains__, order):
            self._create(name)

        def start_what_can():
            for name in sorted(waiting):
                conditions = self._service(name, "depends_on").items()
                if all(self._meets(other, need["condition"]) for other, need in conditions):
                    self.start(name)
                    waiting.remove(name)
            return not waiting

        self.engine.until(start_what_can, "the services to start")

    def start(self, *names):
        """As the engine does after a reboot, and `restart` too: with no regard for `depends_on`."""
        for name in names:
            self.engine.start(name, self.container(name))

    def wait(self, name):
        """Wait until a service is healthy, or has done its one job."""
        once = self.services[name]["restart"] == "no"
        condition = "service_completed_successfully" if once else "service_healthy"
        self.engine.until(lambda: self._meets(name, condition), name, 900)

    def probe(self, name):
        """Run its health check once."""
        check = self._service(name, "healthcheck")
        test = check.get("test", [])[1:] or self._image(name).health
        return not check.get("disable") and self.exec(name, *test, check=False).returncode == 0

    def stop(self, *names):
        for name in names or self.services.keys() & self.engine.processes.keys():
            self.engine.stop(name)
            self._ready.discard(name)

    def exec(self, name, *command, stdin=b"", check=True):
        self._create(name)
        done = self.engine.run(replace(self.container(name), command=command), stdin)
        assert not (check and done.returncode), done.stderr.decode()
        return done

    def shell(self, script, folder):
        """Run lines of the operator's guide, with `docker compose` played by this class.

        They must work under the strictest umask."""
        output = b""
        for line in script.splitlines():
            words = shlex.split(line, comments=True)
            if words[:2] != ["docker", "compose"]:
                subprocess.run(line, shell=True, cwd=folder, check=True, umask=0o077)
                continue
            files = {word: folder / words[-1] for word in words[-2:-1] if word in "<>"}
            verb, *rest = words[2 : len(words) - 2 * len(files)]
            while rest and rest[0].startswith("-"):
                assert rest.pop(0) in ("-T", "-d", "--rm", "--wait")
            if verb in ("exec", "run"):
                stdin = files["<"].read_bytes() if "<" in files else b""
                output = self.exec(*rest, stdin=stdin).stdout
                if ">" in files:
                    files[">"].write_bytes(output)
            elif verb == "build":
                assert all("build" in self.services[name] for name in rest)
            elif verb == "stop":
                self.stop(*rest)
            else:
                assert verb in ("up", "restart"), line
                if verb == "restart":
                    self.stop(*rest)
                    self.start(*rest)
                else:
                    self.up(*rest)
                for name in rest:
                    self.wait(name)
        return output.decode(errors="replace")

    @contextmanager
    def client(self):
        token = self.exec("api", "cat", "/secrets/admin-token").stdout.decode()
        with self.engine.inside("api"), Client("http://127.0.0.1:8000", token) as client:
            yield client

    def volume(self, name):
        return self.engine.folder / "volumes" / self._name / name

    def container(self, name):
        service, image = self.services[name], self._image(name)
        assert service["read_only"]
        mounts = [Mount(None, entry.partition(":")[0]) for entry in service["tmpfs"]]
        for entry in service.get("volumes", ()):
            source = (self.volume if entry["type"] == "volume" else Path)(entry["source"])
            mounts.append(Mount(source, entry["target"], entry.get("read_only", False)))
        entrypoint = service["entrypoint"]
        command = service["command"] or (() if entrypoint else image.command)
        return Container(
            name,
            image,
            (*(entrypoint or image.entrypoint), *command),
            service.get("user", image.user),
            tuple(service.get("group_add", ())),
            {k: v for k, v in self._service(name, "environment").items() if v is not None},
            tuple(mounts),
        )

    def _service(self, name, key):
        return self.services[name].get(key, {})

    def _image(self, name):
        return self._images[image_name(self.services[name]["image"])]

    def _create(self, name):
        """As in Docker, an empty volume becomes like the image's folder that it covers."""
        for entry in self._service(name, "volumes"):
            if entry["type"] != "volume":
                continue
            (folder := self.volume(entry["source"])).mkdir(parents=True, exist_ok=True)
            owner = self._image(name).owned.get(entry["target"])
            if owner and not any(folder.iterdir()) and not entry.get("volume", {}).get("nocopy"):
                os.chown(folder, owner[0], owner[0])
                folder.chmod(owner[1])

    def _meets(self, name, condition):
        process = self.engine.processes.get(name)
        if process is None or condition == "service_started":
            return process is not None
        if condition == "service_completed_successfully":
            return process.poll() == 0
        if name in self._ready or self.probe(name):
            self._ready.add(name)
        return name in self._ready
