"""HTTPS to the SuperLink, and Flower's waits between tries."""

import ssl
from pathlib import Path
from typing import TypeVar

import httpx
from flwr.supercore.inflatable.inflatable_utils import ObjectPushError, pull_objects
from flwr.supercore.protobuf.client import ProtobufClient, ProtobufClientInterceptor

from feddag.errors import InputError

Client = TypeVar("Client", bound=ProtobufClient)

FIRST_PAUSE, LONGEST_PAUSE = 0.03, 0.25
UPLOAD_SECONDS = 180  # after which the SuperLink drops a stalled upload

GRID_FAULTS = (httpx.HTTPError, ObjectPushError)
"""What a Grid raises, past its own retries, when the SuperLink restarts or is overloaded."""


def tls_context(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError:
        raise InputError(f"{ca_file} is not a PEM certificate") from None
    except OSError as error:
        raise InputError(f"{ca_file}: {error.strerror}") from None


def open_client(
    kind: type[Client],
    address: str,
    ca_file: Path | None,
    timeout: float,
    interceptors: list[ProtobufClientInterceptor],
    proxies: bool,
) -> Client:
    context = tls_context(ca_file)
    client = kind(f"https://{address}", interceptors=interceptors, verify=context)
    # Flower's own client follows redirects, by which a hub could send a node to any address.
    client._client.close()
    client._client = httpx.Client(verify=context, timeout=timeout, trust_env=proxies)
    return client


def await_uploads(seconds: float) -> None:
    """Set how long this process waits for a part of a message that is still being uploaded.

    Flower's first pause is 1 s, which most rounds would pay, and its patience over an hour.
    """
    assert pull_objects.__kwdefaults__ is not None
    pull_objects.__kwdefaults__.update(
        initial_backoff=FIRST_PAUSE,
        backoff_cap=LONGEST_PAUSE,
        max_tries_per_object=round(seconds / LONGEST_PAUSE),
    )
