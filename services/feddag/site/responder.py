"""The one door of a site: a request's bytes come in, and an audited reply's bytes go out."""

import hashlib
import logging
import secrets
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from feddag.analyses.catalogue import QUERIES
from feddag.cohort.private.queries import PrivateQuery, run_rho
from feddag.compiling import announce_compilation
from feddag.errors import InputError, LimitError, Refusal
from feddag.federation import wire
from feddag.federation.masking import KEY_BYTES
from feddag.site import guard
from feddag.site.answering import SiteRun
from feddag.site.audit import AuditLog, Entry
from feddag.site.holdings import Holdings
from feddag.site.keys import SiteSecret
from feddag.site.ledger import Ledger, check_budget
from feddag.site.memory import Memory
from feddag.site.protocol import (
    REQUESTS,
    VERSION,
    Acceptance,
    Agreed,
    Ask,
    Close,
    Declined,
    Describe,
    Description,
    Offer,
    Propose,
    VersionMismatch,
    pack,
    unpack,
)
from feddag.site.runs import Answered, RunFolder, RunRecord, prune
from feddag.site.session import Session, find_self, own_keys
from feddag.site.storage import locked
from feddag.spec.run import parse_spec

SESSIONS_IN_MEMORY = 4
IDLE_SESSION_SECONDS = 600

log = logging.getLogger(__name__)


