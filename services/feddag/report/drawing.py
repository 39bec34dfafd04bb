"""The few shapes that every figure is made of.

A drawing becomes SVG with no style sheet or script, so any number of them can share a page.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from feddag.report.rendering import letters, render, words

Point = tuple[float, float]

INK, MUTED, RULE, PAPER = "#1f2933", "#5f6b7a", "#d9dee5", "#ffffff"
# Okabe and Ito's palette, which readers with any colour vision can tell apart.
BLUE, GREEN, ORANGE, RED, PURPLE = "#0072b2", "#009e73", "#e69f00", "#d55e00", "#cc79a7"
LINE_EMS, LINE_HEIGHT = 10.0, 14.0  # of a wrapped name
CHART_WIDTH, CHART_HEIGHT = 400.0, 240.0


@dataclass(frozen=True)
class Text:
    kind: ClassVar = "text"
    x: float
    y: float
    """The middle of the line."""
    text: str
    size: float = 12
    anchor: str = "start"
    colour: str = INK
    bold: bool = False
    upright: bool = False


@dataclass(frozen=True)
class Box:
    kind: ClassVar = "box"
    x: float
    y: float
    width: float
    height: float
    fill: str
    outline: str = ""
    radius: float = 0
    tooltip: str = ""


@dataclass(frozen=True)
class Line:
    kind: ClassVar = "line"
    path: str
    colour: str = INK
    width: float = 1
    dashes: str = ""
    head: str = ""
    """The outline of a filled arrowhead."""
    tooltip: str = ""
    rings: tuple[tuple[float, float, float], ...] = ()
    """The centre and the radius of each hollow circle."""


@dataclass(frozen=True)
class Inset:
    kind: ClassVar = "inset"
    x: float
    y: float
    scale: float
    drawing: "Drawing"


@dataclass(frozen=True)
class Plotted:
    kind: ClassVar = "plotted"
    svg: str
    """From matplotlib, which escapes its texts."""


Shape = Text | Box | Line | Inset | Plotted


@dataclass(frozen=True)
class Drawing:
    title: str
    width: float
    height: float
    shapes: Sequence[Shape]

    def svg(self) -> str:
        return render("drawing.svg", drawing=self)


def polyline(points: Iterable[Point]) -> str:
    return "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in points)


def text_width(text: str, size: float = 12) -> float:
    """Estimate, a little generously, the width of `text` in a sans-serif face."""

    def ems(character: str) -> float:
        if character in "MWmw@%" or unicodedata.east_asian_width(character) in "WF":
            return 1.0
        return 0.33 if character in "fijlrtI .,:;'|()-" else 0.72 if character.isupper() else 0.6

    return size * sum(map(ems, text))


def wrapped(name: str, ems: float = LINE_EMS) -> list[str]:
    """Divide a name into lines that join to the whole of it.

    A line ends after a space or a sign. Only a word that would fill two lines is broken.
    """
    lines = [""]
    for word in words(name):
        for piece in letters(word) if text_width(word, 1) > 2 * ems else [word]:
            if lines[-1] and text_width((lines[-1] + piece).rstrip(), 1) > ems:
                lines.append("")
            lines[-1] += piece
    return lines


def text_lines(x: float, y: float, lines: Sequence[str], **style: Any) -> list[Text]:
    """Set lines one under the other, with their middle at `y`."""
    top = y - LINE_HEIGHT * (len(lines) - 1) / 2
    return [Text(x, top + LINE_HEIGHT * row, line, **style) for row, line in enumerate(lines)]
