"""From records to each method's best figures on a case, always compared on the same seeds."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from benchmarks.comparison.cases import Case
from benchmarks.comparison.methods import METHODS, OURS
from benchmarks.comparison.records import Figures, Record


@dataclass(frozen=True)
class Standing:
    case: Case
    ours: Figures
    others: Mapping[str, Figures]
    failures: Mapping[str, str]
    """Why a method that was tried has no figures."""

    def duels(self, role: str) -> Iterator[tuple[str, Figures, Figures]]:
        """Yield a method's name, our figures on its seeds, and its own."""
        for name, theirs in self.others.items():
            if METHODS[name].role == role:
                yield name, self.ours.on(theirs.seeds), theirs

    def closest(self, role: str) -> tuple[str, Figures, Figures] | None:
        """The method that comes out best against us. One edge is added, since errors can be 0."""
        return min(
            self.duels(role), key=lambda d: (d[2].error + 1) / (d[1].error + 1), default=None
        )

    def beats(self, check: Callable[[Figures, Figures], bool], only: str = "") -> bool | None:
        duels = [duel for duel in self.duels("peer") if only in ("", duel[0])]
        return all(check(ours, theirs) for _, ours, theirs in duels) if duels else None


def best(records: Sequence[Record], metric: str) -> Figures | None:
    """Choose by the truth, among the settings that finished on the most seeds."""
    settings = defaultdict(list)
    for record in records:
        if not record.failure:
            settings[record.setting, record.threshold].append(record)
    figures = [Figures(group, metric) for group in settings.values()]
    return min(figures, key=lambda f: (-len(f.records), f.error, f.mean("cpu")), default=None)


def standing(case: Case, recorded: Mapping[str, Sequence[Record]]) -> Standing | None:
    """None where FedDAG has no figures, or failed on a seed: a mean of the rest would flatter."""
    own = [record for record in recorded.get(OURS, ()) if record.case == case.name]
    if not own or any(record.failure for record in own):
        return None
    ours, others, failures = Figures(own, case.error), {}, {}
    for name, records in recorded.items():
        tried = [r for r in records if r.case == case.name and r.seed in ours.seeds]
        if name == OURS or not tried:
            continue
        if figures := best(tried, case.error):
            others[name] = figures
        else:
            failures[name] = str(tried[0].failure)
    return Standing(case, ours, others, failures)
