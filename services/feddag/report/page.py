"""`report.html`: one file with nothing to fetch, which reads without its script too."""

import json
from collections.abc import Sequence
from typing import Any

from feddag.federation.rounds import Round
from feddag.findings import Findings, RunSummary
from feddag.graph.metrics import Metrics
from feddag.report.answers import graph_answer, warnings_of
from feddag.report.certainty import fit_sentence
from feddag.report.exploring import explorer_graph, is_large
from feddag.report.figures import Figures, draw_figures
from feddag.report.graphs import wrong_edges
from feddag.report.methods import methods_paragraph
from feddag.report.rendering import render
from feddag.report.scripts import inline_explorer


def render_report(result: Findings, figures: Figures | None = None) -> str:
    """Return a graph's page; pass `figures` if they are already drawn."""
    summary = result.summary
    return render_page(
        "report.html",
        summary,
        result.rounds,
        methods_paragraph(summary),
        answer=list(graph_answer(summary)),
        explorer=inline_explorer(),
        graph=explorer_graph(result),
        large=is_large(summary),
        wrong=wrong_edges(result) if summary.metrics else [],
        figures=figures or draw_figures(result),
        edges=sorted(
            summary.edges, key=lambda edge: (-(edge.stability or 0), -(edge.confidence or 0))
        ),
        fit=fit_sentence(summary),
        metric_fields=Metrics.model_fields.values(),
    )


def render_page(
    template: str, summary: RunSummary, rounds: Sequence[Round], methods: str, **values: Any
) -> str:
    """Fill a template that extends `frame.html`, which needs an `answer` among the values."""
    return render(
        template,
        summary=summary,
        rounds=rounds,
        methods=methods,
        warnings=warnings_of(summary),
        total_rows=sum(site.rows for site in summary.sites if not site.idle),
        settings={
            key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for key, value in summary.spec.items()
            if value not in (None, [], {})
        },
        **values,
    )
