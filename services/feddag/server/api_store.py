"""A run's store that lives behind the control plane, and outlasts its outages."""

import logging
import secrets
import time
from collections.abc import Mapping
from typing import Any

import httpx
from pydantic import BaseModel, Field, SecretStr

from feddag.environment import Environment
from feddag.errors import RunError
from feddag.federation.rounds import Round
from feddag.server.reports import (
    DIGEST_HEADER,
    Approvals,
    Claim,
    Claimed,
    Ending,
    Notice,
    Standing,
    refusal_text,
    storable,
)

LONGEST_PAUSE = 1.0

logger = logging.getLogger(__name__)


class ExecutorSettings(Environment):
    api_url: str
    executor_secret: SecretStr
    outage_seconds: float = Field(900, ge=0)
    """How long a run waits for the API or its database to come back."""


def open_store(control_run: str, attempt: int, flower_run: str) -> "ApiStore":
    """Claim an attempt of a run. A second ServerApp for the same attempt gets `RunError`."""
    settings = ExecutorSettings.read()
    # A proxy from the environment is for the outside, and must not see the sums.
    http = httpx.Client(base_url=settings.api_url, timeout=60, trust_env=False)
    return ApiStore(http, settings, control_run, attempt, flower_run)


class ApiStore:
    """A `RunStore` whose credential is good for one attempt of one run."""

    def __init__(
        self,
        http: httpx.Client,
        settings: ExecutorSettings,
        key: str,
        attempt: int,
        flower_run: str,
    ) -> None:
        self.key = key
        self.revoked: frozenset[int] = frozenset()
        self._http = http
        self._patience = settings.outage_seconds
        claim = Claim(attempt=attempt, flower_run=flower_run, credential=secrets.token_urlsafe(32))
        self._bearer = settings.executor_secret.get_secret_value()
        stored = Claimed.model_validate_json(self._post("claim", claim).content)
        self._bearer = claim.credential
        self._journal = set(stored.journal)
        self._stored_rounds = stored.rounds

    def read(self, number: int) -> tuple[str, bytes] | None:
        if number not in self._journal:
            return None
        response = self._insist("GET", f"journal/{number}")
        return response.headers[DIGEST_HEADER], response.content

    def write(self, number: int, query_digest: str, total: bytes) -> None:
        self._insist("PUT", f"journal/{number}", params={"digest": query_digest}, content=total)
        self._journal.add(number)

    def round(self, row: Round) -> None:
        # A replayed round keeps the time that it took at the sites.
        if row.round > self._stored_rounds:
            self._post("rounds", row)

    def notice(self, text: str) -> None:
        self._post("notices", Notice(text=storable(text)))

    def passing(self, subject: str, text: str) -> None:
        self._post("notices", Notice(text=storable(text), passing=subject))

    def approvals(self, rules: Mapping[int, str | None], only: str | None = None) -> None:
        self._post("approvals", Approvals(rules=dict(rules), only=only))

    def heartbeat(self) -> bool:
        """Whether the run should go on. An API that is merely down does not stop it."""
        try:
            response = self._send("POST", "heartbeat", timeout=5)
        except httpx.TransportError:
            return True
        if not response.is_success:
            return response.is_server_error
        standing = Standing.model_validate_json(response.content)
        self.revoked = standing.revoked
        return standing.wanted

    def succeed(self, files: dict[str, bytes]) -> None:
        self._finish(Ending(status="succeeded", files=tuple(files)), files)

    def fail(self, message: str, files: dict[str, bytes]) -> None:
        self._finish(Ending(status="failed", error=storable(message), files=tuple(files)), files)

    def cancelled(self) -> None:
        self._finish(Ending(status="cancelled"), {})

    def _finish(self, outcome: Ending, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            self._insist("PUT", f"files/{name}", content=content)
        self._post("finish", outcome)

    def _post(self, path: str, message: BaseModel) -> httpx.Response:
        return self._insist(
            "POST", path, content=message.model_dump_json(), content_type="application/json"
        )

    def _insist(self, method: str, path: str, **request: Any) -> httpx.Response:
        """Repeat a request until the control plane accepts or refuses it."""
        deadline, pause = time.monotonic() + self._patience, 0.05
        while True:
            try:
                response = self._send(method, path, **request)
                if response.is_success:
                    return response
                if not response.is_server_error:
                    raise RunError(f"the control plane refused: {refusal_text(response)}")
                trouble = refusal_text(response)
            except httpx.TransportError as error:
                trouble = repr(error)
            if time.monotonic() >= deadline:
                raise RunError(f"the control plane was down for {self._patience:g} s: {trouble}")
            if pause < LONGEST_PAUSE:
                logger.warning("run %s waits for the control plane: %s", self.key, trouble)
            time.sleep(pause)
            pause = min(4 * pause, LONGEST_PAUSE)

    def _send(
        self, method: str, path: str, content_type: str = "application/octet-stream", **request: Any
    ) -> httpx.Response:
        headers = {"Authorization": f"Bearer {self._bearer}", "Content-Type": content_type}
        url = f"/internal/runs/{self.key}/{path}"
        return self._http.request(method, url, headers=headers, **request)
