"""What a hospital needs in order to join. Nothing in it is secret."""

import io
import ipaddress
import tarfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml
from cryptography.hazmat.primitives import hashes, serialization

from feddag.errors import InputError
from feddag.server.certificates import read_certificate
from feddag.site.policy import TEMPLATE
from feddag.site.settings import SiteSettings

README = """\
A FedDAG site kit for the hub at {address}. It holds no secret.

  ca.crt       the authority of the hub's certificate
  policy.toml  your policy; as it stands, it gives the defaults
  site.env     the hub's address, for deploy/compose.site.yml or a shell
  values.yaml  the same, for the Helm chart helm/site

Before you trust it, have the hub's operator confirm this SHA-256 fingerprint by another channel:

  {fingerprint}

`openssl x509 -in ca.crt -noout -fingerprint -sha256` prints that of the file that you received.

Your firewall must let the node connect to {address}. The node accepts no connection.
"Add a site" in docs/operations.md gives the remaining steps.
"""


def make_kit(address: str | None = None, ca_file: Path | None = None) -> dict[str, bytes]:
    """The kit's files. What is not given is read from the variables that a node reads."""
    settings = SiteSettings.read(hub=address, ca_file=ca_file)
    if settings.ca_file is None:
        raise InputError("no authority: set FEDDAG_CA_FILE to the hub's ca.crt, or give --ca-file")
    address = full_address(settings.hub)
    # Written anew, so that a key in the same file could not travel with it.
    authority = read_certificate(settings.ca_file).public_bytes(serialization.Encoding.PEM).decode()
    values: dict[str, Any] = {"hub": {"address": address, "caCertificate": authority}}
    with suppress(ValueError):
        host = urlsplit(f"//{address}").hostname or ""
        values["networkPolicy"] = {"cidrs": [str(ipaddress.ip_network(host))]}
    files = {
        "ca.crt": authority,
        "policy.toml": TEMPLATE,
        "site.env": f"FEDDAG_HUB={address}\n",
        "values.yaml": yaml.safe_dump(values),
        "README.txt": README.format(address=address, fingerprint=fingerprint(settings.ca_file)),
    }
    return {name: text.encode() for name, text in files.items()}


def full_address(address: str | None) -> str:
    """As HOST:PORT."""
    parts = urlsplit(f"//{SiteSettings.read(hub=address).hub_address()}")
    return parts.netloc if parts.port else f"{parts.netloc}:443"


def fingerprint(ca_file: Path) -> str:
    return read_certificate(ca_file).fingerprint(hashes.SHA256()).hex(":").upper()


def archive(files: dict[str, bytes]) -> bytes:
    """The files as a tar archive, which can leave a container through a pipe."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = len(content), int(time.time())
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
