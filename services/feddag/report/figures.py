"""All figures of a result, each drawn once for the page and for the files."""

import math
from dataclasses import dataclass

from feddag.findings import Findings
from feddag.graph.metrics import Metrics
from feddag.graph.truth import truth_from_edges
from feddag.report import drawing as ink
from feddag.report.drawing import (
    CHART_HEIGHT,
    CHART_WIDTH,
    Drawing,
    Inset,
    Line,
    Shape,
    Text,
    polyline,
)
from feddag.report.exploring import is_large
from feddag.report.graphs import compared_graphs, estimated_graph, strongest_edges
from feddag.report.heat_maps import heat_map
from feddag.report.rendering import number
from feddag.spec.keys import NEURAL

# A round's field, its label, and whether its axis is logarithmic. A round's `edges` are
# candidates, and a chart that ended on them would contradict the result's number.
_BY_ROUND = (
    ("h", "Acyclicity h", True),
    ("rho", "Penalty rho", True),
    ("loss", "Loss", False),
    ("score", "Score", False),
)
_SHEET = (
    ("estimated_heat_map", "true_heat_map"),
    ("estimated_graph", "true_graph"),
    ("comparison",),
    ("metrics", "weights"),
)
_SHEET_WIDTH, _GUTTER, _TALLEST_PANEL = 1200.0, 20.0, 900.0


@dataclass(frozen=True)
class Figures:
    graph: Drawing
    """The one that the page shows: of a large graph, its strongest edges."""
    by_round: dict[str, Drawing]
    panels: dict[str, Drawing]
    """Seven, where the true graph is known; else none."""

    def by_name(self, result: Findings) -> dict[str, Drawing]:
        """Name each figure as its file is named. `graph` is always the whole of it."""
        named = {"graph": self.graph}
        if is_large(result.summary):
            named = {"graph": estimated_graph(result), "strongest_edges": self.graph}
        named |= {f"rounds_{field}": chart for field, chart in self.by_round.items()}
        return named | self.panels | ({"panels": _sheet(self.panels)} if self.panels else {})


def draw_figures(result: Findings) -> Figures:
    by_round = {}
    for field, label, logarithmic in _BY_ROUND:
        series = [(row.round, getattr(row, field)) for row in result.rounds]
        points = [(x, y) for x, y in series if y is not None and math.isfinite(y)]
        # One dot is no course, and nor is a score that never moved.
        if len({point if logarithmic else point[1] for point in points}) > 1:
            from feddag.report.charts import line_chart

            by_round[field] = line_chart(label, points, logarithmic)
    graph = strongest_edges(result) if is_large(result.summary) else estimated_graph(result)
    return Figures(graph, by_round, _panels(result))


def figure_names() -> list[str]:
    """Return every name that `Figures.by_name` can give, or gave in release 0.2.0."""
    by_round = [f"rounds_{field}" for field, _, _ in _BY_ROUND]
    panels = [name for row in _SHEET for name in row]
    return [*by_round, "rounds_edges", *panels, "panels", "strongest_edges", "graph"]


def _panels(result: Findings) -> dict[str, Drawing]:
    if result.summary.true_edges is None or result.metrics is None:
        return {}
    truth = truth_from_edges(result.summary.true_edges, result.variables)
    estimated, true, comparison = compared_graphs(result, truth)
    unsigned = {edge[:2] for edge in result.edges if edge.shape and not edge.is_signed}
    return {
        "estimated_heat_map": heat_map(
            "Estimated weights", result.weights, result.variables, unsigned
        ),
        "true_heat_map": heat_map("True edges", truth, result.variables),
        "estimated_graph": estimated,
        "true_graph": true,
        "comparison": comparison,
        "metrics": _metrics(result.metrics),
        "weights": _weight_sizes(result),
    }


def _weight_sizes(result: Findings) -> Drawing:
    from feddag.report.charts import histogram

    spec = result.summary.spec
    # The default linear preset thresholds on a scale of its own, not that of the stored weights.
    comparable = spec.get("strategy") in NEURAL or spec.get("preset") == "paper"
    if result.raw_weights is None or not comparable:
        return histogram(result.weights, None)
    return histogram(result.raw_weights, spec.get("graph-thres"))


def _metrics(metrics: Metrics) -> Drawing:
    rows = math.ceil(len(Metrics.model_fields) / 2)
    shapes: list[Shape] = []
    for index, (name, field) in enumerate(Metrics.model_fields.items()):
        left, y = (
            14 + index // rows * CHART_WIDTH / 2,
            24 + index % rows * (CHART_HEIGHT - 30) / rows,
        )
        right = left + CHART_WIDTH / 2 - 28
        value = getattr(metrics, name)
        text = f"{value:.3f}" if isinstance(value, float) else number(value)
        shapes.append(Text(left, y, str(field.title), 13, colour=ink.MUTED))
        shapes.append(Text(right, y, text, 13, "end", bold=True))
        shapes.append(Line(polyline([(left, y + 14), (right, y + 14)]), ink.RULE))
    return Drawing("Metrics", CHART_WIDTH, CHART_HEIGHT, shapes)


def _sheet(panels: dict[str, Drawing]) -> Drawing:
    """Set the seven panels on one sheet, lettered."""
    shapes: list[Shape] = []
    letters = iter("ABCDEFG")
    y = _GUTTER
    for row in _SHEET:
        width = (_SHEET_WIDTH - _GUTTER) / len(row) - _GUTTER
        height = 0.0
        for column, panel in enumerate(panels[name] for name in row):
            left = _GUTTER + column * (width + _GUTTER)
            scale = min(width / panel.width, _TALLEST_PANEL / panel.height, 1.25)
            shapes.append(Text(left, y + 8, f"{next(letters)}. {panel.title}", 16, bold=True))
            shapes.append(Inset(left + (width - scale * panel.width) / 2, y + 26, scale, panel))
            height = max(height, scale * panel.height)
        y += 26 + height + _GUTTER
    return Drawing("The estimate against the true graph", _SHEET_WIDTH, y, shapes)
