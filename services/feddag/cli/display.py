"""Progress and results on the terminal."""

import sys
from typing import TYPE_CHECKING

from feddag.names import count

if TYPE_CHECKING:
    from feddag.federation.rounds import Round
    from feddag.result import Result

MOST_EDGES_SHOWN = 100


def plain(text: str) -> str:
    """Escape what a terminal would obey, since names come from users' files."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def tell(line: str) -> None:
    print(plain(line), file=sys.stderr, flush=True)


def show_round(row: "Round") -> None:
    figures = row.model_dump(exclude_none=True, exclude={"round", "phase", "seconds", "bytes"})
    words = [f"{name}={value:.6g}" for name, value in figures.items()]
    if row.h is None:
        words.insert(0, row.phase)
    tell(f"[round {row.round}] {' '.join(words)}")


def show_notice(text: str) -> None:
    tell(f"notice: {text}")


def show_result(result: "Result") -> None:
    edges, summary = result.edges, result.summary
    for edge in edges[:MOST_EDGES_SHOWN]:
        arrow = "->" if edge.oriented else "--"
        print(plain(f"{edge.cause} {arrow} {edge.effect}  {edge.weight:.3g}"))
    if len(edges) > MOST_EDGES_SHOWN:
        print(f"... and {len(edges) - MOST_EDGES_SHOWN} more in edges.csv")
    rows = sum(site.rows for site in summary.sites)
    print(
        f"{count(len(edges), 'edge')} ({sum(not edge.oriented for edge in edges)} without a "
        f"settled direction) among {len(summary.variables)} variables, from {rows} rows at "
        f"{count(len(summary.sites), 'site')}"
    )
    if scores := result.metrics:
        print(
            f"SHD={scores.shd}  class SHD={scores.class_shd}  TPR={scores.tpr:.2f}  "
            f"FDR={scores.fdr:.2f}  F1={scores.f1:.2f}  G-score={scores.g_score:.2f}"
        )
