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

PRINT_DPI = 300
FONT_SIZE = 9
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
    """A user's name or level, on one short line."""
    return ink.shortened(xml_safe(" ".join(text.split())))


def inches(*texts: str) -> float:
    """The room for the longest of these. Measuring them would double the time to draw."""
    return max(ink.text_width(text, FONT_SIZE) for text in texts) / 72


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    draw: Callable[[Figure], None]

    def file(self, suffix: str) -> bytes:
        content = io.BytesIO()
        # A name in a script that the font lacks is no fault.
        with _settings, style.context(["default", STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            self.draw(figure := Figure())
            undated = {"Date": None, "Creator": None, "Format": None, "Type": None}
            metadata = undated if suffix == "svg" else None
            figure.savefig(content, format=suffix, dpi=PRINT_DPI, metadata=metadata)
        return content.getvalue()

    def svg(self) -> str:
        """For a page, whose other figures a style sheet in this one would reach."""
        text = self.file("svg").decode()
        return re.sub(r"<style.*?</style>", "", text[text.index("<svg") :], count=1)
