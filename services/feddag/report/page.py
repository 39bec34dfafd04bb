"""`report.html`: one file, with no script and nothing to fetch."""

import json

from feddag.findings import Findings
from feddag.graph.metrics import Metrics
from feddag.report.figures import Figures, draw_figures
from feddag.report.methods import methods_paragraph
from feddag.report.rendering import render


def render_report(result: Findings, figures: Figures | None = None) -> str:
    """Return the page; pass `figures` if they are already drawn."""
    summary = result.summary
    return render(
        "report.html",
        summary=summary,
        rounds=result.rounds,
        figures=figures or draw_figures(result),
        methods=methods_paragraph(summary),
        total_rows=sum(site.rows for site in summary.sites),
        edges=sorted(summary.edges, key=lambda edge: -(edge.stability or 0)),
        metric_fields=Metrics.model_fields.values(),
        settings={
            key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for key, value in summary.spec.items()
            if value not in (None, [], {})
        },
    )
