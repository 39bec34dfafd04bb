"""Enough of Docker's API for the real `docker compose` to work against. Nothing runs: a container
that restarts is healthy at once, and any other has done its job at once."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingUnixStreamServer
from urllib.parse import parse_qsl, urlsplit

API_VERSION = "1.44"
SERVICE = "com.docker.compose.service"


class MockDocker:
    def __init__(self):
        self.containers, self.networks, self.volumes = {}, {}, {}
        self.exit_codes = {}
        """By service; 0 for those that are not named."""

    def answer(self, method, path, query, body):
        """None stands for 404."""
        match method, *path.split("/"):
            case _, "_ping" | "version" | "info":
                return {"ApiVersion": API_VERSION, "OSType": "linux"}
            case "GET", "images", *name, "json":
                return {"Id": "/".join(name), "Os": "linux"} if name else []
            case "GET", "networks":
                return _filtered(self.networks, query)
            case "GET", "volumes":
                return {"Volumes": _filtered(self.volumes, query)}
            case "POST", "networks" | "volumes" as kind, "create":
                return getattr(self, kind).setdefault(body["Name"], body | {"Id": body["Name"]})
            case "GET", "networks" | "volumes" as kind, name:
                return getattr(self, kind).get(name)
            case "POST", "containers", "create":
                return self._create(query["name"], body)
            case "GET", "containers", "json":
                return [
                    found | {"Names": [found["Name"]], "State": found["State"]["Status"]}
                    for found in _filtered(self.containers, query)
                ]
            case "GET", "containers", name, "json":
                return self.containers[name]
            case "POST", "containers", name, "start" | "restart":
                self._start(self.containers[name])
                return {}
            case "POST", "containers", name, "stop":
                self.containers[name]["State"]["Status"] = "exited"
                return {}
        return None

    def _create(self, name, body):
        networks = (body.get("NetworkingConfig") or {}).get("EndpointsConfig") or ()
        mounts = body["HostConfig"].get("Mounts") or ()
        volumes = [bind.partition(":")[0] for bind in body["HostConfig"]["Binds"] or ()]
        volumes += [mount["Source"] for mount in mounts]
        # Compose abbreviates an id to twelve characters.
        key = name.ljust(12, "0")
        self.containers[key] = {
            "Id": key,
            "Name": f"/{name}",
            "Labels": body["Labels"],
            "Config": body,
            "HostConfig": body["HostConfig"],
            "Mounts": [{"Type": "volume", "Name": volume} for volume in volumes],
            "NetworkSettings": {"Networks": {one: {"NetworkID": one} for one in networks}},
            "State": {"Status": "created"},
        }
        return {"Id": key}

    def _start(self, container):
        if container["HostConfig"]["RestartPolicy"]["Name"] == "no":
            code = self.exit_codes.get(container["Labels"][SERVICE], 0)
            container["State"] = {"Status": "exited", "ExitCode": code}
        else:
            container["State"] = {"Status": "running", "Health": {"Status": "healthy"}}


def _filtered(items, query):
    filters = json.loads(query.get("filters", "{}"))

    def matches(item):
        labels = {*item["Labels"], *map("=".join, item["Labels"].items())}
        named = all(re.search(name, item["Name"]) for name in filters.get("name", ()))
        return named and set(filters.get("label", ())) <= labels

    return [item for item in list(items.values()) if matches(item)]


@contextmanager
def mock_docker(socket):
    docker = MockDocker()

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            url = urlsplit(self.path)
            path = re.sub(r"^(/v[\d.]+)?/", "", url.path)
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
            answer = docker.answer(self.command, path, dict(parse_qsl(url.query)), body)
            self.send_response_only(404 if answer is None else 200)
            self.send_header("Api-Version", API_VERSION)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(json.dumps(answer).encode())

        do_GET = do_HEAD = do_POST = respond

    with ThreadingUnixStreamServer(str(socket), Handler, bind_and_activate=False) as server:
        server.request_queue_size = 128  # Compose makes its calls all at once
        server.server_bind()
        server.server_activate()
        threading.Thread(target=server.serve_forever).start()
        try:
            yield docker
        finally:
            server.shutdown()
