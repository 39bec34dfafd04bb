"""Drawings of the estimated graph, the true graph and their comparison."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from feddag.findings import Edge, Findings
from feddag.graph.dag import cut_cycles, topological_order
from feddag.graph.lookup import named_edges
from feddag.graph.truth import truth_from_edges
from feddag.names import count
from feddag.report import drawing as ink
from feddag.report.drawing import Box, Drawing, Line, Point, Shape, Text, polyline, text_width
from feddag.report.exploring import outcomes_first, selection
from feddag.report.layout import HEADING, MARGIN, Place, Placement, lay_out, node_size
from feddag.report.rendering import number

ARROW_LENGTH, ARROW_HALF_WIDTH = 8.0, 3.4
RADIUS = 3.2
NARROWEST = 360.0
OVERVIEWS, WIDEST_OVERVIEW = (30, 24, 18, 12), 1100.0  # edges; names then print at about 6 points
SLATE, NODE_FILL, BAND_FILL = "#3e4c59", "#e8f0f8", "#f5f7fa"


@dataclass(frozen=True)
class Stroke:
    """A kind of edge, and what the legend calls it."""

    label: str
    colour: str
    dashes: str = ""
    arrow: bool = True
    width: float = 1.3
    circles: int = 0
    """How many ends have the circle that stands for a doubt: the first, or both."""
    both_ways: bool = False

    @property
    def sign(self) -> str:
        return "↔" if self.both_ways else ("→" if self.arrow else "—", "o→", "o—o")[self.circles]


DIRECTED = Stroke("Directed", SLATE)
OPEN = Stroke("Direction not settled", SLATE, "5 3", arrow=False)
CAUSES = Stroke("Causes", SLATE)
CONFOUNDABLE = Stroke("Causes, or a hidden cause explains it", SLATE, circles=1)
UNSETTLED = Stroke("Open", SLATE, "5 3", arrow=False, circles=2)
HIDDEN = Stroke("Only a hidden cause", ink.PURPLE, "1.5 3", both_ways=True)
BY_RELATION = {"causes": CAUSES, "causes-or-confounded": CONFOUNDABLE, "open": UNSETTLED}
NEGATIVE = Stroke("Negative coefficient", ink.BLUE)  # all that a result without shapes can tell
RISING = Stroke("Rising", ink.RED)
FALLING = Stroke("Falling", ink.BLUE)
UNSIGNED = Stroke("Curved, or by level", SLATE)
BY_SHAPE = {"rising": RISING, "falling": FALLING, "curved": UNSIGNED, "levels": UNSIGNED}
FOUND = Stroke("Found", ink.GREEN)
FOUND_OPEN = Stroke("Found, direction not settled", ink.GREEN, "5 3", arrow=False)
REVERSED = Stroke("Reversed", ink.PURPLE, width=2.2)
FALSE = Stroke("False", ink.RED, width=2.2)
MISSED = Stroke("Missed", ink.ORANGE, "2 3", width=2.2)
_LEGEND_ORDER = (
    *(CAUSES, CONFOUNDABLE, UNSETTLED, HIDDEN),
    *(DIRECTED, RISING, FALLING, UNSIGNED, OPEN, NEGATIVE),
    *(FOUND, FOUND_OPEN, REVERSED, FALSE, MISSED),
)


@dataclass(frozen=True)
class _Link:
    cause: str
    effect: str
    stroke: Stroke
    note: str = ""
    tint: Stroke | None = None
    """A second entry of the legend, which gave the stroke its colour."""


def graph_svg(result: Findings) -> str:
    """Return the estimated graph as an SVG element."""
    return estimated_graph(result).svg()


def estimated_graph(result: Findings) -> Drawing:
    names, unexamined = result.variables, result.unexamined
    layout = _lay_out(result, result.weights != 0)
    return _draw("Estimated graph", layout, names, _found(result), unexamined)


def strongest_edges(result: Findings) -> Drawing:
    """Draw as many of a large graph's strongest edges as can be read across a sheet of paper."""
    summary = result.summary
    for most in OVERVIEWS:
        edges = outcomes_first(summary)[:most]
        names = list(dict.fromkeys(name for edge in edges for name in edge[:2]))
        dag = truth_from_edges([edge[:2] for edge in edges], names)
        if (layout := lay_out(dag, names, summary.tiers)).width <= WIDEST_OVERVIEW:
            break
    title = f"{len(edges)} of {count(len(summary.edges), 'edge')}: {selection(summary)}"
    return _draw(title, layout, names, list(map(_estimated, edges)))


