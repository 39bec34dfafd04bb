"""Results on the terminal."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from feddag.names import count
from feddag.terminal import plain

if TYPE_CHECKING:
    from feddag.result import AnyResult, Edge, Result

MOST_EDGES_SHOWN = 100
MOST_PAIRS_SHOWN = 10
KEY = (
    "-> causes;  o-> causes, or an unmeasured confounder (hidden cause) explains it;  "
    "o-o direction open;  <-> only a hidden cause"
)
KEY_WITHOUT = "-> causes;  o-> causes, if the link is real;  o-o direction open"
FIGURES = (
    "After an edge: its slope (if rising or falling), its strength (a partial correlation), and "
    "the probability of an effect (confidence) or of any link."
)
NEAR_MISS = "A near miss had too little evidence for an edge, and its probability can be too high."


def show_result(result: "AnyResult") -> None:
    from feddag.result import Result

    if isinstance(result, Result):
        _show_graph(result)
    else:
        print(*map(plain, result.lines()), sep="\n")


def _show_graph(result: "Result") -> None:
    from feddag.findings import probability
    from feddag.report.certainty import ABSENCE, fit_sentence, little_settled, relations

    edges, summary = result.edges, result.summary
    if first := little_settled(summary):
        print(plain(first))
    _show_some(map(_edge_line, edges), MOST_EDGES_SHOWN, "edges.csv")
    shared = (
        f"{p.a} <-> {p.b}  only a hidden cause {probability(p.hidden_cause)}"
        for p in summary.confounded
    )
    _show_some(shared, MOST_PAIRS_SHOWN, "pairs.csv")
    for kind, pairs in (
        ("Linked, but the graph has no edge", summary.omitted),
        ("Near miss", summary.near_misses),
    ):
        lines = (f"{kind}: {pair.a}, {pair.b}  link {probability(pair.link)}" for pair in pairs)
        _show_some(lines, MOST_PAIRS_SHOWN, "pairs.csv")
    for name, inputs in summary.derived.items():
        print(plain(f"{name} is derived from {', '.join(inputs)}"))
    if summary.unexamined:
        print(plain(f"Not examined, so their edges are unknown: {', '.join(summary.unexamined)}"))
    examined = len(summary.variables) - len(summary.unexamined)
    rows = sum(site.rows for site in summary.sites)
    unoriented = f"{sum(not edge.oriented for edge in edges)} without a settled direction"
    print(
        f"{count(len(edges), 'edge')} ({relations(summary) if summary.fit else unoriented}) among "
        f"{examined} variables, from {rows} rows at {count(len(summary.sites), 'site')}"
    )
    if summary.fit:
        print(
            KEY if result.allows_hidden_causes else KEY_WITHOUT,
            *[FIGURES] * bool(edges),
            *[NEAR_MISS] * bool(summary.near_misses),
            ABSENCE,
            fit_sentence(summary),
            sep="\n",
        )
    if scores := result.metrics:
        print(
            f"SHD={scores.shd}  class SHD={scores.class_shd}  TPR={scores.tpr:.2f}  "
            f"FDR={scores.fdr:.2f}  F1={scores.f1:.2f}  G-score={scores.g_score:.2f}"
        )


def _edge_line(edge: "Edge") -> str:
    start = f"{edge.cause} {edge.mark} {edge.effect}  {edge.weight:.3g}"
    return f"{start}  {edge.describe()}".rstrip()


def _show_some(lines: Iterable[str], most: int, file: str) -> None:
    listed = list(lines)
    for line in listed[:most]:
        print(plain(line))
    if len(listed) > most:
        print(f"... and {len(listed) - most} more in {file}")
