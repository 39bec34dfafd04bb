"""The `Link` over Flower: who takes part in a run, and their masked replies."""

import hashlib
import json
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from feddag.cohort.spec_check import refuse_mistakes, unknown_sites
from feddag.errors import InputError, RunError
from feddag.federation import wire
from feddag.federation.interface import Consortium, Query, SiteDescription
from feddag.federation.rounds import Gravity, RunLog
from feddag.names import listing
from feddag.server.courier import REVOKED, ROLL_CALL_SECONDS, Courier, Payload, Silence
from feddag.server.refusals import APPROVABLE, EPSILON_SPENT, explain_refusal
from feddag.server.store import RunStore
from feddag.site import protocol
from feddag.site.absence import absence, going_on
from feddag.site.protocol import Acceptance, Agreed, Declined, Description, Member, Term
from feddag.spec.core import key_usage
from feddag.spec.data import DataKeys
from feddag.spec.keys import kebab
from feddag.spec.run import RunSpec

GRACE_SECONDS = 10.0  # how long an absent site is awaited when 'min-sites' can do without it
SPARE = "spare"  # the rule by which a simulated node says that the run needs fewer sites
_HUB_KEYS = {"true_edges", "sites", "min_sites", "site_timeout", "round_timeout"}

R = TypeVar("R", Acceptance, Agreed, Description, Term)


class Roster(BaseModel):
    """Entry 0 of the journal. A resumed run has these sites, or fails."""

    format_version: int = 1
    nodes: list[int]
    descriptions: list[SiteDescription]
    trial: bool
    notices: list[str]

    @property
    def names(self) -> dict[int, str]:
        return {node: site.name for node, site in zip(self.nodes, self.descriptions, strict=True)}

    def follow(self, registered: Mapping[int, str]) -> None:
        """Take the sites' present ids, which are new if the SuperLink has lost its state."""
        by_name = {name: node for node, name in registered.items()}
        known = self.names.items() if registered else ()
        if gone := [name for node, name in known if name not in by_name and node not in registered]:
            raise RunError(" ".join(f"site {name!r} {REVOKED}." for name in gone))
        self.nodes = [by_name.get(name, node) for node, name in self.names.items()]


@dataclass(frozen=True)
class _Heard(Generic[R]):
    node: int
    reply: R | None
    body: bytes = b""
    problem: str = ""
    """Completes a sentence that begins with the site's name."""
    rule: str | None = None


