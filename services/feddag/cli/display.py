"""Results on the terminal."""

from typing import TYPE_CHECKING

from feddag.names import count
from feddag.terminal import plain

if TYPE_CHECKING:
    from feddag.result import AnyResult, Result

MOST_EDGES_SHOWN = 100


def show_result(result: "AnyResult") -> None:
    from feddag.result import Result

    if isinstance(result, Result):
        _show_graph(result)
    else:
        print(*map(plain, result.lines()), sep="\n")


def _show_graph(result: "Result") -> None:
    edges, summary = result.edges, result.summary
    for edge in edges[:MOST_EDGES_SHOWN]:
        arrow = "->" if edge.oriented else "--"
        print(
            plain(
                f"{edge.cause} {arrow} {edge.effect}  {edge.weight:.3g}  {edge.describe()}".rstrip()
            )
        )
    if len(edges) > MOST_EDGES_SHOWN:
        print(f"... and {len(edges) - MOST_EDGES_SHOWN} more in edges.csv")
    for name, inputs in summary.derived.items():
        print(plain(f"{name} is derived from {', '.join(inputs)}"))
    if summary.unexamined:
        print(plain(f"Not examined, so their edges are unknown: {', '.join(summary.unexamined)}"))
    examined = len(summary.variables) - len(summary.unexamined)
    rows = sum(site.rows for site in summary.sites)
    print(
        f"{count(len(edges), 'edge')} ({sum(not edge.oriented for edge in edges)} without a "
        f"settled direction) among {examined} variables, from {rows} rows at "
        f"{count(len(summary.sites), 'site')}"
    )
    if scores := result.metrics:
        print(
            f"SHD={scores.shd}  class SHD={scores.class_shd}  TPR={scores.tpr:.2f}  "
            f"FDR={scores.fdr:.2f}  F1={scores.f1:.2f}  G-score={scores.g_score:.2f}"
        )
