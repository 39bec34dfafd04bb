"""All that the coordinator receives in a run in this process."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from feddag.cohort.preparation import prepare
from feddag.errors import RunError
from feddag.federation.asking import ask
from feddag.federation.codec import Arrays
from feddag.federation.coordinator import Coordinator
from feddag.federation.interface import Batch, Consortium, Query, SiteDescription
from feddag.federation.rounds import RunLog
from feddag.models.blocks import Blocks
from feddag.models.moments import Moments
from feddag.models.survey import survey
from feddag.pipeline import run
from feddag.result import Result
from feddag.site.local import LocalLink
from feddag.spec.run import parse_spec
from feddag.tables.split import read_sites


class Total(NamedTuple):
    query: Query
    sums: Arrays


@dataclass(frozen=True)
class Record:
    consortium: Consortium
    totals: list[Total]
    """One per question, in the order asked."""
    received: list[bytes]
    """Each round's sum, as it arrived."""
    result: Result | None


class RecordingLink:
    def __init__(self, link: LocalLink) -> None:
        self._link = link
        self._sites = link.describe()
        self.totals: list[Total] = []
        self.received: list[bytes] = []

    def describe(self) -> list[SiteDescription]:
        return self._sites

    def collect(self, number: int, query: Query, consortium: Consortium) -> list[bytes]:
        replies, codec = self._link.collect(number, query, consortium), query.codec(consortium)
        self.received.append(codec.total(replies))
        sums = codec.decode(self.received[-1])
        parts = query.split(sums) if isinstance(query, Batch) else [sums]
        self.totals += map(Total, query.questions, parts)
        return replies


def record(
    frames: Sequence[pd.DataFrame],
    keys: Mapping[str, Any],
    further: Callable[[Blocks], Sequence[Query]] = lambda _: (),
    whole: bool = True,
) -> Record:
    """Run the spec, then ask the `further` queries on the columns of its first moments.

    A run that is not `whole` stops after those moments, and has no result.
    """
    spec, log, result = parse_spec(keys), RunLog(), None
    link = RecordingLink(LocalLink(read_sites(list(frames)), spec))
    if whole:
        try:
            found = run(spec, link, log)
            result = found if isinstance(found, Result) else None
        except RunError as error:
            # So few rounds of training may well collapse, but their totals have been released.
            if "collapsed" not in str(error):
                raise
    else:
        study = prepare(spec, Coordinator(link, log), log)
        ask(study.federation, survey(study, curves=True, ranks=True))
    consortium = Consortium.of(link.describe())
    blocks = next((query.blocks for query, _ in link.totals if isinstance(query, Moments)), None)
    for query in further(blocks) if blocks else ():
        link.collect(len(link.received) + 1, query, consortium)
    return Record(consortium, link.totals, link.received, result)
