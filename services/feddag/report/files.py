"""Writing the report and its figures into a result folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from feddag.findings import Findings
from feddag.folders import publish, replace_file
from feddag.names import listing
from feddag.report.figures import draw_figures, figure_names
from feddag.report.page import render_report

if TYPE_CHECKING:
    from feddag.report.plots import Plot

FIGURES = "figures"
KINDS = ("png", "svg")
PLOTS = ("balance", "overlap", "survival", "forest")  # any result with plots has the last


class Written(NamedTuple):
    paths: list[Path]
    notices: list[str]


def write_report(result: Findings, folder: Path) -> Written:
    """Rewrite `report.html`, and write each figure as SVG and PNG under `figures/`."""
    figures = draw_figures(result)
    drawn = {name: drawing.svg() for name, drawing in figures.by_name(result).items()}
    paths, notices = _write_figures(drawn, folder, figure_names())
    replace_file(folder / "report.html", render_report(result, figures).encode())
    return Written([folder / "report.html", *paths], notices)


def write_plots(plots: Mapping[str, "Plot"], folder: Path) -> Written:
    """Write each of a table's figures as SVG and PNG under `figures/`."""
    drawn = {name: plot.file() for name, plot in plots.items()}
    return _write_figures(drawn, folder, PLOTS) if drawn else Written([], [])


def _write_figures(drawn: Mapping[str, str], folder: Path, names: Sequence[str]) -> Written:
    from feddag.report.pictures import fonts_for, png, texts_in

    texts = sorted(set().union(*map(texts_in, drawn.values())))
    fonts, files = fonts_for(texts), {}
    for name, svg in drawn.items():
        files[f"{name}.png"], files[f"{name}.svg"] = png(svg, fonts), svg.encode()
    # Figures of an earlier result go too, lest they pass for this one's.
    publish(folder / FIGURES, files, _files(names))
    undrawn = [text for text in texts if not fonts.can_draw(text)]
    notice = (
        f"No font on this machine can draw {listing(undrawn)}, so the PNG files may have empty "
        "boxes there. Install one, such as Noto, and run this again, or use the SVG files."
    )
    return Written([folder / FIGURES / name for name in files], [notice] * bool(undrawn))


def discard_figures(folder: Path) -> None:
    """Remove the figures of a result that has been replaced. Other files stay."""
    for names in (_files(figure_names()), _files(PLOTS)):
        if (folder / FIGURES / names[-1]).is_file():
            publish(folder / FIGURES, {}, names)


def _files(names: Sequence[str]) -> list[str]:
    return [f"{name}.{kind}" for name in names for kind in KINDS]
