"""The `Federation` that strategies get: a link to the sites, a journal and a log."""

from collections.abc import Iterable
from typing import Protocol

from feddag.errors import RunError
from feddag.federation.codec import Arrays
from feddag.federation.interface import Consortium, Query, SiteDescription
from feddag.federation.rounds import RunLog
from feddag.federation.wire import digest
from feddag.names import name_key


class Link(Protocol):
    """How the sites are reached: in this process, or over Flower."""

    def describe(self) -> list[SiteDescription]:
        """Offer the run to the sites, and return those that take part, in a repeatable order."""

    def collect(self, number: int, query: Query, consortium: Consortium) -> list[bytes]:
        """Return every site's encoded, perhaps masked, reply to the run's `number`th query."""


class Journal(Protocol):
    """The sums of a run so far. Replaying a deterministic strategy against it resumes the run."""

    def read(self, number: int) -> tuple[str, bytes] | None:
        """Return the query digest and the sum of a round, if it was stored."""

    def write(self, number: int, query_digest: str, total: bytes) -> None: ...


class Coordinator:
    """Adds the sites' replies, so that no strategy ever sees one site's answer."""

    def __init__(self, link: Link, log: RunLog, journal: Journal | None = None) -> None:
        self._link = link
        self._log = log
        self._journal = journal
        self._sites = link.describe()
        self.consortium = Consortium.of(self._sites)
        self._number = 0
        log.exchanged("describe", sum(len(site.model_dump_json()) for site in self._sites))

    def describe(self) -> list[SiteDescription]:
        return list(self._sites)

    def narrow(self, columns: Iterable[str]) -> None:
        """From now on, let only these columns decide how much a row counts."""
        judged = tuple(sorted(map(name_key, columns)))
        self.consortium = self.consortium.model_copy(update={"judged": judged})

    def sum(self, query: Query) -> Arrays:
        self._log.report()
        self._number += 1
        codec = query.codec(self.consortium)
        query_digest = digest(query) if self._journal is not None else ""
        if self._journal is not None and (stored := self._journal.read(self._number)):
            stored_digest, total = stored
            if stored_digest != query_digest:
                raise RunError(
                    f"cannot resume: query {self._number} is not the one in the journal. "
                    "The version or the machine has changed; submit the run again."
                )
        else:
            total = codec.total(self._link.collect(self._number, query, self.consortium))
            if self._journal is not None:
                self._journal.write(self._number, query_digest, total)
        self._log.exchanged(query.questions[0].phase, codec.size * len(self._sites))
        return codec.decode(total)
