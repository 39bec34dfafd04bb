"""The comparison as Markdown."""

from collections.abc import Iterable, Sequence

from benchmarks.comparison.methods import METHODS
from benchmarks.comparison.runner import TIMED_OUT
from benchmarks.comparison.standings import Standing
from benchmarks.comparison.targets import FLOP, ORIENTS

PEERS = [method for method in METHODS.values() if method.role == "peer"]
FLOORS = [method for method in METHODS.values() if method.role in ("exact", "floor")]


def render(standings: Sequence[Standing]) -> str:
    tables = [
        _table(
            ["Case", "FedDAG", *(peer.label for peer in PEERS), "Best peer", "Verdict"],
            map(_errors, standings),
        ),
        _table(
            [
                *("Case", "Seeds", "Skeleton F1", "False adjacencies", "Arrows reversed"),
                *("Most rounds", "CPU seconds", *(floor.label for floor in FLOORS)),
            ],
            map(_details, standings),
        ),
        _table(
            ["Case", "Seconds", "CPU seconds", "FLOP's setting", "Its seconds", "Its CPU seconds"],
            [_speed(s) for s in standings if FLOP[0] in s.case.targets and "flop" in s.others],
        ),
        _table(
            ["Case", "Edges that the Gaussian class leaves open", "Oriented", "Of those, rightly"],
            [_directions(s) for s in standings if ORIENTS in s.case.targets],
        ),
    ]
    legend = (
        "Mean SHD; * marks class SHD. Where a method ran on fewer seeds, FedDAG's figure on those "
        "is in brackets. A method that beats FedDAG is in bold; an empty cell was not run."
    )
    return "\n\n".join([legend, *filter(None, tables)])


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    body = [f"| {' | '.join(row)} |" for row in rows]
    rule = "|---" * len(header) + "|"
    return "\n".join([f"| {' | '.join(header)} |", rule, *body]) if body else ""


def _number(error: float) -> str:
    return f"{error:.1f}".removesuffix(".0")


def _name(standing: Standing) -> str:
    return standing.case.name + (r"\*" if standing.case.error == "class_shd" else "")


def _cell(standing: Standing, method: str) -> str:
    if failure := standing.failures.get(method):
        return f"> {METHODS[method].limit:g} s" if failure == TIMED_OUT else "failed"
    if not (theirs := standing.others.get(method)):
        return ""
    ours = standing.ours.on(theirs.seeds)
    cell = f"**{_number(theirs.error)}**" if theirs.error < ours.error else _number(theirs.error)
    return cell if ours.seeds == standing.ours.seeds else f"{cell} ({_number(ours.error)})"


def verdict(standing: Standing) -> str:
    outcomes = [(target.text, target.met(standing)) for target in standing.case.targets]
    parts = [f"**missed: {text}**" for text, met in outcomes if met is False]
    parts += [f"not measured: {text}" for text, met in outcomes if met is None]
    if outcomes and not parts:
        parts.append("met")
    for role in ("peer", "floor"):
        if (duel := standing.closest(role)) and duel[2].error < duel[1].error:
            parts.append(f"**behind {METHODS[duel[0]].label}**")
    return "; ".join(parts) or "no target"


def _errors(standing: Standing) -> list[str]:
    closest = standing.closest("peer")
    return [
        _name(standing),
        _number(standing.ours.error),
        *(_cell(standing, peer.name) for peer in PEERS),
        METHODS[closest[0]].label if closest else "",
        verdict(standing),
    ]


def _details(standing: Standing) -> list[str]:
    ours = standing.ours
    return [
        _name(standing),
        str(len(ours.seeds)),
        f"{ours.mean('skeleton_f1'):.3f}",
        f"{ours.mean('false_adjacency_rate'):.1%}",
        f"{ours.total('backward')} of {ours.total('arrows')}",
        str(max(record.rounds or 0 for record in ours.records)),
        f"{ours.mean('cpu'):.1f}",
        *(_cell(standing, floor.name) for floor in FLOORS),
    ]


def _speed(standing: Standing) -> list[str]:
    theirs = standing.others["flop"]
    ours = standing.ours.on(theirs.seeds)
    times = [f"{side.mean(clock):.1f}" for side in (ours, theirs) for clock in ("wall", "cpu")]
    return [standing.case.name, *times[:2], theirs.records[0].setting, *times[2:]]


def _directions(standing: Standing) -> list[str]:
    left_open, oriented, rightly = map(standing.ours.total, ("left_open", "oriented", "rightly"))
    return [
        standing.case.name,
        str(left_open),
        f"{oriented} ({oriented / max(left_open, 1):.0%})",
        f"{rightly} ({rightly / max(oriented, 1):.0%})",
    ]