class FlowerLink:
    def __init__(
        self,
        courier: Courier,
        spec: RunSpec,
        registered: Mapping[int, str],
        store: RunStore,
        log: RunLog,
    ) -> None:
        self._courier = courier
        self._spec = spec
        self._registered = registered
        self._store = store
        self._log = log
        self._roster: Roster | None = None
        self.involved: dict[int, str] = {}
        """The nodes that hold state of this run."""

    @property
    def roster(self) -> Roster:
        if self._roster is None:
            offered = _offered(self._spec)
            digest = hashlib.sha256(json.dumps(offered, sort_keys=True).encode()).hexdigest()
            if stored := self._store.read(0):
                if stored[0] != digest:
                    raise InputError("cannot resume: the keys are not those of the first attempt")
                self._roster = Roster.model_validate_json(stored[1])
                self._roster.follow(self._registered)
            else:
                self._roster = self._begin(offered)
                self._store.write(0, digest, self._roster.model_dump_json().encode())
            self.involved |= self._roster.names
            for notice in self._roster.notices:
                self._log.notice(notice, Gravity.MISTAKE)
        return self._roster

    def describe(self) -> list[SiteDescription]:
        return list(self.roster.descriptions)

    def collect(self, number: int, query: Query, consortium: Consortium) -> list[bytes]:
        ask = protocol.Ask(run=self._store.key, number=number, consortium=consortium)
        sites, size = self.roster.names, query.codec(consortium).size
        answers = self._hear_all(protocol.pack(ask, wire.pack(query)), sites, Term)
        for node, (term, body) in answers.items():
            if (term.number, len(body)) != (number, size):
                raise RunError(
                    f"site {sites[node]!r} sent {len(body)} bytes for query "
                    f"{term.number}, where {size} are due for query {number}."
                )
        return [body for _, body in answers.values()]

    def _begin(self, offered: dict[str, Any]) -> Roster:
        accepted, notices = self._recruit(protocol.Offer(run=self._store.key, spec=offered))
        nodes = sorted(accepted, key=lambda node: _natural(self.involved[node]))
        sites = {node: self.involved[node] for node in nodes}
        members = tuple(Member(name=sites[node], keys=accepted[node].keys) for node in nodes)
        _check_distinct(members)
        propose = protocol.Propose(run=self._store.key, members=members)
        self._hear_all(protocol.pack(propose), sites, Agreed)
        describe = protocol.Describe(run=self._store.key, members=members)
        described = self._hear_all(protocol.pack(describe), sites, Description)
        trial = all(acceptance.trial for acceptance in accepted.values())
        expected = {"sites", "min_sites", "num_clients"} & self._spec.model_fields_set
        if not (trial or expected or self._registered):
            notices.append(
                f"The run took the {len(nodes)} nodes that were online, as `flwr run` cannot see "
                "others. To wait for absent sites, give 'sites' or 'num-clients'."
            )
        return Roster(
            nodes=nodes,
            descriptions=[
                described[n][0].site.model_copy(update={"name": sites[n]}) for n in nodes
            ],
            trial=trial,
            notices=notices,
        )

    def _recruit(self, offer: protocol.Offer) -> tuple[dict[int, Acceptance], list[str]]:
        """Return the nodes that accept the run, and a notice for each site that is left out."""
        invited, enough = self._invited(), self._spec.min_sites
        if enough and enough > len(invited):
            raise InputError(f"key 'min-sites' is {enough}, but there are {len(invited)} sites")
        payload: Payload = protocol.pack(offer)
        if self._spec.at:
            named = {n: "" if name == _unnamed(n) else name for n, name in invited.items()}
            offers = {n: offer.model_copy(update={"name": name}) for n, name in named.items()}
            payload = {node: protocol.pack(own) for node, own in offers.items()}
        patience = min(GRACE_SECONDS, self._spec.site_timeout) if enough else None
        answers: dict[int, _Heard[Acceptance]] = {}
        for heard in self._hear(payload, invited, Acceptance, patience):
            answers[heard.node] = heard
            if heard.problem == REVOKED and not enough:
                break

        def accepted() -> dict[int, Acceptance]:
            return {node: heard.reply for node, heard in answers.items() if heard.reply}

        silent = {n: invited[n] for n, h in answers.items() if not h.reply and not h.rule}
        if enough and len(accepted()) < enough <= len(accepted()) + len(silent):
            for heard in self._hear(payload, silent, Acceptance):
                answers[heard.node] = heard
                if len(accepted()) >= enough:
                    break
        for node, acceptance in accepted().items():
            unnamed = invited[node] == _unnamed(node)
            self.involved[node] = acceptance.name if unnamed and acceptance.name else invited[node]
        problems = sorted(
            f"{invited[node]!r} {heard.problem}."
            for node, heard in answers.items()
            if heard.problem and heard.rule != SPARE
        )
        if len(accepted()) < (enough or 1) or (problems and not enough):
            refusals = " ".join(f"site {p}" for p in problems) or "no site took the run"
            raise RunError(refusals + going_on(len(accepted())))
        known = {*self._registered.values(), *invited.values(), *self.involved.values()}
        if self._registered or not (enough or self._spec.sites):  # else some may be out of sight
            refuse_mistakes(unknown_sites(self._spec, sorted(known)))
        return accepted(), [absence(problems)] * bool(problems)

    def _invited(self) -> dict[int, str]:
        known = dict(self._registered) or self._await_nodes()
        sites = {node: name or _unnamed(node) for node, name in known.items()}
        if not self._spec.sites:
            return sites
        if unknown := [name for name in self._spec.sites if name not in sites.values()]:
            raise InputError(
                f"key 'sites': there is no site {listing(unknown)}, "
                f"only {listing(sorted(sites.values()))}"
            )
        return {node: name for node, name in sites.items() if name in self._spec.sites}

    def _await_nodes(self) -> dict[int, str]:
        """Under `flwr run` no one lists the offline nodes, so the keys must say whom to expect."""
        spec, start = self._spec, time.monotonic()
        wanted = spec.min_sites or len(spec.sites or ()) or spec.num_clients
        earlier: dict[int, str] = {}
        while True:
            online = self._courier.online()
            named = [name for name in online.values() if not spec.sites or name in spec.sites]
            absent = sorted(set(spec.sites or ()) - set(named))
            late = time.monotonic() - start > spec.site_timeout
            # A simulation adds its nodes while the ServerApp starts, so the list must stand still.
            if len(named) >= wanted and (online == earlier or late):
                return online | {-rank: name for rank, name in enumerate(absent, start=1)}
            if late:
                raise RunError(
                    f"{len(named)} of {wanted} sites came online within {spec.site_timeout:g} s"
                    + (f"; absent: {listing(absent)}" if absent else "")
                )
            earlier = online
            self._courier.pause(ROLL_CALL_SECONDS)

    def _hear_all(
        self, payload: bytes, sites: Mapping[int, str], kind: type[R]
    ) -> dict[int, tuple[R, bytes]]:
        """Hear every site out, so that one message names all who must act."""
        answers = []
        for heard in self._hear(payload, sites, kind):
            answers.append(heard)
            if heard.problem == REVOKED:  # nobody can act on that, so it waits for no one
                break
        if kind is Agreed or any(heard.rule in APPROVABLE for heard in answers):
            judged = (heard for heard in answers if heard.reply or heard.rule in APPROVABLE)
            # A site agrees to a run with a small 'epsilon' whatever else awaits its operator.
            only = EPSILON_SPENT if self._spec.is_protected else None
            self._store.approvals({heard.node: heard.rule for heard in judged}, only)
        if problems := [f"site {sites[h.node]!r} {h.problem}." for h in answers if h.problem]:
            raise RunError(" ".join(sorted(problems)))
        return {heard.node: (heard.reply, heard.body) for heard in answers if heard.reply}

    def _hear(
        self,
        payload: Payload,
        sites: Mapping[int, str],
        kind: type[R],
        patience: float | None = None,
    ) -> Iterator[_Heard[R]]:
        patience = patience or self._spec.site_timeout
        outcomes = self._courier.exchange(payload, sites, patience, self._spec.round_timeout)
        return (_read(node, outcome, kind) for node, outcome in outcomes)


