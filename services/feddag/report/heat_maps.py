"""Matrices of edges, with every row and column named whatever their number."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np

from feddag.report import drawing as ink
from feddag.report.drawing import Box, Drawing, Inset, Line, Shape, Text, polyline, text_width
from feddag.report.rendering import number

SIDE = 300.0  # of a small matrix; a larger one grows, so that its names stay readable
FONT_SIZE, LABEL_EMS = 11, 12
GRID = "#b8c0cb"
KEY_WIDTH, KEY_HEIGHT = 290.0, 30.0


@dataclass(frozen=True)
class HeatMap(Drawing):
    """The parts are kept, so that a page can hold the names in view while the cells scroll."""

    effects: Drawing
    causes: Drawing
    cells: Drawing


def heat_map(
    title: str, weights: np.ndarray, names: Sequence[str], unsigned: Container[tuple[str, str]] = ()
) -> HeatMap:
    """Draw a weight matrix with causes down the side; a bool matrix gets a single colour.

    The `unsigned` edges are grey, since their weights are neither positive nor negative effects.
    """
    labels = [ink.wrapped(name, LABEL_EMS) for name in names]
    sizes = [max(SIDE / len(names), ink.LINE_HEIGHT * len(lines)) for lines in labels]
    *starts, side = np.cumsum([0, *sizes]).tolist()
    edge = 26 + max(text_width(line, FONT_SIZE) for lines in labels for line in lines)
    heading = min(side / 2, SIDE / 2)
    across: list[Shape] = [Text(heading, 9, "Effect", FONT_SIZE, "middle", ink.MUTED)]
    down: list[Shape] = [Text(9, heading, "Cause", FONT_SIZE, "middle", ink.MUTED, upright=True)]
    for lines, start, size in zip(labels, starts, sizes, strict=True):
        own = ink.text_lines(edge - 4, start + size / 2, lines, size=FONT_SIZE, anchor="end")
        down += own
        across += [Text(text.y, text.x, text.text, FONT_SIZE, upright=True) for text in own]

    grid = (polyline([(0, at), (side, at)]) + polyline([(at, 0), (at, side)]) for at in starts)
    shapes: list[Shape] = [Line("".join(grid), GRID, 0.5)]
    magnitudes = np.abs(weights[weights != 0].astype(float))
    # One huge coefficient must not turn all the others pale.
    darkest = float(np.quantile(magnitudes, 0.9)) if len(magnitudes) else 1.0
    for cause, effect in np.argwhere(weights).tolist():
        weight, pair = weights[cause, effect].item(), (names[cause], names[effect])
        fill = ink.INK if weights.dtype == bool else _shade(weight / darkest)
        tooltip = " → ".join(pair) + f": {number(weight)}" * (weights.dtype != bool)
        place = starts[effect], starts[cause], sizes[effect], sizes[cause]
        shapes.append(Box(*place, ink.MUTED if pair in unsigned else fill, tooltip=tooltip))
    shapes.append(Box(0.5, 0.5, side - 1, side - 1, "none", ink.MUTED))
    if weights.dtype != bool and len(magnitudes):
        shapes += _colour_key(KEY_WIDTH / 2, side + 12, darkest)

    effects = Drawing(f"{title}: effects", side, edge, across)
    causes = Drawing(f"{title}: causes", edge, side + KEY_HEIGHT, down)
    cells = Drawing(title, side, side + KEY_HEIGHT, shapes)
    parts = [Inset(edge, 0, 1, effects), Inset(0, edge, 1, causes), Inset(edge, edge, 1, cells)]
    return HeatMap(title, edge + side + 8, edge + cells.height, parts, effects, causes, cells)


def _shade(share: float) -> str:
    """Red for positive and blue for negative; even the least weight stands out from none."""
    depth = 0.2 + 0.8 * min(abs(share), 1)
    full = bytes.fromhex((ink.RED if share > 0 else ink.BLUE)[1:])
    return "#" + bytes(round(255 + depth * (channel - 255)) for channel in full).hex()


def _colour_key(middle: float, top: float, darkest: float) -> list[Shape]:
    shares = np.linspace(-1, 1, 12)
    return [
        *(Box(middle - 72 + 12 * at, top, 12, 10, _shade(part)) for at, part in enumerate(shares)),
        Text(middle - 78, top + 5, f"≤ {number(-darkest)}", 11, "end", ink.MUTED),
        Text(middle + 78, top + 5, f"≥ {number(darkest)}", 11, colour=ink.MUTED),
    ]
