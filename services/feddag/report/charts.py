"""Line charts and the histogram."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feddag.report import drawing as ink
from feddag.report.drawing import Box, Drawing, Line, Shape, Text, polyline
from feddag.report.rendering import number

WIDTH, HEIGHT = 400.0, 240.0
LEFT, RIGHT, TOP, BOTTOM = 72.0, WIDTH - 20, 14.0, HEIGHT - 42


@dataclass(frozen=True)
class _Axis:
    """Maps values to the page. A logarithmic axis works on, and is given, their logarithms."""

    low: float
    high: float
    start: float
    end: float
    whole: bool = False
    logarithmic: bool = False
    low_is_zero: bool = False

    def at(self, value: float) -> float:
        return self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start)

    def ticks(self) -> list[tuple[float, str]]:
        """Return the places and labels of up to six round values."""
        rough = (self.high - self.low) / 5
        decade = 10.0 ** math.floor(math.log10(rough))
        step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= rough)
        if self.whole or self.logarithmic:
            step = max(step, 1)
        steps = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        ticks = {self.at(index * step): self._label(index * step) for index in steps}
        return list((ticks | ({self.start: "0"} if self.low_is_zero else {})).items())

    def _label(self, value: float) -> str:
        if self.logarithmic:
            return number(10.0**value, pad=False)
        text = f"{value:,.9g}" if abs(value) < 1e7 else f"{value:.5g}"
        return text.replace("-", "\N{MINUS SIGN}")


def _range(values: np.ndarray, logarithmic: bool = False) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    if logarithmic:
        return math.floor(low), max(math.ceil(high), math.floor(low) + 1)
    pad = (high - low) / 20 if high - low > 1e-6 * abs(high) else max(abs(high) / 20, 1)
    return low - pad, high + pad


def _frame(x: _Axis, y: _Axis, x_label: str, y_label: str) -> list[Shape]:
    shapes: list[Shape] = []
    for place, label in y.ticks():
        shapes.append(Line(polyline([(LEFT, place), (RIGHT, place)]), ink.RULE, 0.6))
        shapes.append(Text(LEFT - 6, place, label, 11, "end", ink.MUTED))
    for place, label in x.ticks():
        shapes.append(Line(polyline([(place, BOTTOM), (place, BOTTOM + 4)]), ink.MUTED))
        shapes.append(Text(place, BOTTOM + 13, label, 11, "middle", ink.MUTED))
    return [
        *shapes,
        Line(polyline([(LEFT, TOP), (LEFT, BOTTOM), (RIGHT, BOTTOM)]), ink.MUTED),
        Text((LEFT + RIGHT) / 2, HEIGHT - 11, x_label, 12, "middle"),
        Text(9, (TOP + BOTTOM) / 2, y_label, 12, "middle", upright=True),
    ]


def line_chart(label: str, points: Sequence[tuple[int, float]], logarithmic: bool) -> Drawing:
    """Plot a figure by round. On a logarithmic axis, a zero is a hollow mark at the foot."""
    rounds, values = np.array(points, dtype=float).T
    logarithmic = logarithmic and bool((values > 0).any())
    zero = logarithmic & (values <= 0)
    if logarithmic:
        values[~zero] = np.log10(values[~zero])
        values[zero] = math.floor(values[~zero].min() - max(1, np.ptp(values[~zero]) / 6))
    whole = all(isinstance(value, int) for _, value in points)
    x = _Axis(*_range(rounds), LEFT, RIGHT, whole=True)
    y = _Axis(*_range(values, logarithmic), BOTTOM, TOP, whole, logarithmic, bool(zero.any()))
    spots = [(x.at(across), y.at(up)) for across, up in zip(rounds, values, strict=True)]
    shapes = _frame(x, y, "Round", label)
    shapes.append(Line(polyline(spots), ink.BLUE, 1.6))
    for (across, up), hollow in zip(spots, zero, strict=True):
        if hollow or len(spots) <= 40:
            fill = ink.PAPER if hollow else ink.BLUE
            shapes.append(Box(across - 2.5, up - 2.5, 5, 5, fill, ink.BLUE, radius=2.5))
    return Drawing(f"{label} by round", WIDTH, HEIGHT, shapes)


def histogram(weights: np.ndarray, threshold: float | None) -> Drawing:
    """Count the sizes of the non-zero weights, and mark the threshold if there was one."""
    title = "Sizes of the weights"
    sizes = np.abs(weights[(weights != 0) & np.isfinite(weights)])
    if not len(sizes):
        return Drawing(
            title, WIDTH, HEIGHT, [Text(WIDTH / 2, HEIGHT / 2, "No edges", 12, "middle")]
        )
    # Coefficients in the data's units can differ by orders of magnitude.
    logarithmic = not threshold and sizes.max() > 100 * sizes.min()
    sizes = np.log10(sizes) if logarithmic else sizes
    extent = (0.0, 1.05 * float(max(sizes.max(), threshold or 0)))
    if logarithmic:
        extent = _range(sizes, logarithmic)
    counts, bounds = np.histogram(sizes, bins=20, range=extent)
    x = _Axis(*extent, LEFT, RIGHT, logarithmic=logarithmic)
    y = _Axis(0, 1.08 * counts.max(), BOTTOM, TOP, whole=True)
    shapes = _frame(x, y, "|weight| before thresholding" if threshold else "|weight|", "Count")
    for amount, low, high in zip(counts, map(x.at, bounds), map(x.at, bounds[1:]), strict=False):
        if amount:
            height = max(BOTTOM - y.at(amount), 1)
            shapes.append(Box(low + 0.5, BOTTOM - height, high - low - 1, height, ink.BLUE))
    if threshold:
        place = x.at(threshold)
        shapes.append(Line(polyline([(place, TOP), (place, BOTTOM)]), ink.RED, 1.4, "4 3"))
        shapes.append(Text(place, TOP - 7, f"threshold {threshold:.3g}", 11, "middle", ink.RED))
    return Drawing(title, WIDTH, HEIGHT, shapes)
