"""HTTPS to the SuperLink, and Flower's waits between tries."""

import ssl
from pathlib import Path
from typing import TypeVar

import httpx
from flwr.supercore.inflatable.inflatable_utils import ObjectPushError, pull_objects
from flwr.supercore.protobuf.client import ProtobufClient, ProtobufClientInterceptor

from feddag.errors import InputError

Client = TypeVar("Client", bound=ProtobufClient)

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


def shorten_waits() -> None:
    """A reader that arrives before an upload ends sleeps for 1 s by default, in most rounds."""
    assert pull_objects.__kwdefaults__ is not None
    pull_objects.__kwdefaults__.update(initial_backoff=0.03, backoff_cap=0.25)
