"""Line charts in one style, as inline SVG or as files for a paper."""

from __future__ import annotations

import io
import itertools
import re
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from simulator.experiments.findings import Curve
from simulator.methods import METHODS

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
}
INK = "#222222"
# From the colour-blind-safe palettes of Okabe and Ito and of Tol. Markers and dashes repeat what
# the colours say, and tell methods apart once the colours run out.
_LOCAL = ["#0072b2", "#e69f00", "#cc79a7", "#999933", "#56b4e9", "#882255", "#44aa99"]
_CENTRAL = ["#009e73", "#d55e00", "#332288"]
_PAINTS = {
    "local": zip(itertools.cycle(_LOCAL + _CENTRAL), itertools.cycle("osD^vPX")),
    "central": zip(itertools.cycle(_CENTRAL + _LOCAL[2:]), itertools.cycle("osD^vPX")),
}
_GREYS = itertools.cycle([(INK, ":"), ("#8c8c8c", "-.")])


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    figure: Figure
    wide: bool = False
    keys: dict[str, Any] = field(default_factory=dict)  # a line for each label in the legend

    def svg(self) -> str:
        text = io.StringIO()
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        self.figure.savefig(text, format="svg", metadata=blank, dpi=150)
        drawing = text.getvalue()
        # Group ids would repeat from chart to chart, and nothing refers to them.
        return re.sub(r'<g id="[^"]*"', "<g", drawing[drawing.index("<svg") :])

    def export(self, path: Path) -> None:
        """The page shares one legend among charts; a file needs its own."""
        if self.keys:
            self.figure.legend(
                self.keys.values(), self.keys, loc="center left", bbox_to_anchor=(1, 0.55)
            )
        self.figure.savefig(path, bbox_inches="tight", dpi=300)


def _line_style(name: str) -> dict[str, Any]:
    trust = METHODS[name].trust
    if trust == "none":
        colour, dashes = next(_GREYS)
        return {
            "color": colour,
            "linestyle": dashes,
            "linewidth": 1.2,
            "label": f"{name} (reference)",
        }
    colour, marker = next(_PAINTS[trust])
    style = {"color": colour, "marker": marker, "label": f"{name} ({trust})"}
    return style | ({"linestyle": "--", "markerfacecolor": "white"} if trust == "central" else {})


ORIGINAL: dict[str, Any] = {"color": "#bdbdbd", "linewidth": 5, "label": "original", "zorder": 1}
LINES = {name: _line_style(name) for name in METHODS}


def panel(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(3.5, 2.6)).add_axes((0.22, 0.17, 0.73, 0.79))
    axes.set(xlabel=x_label, ylabel=y_label)
    return axes


def chart_of(axes: Axes, name: str, title: str, caption: str = "") -> Chart:
    lines, labels = axes.get_legend_handles_labels()
    assert isinstance(axes.figure, Figure)
    return Chart(name, title, caption, axes.figure, keys=dict(zip(labels, lines, strict=True)))


def draw_curves(axes: Axes, curves: Mapping[str, Curve], form: Callable[[float], str]) -> None:
    """Means and their intervals, marked at the values measured; in log x, unless one is zero."""
    for method, curve in curves.items():
        style, means = LINES[method], [point.mean for point in curve.values()]
        axes.plot(list(curve), means, **style)
        margins = [point.margin or 0 for point in curve.values()]
        axes.errorbar(list(curve), means, margins, fmt="none", color=style["color"], alpha=0.5)
    marks = sorted({x for curve in curves.values() for x in curve})
    axes.set_xscale("linear" if 0 in marks else "log")
    marks = marks[:: -(-len(marks) // 6) or 1]
    axes.set_xticks(marks, list(map(form, marks)))
    axes.xaxis.set_minor_locator(NullLocator())


def draw_levels(axes: Axes, levels: Mapping[str, float]) -> None:
    for method, level in levels.items():
        axes.axhline(level, **LINES.get(method, ORIGINAL))


def scale_scores(axes: Axes, values: Sequence[float], is_error: bool) -> None:
    """Errors start from zero, unless one huge error would flatten all the others.

    Other scores run from about 0 to 1, and a wide interval must not stretch the axis past that.
    """
    if is_error and min(values) > 0 and max(values) > 10 * statistics.median(values):
        logarithmic(axes, "y")
        axes.set_ylabel(f"{axes.get_ylabel()} (log scale)")
    elif is_error:
        from_zero(axes)
    else:
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, min(0, *values) - 0.05), min(high, max(1, *values) + 0.05))


def from_zero(axes: Axes) -> None:
    axes.set_ylim(0, 1.06 * axes.get_ylim()[1])


def logarithmic(axes: Axes, which: str, form: Callable[[float], str] = "{:,g}".format) -> None:
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    if high < 4 * low:  # too narrow to hold two marks, and it would magnify noise
        axes.set(**{f"{which}lim": (low / 2, high * 2)})
    axis.set_major_locator(LogLocator(subs=(1,) if high > 60 * low else (1, 2, 5), numticks=8))
    axis.set_major_formatter(FuncFormatter(lambda value, _: form(value)))
    axis.set_minor_locator(NullLocator())


def legend_of(charts: Sequence[Chart]) -> list[tuple[str, str]]:
    """Each label in these charts, with a small SVG of its line."""
    keys = {label: line for chart in charts for label, line in chart.keys.items()}
    swatches = []
    for label, line in keys.items():
        figure = Figure(figsize=(0.4, 0.15), frameon=False)
        axes = figure.add_axes((0, 0, 1, 1))
        axes.axis("off")
        axes.plot(
            [0, 1, 2],
            [0, 0, 0],
            color=line.get_color(),
            linestyle=line.get_linestyle(),
            linewidth=line.get_linewidth(),
            marker=line.get_marker(),
            markerfacecolor=line.get_markerfacecolor(),
            markevery=[1],
        )
        swatches.append((label, Chart("", "", "", figure).svg()))
    return swatches
