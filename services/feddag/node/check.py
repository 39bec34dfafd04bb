"""`feddag site check`: try all that a node needs, and say how to mend what fails."""

import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime

import httpx
import numpy as np
from cryptography import x509

from feddag.errors import InputError, Refusal
from feddag.federation.masking import fingerprint, public_key
from feddag.flower.fleet import NotAdmitted
from feddag.names import listing
from feddag.node.loop import NOT_ADMITTED, open_fleet
from feddag.site import guard
from feddag.site.audit import AuditLog
from feddag.site.holdings import SiteFiles
from feddag.site.keys import SiteSecret, read_key
from feddag.site.ledger import Ledger
from feddag.site.memory import Memory
from feddag.site.policy import read_policy
from feddag.site.settings import SiteSettings
from feddag.spec.run import RunSpec
from feddag.tables.profile import profile

# The SuperLink takes a signature made at most 5 s in its future or 305 s in its past.
MOST_AHEAD, MOST_BEHIND = 5, 305


@dataclass(frozen=True)
class Finding:
    subject: str
    passed: bool
    text: str


def check_site(settings: SiteSettings) -> Iterator[Finding]:
    checks: dict[str, Callable[[SiteSettings], str]] = {
        "policy": _policy,
        "file": _file,
        "state": _state,
        "privacy": _privacy,
        "torch": _torch,
        "key": _key,
        "certificate": _certificate,
        "connection": _connection,
        "clock": _clock,
        "registration": _registration,
    }
    needs = {
        "file": {"policy"},
        "privacy": {"policy"},
        "connection": {"key", "certificate"},
        "clock": {"key", "certificate", "connection"},
        "registration": {"key", "certificate", "connection", "clock"},
    }
    failed: set[str] = set()
    for subject, check in checks.items():
        try:
            if unmet := needs.get(subject, set()) & failed:
                raise InputError(
                    f"not tried; mend the {next(s for s in checks if s in unmet)} first"
                )
            finding = Finding(subject, True, check(settings))
        except InputError as error:
            finding = Finding(subject, False, str(error))
        except httpx.HTTPError as error:
            finding = Finding(subject, False, _diagnose(error, settings))
        if not finding.passed:
            failed.add(subject)
        yield finding


def _policy(settings: SiteSettings) -> str:
    policy = read_policy(settings.policy_file)
    changed = policy.model_dump_json(by_alias=True, exclude_defaults=True)
    return "the defaults" if changed == "{}" else f"the defaults, but for {changed}"


def _file(settings: SiteSettings) -> str:
    holdings = SiteFiles(settings.table_path(), settings.policy_file).current()
    table, policy = holdings.table, holdings.policy
    try:
        guard.check_run(policy, table, RunSpec(subject_column=policy.subject_column, epsilon=1))
    except Refusal as refusal:
        if refusal.rule == "min-rows":
            raise
    lines = [f"{table.rows} rows. The hub would learn that number, and of the columns:"]
    for column in profile(table, {}, (), policy.min_count):
        labels = f" {listing(column.labels, most=len(column.labels))}" if column.labels else ""
        lines.append(f"  {column.name!r}: {column.look}{labels}")
    return "\n".join(lines)


def _state(settings: SiteSettings) -> str:
    folder = settings.site_dir
    audit = AuditLog(folder)
    try:
        identity = fingerprint(public_key(SiteSecret(folder).identity))
        entries, waiting = audit.verify(), Memory(folder, audit).waiting()
    except OSError as error:
        raise InputError(
            f"{folder}: {error.strerror}. Set FEDDAG_SITE_DIR to a lasting, writable folder."
        ) from None
    lines = [f"{folder}; fingerprint {identity}; {entries} intact entries in the audit log"]
    lines += [
        f"line {number} of the log was cut short, as by a full disk; its reply was not sent"
        for number in audit.cut_short()
    ]
    return "\n".join(lines + [f"waits for `feddag site approve`: {c.text}" for c in waiting])


