"""`report.html`: one file, with no script and nothing to fetch."""

import json
from collections.abc import Sequence
from typing import Any

from feddag.federation.rounds import Round
from feddag.findings import Findings, RunSummary
from feddag.graph.metrics import Metrics
from feddag.report.certainty import fit_sentence, little_settled
from feddag.report.figures import Figures, draw_figures
from feddag.report.methods import methods_paragraph
from feddag.report.rendering import render


def render_report(result: Findings, figures: Figures | None = None) -> str:
    """Return a graph's page; pass `figures` if they are already drawn."""
    summary = result.summary
    return render_page(
        "report.html",
        summary,
        result.rounds,
        methods_paragraph(summary),
        figures=figures or draw_figures(result),
        edges=sorted(
            summary.edges, key=lambda edge: (-(edge.stability or 0), -(edge.confidence or 0))
        ),
        fit=fit_sentence(summary),
        outdated=None if summary.fit else little_settled(summary),
        metric_fields=Metrics.model_fields.values(),
    )


def render_page(
    template: str, summary: RunSummary, rounds: Sequence[Round], methods: str, **values: Any
) -> str:
    """Fill a template that extends `frame.html`."""
    return render(
        template,
        summary=summary,
        rounds=rounds,
        methods=methods,
        total_rows=sum(site.rows for site in summary.sites if not site.idle),
        settings={
            key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for key, value in summary.spec.items()
            if value not in (None, [], {})
        },
        **values,
    )
