"""Charts of an experiment's rows: against epsilon, bytes, size and the devices' conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes

from simulator.experiments.findings import curves, reference_levels, with_trust
from simulator.experiments.rows import Row
from simulator.metrics import METRICS
from simulator.report import charts, sweep_tables
from simulator.report.charts import INK, Chart, Styles, chart_of, panel
from simulator.report.columns import format_of, having, meaning_of, title_of, unit_of
from simulator.report.tables import Format, loss, size

_CHANCE = {"color": "#d55e00", "linestyle": (0, (1, 3)), "label": "chance"}
_BOUND = {"color": INK, "marker": "_", "markersize": 9, "label": "the most ε allows"}


@dataclass(frozen=True)
class Trends:
    """Draws charts of `rows`, with one line style for each method."""

    rows: Sequence[Row]
    styles: Styles

    def against_epsilon(self, name: str, own: Mapping[str, float]) -> Chart:
        """`own` holds the true graph's own results, and the chance level of each attack."""
        rows = with_trust(self.rows, "local", "central")
        levels = reference_levels(self.rows, name)
        for line, column in [("original", name), ("chance", f"{name}_chance")]:
            levels |= {line: own[column]} if column in own else {}
        if name != "edge_guess":
            axes = panel(self._epsilon_label(), title_of(name))
            return self._score_chart(axes, rows, name, "epsilon", "{:g}".format, levels)
        # The bound depends on an edge's loss, whichever accounting set the budgets.
        rows = [row | {"loss": float(loss(row["epsilon_edge"]))} for row in having(rows, name)]
        axes = panel("ε spent", title_of(name))
        bound = dict(sorted((row["loss"], row["edge_guess_bound"]) for row in rows))
        axes.plot(list(bound), list(bound.values()), **_BOUND)  # type: ignore[arg-type]
        return self._score_chart(axes, rows, name, "loss", "{:g}".format, levels)

    def against_size(self, name: str) -> Chart:
        axes = panel("nodes", title_of(name))
        return self._score_chart(axes, self.rows, name, "nodes", _count, {})

    def against_condition(self, name: str, condition: str) -> list[Chart]:
        """At the largest size. Against liars, there is one chart for each attack."""
        title, form = sweep_tables.CONDITION_FORMATS[condition]
        rows = having(sweep_tables.mildest(sweep_tables.at_largest(self.rows), condition), name)
        rows = [row | {condition: row[condition] or 0} for row in rows]
        attacks = dict.fromkeys(row["attack"] for row in rows if row["attack"]) or [None]
        drawn = []
        for attack in attacks if len({row[condition] for row in rows}) > 1 else ():
            part = [row for row in rows if row["attack"] in (None, attack)]
            label = title.lower() + f" ({attack})" * (condition == "liars")
            chart = self._score_chart(panel(label, title_of(name)), part, name, condition, form, {})
            stem = "-".join([name, condition, *[str(attack)] * (len(attacks) > 1)])
            subject = "waking devices" if condition == "wake_every" else label
            drawn.append(Chart(stem, f"{chart.title} with {subject}", "", chart.figure))
        return drawn

    def score_against_bytes(self, name: str, cost: str) -> Chart | None:
        if not (local := having(with_trust(self.rows, "local"), name)):
            return None
        axes, scores = panel(title_of(cost), title_of(name)), curves(local, name, "epsilon")
        for method, spent in curves(local, cost, "epsilon").items():
            points = [(spent[epsilon].mean, scores[method][epsilon].mean) for epsilon in spent]
            axes.plot(*zip(*points, strict=True), **self.styles[method])
            label = f"ε {max(spent):g}"
            axes.annotate(
                label, points[-1], (0, 6), textcoords="offset points", ha="center", size=7
            )
        axes.margins(x=0.15, y=0.15)
        charts.logarithmic(axes, "x", size)
        means = [point.mean for curve in scores.values() for point in curve.values()]
        charts.scale_scores(axes, means, METRICS[name].better == "higher")
        title = f"{title_of(name)} against {title_of(cost).lower()}"
        stem = cost.removesuffix("_mean") + f"-{name}" * (name != "overall")
        return chart_of(axes, stem, title, "One point for each ε, the largest labelled.")

    def cost_against_size(self, cost: str, beyond: Sequence[int]) -> Chart | None:
        if not (found := curves(having(self.rows, cost), cost, "nodes")):
            return None
        axes = panel("nodes", title_of(cost))
        charts.draw_curves(axes, found, self.styles, _count)
        for method, points in (
            projected := sweep_tables.projections(self.rows, cost, beyond)
        ).items():
            last, colour = max(found[method]), self.styles[method]["color"]
            values, lows, highs = zip([found[method][last].mean] * 3, *points.values(), strict=True)
            axes.plot([last, *points], values, ":", color=colour)
            axes.fill_between([last, *points], lows, highs, color=colour, alpha=0.15, linewidth=0)
        if projected:
            axes.plot([], [], ":", color=INK, label="projected, with range")
            charts.logarithmic(axes, "x", _count)
        positive = all(point.mean > 0 for curve in found.values() for point in curve.values())
        if positive and cost.endswith(("bytes", "bytes_mean", "seconds")):
            charts.logarithmic(axes, "y", format_of(cost))
            axes.set_ylabel(f"{title_of(cost)} (log scale)")
        else:
            charts.from_zero(axes, format_of(cost))
        return chart_of(axes, cost, title_of(cost))

    def _epsilon_label(self) -> str:
        units = {unit_of(row["protects"]) for row in self.rows if row["protects"]}
        if (group := self.rows[0]["group_size"]) > 1:
            return f"ε for any {group} edges"
        if self.rows[0]["accounting"] == "device":
            return "ε for one device"
        return f"ε for one {units.pop()}" if len(units) == 1 else "ε, in each method's own unit"

    def _score_chart(
        self,
        axes: Axes,
        rows: Sequence[Row],
        name: str,
        along: str,
        form: Format,
        levels: dict[str, float],
    ) -> Chart:
        found = curves(rows, name, along)
        charts.draw_curves(axes, found, self.styles, form)
        charts.draw_levels(axes, levels, {**self.styles, "chance": _CHANCE})
        means = [point.mean for curve in found.values() for point in curve.values()]
        metric = METRICS.get(name)
        is_share = bool(metric and (metric.better == "higher" or metric.group == "risk"))
        charts.scale_scores(axes, [*means, *levels.values()] or [0], is_share)
        return chart_of(axes, name, title_of(name), meaning_of(name))


def _count(nodes: float) -> str:
    scale, unit = (1e6, "M") if nodes >= 1e6 else (1e3, "k") if nodes >= 1e3 else (1, "")
    return f"{float(f'{nodes / scale:.3g}'):g}{unit}"
