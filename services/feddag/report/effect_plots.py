"""The forest plot, the balance plot, the overlap plot and the survival curves."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator, PercentFormatter

from feddag.analyses.effect.output import ALL, IMBALANCE, Curve, Effect, Estimated, Overlap
from feddag.report import drawing as ink
from feddag.report.plots import Plot, further_lines, inches, label

ROW, AXIS, PLOT_WIDTH = 0.23, 0.55, 3.4  # inches
MOST_ROWS = 40  # of a panel
COLOURS = {"crude": ink.MUTED, "regression": ink.BLUE, "doubly-robust": ink.RED}
ARMS = (ink.BLUE, ink.RED, ink.GREEN, ink.ORANGE, ink.PURPLE, ink.MUTED)


def effect_plots(output: Estimated) -> dict[str, Plot]:
    if not (panels := _panels(output)):
        return {}
    cut = _cut(max(map(len, panels.values())), "The first")
    caption = f"Estimates with 95% intervals. The crude one is adjusted for site alone.{cut}"
    plots = {"forest": Plot("Effects", caption, partial(_forest, output))}
    if output.curves:
        how = (
            "Both are weighted towards the patients who could have had either arm."
            if output.curves_weighted
            else "Not adjusted."
        )
        caption = f"Life tables on coarse intervals, with the numbers at risk. {how}"
        plots["survival"] = Plot("Survival", caption, partial(_survival, output))
    if output.balance:
        cut = _cut(len(output.balance), "The largest")
        caption = f"The exposed less the others, within sites. The band spans ±{IMBALANCE}.{cut}"
        if (noise := max(own.noise for own in output.balance)) > IMBALANCE / 2:
            caption += f" Noise moves a weighted figure by up to about {noise:.2f}."
        plots["balance"] = Plot("Balance", caption, partial(_balance, output))
    if output.overlap:
        caption = "The outermost bins hold the patients who had almost no chance of one arm."
        plots["overlap"] = Plot("Overlap", caption, partial(_overlap, output.overlap))
    return plots


def _cut(rows: int, which: str) -> str:
    return f" {which} {MOST_ROWS} of {rows} rows are drawn." * (rows > MOST_ROWS)


def _axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """At this place, in inches."""
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def _rows(axes: Axes, texts: Sequence[str], x: float, align: str) -> None:
    """Texts beside the rows, which are many times quicker to draw than ticks."""
    for row, text in enumerate(texts):
        axes.text(x, row, text, transform=axes.get_yaxis_transform(), ha=align, va="center")
    axes.set(ylim=(len(texts) - 0.4, -0.6), yticks=[])
    axes.spines.left.set_visible(False)


def _panels(output: Estimated) -> dict[str, list[Effect]]:
    panels: dict[str, list[Effect]] = {}
    for effect in output.effects:
        panels.setdefault(effect.measure, []).append(effect)
    return {name: own for name, own in panels.items() if not all(e.fault for e in own)}


def _forest(output: Estimated, figure: Figure) -> None:
    panels = {name: own[:MOST_ROWS] for name, own in _panels(output).items()}
    several = len({effect.contrast for effect in output.effects}) > 1

    def name(effect: Effect) -> str:
        group = "All" if effect.group == ALL else f"{output.by} = {effect.group}"
        parts = [group] * bool(output.by) + [effect.contrast] * several
        return label(", ".join([*parts, effect.method.replace("-", " ")]))

    def axis_label(measure: str) -> str:
        contrast = "" if several else f", {panels[measure][0].contrast}"
        return label(f"{measure.replace('-', ' ').capitalize()}: {output.exposure}{contrast}")

    shown = [effect for own in panels.values() for effect in own]
    left, right = inches(*map(name, shown)) + 0.25, inches(*(e.interval for e in shown)) + 0.25
    step = ROW + further_lines(*map(name, shown))
    axis = AXIS + further_lines(*map(axis_label, panels))
    top = step * len(shown) + (axis + 0.15) * len(panels)
    figure.set_size_inches(left + PLOT_WIDTH + right, top)
    for measure, own in panels.items():
        top -= step * len(own) + axis + 0.15
        axes, given = (
            _axes(figure, left, top + axis, PLOT_WIDTH, step * len(own)),
            np.array(
                [(row, e.estimate, e.low, e.high) for row, e in enumerate(own) if not e.fault],
                float,
            ).reshape(-1, 4),
        )
        colours = [COLOURS[effect.method] for effect in own if not effect.fault]
        figures = np.log10(given[:, 1:]) if own[0].is_ratio else given[:, 1:]
        axes.axvline(0, color=ink.MUTED, linewidth=0.8, linestyle="--")
        axes.hlines(given[:, 0], figures[:, 1], figures[:, 2], colours)
        axes.scatter(figures[:, 0], given[:, 0], 22, colours, marker="s", zorder=3)
        if own[0].is_ratio:
            _ratio_ticks(axes)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.set_xlabel(axis_label(measure))
        _rows(axes, list(map(name, own)), -0.03, "right")
        _rows(axes, [effect.interval for effect in own], 1.03, "left")


def _ratio_ticks(axes: Axes) -> None:
    """Round ratios on an axis of their logarithms."""
    low, high = axes.get_xlim()
    if high - low < 0.7:
        ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 5]).tick_values(10**low, 10**high))
    else:
        decades = np.arange(np.floor(low), high + 1, np.ceil((high - low) / 5)).clip(-300, 300)
        ticks = np.outer(10**decades, (1, 2, 5) if high - low < 2.2 else (1,)).ravel()
    ticks = ticks[(ticks >= 10 ** max(low, -300)) & (ticks <= 10 ** min(high, 300))]
    axes.set_xticks(np.log10(ticks), [f"{tick:.6g}" for tick in ticks])


def _balance(output: Estimated, figure: Figure) -> None:
    worst = sorted(output.balance, key=lambda own: -max(abs(own.before), abs(own.after)))
    rows = sorted(worst[:MOST_ROWS], key=lambda own: -abs(own.before))
    names = [label(own.covariate) for own in rows]
    height = (0.75 * ROW + further_lines(*names)) * (len(rows) + 1)
    left = inches(*names) + 0.25
    figure.set_size_inches(left + PLOT_WIDTH + 0.3, height + AXIS + 0.35)
    axes = _axes(figure, left, AXIS, PLOT_WIDTH, height)
    axes.axvspan(-IMBALANCE, IMBALANCE, color=ink.RULE, alpha=0.5, linewidth=0)
    axes.axvline(0, color=ink.MUTED, linewidth=0.8)
    places = range(len(rows))
    axes.plot(
        [x.before for x in rows], places, "o", color=ink.MUTED, fillstyle="none", label="Before"
    )
    axes.plot([x.after for x in rows], places, "o", color=ink.BLUE, label="After weighting")
    axes.set_xlabel("Standardised difference")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, borderaxespad=0)
    _rows(axes, names, -0.03, "right")


def _overlap(overlap: Overlap, figure: Figure) -> None:
    figure.set_size_inches(5.4, 2.7)
    axes, places = _axes(figure, 0.7, AXIS, 4.4, 1.8), np.arange(len(overlap.edges))
    arms = {"Not exposed": overlap.unexposed, "Exposed": overlap.exposed}
    for (name, rows), colour in zip(arms.items(), ARMS, strict=False):
        shares = np.array(rows) / max(sum(rows), 1)
        axes.stairs(shares, places, fill=True, alpha=0.45, color=colour, label=name)
    axes.set_xticks(
        places, [f"{edge:.2g}" if edge < 0.9 else f"{edge:.3g}" for edge in overlap.edges], size=8
    )
    axes.set(xlabel="Chance of exposure", ylabel="Share of the arm", xlim=places[[0, -1]])
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5]))
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, borderaxespad=0)


def _survival(output: Estimated, figure: Figure) -> None:
    curves: Sequence[Curve] = output.curves[:MOST_ROWS]
    names = [
        ALL if len(curves) == 1 and c.level == ALL else label(f"{output.exposure} = {c.level}")
        for c in curves
    ]
    left, table = max(inches(*names) + 0.45, 0.8), (ROW + further_lines(*names)) * len(curves) + 0.1
    axis = AXIS + further_lines(label(output.outcome))
    figure.set_size_inches(left + 4.8, table + axis + 2.9)
    axes = _axes(figure, left, table + axis, 4.4, 2.7)
    below, times = (
        _axes(figure, left, 0.05, 4.4, table - 0.1),
        max((c.times for c in curves), key=len),
    )
    for row, (curve, name, colour) in enumerate(zip(curves, names, cycle(ARMS), strict=False)):
        axes.plot(curve.times, curve.survival, "o-", color=colour, markersize=3)
        below.text(
            -0.07,
            row,
            name,
            color=colour,
            transform=below.get_yaxis_transform(),
            ha="right",
            va="center",
        )
        for time, patients in zip(curve.times, curve.at_risk, strict=True):
            below.text(time, row, f"{patients:,}", ha="center", va="center", size=8)
    axes.set(xlabel=label(output.outcome), ylabel="Free of the event", ylim=(0, 1.02), xticks=times)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda time, _: f"{time:g}"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    below.set(xlim=axes.get_xlim(), ylim=(len(curves) - 0.5, -0.5))
    below.set_axis_off()
