"""Line charts in one style, each with its own legend, as SVG or as files for a paper."""

import io
import itertools
import math
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib.figure
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from simulator.experiments.findings import Curve
from simulator.report.tables import Format

type Styles = Mapping[str, dict[str, Any]]

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "text.parse_math": False,  # a name with dollar signs is not a formula
}
INK = "#222222"
ORIGINAL: dict[str, Any] = {"color": "#bdbdbd", "linewidth": 5, "label": "original", "zorder": 1}
WIDTH, HEIGHT, LEGEND_ROW = 3.5, 2.6, 0.175  # inches
HALF_WIDTH_LABEL = 21  # characters
# From the colour-blind-safe palettes of Okabe and Ito and of Tol. Markers and dashes repeat what
# the colours say, and tell methods apart once the colours run out.
_LOCAL = ["#0072b2", "#e69f00", "#cc79a7", "#999933", "#56b4e9", "#882255", "#44aa99"]
_CENTRAL = ["#009e73", "#d55e00", "#332288"]


class Figure(matplotlib.figure.Figure):
    """Shows itself in a notebook, without pyplot."""

    def _repr_svg_(self) -> str:
        text, blank = io.StringIO(), dict.fromkeys(["Creator", "Date", "Format", "Type"])
        with matplotlib.style.context(STYLE, after_reset=True):
            self.savefig(text, format="svg", metadata=blank, dpi=150)
        drawing = text.getvalue()
        # Group ids would repeat from chart to chart, and nothing refers to them.
        return re.sub(r'<g id="[^"]*"', "<g", drawing[drawing.index("<svg") :])


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    figure: Figure
    wide: bool = False

    @property
    def stem(self) -> str:
        return "ldp-" + re.sub(r"[^\w-]", "_", self.name)

    def svg(self) -> str:
        return self.figure._repr_svg_()


def line_styles(rows: Sequence[Mapping[str, Any]]) -> Styles:
    """A line for each method in the rows, which a page uses for all of its charts."""
    paints = {
        "local": zip(itertools.cycle(_LOCAL + _CENTRAL), itertools.cycle("osD^vPX")),
        "central": zip(itertools.cycle(_CENTRAL + _LOCAL[2:]), itertools.cycle("osD^vPX")),
        "none": zip(itertools.cycle([INK, "#8c8c8c"]), itertools.cycle([":", "-."])),
    }
    styles: dict[str, dict[str, Any]] = {}
    for name, trust in {row["method"]: row["trust"] for row in rows}.items():
        colour, mark = next(paints[trust])
        if trust == "none":
            styles[name] = {"linestyle": mark, "linewidth": 1.2, "label": f"{name} (reference)"}
        else:
            styles[name] = {"marker": mark, "label": f"{name} ({trust})"}
        if trust == "central":
            styles[name] |= {"linestyle": "--", "markerfacecolor": "white"}
        styles[name]["color"] = colour
    return {"original": ORIGINAL} | styles


def panel(x_label: str, y_label: str) -> Axes:
    axes = Figure().add_axes((0, 0, 1, 1))
    axes.set(xlabel=x_label, ylabel=y_label)
    return axes


def chart_of(axes: Axes, name: str, title: str, caption: str = "") -> Chart:
    """Lay out a panel above its legend. A layout engine would take longer than the drawing."""
    figure = axes.figure
    assert isinstance(figure, Figure)
    keys = {str(line.get_label()): line for line in axes.lines}
    keys = {label: line for label, line in keys.items() if not label.startswith("_child")}
    columns = 2 if max(map(len, keys), default=0) <= HALF_WIDTH_LABEL else 1
    below = LEGEND_ROW * math.ceil(len(keys) / columns) + 0.1
    figure.set_size_inches(WIDTH, height := HEIGHT + below)
    axes.set_position((0.22, (below + 0.44) / height, 0.73, (HEIGHT - 0.54) / height))
    if keys:
        figure.legend(keys.values(), keys, loc="lower center", ncols=columns, columnspacing=1)
    return Chart(name, title, caption, figure)


def draw_curves(axes: Axes, curves: Mapping[str, Curve], styles: Styles, form: Format) -> None:
    """Means and their intervals, marked at the values measured; in log x, unless one is zero."""
    for method, curve in curves.items():
        axes.plot(list(curve), [point.mean for point in curve.values()], **styles[method])
        if bars := [(x, *point.interval) for x, point in curve.items() if point.interval]:
            xs, lows, highs = zip(*bars, strict=True)
            axes.vlines(xs, lows, highs, color=styles[method]["color"], alpha=0.5)
    marks = sorted({x for curve in curves.values() for x in curve})
    axes.set_xscale("linear" if 0 in marks else "log")
    marks = marks[:: -(-len(marks) // 6) or 1]
    axes.set_xticks(marks, list(map(form, marks)))
    axes.xaxis.set_minor_locator(NullLocator())


def draw_levels(axes: Axes, levels: Mapping[str, float], styles: Styles) -> None:
    for name, level in levels.items():
        axes.axhline(level, **styles[name])


def scale_scores(axes: Axes, values: Sequence[float], is_share: bool) -> None:
    """Start from zero, so that a small change looks small. A share's axis also reaches 1.

    Only where one huge error would flatten all the others is the axis logarithmic.
    """
    low, high = min(0, *values), max(0, *values)
    if not is_share and min(values) > 0 and high > 10 * statistics.median(values):
        logarithmic(axes, "y")
        axes.set_ylim(min(values) / 2, high * 2)
        axes.set_ylabel(f"{axes.get_ylabel()} (log scale)")
        return
    # A wide interval may stretch the axis a little, but must not flatten the means.
    high = max(high, 1) if is_share else max(high, min(axes.get_ylim()[1], 1.5 * high))
    margin = 0.04 * (high - low) or 1
    axes.set_ylim(low - margin, high + margin)


def from_zero(axes: Axes, form: Format | None = None) -> None:
    axes.set_ylim(0, 1.06 * axes.get_ylim()[1])
    if form:
        axes.yaxis.set_major_formatter(lambda value, _: form(value))


def logarithmic(axes: Axes, which: str, form: Format = "{:,g}".format) -> None:
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    if high < 4 * low:  # too narrow to hold two marks, and it would magnify noise
        axes.set(**{f"{which}lim": (low / 2, high * 2)})
    axis.set_major_locator(LogLocator(subs=(1,) if high > 60 * low else (1, 2, 5), numticks=8))
    axis.set_major_formatter(FuncFormatter(lambda value, _: form(value)))
    axis.set_minor_locator(NullLocator())
