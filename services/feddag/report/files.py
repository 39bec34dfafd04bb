"""Writing the report and its figures into a result folder."""

import importlib.metadata
import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from feddag.findings import Findings
from feddag.folders import publish, replace_file
from feddag.report.drawing import Drawing
from feddag.report.figures import draw_figures, figure_names
from feddag.report.page import render_report

if TYPE_CHECKING:
    from feddag.report.plots import Plot

FIGURES = "figures"
KINDS = ("png", "svg")
PLOTS = ("balance", "overlap", "survival", "forest")  # any result with plots has the last
PRINT_ZOOM = 300 / 96  # 300 dots an inch
MOST_PIXELS = 25e6


def write_report(result: Findings, folder: Path) -> list[Path]:
    """Rewrite `report.html`, and write each figure as SVG and PNG under `figures/`."""
    figures = draw_figures(result)
    files = {}
    for name, drawing in figures.by_name().items():
        svg = drawing.svg()
        files[f"{name}.png"], files[f"{name}.svg"] = _png(svg, drawing), svg.encode()
    # Figures of an earlier result go too, lest they pass for this one's.
    publish(folder / FIGURES, files, _figure_files())
    replace_file(folder / "report.html", render_report(result, figures).encode())
    return [folder / "report.html", *(folder / FIGURES / name for name in files)]


def write_plots(plots: Mapping[str, "Plot"], folder: Path) -> list[Path]:
    """Write each of a table's figures as SVG and PNG under `figures/`."""
    files = {f"{name}.{kind}": plot.file(kind) for name, plot in plots.items() for kind in KINDS}
    if files:
        publish(folder / FIGURES, files, _plot_files())
    return [folder / FIGURES / name for name in files]


def discard_figures(folder: Path) -> None:
    """Remove the figures of a result that has been replaced. Other files stay."""
    for names in (_figure_files(), _plot_files()):
        if (folder / FIGURES / names[-1]).is_file():
            publish(folder / FIGURES, {}, names)


def _plot_files() -> list[str]:
    return [f"{name}.{kind}" for name in PLOTS for kind in KINDS]


def _figure_files() -> list[str]:
    return [f"{name}{suffix}" for name in figure_names() for suffix in (".png", ".svg")]


def _png(svg: str, drawing: Drawing) -> bytes:
    import resvg_py

    zoom = min(PRINT_ZOOM, math.sqrt(MOST_PIXELS / (drawing.width * drawing.height)))
    # A container may have no font at all, and matplotlib ships one.
    fonts = importlib.metadata.distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts")
    return resvg_py.svg_to_bytes(svg_string=svg, zoom=zoom, font_dirs=[str(fonts / "ttf")])
