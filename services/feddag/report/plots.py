"""Figures that matplotlib draws: as SVG within a page, and as files for a paper."""

import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock

from matplotlib import style
from matplotlib.figure import Figure

from feddag.graph.export import xml_safe
from feddag.report import drawing as ink

FONT_SIZE, PIXELS_PER_INCH = 9, 96
LABEL_EMS, LINE = 24, 0.15  # a label's width, and the inches of each further line
STYLE = {
    "text.parse_math": False,  # a name with two dollar signs is no formula
    "svg.fonttype": "none",
    "svg.hashsalt": "feddag",  # the same result gives the same bytes
    "font.size": FONT_SIZE,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": ink.MUTED,
    "legend.frameon": False,
}
_settings = Lock()  # matplotlib's are global


def label(text: str) -> str:
    """A user's name or level, whole, on as many lines as it needs."""
    lines = ink.wrapped(xml_safe(" ".join(text.split())), LABEL_EMS)
    return "\n".join(line.rstrip() for line in lines)


def further_lines(*texts: str) -> float:
    """The inches by which the tallest of these exceeds one line."""
    return LINE * max(text.count("\n") for text in texts)


def inches(*texts: str) -> float:
    """The room for the longest of these. Measuring them would double the time to draw."""
    return max(ink.text_width(line, FONT_SIZE) for text in texts for line in text.split("\n")) / 72


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    draw: Callable[[Figure], None]

    def file(self) -> str:
        content = io.StringIO()
        # The SVG holds text, so whether matplotlib's font has a name's script does not matter.
        with _settings, style.context(["default", STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            self.draw(figure := Figure())
            undated = {"Date": None, "Creator": None, "Format": None, "Type": None}
            figure.savefig(content, format="svg", metadata=undated)
        return content.getvalue()

    def inline(self) -> tuple[str, float]:
        """For a page, whose other figures a style sheet in this one would reach; and its pixels."""
        text = self.file()
        text = re.sub(r"<style.*?</style>", "", text[text.index("<svg") :], count=1)
        points = text.partition(' width="')[2].partition("pt")[0]
        return text, float(points) * PIXELS_PER_INCH / 72