def _read(node: int, outcome: bytes | Silence, kind: type[R]) -> _Heard[R]:
    if isinstance(outcome, Silence):
        return _Heard(node, None, problem=outcome.reason)
    try:
        reply, body = protocol.unpack(outcome, protocol.REPLIES)
    except protocol.VersionMismatch as theirs:
        problem = f"runs feddag {theirs}, and the hub {protocol.VERSION}; upgrade the older one"
        return _Heard(node, None, problem=problem, rule="version")
    except ValueError:
        reply, body = None, b""
    if isinstance(reply, Declined):
        return _Heard(node, None, problem=explain_refusal(reply.rule), rule=reply.rule)
    if not isinstance(reply, kind):
        return _Heard(node, None, problem="sent a reply of the wrong shape", rule="protocol")
    return _Heard(node, reply, body)


def _offered(spec: RunSpec) -> dict[str, Any]:
    """The keys that the sites get: all but paths, sources of data and the hub's own business."""
    paths = {name for name in RunSpec.model_fields if key_usage(name)["x-path"]}
    kept_back = set(map(kebab, paths | _HUB_KEYS | set(DataKeys.model_fields)))
    return {name: value for name, value in spec.given().items() if name not in kept_back}


def _check_distinct(members: tuple[Member, ...]) -> None:
    for position, member in enumerate(members):
        for other in members[:position]:
            if other.name == member.name:
                raise RunError(f"two sites are named {member.name!r}; register one anew")
            if other.keys.identity == member.keys.identity:
                raise RunError(
                    f"sites {other.name!r} and {member.name!r} share one secret; "
                    "give each its own FEDDAG_SITE_DIR"
                )


def _unnamed(node: int) -> str:
    return f"node-{node}"


def _natural(name: str) -> tuple[list[str | int], str]:
    """Order site-2 before site-10, as they are in one process."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
