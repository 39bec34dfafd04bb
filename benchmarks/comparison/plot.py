"""Error against time on the headline cases."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.comparison.methods import METHODS, OURS
from benchmarks.comparison.standings import Standing

PANELS = ("clinical-20-traits", "alarm", "linear-1000", "gp-40", "mlp-40", "non-iid-40")
COLUMNS = 3
MARKERS = "osD^v<>Pp"


def draw(standings: Sequence[Standing], file: Path) -> bool:
    """Write the SVG, and tell whether there was anything to draw."""
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    by_name = {standing.case.name: standing for standing in standings}
    shown = [by_name[name] for name in PANELS if name in by_name]
    if not shown:
        return False
    peers = [name for name, method in METHODS.items() if method.role == "peer"]
    colours = [f"C{index}" for index in range(10) if index != 3]
    styles: dict[str, dict[str, Any]] = {
        OURS: {"marker": "*", "color": "C3", "markersize": 15, "zorder": 3}
    } | {
        name: {"marker": marker, "color": colour, "markersize": 7}
        for name, marker, colour in zip(peers, MARKERS, colours, strict=True)
    }
    rows = -(-len(shown) // COLUMNS)
    figure = Figure((9, 2.6 * rows + 0.7), layout="constrained")
    for number, standing in enumerate(shown, 1):
        axes = figure.add_subplot(rows, COLUMNS, number)
        entrants = {OURS: standing.ours, **standing.others}
        seeds = set.intersection(*(figures.seeds for figures in entrants.values()))
        points = {name: figures.on(seeds) for name, figures in entrants.items() if seeds}
        for name in filter(points.__contains__, styles):
            axes.plot(points[name].mean("cpu"), points[name].error, clip_on=False, **styles[name])
        if "empty" in points:
            axes.axhline(points["empty"].error, color="0.6", linestyle="--", linewidth=1)
        axes.set_xscale("log")
        axes.set_yscale("symlog", linthresh=1, linscale=0.4)
        highest = max((figures.error for figures in points.values()), default=1)
        axes.set(xlim=(0.02, 200), ylim=(0, 2 * highest + 1), xlabel="CPU seconds")
        axes.set_title(standing.case.name, fontsize=10)
        axes.set_ylabel("Class SHD" if standing.case.error == "class_shd" else "SHD")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    drawn = [name for name in styles if any(name in {OURS, *s.others} for s in shown)]
    handles = [Line2D([], [], ls="", label=METHODS[name].label, **styles[name]) for name in drawn]
    handles.append(Line2D([], [], color="0.6", linestyle="--", linewidth=1, label="Empty graph"))
    figure.legend(handles=handles, loc="outside lower center", ncols=5, frameon=False)
    # Text stays text, which keeps the file small; the same figures give the same bytes.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "feddag"}):
        figure.savefig(file, format="svg", metadata={"Date": None})
    return True
