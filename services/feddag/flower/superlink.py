"""`feddag hub superlink`: Flower's SuperLink with the relay in front, and a log of faults only."""

import logging
import os
import socket
import sys
import time
from collections.abc import Sequence
from typing import cast

import uvicorn
from flwr.supercore.logger import console_handler
from flwr.superlink.cli.flower_superlink import SuperLinkLifespan, _parse_superlink_lifespan_config
from flwr.superlink.main import create_app

from feddag.flower.relay import Relay

REPEAT_SECONDS = 3600.0
MOST_REMEMBERED = 1000


class _Unrepeated(logging.Filter):
    """A node that is not admitted tries again every few seconds, for as long as it runs."""

    def __init__(self) -> None:
        super().__init__()
        self._said: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        return self._is_new(record.getMessage())

    def _is_new(self, text: str) -> bool:
        now = time.monotonic()
        if now - self._said.get(text, -REPEAT_SECONDS) < REPEAT_SECONDS:
            return False
        if len(self._said) >= MOST_REMEMBERED:
            self._said.clear()
        self._said[text] = now
        return True


class _Refused(_Unrepeated):
    """Of the requests, those that failed, with their senders."""

    def filter(self, record: logging.LogRecord) -> bool:
        sender, method, path, _, status = cast(tuple[str, str, str, str, int], record.args)
        host = sender.rpartition(":")[0]
        return status >= 400 and self._is_new(f"{host} {method} {path} {status}")


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.config.app.close()  # type: ignore[union-attr]
        await super().shutdown(sockets)


def serve(arguments: Sequence[str]) -> None:
    """Take the arguments of `flower-superlink`, and serve until SIGINT or SIGTERM."""
    _set_up_log()
    sys.argv = ["feddag hub superlink", *arguments]
    settings = _parse_superlink_lifespan_config()
    config = uvicorn.Config(
        Relay(create_app(settings, SuperLinkLifespan)),
        host=settings.host,
        port=settings.port,
        ssl_certfile=settings.ssl_certfile,
        ssl_keyfile=settings.ssl_keyfile,
        log_config=None,
        timeout_keep_alive=30,  # a node's second connection is idle while the hub computes
        timeout_graceful_shutdown=2,
    )
    _Server(config).run()


def _set_up_log() -> None:
    console_handler.timestamps, console_handler.colored = True, False
    for name in ("uvicorn.error", "uvicorn.access"):
        logging.getLogger(name).addHandler(console_handler)
        logging.getLogger(name).setLevel(logging.INFO)
    if "FLWR_LOG_LEVEL" not in os.environ:
        for name in ("flwr", "uvicorn.error"):
            logging.getLogger(name).setLevel(logging.WARNING)
            logging.getLogger(name).addFilter(_Unrepeated())
        logging.getLogger("uvicorn.access").addFilter(_Refused())
