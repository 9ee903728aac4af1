"""What a sweep came to: growth, projections, links, unreliable clients and the graphs used."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from simulator.experiments.findings import Curve, curves, with_trust
from simulator.experiments.links import LINKS
from simulator.experiments.runner import Outcomes
from simulator.experiments.table import Row
from simulator.metrics import METRICS
from simulator.parallel.workers import Failure
from simulator.report.comparison_tables import middle_epsilon, with_margin
from simulator.report.costs import (
    COSTS,
    LEAST_FITTED_MEMORY,
    TRAFFIC,
    cost_curves,
    fitted_rate,
    growth,
)
from simulator.report.tables import Cell, Table, score, seconds, size

FAULTS = {"dropout": "Dropouts", "liars": "Liars"}
SCORES = ("overall", "ari", "ndcg")
PROJECTED = [cost for cost in COSTS if cost != "rounds"]


def mildest(rows: Sequence[Row], varying: str | None = None) -> list[Row]:
    """The rows with the fewest dropouts and liars tried, but any share of `varying`."""
    local = with_trust(rows, "local")
    least = {f: min((row[f] for row in local), default=0) for f in FAULTS if f != varying}
    return [row for row in rows if all(row[fault] <= share for fault, share in least.items())]


def at_largest(rows: Sequence[Row]) -> list[Row]:
    """The local methods' finished rows, at the largest size that any of them finished."""
    finished = [row for row in with_trust(rows, "local") if row["status"] == "ok"]
    nodes = max((row["nodes"] for row in finished), default=0)
    return [row for row in finished if row["nodes"] == nodes]


def sweep_answer(rows: Sequence[Row]) -> list[str]:
    epsilon, answer = middle_epsilon(rows), []
    rows = [row for row in rows if row["epsilon"] == epsilon]
    found = {name: cost_curves(rows, name, "nodes") for name in COSTS}
    for method, times in found["synthesis_cpu_seconds"].items():
        nodes = max(times)
        spent = {name: each[method][nodes].mean for name, each in found.items() if method in each}
        sentence = (
            f"At {nodes:,} nodes and ε = {epsilon:g}, {method} takes {seconds(times[nodes].mean)} "
            f"of processor time and {size(spent['memory_bytes'])} of memory"
        )
        if "rounds" in spent:
            up, down = (size(spent[name]) for name in TRAFFIC)
            sentence += f"; a client sends {up} and receives {down}"
        answer.append(f"{sentence}.")
    return answer


def growth_table(rows: Sequence[Row], epsilon: float) -> Table:
    """Each cost at the largest size that a method finished, and its fitted growth."""
    rows = [row for row in rows if row["epsilon"] == epsilon]
    columns = COSTS | {"overall": (METRICS["overall"].title, score)}
    found = {name: each for name in columns if (each := cost_curves(rows, name, "nodes"))}
    table: list[list[Cell | str]] = []
    for method, sizes in found.get("synthesis_cpu_seconds", {}).items():
        cells = [_growth_cell(found[name].get(method), name, columns[name][1]) for name in found]
        table.append([Cell(method, f"n = {max(sizes):,}"), *cells])
    return Table(
        f"At the largest size, and growth, at ε = {epsilon:g}",
        ["Method", *(columns[name][0] for name in found)],
        table,
        "Growth is the least-squares fit of a power of n to the measured sizes: n^0 is flat and "
        "n^1 is linear. Fixed costs flatten it when the sizes are small. Memory under "
        f"{size(LEAST_FITTED_MEMORY)} is too rough a measurement to fit.",
    )


def _growth_cell(curve: Curve | None, column: str, form: Callable[[float], str]) -> Cell:
    if curve is None:
        return Cell("-")
    return Cell(form(curve[max(curve)].mean), growth(curve, column))


def projections(
    rows: Sequence[Row], cost: str, sizes: Sequence[int]
) -> dict[str, dict[float, float]]:
    """For each method with a fitted growth: its last measured point, then the projected ones."""
    found = {}
    caps = [row["max_download"] for row in rows if cost == "download_bytes_mean"]
    most = min(filter(None, caps), default=math.inf)
    for method, curve in cost_curves(rows, cost, "nodes").items():
        if sizes and cost in PROJECTED and (rate := fitted_rate(curve, cost)) is not None:
            last = max(curve)
            found[method] = {
                n: min(curve[last].mean * (n / last) ** rate, most) for n in [last, *sizes]
            }
    return found


