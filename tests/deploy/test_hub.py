import io
import tarfile

import pytest
import yaml

from feddag.errors import InputError
from feddag.hub import folder as hub
from feddag.server.certificates import issue_certificate
from feddag.server.kit import archive, make_kit
from feddag.site.policy import Policy, read_policy

CERTIFICATES = {"gateway.pem", "gateway.key", "superlink.pem", "superlink.key"}


def contents(folder):
    return {path: path.read_bytes() for path in folder.glob("*/*")}


def changed_by(folder, action):
    before = contents(folder)
    action()
    return {path.name for path, content in contents(folder).items() if before[path] != content}


@pytest.fixture
def folder(tmp_path):
    hub.initialise(tmp_path / "hub", ["hub.example.org", "203.0.113.7"])
    return tmp_path / "hub"


def test_a_second_start_changes_nothing(folder):
    assert not changed_by(folder, lambda: hub.initialise(folder, ["hub.example.org"]))


def test_secrets_differ_and_only_the_authority_holds_its_key(folder):
    passwords = {(folder / "authority" / name).read_text() for name in hub.PASSWORDS}
    assert len(passwords) == len(hub.PASSWORDS)
    assert list(folder.glob("*/ca.key")) == [folder / "authority/ca.key"]
    assert not [p for p in contents(folder) if p.stat().st_mode & 7 and p.suffix == ".key"]
    assert not [name for name in hub.PASSWORDS if (folder / "authority" / name).stat().st_mode & 63]


def test_a_new_host_joins_the_earlier_ones(folder):
    changed = changed_by(folder, lambda: hub.initialise(folder, ["new.example.org"]))
    assert changed == {"gateway.pem", "gateway.key"}
    names = hub.hosts_of(folder / "gateway/gateway.pem")
    assert {"hub.example.org", "203.0.113.7", "new.example.org"} <= set(names)


def test_renewal_keeps_the_authority_the_hosts_and_the_passwords(folder):
    hosts = hub.hosts_of(folder / "gateway/gateway.pem")
    ending = hub.expiry(issue_certificate(folder / "authority", hosts, "gateway", days=5))
    assert changed_by(folder, lambda: hub.renew_certificates(folder)) == CERTIFICATES
    renewed = hub.read_certificate(folder / "gateway/gateway.pem")
    renewed.verify_directly_issued_by(hub.read_certificate(folder / "public/ca.crt"))
    assert hub.hosts_of(folder / "gateway/gateway.pem") == hosts
    assert (renewed.not_valid_after_utc - ending).days > 365


def test_bad_input_is_refused_and_harms_nothing(folder):
    before = contents(folder)
    with pytest.raises(InputError, match="not a host name"):
        hub.initialise(folder, ["https://hub.example.org/"])
    with pytest.raises(InputError, match="not a folder that `feddag hub init` made"):
        hub.renew_certificates(folder / "elsewhere")
    with pytest.raises(InputError, match="cannot write"):
        hub.initialise(folder / "public/ca.crt", ["localhost"])
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("given", "address", "cidrs"),
    [
        ("hub.example.org", "hub.example.org:443", None),
        ("203.0.113.7:8443", "203.0.113.7:8443", ["203.0.113.7/32"]),
        ("[2001:db8::1]:8443", "[2001:db8::1]:8443", ["2001:db8::1/128"]),
    ],
)
def test_a_kit_holds_what_a_site_needs_and_no_key(folder, tmp_path, given, address, cidrs):
    certificate, key = (folder / "authority" / name for name in ("ca.crt", "ca.key"))
    (both := tmp_path / "both.pem").write_bytes(certificate.read_bytes() + key.read_bytes())
    packed = archive(make_kit(given, both))
    assert b"PRIVATE" not in packed
    with tarfile.open(fileobj=io.BytesIO(packed)) as tar:
        tar.extractall(kit := tmp_path / "kit", filter="data")
    assert (kit / "ca.crt").read_bytes() == certificate.read_bytes()
    assert (kit / "site.env").read_text() == f"FEDDAG_HUB={address}\n"
    assert read_policy(kit / "policy.toml") == Policy()
    values = yaml.safe_load((kit / "values.yaml").read_text())
    assert values["hub"] == {"address": address, "caCertificate": certificate.read_text()}
    assert values.get("networkPolicy", {}).get("cidrs") == cidrs