def _privacy(settings: SiteSettings) -> str:
    policy = read_policy(settings.policy_file)
    spent = Ledger(settings.site_dir).spent(policy.budget_delta)
    budget = (
        "no budget" if policy.epsilon_budget is None else f"a budget of {policy.epsilon_budget:g}"
    )
    return f"private runs have spent epsilon {spent:.3g} at delta {policy.budget_delta:g}; {budget}"


def _torch(_: SiteSettings) -> str:
    """A node loads it only at a run's first training round, which is too late to find out."""
    try:
        import torch

        ones = torch.from_numpy(np.ones((64, 64), np.float32))
        if not ((ones @ ones).numpy() == 64).all():
            raise ArithmeticError("a product of matrices is wrong")
    except Exception as error:  # a missing library shows as one of several kinds
        raise InputError(
            f"it does not work, so the FedDAG strategies would fail: {type(error).__name__}: "
            f"{error}. Install its CPU build; for an image, build again with TORCH_INDEX set."
        ) from None
    return f"version {torch.__version__} computes"


def _key(settings: SiteSettings) -> str:
    read_key(settings.key_path)
    if settings.key_path.stat().st_mode & 0o007:
        raise InputError(f"anyone can read {settings.key_path}; run `chmod o= {settings.key_path}`")
    return str(settings.key_path)


def _certificate(settings: SiteSettings) -> str:
    if settings.ca_file is None:
        return "no FEDDAG_CA_FILE, so this machine's public authorities are trusted"
    advice = "Ask the hub's operator for the current ca.crt."
    try:
        authorities = x509.load_pem_x509_certificates(settings.ca_file.read_bytes())
    except OSError as error:
        raise InputError(f"{settings.ca_file}: {error.strerror}. {advice}") from None
    except ValueError:
        raise InputError(f"{settings.ca_file} is not a PEM certificate. {advice}") from None
    end = max(authority.not_valid_after_utc for authority in authorities)
    if end < datetime.now(UTC):
        raise InputError(f"{settings.ca_file} expired on {end:%Y-%m-%d}. {advice}")
    return f"{settings.ca_file}, valid until {end:%Y-%m-%d}"


def _connection(settings: SiteSettings) -> str:
    with closing(open_fleet(settings)) as fleet:
        fleet.probe()
    return f"TLS to {settings.hub_address()}"


def _clock(settings: SiteSettings) -> str:
    with closing(open_fleet(settings)) as fleet:
        before = time.time()
        _, hub_time = fleet.probe()
    if hub_time is None:
        return "not compared, since the hub's replies carry no date"
    # The hub's date is cut to whole seconds, and may be a second old.
    ahead = before - hub_time - 1
    if not -MOST_BEHIND < ahead < MOST_AHEAD:
        side = "ahead of" if ahead > 0 else "behind"
        raise InputError(f"{abs(ahead):.0f} s {side} the hub's. Keep both clocks set with NTP.")
    return f"within {abs(ahead) + 1:.0f} s of the hub's"


def _registration(settings: SiteSettings) -> str:
    with closing(open_fleet(settings)) as fleet:
        if not fleet.probe()[0]:  # a node that has never joined does not know its id
            try:
                fleet.activate()
            except NotAdmitted:
                raise InputError(NOT_ADMITTED) from None
            fleet.deactivate()
        return f"the hub knows this key as node {fleet.node_id}"


def _diagnose(error: httpx.HTTPError, settings: SiteSettings) -> str:
    hub = settings.hub_address()
    if isinstance(error, httpx.HTTPStatusError):
        status = error.response.status_code
        return f"{hub} answers with HTTP {status}. Is it the address that the hub gave for sites?"
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return (
            f"the certificate of {hub} is not trusted: {cause.verify_message}. Use the hub's "
            "ca.crt as FEDDAG_CA_FILE, and a host name that its certificate lists."
        )
    return (
        f"cannot reach {hub}: {error}. Check FEDDAG_HUB and the firewall's outbound rules, "
        "or set HTTPS_PROXY."
    )