def _lay_out(result: Findings, dag: np.ndarray, others: np.ndarray | bool = False) -> Placement:
    """Make room for the pairs with a hidden cause and for `others`, in the order of `dag`."""
    linked = dag | others | truth_from_edges([p[:2] for p in result.confounded], result.variables)
    rank = np.argsort(topological_order(cut_cycles(dag | others, keep=dag)))
    ordered = (linked | linked.T) & (rank[:, None] < rank)
    return lay_out(ordered, result.variables, result.summary.tiers, result.unexamined)


def _found(result: Findings) -> list[_Link]:
    shared = (
        _Link(pair.a, pair.b, HIDDEN, f"probability {pair.hidden_cause:.2f}")
        for pair in result.confounded
    )
    return [*map(_estimated, result.edges), *shared]


def compared_graphs(result: Findings, truth: np.ndarray) -> tuple[Drawing, Drawing, Drawing]:
    """Return the estimate, the truth and their overlay, with each variable in the same place."""
    names, unexamined = result.variables, result.unexamined
    layout = _lay_out(result, truth, result.weights != 0)

    true = [_Link(*pair, DIRECTED) for pair in named_edges(truth, names)]
    return (
        _draw("Estimated graph", layout, names, _found(result), unexamined),
        _draw("True graph", layout, names, true),
        _draw("Comparison", layout, names, _overlay(result), unexamined),
    )


def wrong_edges(result: Findings) -> list[tuple[str, str, str]]:
    """What is wrong, and the ends, of each edge that the SHD counts."""
    true = set(result.summary.true_edges or ())
    return sorted(
        (
            "open, stored reversed" if link.stroke == FOUND_OPEN else link.note,
            link.cause,
            link.effect,
        )
        for link in _overlay(result)
        if link.stroke == MISSED or (link.cause, link.effect) not in true
    )


def _overlay(result: Findings) -> list[_Link]:
    true_edges = result.summary.true_edges or ()
    true, found = set(true_edges), {frozenset(edge[:2]) for edge in result.edges}
    missed = (_Link(*pair, MISSED, "missed") for pair in true_edges if set(pair) not in found)
    return [*(_judged(edge, true) for edge in result.edges), *missed]


def _estimated(edge: Edge) -> _Link:
    tint = BY_SHAPE[edge.shape] if edge.shape else NEGATIVE if edge.is_signed else None
    stroke = (tint or DIRECTED) if edge.oriented else replace(OPEN, colour=(tint or OPEN).colour)
    if edge.relation and tint:
        stroke = replace(BY_RELATION[edge.relation], colour=tint.colour)
    notes = [f"weight {number(edge.weight)}", edge.describe()]
    if edge.stability is not None:
        stroke = replace(stroke, width=0.4 + 1.8 * edge.stability)
        notes.append(f"stability {edge.stability:.2f}")
    if edge.strength is not None:
        stroke = replace(stroke, width=0.7 + 2.6 * edge.strength)
    return _Link(edge.cause, edge.effect, stroke, ", ".join(filter(None, notes)), tint)


def _judged(edge: Edge, true: set[tuple[str, str]]) -> _Link:
    right, backwards = (edge.cause, edge.effect) in true, (edge.effect, edge.cause) in true
    if not (right or backwards):
        stroke = replace(FALSE, arrow=edge.oriented)
    else:
        stroke = FOUND_OPEN if not edge.oriented else FOUND if right else REVERSED
    return _Link(edge.cause, edge.effect, stroke, stroke.label.lower())


