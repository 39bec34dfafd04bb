"""The SuperLink's Control API, in plain values."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, cast

import httpx
from cryptography.hazmat.primitives.asymmetric import ec
from flwr.cli.build import build_fab_from_files
from flwr.common.serde import user_config_from_proto, user_config_to_proto
from flwr.proto import control_pb2 as calls
from flwr.proto.fab_pb2 import Fab
from flwr.supercore.control import ControlHttpClient
from flwr.supercore.error import ApiErrorCode, FlowerError
from flwr.supercore.primitives.asymmetric import bytes_to_public_key, public_key_to_bytes

from feddag.errors import RunError
from feddag.flower.run_config import OWN_KEYS, RunConfig
from feddag.flower.transport import open_client
from feddag.site.keys import public_line
from feddag.version import __version__

Status = Literal["pending", "starting", "running", "completed", "failed", "stopped"]
EVERY_RUN = 2**31 - 1  # the SuperLink lists 20 unless it is given a limit

_PROJECT = """
[project]
name = "feddag"
version = "{version}"
[tool.flwr.app]
publisher = "feddag"
[tool.flwr.app.components]
serverapp = "{server_app}"
clientapp = "{client_app}"
[tool.flwr.app.config]
""" + "".join(f'{name} = ""\n' for name in OWN_KEYS)


class HubUnavailable(RunError):
    """The SuperLink did not answer. The call may or may not have taken effect."""


class HubRefusal(RunError):
    """The SuperLink answered, and said no."""


class KeyTaken(HubRefusal):
    """The key is another node's, or was revoked."""


@dataclass(frozen=True)
class FlowerRun:
    id: str
    status: Status
    details: str
    control_run: str
    attempt: int

    @property
    def finished(self) -> bool:
        return self.status in ("completed", "failed", "stopped")


@dataclass(frozen=True)
class RegisteredNode:
    id: str
    name: str
    online: bool
    public_key: str


@cache
def bundle(
    server_app: str = "feddag.server.app:app", client_app: str = "feddag.flower.client_app:app"
) -> bytes:
    """An app bundle without code. It names apps that are installed where they run."""
    project = _PROJECT.format(version=__version__, server_app=server_app, client_app=client_app)
    return build_fab_from_files({"pyproject.toml": project.encode()})[0]


class ControlApi:
    def __init__(self, address: str, ca_file: Path | None, timeout: float) -> None:
        self._address = address
        # The Control API has no authentication, so its calls never pass through a proxy.
        self._client = open_client(ControlHttpClient, address, ca_file, timeout, [], proxies=False)

    def close(self) -> None:
        self._client.close()

    def start(self, apps: bytes, config: RunConfig) -> str:
        request = calls.StartRunRequest(
            fab=Fab(hash_str=hashlib.sha256(apps).hexdigest(), content=apps),
            override_config=user_config_to_proto(dict(config.scalars())),
        )
        with self._errors():
            run = self._client.StartRun(request).run_id
        if not run:
            raise HubRefusal("the SuperLink did not start the run; see its log")
        return str(run)

    def stop(self, run: int) -> None:
        with self._errors(ApiErrorCode.RUN_ALREADY_FINISHED, ApiErrorCode.RUN_ID_NOT_FOUND):
            self._client.StopRun(calls.StopRunRequest(run_id=run))

    def runs(self, run: int | None, limit: int | None) -> list[FlowerRun]:
        found = []
        with self._errors(ApiErrorCode.RUN_ID_NOT_FOUND):
            request = calls.ListRunsRequest(run_id=run, limit=limit or EVERY_RUN)
            listed = self._client.ListRuns(request).run_dict.values()
            for entry in sorted(listed, key=lambda entry: entry.pending_at, reverse=True):
                config = user_config_from_proto(entry.override_config)
                status = cast(Status, entry.status.sub_status or entry.status.status)
                origin = str(config.get("control-run", "")), int(config.get("attempt") or 0)
                found.append(FlowerRun(str(entry.run_id), status, entry.status.details, *origin))
        return found

    def nodes(self) -> list[RegisteredNode]:
        with self._errors():
            listed = self._client.ListNodes(calls.ListNodesRequest()).nodes_info
        return [
            RegisteredNode(
                str(node.node_id),
                node.name,
                node.status == "online",
                public_line(bytes_to_public_key(node.public_key)),
            )
            for node in listed
            if node.status != "unregistered"
        ]

    def register(self, name: str, key: ec.EllipticCurvePublicKey) -> str:
        request = calls.RegisterNodeRequest(public_key=public_key_to_bytes(key), name=name)
        with self._errors(ApiErrorCode.PUBLIC_KEY_ALREADY_IN_USE):
            return str(self._client.RegisterNode(request).node_id)
        raise KeyTaken("this key is registered or was revoked; the site needs a new one")

    def unregister(self, node: int) -> None:
        with self._errors(ApiErrorCode.NODE_NOT_FOUND):
            self._client.UnregisterNode(calls.UnregisterNodeRequest(node_id=node))

    @contextmanager
    def _errors(self, *harmless: int) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            response = error.response if isinstance(error, httpx.HTTPStatusError) else None
            refusal = None if response is None else FlowerError.from_json(response.text)
            if refusal and refusal.code in harmless:
                return
            if refusal and response is not None and not response.is_server_error:
                raise HubRefusal(f"the SuperLink refused: {refusal.message}") from None
            reason = str(error).partition("\n")[0]
            raise HubUnavailable(f"no SuperLink answers at {self._address}: {reason}") from None
