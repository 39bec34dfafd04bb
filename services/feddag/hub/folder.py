"""A hub's secrets: the originals in `authority/`, and a folder per service with its own few."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cryptography import x509

from feddag.errors import InputError
from feddag.server.certificates import create_authority, expiry, issue_certificate, read_certificate
from feddag.site.storage import write_private

AUTHORITY = "authority"
PASSWORDS = (
    "admin-token",
    "database-password",
    "executor-secret",
    "grafana-password",
    "metrics-token",
    "postgres-password",
    "reader-password",
    "superexec-secret",
)
SHARES = {
    "api": (
        *("ca.crt", "gateway.pem", "superlink.pem"),  # it tells when they end
        *("admin-token", "database-password", "executor-secret", "metrics-token"),
    ),
    "executor": ("ca.crt", "executor-secret", "superexec-secret"),
    "gateway": ("ca.crt", "gateway.pem", "gateway.key"),
    "grafana": ("grafana-password", "reader-password"),
    "migrate": ("database-password", "reader-password"),
    "postgres": ("postgres-password", "database-password"),
    "prometheus": ("metrics-token",),
    "public": ("ca.crt",),
    "superlink": ("ca.crt", "superlink.pem", "superlink.key", "superexec-secret"),
}
# The gateway checks the SuperLink's certificate for the name in its nginx.conf.
SUPERLINK_HOST = "superlink"
GATEWAY_HOST = "gateway"


def initialise(folder: Path, hosts: Sequence[str], superlink_hosts: Sequence[str] = ()) -> None:
    """Make what is missing. Only a certificate that lacks a host is replaced."""
    authority = folder / AUTHORITY
    with _writing(folder):
        create_authority(authority)
        for name in PASSWORDS:
            if not (authority / name).exists():
                write_private(authority / name, secrets.token_hex(24).encode())
        for name, wanted in (
            ("gateway", [GATEWAY_HOST, *hosts]),
            ("superlink", [SUPERLINK_HOST, *superlink_hosts]),
        ):
            path = authority / f"{name}.pem"
            # Earlier names stay, since sites may still be using them.
            named = hosts_of(path) if path.exists() else []
            if set(wanted) - set(named):
                issue_certificate(authority, list(dict.fromkeys([*named, *wanted])), name)
        _share(folder)


def renew_certificates(folder: Path) -> None:
    """Issue new keys and certificates under the same authority, so that sites change nothing."""
    authority = folder / AUTHORITY
    if not authority.is_dir():
        raise InputError(f"{folder} is not a folder that `feddag hub init` made")
    with _writing(folder):
        for name in ("gateway", "superlink"):
            issue_certificate(authority, hosts_of(authority / f"{name}.pem"), name)
        _share(folder)


def describe(folder: Path) -> str:
    gateway, authority = folder / AUTHORITY / "gateway.pem", folder / AUTHORITY / "ca.crt"
    return (
        f"The gateway's certificate names {', '.join(hosts_of(gateway))} and lasts until "
        f"{expiry(gateway):%Y-%m-%d}; its authority until {expiry(authority):%Y-%m-%d}."
    )


def hosts_of(path: Path) -> list[str]:
    names = read_certificate(path).extensions.get_extension_for_class(x509.SubjectAlternativeName)
    return [str(name.value) for name in names.value]


def _share(folder: Path) -> None:
    for service, names in SHARES.items():
        for name in names:
            copy, content = folder / service / name, (folder / AUTHORITY / name).read_bytes()
            if not copy.exists() or copy.read_bytes() != content:
                write_private(copy, content)
            # Postgres, nginx, Prometheus and Grafana run as their own users, in our group.
            copy.chmod(0o640)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {error.filename or folder}: {error.strerror}") from None
