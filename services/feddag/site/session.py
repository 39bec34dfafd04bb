"""A site's side of a run once the members are known: answer, mask and store."""

from collections.abc import Sequence

from threadpoolctl import threadpool_limits

from feddag.errors import Refusal
from feddag.federation.interface import Consortium, Query
from feddag.federation.masking import Keys, Masker, fingerprint, public_key
from feddag.site.answering import SiteRun
from feddag.site.holdings import Holdings
from feddag.site.keys import SiteSecret
from feddag.site.protocol import Member, Term, pack
from feddag.site.runs import Answered, RunFolder, RunRecord
from feddag.spec.run import parse_spec


def own_keys(secret: SiteSecret, record: RunRecord) -> Keys:
    run = public_key(bytes.fromhex(record.private_key))
    return Keys(identity=public_key(secret.identity), run=run)


def find_self(keys: Keys, members: Sequence[Member]) -> tuple[str, dict[str, str]]:
    """Return this site's name among `members`, and its partners' names by fingerprint."""
    names = {fingerprint(member.keys.identity): member.name for member in members}
    if len(set(names.values())) < len(members):
        raise Refusal("protocol", "two members share a name or a key")
    if keys not in (member.keys for member in members):
        raise Refusal("unknown-run", "the run was begun with other keys of this site")
    return names.pop(fingerprint(keys.identity)), names


class Session:
    """Holds only what can be rebuilt from the run's folder, so it may be dropped at any time."""

    def __init__(self, folder: RunFolder, holdings: Holdings, secret: SiteSecret) -> None:
        record = folder.record()
        name, _ = find_self(own_keys(secret, record), record.members)
        self.answered = folder.answered()
        self._folder = folder
        self._record = record
        spec, floors = parse_spec(record.spec), holdings.policy.floors
        self._run = SiteRun(record.site, holdings.table, spec, floors, secret.draws)
        self._run.name = name  # which the hub gives a node that has none
        self._run.state.update(folder.state())
        keys = [member.keys for member in record.members]
        self._masker = Masker(secret.identity, bytes.fromhex(record.private_key), keys)
        # As in one process: with one BLAS thread, rounding does not depend on the machine's size.
        threadpool_limits(1, "blas")

    def matches(self, record: RunRecord, answered: Answered) -> bool:
        """Whether no other process has moved the run on since this one last saw it."""
        return (self._record, self.answered) == (record, answered)

    def answer(self, query: Query, consortium: Consortium, asked: Answered) -> bytes:
        """Return the packed reply, which by then is on disk."""
        term = self._run.answer(asked.number, query, consortium)
        if self._run.spec.secure_aggregation:
            term = self._masker.mask(term, query.codec(consortium), asked.request.encode())
        reply = pack(Term(number=asked.number), term)
        self._folder.store(asked, reply, self._run.state)
        self.answered = asked
        return reply
