"""The hub's own certificate authority, and the server certificates that it signs."""

import ipaddress
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from feddag.errors import InputError
from feddag.site.storage import write_private

AUTHORITY_DAYS = 3650
_USAGES = (
    "digital_signature content_commitment key_encipherment data_encipherment key_agreement "
    "key_cert_sign crl_sign encipher_only decipher_only"
)


def create_authority(folder: Path) -> Path:
    """Write ca.crt and ca.key unless the authority exists, and return the certificate's path."""
    path = folder / "ca.crt"
    if not path.exists():
        key = ec.generate_private_key(ec.SECP256R1())
        name = _name("FedDAG hub authority")
        certificate = (
            _builder(name, name, key, AUTHORITY_DAYS)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(_usage("key_cert_sign", "crl_sign"), critical=True)
            .sign(key, hashes.SHA256())
        )
        _save(certificate, key, path)
    return path


def issue_certificate(
    folder: Path, hosts: Sequence[str], name: str = "server", days: int = 825
) -> Path:
    """Write NAME.pem and NAME.key for these host names or addresses, in place of earlier ones."""
    try:
        authority = x509.load_pem_x509_certificate((folder / "ca.crt").read_bytes())
        signer = serialization.load_pem_private_key((folder / "ca.key").read_bytes(), None)
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} holds no usable ca.crt and ca.key: {error}") from None
    if not isinstance(signer, ec.EllipticCurvePrivateKey):
        raise InputError(f"{folder / 'ca.key'} is not an elliptic-curve key")
    if not hosts:
        raise InputError("a certificate needs at least one host name")
    key = ec.generate_private_key(ec.SECP256R1())
    issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    certificate = (
        _builder(_name("FedDAG hub"), authority.subject, key, days)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(_usage("digital_signature"), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectAlternativeName(map(_host, hosts)), critical=False)
        .add_extension(issuer, critical=False)
        .sign(signer, hashes.SHA256())
    )
    return _save(certificate, key, folder / f"{name}.pem")


def expiry(path: Path) -> datetime:
    return read_certificate(path).not_valid_after_utc


def read_certificate(path: Path) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificate(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError:
        raise InputError(f"{path} is not a PEM certificate") from None


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _usage(*allowed: str) -> x509.KeyUsage:
    return x509.KeyUsage(**{usage: usage in allowed for usage in _USAGES.split()})


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        if not re.fullmatch(r"(\*\.)?[\w-]+(\.[\w-]+)*", host, re.ASCII):
            raise InputError(f"{host!r} is not a host name or an address") from None
        return x509.DNSName(host)


def _builder(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, days: int
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        issuer_name=issuer,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),  # a site's clock may be behind
        not_valid_after=now + timedelta(days=days),
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _save(certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey, path: Path) -> Path:
    pem, layout = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    private = key.private_bytes(pem, layout, serialization.NoEncryption())
    write_private(path.with_suffix(".key"), private)
    write_private(path, certificate.public_bytes(pem))
    path.chmod(0o644)
    return path
