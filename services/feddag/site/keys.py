"""A site's two secrets: the key that admits its node to the hub, and the root of its masks."""

import secrets
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from feddag.errors import InputError
from feddag.federation.masking import KEY_BYTES, derive
from feddag.site.storage import locked, write_private


def create_key(path: Path) -> str:
    """Make a node key unless `path` holds one, and return its public half as an OpenSSH line."""
    if path.exists():
        return public_line(read_key(path).public_key())
    key = ec.generate_private_key(ec.SECP256R1())
    line = public_line(key.public_key())
    encoded = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.OpenSSH,
        serialization.NoEncryption(),
    )
    try:
        write_private(path, encoded)
        path.with_name(f"{path.name}.pub").write_text(f"{line}\n")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return line


def read_key(path: Path) -> ec.EllipticCurvePrivateKey:
    try:
        key = serialization.load_ssh_private_key(path.read_bytes(), None)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Make a key with `feddag site key`.") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise InputError(f"{path} is not an OpenSSH ECDSA private key without a passphrase")
    return key


def public_line(key: ec.EllipticCurvePublicKey) -> str:
    encoding, layout = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    return key.public_bytes(encoding, layout).decode()


def parse_public_line(line: str) -> ec.EllipticCurvePublicKey:
    try:
        key = serialization.load_ssh_public_key(line.strip().encode())
    except (ValueError, NotImplementedError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, ec.EllipticCurvePublicKey):
        raise InputError("not a node's public key: give the line that `feddag site key` prints")
    return key


class SiteSecret:
    """Made on first use. It lies beside the site's memory, so a site that loses the one also
    becomes a stranger to its partners, who must then approve it again."""

    def __init__(self, folder: Path) -> None:
        path = folder / "secret"
        with locked(folder / "secret.lock"):
            if not path.exists():
                write_private(path, secrets.token_bytes(KEY_BYTES))
            root = path.read_bytes()
        if len(root) != KEY_BYTES:
            raise InputError(f"{path} is damaged; restore it from a backup")
        self.identity = derive(root, b"identity")
        self.draws = derive(root, b"draws")