def _draw(
    title: str,
    layout: Placement,
    names: Sequence[str],
    links: Sequence[_Link],
    unexamined: Sequence[str] = (),
) -> Drawing:
    shapes: list[Shape] = []
    for band, left, right in layout.bands:
        if band.stage.is_shaded:
            shapes.append(Box(left, 4, right - left, layout.height - 8, BAND_FILL, radius=6))
        if label := band.stage.label:
            shapes.append(
                Text((left + right) / 2, HEADING - 6, label, 12, "middle", ink.MUTED, True)
            )
    position = {name: node for node, name in enumerate(names)}
    for link in links:
        tooltip = f"{link.cause} {link.stroke.sign} {link.effect}"
        route = layout.routes[position[link.cause], position[link.effect]]
        shapes.append(_curve(route, link.stroke, f"{tooltip}: {link.note}".removesuffix(": ")))
    for node, place in layout.places.items():
        shapes += _node(names[node], place, NODE_FILL)

    apart = [name for node, name in enumerate(names) if node not in layout.places]
    width = max(layout.width, NARROWEST, min(40 * len(apart), 900))
    y = layout.height
    unlinked = [name for name in apart if name not in unexamined]
    for label, group, fill in (
        ("No edges", unlinked, NODE_FILL),
        ("Not examined", unexamined, ink.PAPER),
    ):
        if not group:
            continue
        shapes.append(Text(MARGIN, y + 6, label, 11, colour=ink.MUTED))
        sizes = [node_size(name) for name in group]
        spots, y = _flow([(across + 8, up + 6) for across, up in sizes], width, y + 18)
        for name, size, (left, top) in zip(group, sizes, spots, strict=True):
            shapes += _node(name, Place(left + size[0] / 2, top + size[1] / 2, *size), fill)

    labels = {link.stroke.label for link in links}
    labels |= {link.tint.label for link in links if link.tint}
    legend = [stroke for stroke in _LEGEND_ORDER if stroke.label in labels]
    spots, y = _flow([(text_width(stroke.label, 11) + 50, 20) for stroke in legend], width, y)
    for stroke, (left, top) in zip(legend, spots, strict=True):
        shapes.append(_curve([(left, top + 10), (left + 28, top + 10)], stroke))
        shapes.append(Text(left + 34, top + 10, stroke.label, 11, colour=ink.MUTED))
    return Drawing(title, width, y + 6, shapes)


def _flow(sizes: Sequence[Point], limit: float, top: float) -> tuple[list[Point], float]:
    """Set items in rows, like words. Return each one's left and top, and the last row's foot."""
    spots = []
    x, foot = MARGIN, top
    for width, height in sizes:
        if x + width > limit and x > MARGIN:
            x, top = MARGIN, foot
        spots.append((x, top))
        x, foot = x + width, max(foot, top + height)
    return spots, foot


def _node(name: str, place: Place, fill: str) -> list[Shape]:
    left, top = place.x - place.width / 2, place.y - place.height / 2
    return [
        Box(left, top, place.width, place.height, fill, "#7b8794", radius=5, tooltip=name),
        *ink.text_lines(place.x, place.y, ink.wrapped(name), anchor="middle"),
    ]


def _curve(route: Sequence[Point], stroke: Stroke, tooltip: str = "") -> Line:
    """Join the points with level-ended curves; their ends are left for arrowheads and circles."""
    tip, level = route[-1]
    direction = 1 if tip > route[0][0] else -1
    start, first_level = route[0]
    base = tip - direction * (ARROW_LENGTH * stroke.arrow + 2 * RADIUS * (stroke.circles > 1))
    foot = start + direction * (ARROW_LENGTH * stroke.both_ways + 2 * RADIUS * bool(stroke.circles))
    points = [(min(max(x, min(foot, base)), max(foot, base)), y) for x, y in route]
    path = polyline(points[:1])
    for (x0, y0), (x1, y1) in itertools.pairwise(points):
        if abs(y1 - y0) > 0.05:
            path += f"C{(x0 + x1) / 2:.1f} {y0:.1f} {(x0 + x1) / 2:.1f} {y1:.1f} {x1:.1f} {y1:.1f}"
        elif x1 != x0:
            path += f"H{x1:.1f}"
    heads = [(tip, base, level)] * stroke.arrow + [(start, foot, first_level)] * stroke.both_ways
    head = "Z".join(
        polyline([(x, y), (back, y - ARROW_HALF_WIDTH), (back, y + ARROW_HALF_WIDTH)])
        for x, back, y in heads
    )
    centres = ((start + foot) / 2, first_level), ((tip + base) / 2, level)
    rings = tuple((x, y, RADIUS) for x, y in centres[: stroke.circles])
    return Line(path, stroke.colour, stroke.width, stroke.dashes, head, tooltip, rings)
