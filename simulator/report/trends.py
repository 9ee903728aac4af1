"""Charts of an experiment's rows: against epsilon, against bytes and against size."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from matplotlib.axes import Axes

from simulator.experiments.findings import curves, reference_levels, with_trust
from simulator.experiments.links import LINKS
from simulator.experiments.table import Row
from simulator.metrics import METRICS
from simulator.report import charts, scaling
from simulator.report.charts import Chart, chart_of, panel
from simulator.report.costs import COSTS, cost_curves, growth
from simulator.report.tables import seconds, size

_NODES = "nodes, n"


def against_epsilon(rows: Sequence[Row], name: str, original: float | None = None) -> Chart:
    """`original` is the true graph's own result, if this is a task that it can do too."""
    group = rows[0]["group_size"]
    unit = f"any {group} edges" if group > 1 else f"one {rows[0]['accounting']}"
    axes = panel(f"ε for {unit}", METRICS[name].title)
    levels = reference_levels(rows, name) | ({} if original is None else {"original": original})
    private = with_trust(rows, "local", "central")
    return _score_chart(axes, private, name, "epsilon", "{:g}".format, levels)


def score_against_size(rows: Sequence[Row], name: str) -> Chart:
    return _score_chart(panel(_NODES, METRICS[name].title), rows, name, "nodes", _count, {})


def score_against_fault(rows: Sequence[Row], name: str, fault: str) -> Chart | None:
    rows = [row for row in scaling.mildest(scaling.at_largest(rows), fault) if name in row]
    if len({row[fault] for row in rows}) < 2:
        return None
    axes = panel(f"{scaling.FAULTS[fault].lower()}, share of clients", METRICS[name].title)
    chart = _score_chart(axes, rows, name, fault, scaling.percent, {})
    title = f"{chart.title} with {scaling.FAULTS[fault].lower()}"
    return replace(chart, name=f"{name}-{fault}", title=title, caption="")


def link_against_size(rows: Sequence[Row], column: str) -> Chart | None:
    if not (found := curves(rows, column, "nodes")):
        return None
    axes = panel(_NODES, "modelled time")
    charts.draw_curves(axes, found, _count)
    charts.from_zero(axes)
    axes.yaxis.set_major_formatter(lambda value, _: seconds(value))
    return chart_of(axes, column, f"{LINKS[column].title}, modelled")


def risk_against_epsilon(rows: Sequence[Row], name: str) -> Chart:
    """The bound depends on an edge's loss, whichever accounting set the budgets."""
    private = [
        row | {"loss": float(f"{row['epsilon_edge']:.3g}")}
        for row in with_trust(rows, "local", "central")
        if row.get("epsilon_edge")
    ]
    axes = panel("ε for one edge", "accuracy (0.5 is chance)")
    charts.draw_curves(axes, curves(private, name, "loss"), "{:g}".format)
    charts.draw_levels(axes, reference_levels(rows, name))
    if name == "edge_guess":
        bound = dict(sorted((row["loss"], row["edge_guess_bound"]) for row in private))
        style = {"color": charts.INK, "marker": "_", "markersize": 9, "label": "the most ε allows"}
        axes.plot(list(bound), list(bound.values()), **style)  # type: ignore[arg-type]
    axes.set_ylim(min(0.45, axes.get_ylim()[0]), 1.02)
    return chart_of(axes, name, METRICS[name].title, METRICS[name].description)


def bytes_against_error(rows: Sequence[Row], cost: str) -> Chart:
    title, local = COSTS[cost][0], with_trust(rows, "local")
    axes, errors = panel(title, METRICS["overall"].title), curves(local, "overall", "epsilon")
    for method, spent in curves(local, cost, "epsilon").items():
        points = [(spent[epsilon].mean, errors[method][epsilon].mean) for epsilon in spent]
        axes.plot(*zip(*points, strict=True), **charts.LINES[method])
        epsilon = max(spent)
        axes.annotate(
            f"ε {epsilon:g}", points[-1], (0, -11), textcoords="offset points", ha="center", size=7
        )
    charts.draw_levels(axes, reference_levels(rows, "overall"))
    axes.margins(x=0.1)
    charts.logarithmic(axes, "x", size)
    charts.from_zero(axes)
    caption = "One point for each ε, the largest labelled. Lower left is better."
    return chart_of(axes, cost.replace("_mean", ""), title, caption)


def cost_against_size(rows: Sequence[Row], cost: str, beyond: Sequence[int] = ()) -> Chart | None:
    title, form = COSTS[cost]
    if not (found := cost_curves(rows, cost, "nodes")):
        return None
    axes = panel(_NODES, title)
    charts.draw_curves(axes, found, _count)
    if projected := scaling.projections(rows, cost, beyond):
        _draw_projections(axes, projected)
    if cost != "rounds" and all(point.mean > 0 for c in found.values() for point in c.values()):
        charts.logarithmic(axes, "y", form)
    else:
        charts.from_zero(axes)
    fits = [f"{method} {rate}" for method, curve in found.items() if (rate := growth(curve, cost))]
    return chart_of(axes, cost, title, f"Fitted growth: {', '.join(fits)}." if fits else "")


def _draw_projections(axes: Axes, projected: Mapping[str, Mapping[float, float]]) -> None:
    for method, points in projected.items():
        axes.plot(list(points), list(points.values()), ":", color=charts.LINES[method]["color"])
    axes.plot([], [], ":", color=charts.INK, label="projected, not measured")
    measured = max(min(points) for points in projected.values())
    furthest = max(max(points) for points in projected.values())
    axes.axvspan(measured, furthest, color="#f3f3f3", zorder=0)
    axes.text(0.94, 0.03, "projected", transform=axes.transAxes, ha="right", style="italic")
    charts.logarithmic(axes, "x", _count)


def _score_chart(
    axes: Axes,
    rows: Sequence[Row],
    name: str,
    along: str,
    form: Callable[[float], str],
    levels: dict[str, float],
) -> Chart:
    metric, found = METRICS[name], curves(rows, name, along)
    charts.draw_curves(axes, found, form)
    charts.draw_levels(axes, levels)
    means = [point.mean for curve in found.values() for point in curve.values()]
    charts.scale_scores(axes, [*means, *levels.values()], metric.better == "lower")
    hint = " Higher is better." * (metric.better == "higher")
    return chart_of(axes, name, metric.title, metric.description + hint)


def _count(nodes: float) -> str:
    scale, unit = (1e6, "M") if nodes >= 1e6 else (1e3, "k") if nodes >= 1e3 else (1, "")
    return f"{float(f'{nodes / scale:.3g}'):g}{unit}"