def projection_table(rows: Sequence[Row], sizes: Sequence[int]) -> Table:
    found = {cost: projections(rows, cost, sizes) for cost in PROJECTED}

    def cell(cost: str, method: str, nodes: int) -> Cell:
        if method not in found[cost]:
            return Cell("-")
        return Cell(COSTS[cost][1](found[cost][method][nodes]), "projected")

    return Table(
        f"Projected, not measured, at ε = {rows[0]['epsilon']:g}",
        ["Method", *(COSTS[cost][0] for cost in PROJECTED)],
        [
            [Cell(method, f"n = {nodes:,}"), *(cell(cost, method, nodes) for cost in PROJECTED)]
            for method in dict.fromkeys(row["method"] for row in rows)
            for nodes in sizes
        ],
        "The fitted growth, carried on from the largest measured size. Fixed costs at small sizes "
        "make it too low, and a method's caps too high: trust it less the further it reaches. "
        "A dash means too little to fit.",
    )


def link_table(rows: Sequence[Row]) -> Table:
    rows = at_largest(rows)
    found = {column: curves(rows, column, "nodes") for column in LINKS}
    table: list[list[Cell | str]] = [
        [
            Cell(method, f"n = {nodes:,}"),
            f"{exchanges.mean:.1f}",
            *(Cell(seconds(found[column][method][nodes].mean), "modelled") for column in LINKS),
        ]
        for method, curve in curves(rows, "exchanges_mean", "nodes").items()
        for nodes, exchanges in curve.items()
    ]
    assumed = "; ".join(
        f"{link.title} {link.up / 1e6:g} up, {link.down / 1e6:g} down, {link.round_trip:g} s"
        for link in LINKS.values()
    )
    return Table(
        "A client's time on the link: a model, not a measurement",
        ["Method", "Exchanges", *(link.title for link in LINKS.values())],
        table,
        "Measured bytes over an assumed rate, plus one round trip for each exchange. It leaves out "
        "the roster, framing, lost packets and waiting for other clients. "
        f"Assumed Mbit/s and round trips: {assumed}.",
    )


def fault_table(rows: Sequence[Row]) -> Table:
    """Empty unless the sweep tried more than one share of dropouts or of liars."""
    rows = [row | {"shares": (row["dropout"], row["liars"])} for row in at_largest(rows)]
    varied = len({row["shares"] for row in rows}) > 1
    found = {name: each for name in SCORES if (each := curves(rows, name, "shares"))}
    table = [
        [method, *map(percent, shares)]  # type: ignore[call-overload]
        + [with_margin(each.get(method, {}).get(shares)) for each in found.values()]
        + [f"{edges.mean:,.0f}"]
        for method, curve in curves(rows if varied else [], "edges", "shares").items()
        for shares, edges in curve.items()
    ]
    return Table(
        f"With unreliable clients, at {rows[0]['nodes'] if rows else 0:,} nodes",
        ["Method", *FAULTS.values(), *(METRICS[name].title for name in found), "Edges made"],
        table,
        "Scores are against the whole true graph. A liar sends well-formed reports of a list of "
        "random members. Liars who collude, or inflate their lists, can do more harm.",
    )


def graphs_table(outcomes: Outcomes) -> Table:
    graphs = {
        outcome["nodes"]: outcome["original"]
        for outcome in outcomes.values()
        if not isinstance(outcome, Failure)
    }
    table: list[list[Cell | str]] = [
        [
            Cell(f"{nodes:,}", " ".join(graph["notes"])),
            f"{graph['edges']:,}",
            f"{2 * graph['edges'] / nodes:.1f}",
        ]
        for nodes, graph in graphs.items()
    ]
    return Table("The graphs", ["Nodes", "Edges", "Mean degree"], table)


def percent(share: float) -> str:
    return f"{100 * share:g}%"