class Responder:
    def __init__(
        self,
        folder: Path,
        holdings: Callable[[], Holdings],
        name: str = "",
        trial_keys: dict[str, Any] | None = None,
    ) -> None:
        """`trial_keys` marks rows that the run config made, and declares what is known of them."""
        announce_compilation()
        self._folder = folder
        self._holdings = holdings
        self._name = name
        self._trial_keys = trial_keys
        self._secret = SiteSecret(folder)
        self._audit = AuditLog(folder)
        self._memory = Memory(folder, self._audit)
        self._ledger = Ledger(folder)
        self._idle: dict[str, tuple[float, Session]] = {}
        self._idle_lock = threading.Lock()

    def respond(self, payload: bytes) -> bytes:
        """Whatever goes wrong, only a rule's name goes back: errors can quote a patient's row."""
        entry = Entry(
            event="acceptance",
            request_bytes=len(payload),
            request_sha256=hashlib.sha256(payload).hexdigest(),
        )
        try:
            reply = self._dispatch(payload, entry)
        except Exception as error:
            entry.event, entry.rule = "refusal", rule_for(error)
            log.warning("run %r: %s", entry.run, error, exc_info=entry.rule == "internal")
            reply = pack(Declined(rule=entry.rule))
        entry.reply_bytes, entry.reply_sha256 = len(reply), hashlib.sha256(reply).hexdigest()
        try:
            self._audit.append(entry)
        except OSError:
            log.exception("nothing is sent, since the audit log cannot be written")
            return pack(Declined(rule="storage"))
        return reply

    def tidy(self) -> None:
        """Free the memory and the disk of runs that ended without a word."""
        prune(self._folder)
        with self._idle_lock:
            oldest = time.monotonic() - IDLE_SESSION_SECONDS
            self._idle = {run: kept for run, kept in self._idle.items() if kept[0] > oldest}

    def _dispatch(self, payload: bytes, entry: Entry) -> bytes:
        """Answer a request, and note in `entry` what it was."""
        try:
            request, body = unpack(payload, REQUESTS)
        except VersionMismatch as theirs:
            raise Refusal("version", f"the hub runs {theirs}, this site {VERSION}") from None
        except ValueError:
            raise Refusal("protocol", "the message is not a FedDAG request") from None
        entry.run, entry.query = request.run, request.kind
        folder = RunFolder(self._folder, request.run)
        if isinstance(request, Close):
            entry.event = "close"
            return self._close(request, folder)
        if isinstance(request, Offer):
            prune(self._folder)
            return self._consider(request, folder, entry)
        folder.require()
        with locked(folder.lock):
            record = folder.record()
            holdings = self._unchanged(record)
            if isinstance(request, Ask):
                return self._answer(request, body, folder, holdings, entry)
            return self._join(request, folder, holdings, entry)

    def _consider(self, offer: Offer, folder: RunFolder, entry: Entry) -> bytes:
        try:
            spec = parse_spec(offer.spec | (self._trial_keys or {}))
        except InputError as error:
            raise Refusal("protocol", str(error)) from None
        holdings = self._holdings()
        name = offer.name or self._name
        guard.check_run(holdings.policy, holdings.table, spec, name)
        run = SiteRun(name, holdings.table, spec, holdings.policy.floors, self._secret.draws)
        guard.check_patients(holdings.policy, run.assured_patients)
        record = RunRecord(
            spec=spec.given(),
            table=holdings.print.ordered_digest,
            description=run.describe(),
            private_key=secrets.token_hex(KEY_BYTES),
        )
        with locked(folder.lock):
            # An offer that is sent again must get the same keys, unless it is now another run.
            if again := folder.exists and _terms(folder.record()) == _terms(record):
                record = folder.record()
            keys = own_keys(self._secret, record)
            if spec.epsilon:  # a run that could not finish must spend nothing
                check_budget(holdings.policy, self._ledger.rho_after(keys.run, run_rho(spec)))
            if not again:
                folder.start(record)
        entry.note = spec.model_dump_json(by_alias=True, exclude_unset=True)
        log.info("run %r: accepted, to %s", offer.run, spec.analysis)
        return pack(Acceptance(keys=keys, name=self._name, trial=self._trial_keys is not None))

    def _unchanged(self, record: RunRecord) -> Holdings:
        """Return the table and the policy, if the run may go on with them."""
        holdings = self._holdings()
        guard.check_run(holdings.policy, holdings.table, parse_spec(record.spec), record.site)
        if holdings.print.ordered_digest != record.table:
            raise Refusal("table-changed", "the table is not the one that the run began with")
        if holdings.policy.floors != record.description.floors:
            raise Refusal("policy-changed", "the floors are not those that the run began with")
        if record.members:
            _, partners = find_self(own_keys(self._secret, record), record.members)
            guard.check_partners(holdings.policy, partners)
        return holdings

    def _join(
        self, request: Propose | Describe, folder: RunFolder, holdings: Holdings, entry: Entry
    ) -> bytes:
        record = folder.record()
        if request.members != record.members and folder.answered().number:
            raise Refusal("order", "the members cannot change after the first sum")
        keys, spec = own_keys(self._secret, record), parse_spec(record.spec)
        name, partners = find_self(keys, request.members)
        guard.check_partners(holdings.policy, partners)
        releasing = isinstance(request, Describe)
        rho = self._ledger.rho_after(keys.run, run_rho(spec)) if spec.epsilon else 0.0
        self._memory.admit(request.run, holdings, spec, partners, releasing, record.site, rho)
        entry.note = "Partners: " + ", ".join(f"{n!r} ({key})" for key, n in partners.items())
        if not releasing:
            return pack(Agreed())
        folder.update(record.model_copy(update={"members": request.members}))
        entry.event = "release"
        return pack(Description(site=record.description.model_copy(update={"name": name})))

    def _answer(
        self, ask: Ask, body: bytes, folder: RunFolder, holdings: Holdings, entry: Entry
    ) -> bytes:
        record, last = folder.record(), folder.answered()
        try:
            query = wire.unpack(body, QUERIES)
        except ValueError:
            raise Refusal("protocol", "the query is not one that this site knows") from None
        entry.query = ", ".join(type(part).__name__ for part in query.questions)
        entry.round = ask.number
        asked = Answered(ask.number, str(entry.request_sha256))
        if asked == last:
            entry.event = "repeat"
            return folder.reply()
        if ask.number != last.number + 1:
            raise Refusal("order", f"query {ask.number} cannot follow query {last.number}")
        if not record.members or ask.consortium.sites != tuple(m.name for m in record.members):
            raise Refusal("protocol", "the query is not for the sites that began the run")
        spec = parse_spec(record.spec)
        guard.check_query(holdings.policy, spec, query, ask.consortium)
        if isinstance(query, PrivateQuery):
            key = own_keys(self._secret, record).run
            self._ledger.charge(holdings.policy, ask.run, key, asked.request, query.rho(spec))

        # The session is put back only after a whole answer, so half-changed state is never reused.
        session = self._take(ask.run)
        if session is None or not session.matches(record, last):
            session = Session(folder, holdings, self._secret)
        reply = session.answer(query, ask.consortium, asked)
        self._put_back(ask.run, session)
        entry.event = "release"
        return reply

    def _close(self, close: Close, folder: RunFolder) -> bytes:
        self._take(close.run)
        if not close.resumable and folder.exists:
            with locked(folder.lock):
                folder.delete()
        log.info("run %r: %s", close.run, "stopped" if close.resumable else "finished")
        return pack(Agreed())

    def _take(self, run: str) -> Session | None:
        with self._idle_lock:
            return self._idle.pop(run)[1] if run in self._idle else None

    def _put_back(self, run: str, session: Session) -> None:
        with self._idle_lock:
            self._idle[run] = time.monotonic(), session
            if len(self._idle) > SESSIONS_IN_MEMORY:
                del self._idle[next(iter(self._idle))]


def _terms(record: RunRecord) -> tuple[object, ...]:
    return record.spec, record.table, record.description


def rule_for(error: Exception) -> str:
    if isinstance(error, Refusal):
        return error.rule
    if isinstance(error, InputError):
        return "limits" if isinstance(error, LimitError) else "values"
    if isinstance(error, MemoryError):
        return "memory"
    return "storage" if isinstance(error, OSError) else "internal"
