"""Line charts and the histogram. Only a report that has one waits for matplotlib's import."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from feddag.report import drawing as ink
from feddag.report.drawing import CHART_HEIGHT, CHART_WIDTH, Drawing, Plotted
from feddag.report.plots import PIXELS_PER_INCH, Plot

MOST_MARKED = 40  # rounds


def _chart(title: str, draw: Callable[[Figure], None]) -> Drawing:
    svg, _ = Plot(title, "", draw).inline()
    return Drawing(title, CHART_WIDTH, CHART_HEIGHT, [Plotted(svg)])


def _axes(figure: Figure, x_label: str, y_label: str) -> Axes:
    figure.set_size_inches(CHART_WIDTH / PIXELS_PER_INCH, CHART_HEIGHT / PIXELS_PER_INCH)
    figure.set_layout_engine("tight")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.ticklabel_format(useOffset=False)
    return axes


def _whole() -> MaxNLocator:
    return MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)


def _powers(logarithms: np.ndarray) -> dict[float, str]:
    """The ticks of an axis of logarithms. matplotlib's own log scale has no place for a zero."""
    ticks = _whole().tick_values(math.floor(logarithms.min()), math.floor(logarithms.max()) + 1)
    return {tick: f"1e{tick:.0f}" if abs(tick) > 4 else f"{10.0**tick:g}" for tick in ticks}


def line_chart(label: str, points: Sequence[tuple[int, float]], logarithmic: bool) -> Drawing:
    """Plot a figure by round. A logarithmic axis gets a foot of its own for a zero."""

    def draw(figure: Figure) -> None:
        axes, (rounds, values) = _axes(figure, "Round", label), np.array(points, float).T
        ticks = {}
        if logarithmic and (positive := values > 0).any():
            values[positive] = np.log10(values[positive])
            ticks = _powers(values[positive])
            if not positive.all():
                lowest, second, *_ = ticks
                values[~positive] = foot = 2 * lowest - second
                ticks[foot] = "0"
        axes.plot(rounds, values, ".-" if len(points) <= MOST_MARKED else "-", color=ink.BLUE)
        if ticks:
            axes.set_yticks(list(ticks), ticks.values())
        axes.grid(axis="y", color=ink.RULE)
        axes.xaxis.set_major_locator(_whole())

    return _chart(f"{label} by round", draw)


def histogram(weights: np.ndarray, threshold: float | None) -> Drawing:
    """Count the sizes of the non-zero weights, and mark the threshold if there was one."""
    sizes = np.abs(weights[(weights != 0) & np.isfinite(weights)])

    def draw(figure: Figure) -> None:
        axes = _axes(figure, "|weight|" + " before thresholding" * bool(threshold), "Count")
        # Coefficients in the data's units can differ by orders of magnitude.
        if not threshold and len(sizes) and sizes.max() > 100 * sizes.min():
            counts, bounds = np.histogram(np.log10(sizes), 20)
            axes.set_xticks(list(ticks := _powers(bounds)), ticks.values())
        else:
            counts, bounds = np.histogram(sizes, 20, (0, sizes.max(initial=threshold or 0) or 1))
        axes.stairs(counts, bounds, fill=True, color=ink.BLUE)
        axes.set_ylim(0, 1.05 * max(counts.max(), 1))
        axes.yaxis.set_major_locator(_whole())
        if threshold:
            axes.axvline(threshold, color=ink.RED, linestyle="--")
            where = threshold, axes.get_ylim()[1]
            axes.text(*where, f"threshold {threshold:.3g}", color=ink.RED, ha="center", va="bottom")

    return _chart("Sizes of the weights", draw)
