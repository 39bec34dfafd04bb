"""`feddag hub executor`: a SuperExec that forks each ServerApp from a process that is ready.

Flower's own starts a new Python for each run, and throws its output away.
"""

import logging
import multiprocessing
import os
import sys
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
from flwr.common.constant import SubStatus
from flwr.proto.runtime_pb2 import AcquireTaskRequest, PushTaskOutputRequest
from flwr.supercore.auth import load_superexec_auth_secret
from flwr.supercore.constant import TaskType
from flwr.supercore.grpc_health import run_health_server_grpc_no_tls
from flwr.supercore.interceptors import RuntimeTokenHttpInterceptor, SuperExecAuthHttpInterceptor
from flwr.supercore.protobuf.client import ProtobufClientInterceptor
from flwr.supercore.runtime import RuntimeHttpClient
from flwr.supercore.utils import disable_process_dumping
from flwr.superlink.cli.flwr_serverapp import flwr_serverapp
from google.protobuf.empty_pb2 import Empty

from feddag.errors import InputError
from feddag.flower import routes
from feddag.flower.transport import open_client

RETRY_SECONDS = 1.0
TIMEOUT_SECONDS = 30
LOG_FORMAT = "%(asctime)s %(levelname)s %(message)s"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SuperExec:
    address: str
    ca_file: Path
    secret_file: Path | None

    def serve(self, preload: str, health_address: str | None) -> None:
        """Run ServerApps until interrupted. Each begins with the module `preload` imported."""
        _log_to_stderr()
        disable_process_dumping(strict=False)
        with closing(self._client(*self._signers())) as client:
            processes = multiprocessing.get_context("forkserver")
            processes.set_forkserver_preload([__name__, preload])
            # A task that has been acquired must start within seconds, so get ready first.
            first = processes.Process()
            first.start()
            first.join()
            health = health_address and run_health_server_grpc_no_tls(health_address)
            try:
                while True:
                    run, token = self._next_task(client)
                    app = processes.Process(target=self._run_app, args=(token, os.getpid()))
                    app.start()
                    threading.Thread(target=self._mind, args=(app, run, token)).start()
            finally:
                for child in multiprocessing.active_children():
                    child.terminate()
                if health:
                    health.stop(0)

    def _signers(self) -> list[ProtobufClientInterceptor]:
        try:
            secret = load_superexec_auth_secret(str(self.secret_file) if self.secret_file else None)
        except ValueError as error:
            raise InputError(str(error)) from None
        if secret is None:
            return []
        signed = ["/flwr.proto.Runtime/AcquireTask"]
        return [SuperExecAuthHttpInterceptor(master_secret=secret, protected_methods=signed)]

    def _client(self, *signers: ProtobufClientInterceptor) -> RuntimeHttpClient:
        return open_client(
            RuntimeHttpClient, self.address, self.ca_file, TIMEOUT_SECONDS, [*signers], False
        )

    def _next_task(self, client: RuntimeHttpClient) -> tuple[int, str]:
        """Wait for a run and its token, through any outage of the SuperLink."""
        request, complaint = AcquireTaskRequest(supported_task_types=[TaskType.SERVER_APP]), ""
        while True:
            try:
                acquired = client.AcquireTask(request)
                if complaint:
                    log.info("the SuperLink answers")
                complaint = ""
                if acquired.token:
                    return acquired.task.run_id, acquired.token
                routes.call(client, routes.AWAIT_RUN, Empty(), Empty)
                continue
            except routes.NoRelay:
                pass
            except httpx.HTTPError as error:
                if complaint != (complaint := str(error).partition("\n")[0] or repr(error)):
                    log.warning("waiting for the SuperLink at %s: %s", self.address, complaint)
            time.sleep(RETRY_SECONDS)

    def _run_app(self, token: str, executor: int) -> None:
        _log_to_stderr()
        sys.argv = [
            "flwr-serverapp",
            f"--runtime-api-address={self.address}",
            f"--root-certificates={self.ca_file}",
            f"--token={token}",
            f"--parent-pid={executor}",
        ]
        flwr_serverapp()

    def _mind(self, app: multiprocessing.process.BaseProcess, run: int, token: str) -> None:
        """Report a ServerApp that was killed, which Flower would take a minute to notice."""
        app.join()
        if app.exitcode not in (None, 0, 1):  # with these, it has reported for itself
            details = f"its process ended with code {app.exitcode}"
            log.error("the ServerApp of Flower's run %d was killed: %s", run, details)
            output = PushTaskOutputRequest(sub_status=SubStatus.FAILED, details=details)
            client = self._client(RuntimeTokenHttpInterceptor(token))
            with closing(client), suppress(httpx.HTTPError):
                client.PushTaskOutput(output)


def _log_to_stderr() -> None:
    logging.basicConfig(format=LOG_FORMAT)
    logging.getLogger("feddag").setLevel(logging.INFO)
    flower = logging.getLogger("flwr")
    flower.propagate = False  # it has a handler of its own
    flower.setLevel(os.environ.get("FLWR_LOG_LEVEL", "WARNING").upper())
