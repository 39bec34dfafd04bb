import ssl
from contextlib import suppress

import pytest

from feddag.errors import InputError
from feddag.server.certificates import create_authority, issue_certificate


def shake_hands(ca_file, certificate, host):
    server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server_context.load_cert_chain(certificate, certificate.with_suffix(".key"))
    client_context = ssl.create_default_context(cafile=ca_file)
    client_context.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = client_context.wrap_bio(down, up, server_hostname=host)
    server = server_context.wrap_bio(up, down, server_side=True)
    for side in (client, server, client):
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    return client.getpeercert()


def test_a_certificate_is_good_for_its_hosts_and_its_authority_only(tmp_path):
    authority = create_authority(tmp_path)
    certificate = issue_certificate(tmp_path, ["hub.example.org", "10.0.0.7"])
    assert shake_hands(authority, certificate, "hub.example.org")
    assert shake_hands(authority, certificate, "10.0.0.7")
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(authority, certificate, "other.example.org")
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(create_authority(tmp_path / "other"), certificate, "hub.example.org")
    assert {key.stat().st_mode & 0o777 for key in tmp_path.glob("*.key")} == {0o600}


def test_renewing_keeps_the_authority_that_sites_hold(tmp_path):
    held = create_authority(tmp_path).read_bytes()
    old = issue_certificate(tmp_path, ["hub"]).read_bytes()
    assert create_authority(tmp_path).read_bytes() == held
    renewed = issue_certificate(tmp_path, ["hub"])
    assert renewed.read_bytes() != old
    assert shake_hands(tmp_path / "ca.crt", renewed, "hub")


@pytest.mark.parametrize("hosts", [[], ["hub:443"], ["https://hub"]])
def test_bad_hosts_are_refused(tmp_path, hosts):
    create_authority(tmp_path)
    with pytest.raises(InputError):
        issue_certificate(tmp_path, hosts)
