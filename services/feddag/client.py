"""A Python client of the control plane."""

import json
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx
from pydantic import SecretStr, ValidationError

from feddag.api.schemas import CONNECTION_FILE, Connection, Run, RunBrief, Site
from feddag.environment import Environment
from feddag.errors import InputError, RunError
from feddag.federation.rounds import Round
from feddag.result import AnyResult, Result
from feddag.server.reports import refusal_text
from feddag.spec.keys import kebab

STATE_DIR = Path(".feddag")
RETRY_SECONDS = 0.5


class ClientSettings(Environment):
    url: str | None = None
    token: SecretStr | None = None


@dataclass(frozen=True)
class Event:
    id: int
    kind: str
    """`status`, `round` or `notice`."""
    data: dict[str, Any]


class Client:
    """Refusals raise `InputError`; an outage longer than `patience` seconds raises `RunError`."""

    def __init__(self, url: str, token: str, patience: float = 60) -> None:
        if not url.startswith(("http://", "https://")):
            raise InputError(f"the API's address must begin with http:// or https://, not {url!r}")
        if not (token.isascii() and token.isprintable() and token.strip()):
            raise InputError("the token is empty, or holds characters that no token has")
        self.url = url.rstrip("/")
        self._patience = patience
        self._reached = False
        try:
            self._http = httpx.Client(
                base_url=f"{self.url}/v1",
                headers={"Authorization": f"Bearer {token.strip()}"},
                timeout=30,
                # A proxy from the environment cannot reach this machine's loopback.
                mounts={"all://127.0.0.1": None, "all://localhost": None},
            )
        except httpx.InvalidURL as error:
            raise InputError(f"{url!r} is not an address: {error}") from None

    @classmethod
    def connect(cls, state_dir: str | Path | None = None) -> Self:
        """Use the `feddag up` of `state_dir`, else FEDDAG_URL and FEDDAG_TOKEN, else ./.feddag."""
        settings = ClientSettings.read()
        if state_dir is None and (settings.url or settings.token):
            if not (settings.url and settings.token):
                raise InputError("set both FEDDAG_URL and FEDDAG_TOKEN")
            return cls(settings.url, settings.token.get_secret_value())
        path = Path(state_dir or STATE_DIR, CONNECTION_FILE)
        try:
            connection = Connection.model_validate_json(path.read_bytes())
        except (OSError, ValidationError):
            raise InputError(
                f"cannot read {path}: start `feddag up`, or set FEDDAG_URL and FEDDAG_TOKEN"
            ) from None
        return cls(connection.url, connection.token)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def submit(
        self, spec: Mapping[str, Any] | None = None, /, idempotency_key: str = "", **keys: Any
    ) -> Run:
        """Queue a run. It is created once, even if the request has to be repeated."""
        body = {**(spec or {}), **{kebab(name): value for name, value in keys.items()}}
        headers = {"Idempotency-Key": quote(idempotency_key, safe=":/ ") or uuid.uuid4().hex}
        return Run(**self._request("POST", "/runs", json=body, headers=headers).json())

    def runs(self, status: str | None = None) -> Iterator[RunBrief]:
        """All runs, newest first."""
        return (RunBrief(**item) for item in self._items("/runs", {"status": status}))

    def run(self, run_id: str) -> Run:
        return Run(**self._request("GET", _path(run_id)).json())

    def rounds(self, run_id: str) -> list[Round]:
        return [Round(**item) for item in self._items(_path(run_id, "/rounds"), {})]

    def cancel(self, run_id: str) -> Run:
        return Run(**self._request("POST", _path(run_id, "/cancel")).json())

    def resume(self, run_id: str) -> Run:
        return Run(**self._request("POST", _path(run_id, "/resume")).json())

    def delete(self, run_id: str) -> None:
        self._request("DELETE", _path(run_id))

    def events(self, run_id: str, after: int = 0) -> Iterator[Event]:
        """Yield each of the run's events once, through outages, until the run has finished."""
        while True:
            headers = {"Last-Event-ID": str(after)}
            response = self._request("GET", _path(run_id, "/events"), stream=True, headers=headers)
            try:
                if response.status_code == httpx.codes.NO_CONTENT:
                    return
                for event in _parse_events(response.iter_bytes()):
                    after = event.id
                    yield event
            except httpx.TransportError:
                time.sleep(RETRY_SECONDS)
            finally:
                response.close()

    def wait(self, run_id: str, on_event: Callable[[Event], None] = lambda _: None) -> Run:
        """Return the run once it has succeeded, failed or been cancelled."""
        for event in self.events(run_id):
            on_event(event)
        return self.run(run_id)

    def files(self, run_id: str) -> dict[str, bytes]:
        """The result folder's files, or what a failed run left."""
        names = self.run(run_id).files
        return {name: self._request("GET", _path(run_id, f"/{name}")).content for name in names}

    def download(self, run_id: str, folder: str | Path) -> Path:
        """Save the run's files. Those of a failed run never replace an earlier result."""
        from feddag.discovery import keep_failure

        if not (files := self.files(run_id)):
            raise RunError(f"run {run_id} is {self.run(run_id).status}, and has no files")
        if "result.json" in files:
            result: AnyResult = Result.from_files(files)
            return result.save(folder)
        return keep_failure(Path(folder), RunError("failed", files))

    def result(self, run_id: str, on_event: Callable[[Event], None] = lambda _: None) -> Any:
        """Wait for the run, and return what `feddag.discover`, or its analysis, would."""
        _check_success(self.wait(run_id, on_event))
        return Result.from_files(self.files(run_id))

    def sites(self) -> list[Site]:
        return [Site(**item) for item in self._items("/sites", {})]

    def register_site(self, name: str, public_key: str) -> Site:
        body = {"name": name, "public_key": public_key}
        return Site(**self._request("POST", "/sites", json=body).json())

    def revoke_site(self, name: str) -> None:
        ids = {site.name: site.id for site in self.sites()}
        if name not in ids:
            raise InputError(f"there is no site {name!r}")
        self._request("DELETE", f"/sites/{ids[name]}")

    def _items(self, path: str, filters: dict[str, str | None]) -> Iterator[dict[str, Any]]:
        params = {name: value for name, value in filters.items() if value}
        while True:
            page = self._request("GET", path, params=params).json()
            yield from page["items"]
            if page["next"] is None:
                return
            params["cursor"] = page["next"]

    def _request(self, method: str, path: str, stream: bool = False, **more: Any) -> httpx.Response:
        try:
            request = self._http.build_request(method, path, **more)
        except (TypeError, ValueError) as error:
            raise InputError(f"the keys cannot be sent as JSON: {error}") from None
        deadline = time.monotonic() + self._patience
        while True:
            try:
                response = self._http.send(request, stream=stream)
                self._reached = True
                if response.is_success:
                    return response
                response.read()
                trouble = refusal_text(response)
                if response.status_code not in (502, 503, 504):
                    raise (InputError if response.is_client_error else RunError)(trouble)
            except httpx.TransportError as error:
                trouble = str(error)
            # An address that has never answered is more likely wrong than restarting.
            if not self._reached or time.monotonic() >= deadline:
                raise RunError(f"{self.url} is unavailable: {trouble}")
            time.sleep(RETRY_SECONDS)


def _check_success(run: Run) -> None:
    if run.status == "failed":
        raise RunError(f"run {run.id} failed: {run.error}")
    if run.status != "succeeded":
        raise RunError(f"run {run.id} is {run.status}")


def _path(run_id: str, rest: str = "") -> str:
    if not (run_id.isascii() and run_id.isalnum()):
        raise InputError(f"{run_id!r} is not a run's id")
    return f"/runs/{run_id}{rest}"


def _parse_events(chunks: Iterator[bytes]) -> Iterator[Event]:
    # Split as bytes: text would also break at the Unicode line separators that a name may hold.
    unread = b""
    for chunk in chunks:
        *blocks, unread = (unread + chunk).split(b"\n\n")
        for block in blocks:
            fields = dict(line.split(b": ", 1) for line in block.split(b"\n"))
            if b"data" in fields:
                kind = fields[b"event"].decode()
                yield Event(int(fields[b"id"]), kind, json.loads(fields[b"data"]))
