"""What queries cost, and how often their intervals hold the truth: the tables of docs/queries.md.

    python benchmarks/queries.py DATA

DATA holds facebook.edges.gz. Exits with 1 if an interval holds the truth too seldom.
"""

from __future__ import annotations

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import (
    finish,
    generated,
    parser_for,
    show_heading,
    show_row,
    simulator,
    usage_of,
)

from ldp_common.arrays import Floats
from ldp_server.graphs.edges import adjacency, degrees_of
from simulator.graph import Graph
from simulator.runs.input_graph import load_input_graph
from simulator.runs.options import RunOptions
from simulator.runs.query_session import QuerySession
from simulator.runs.source import Source

EPSILON = 2
DROPOUTS = [0, 0.2]
LARGE = {"edges": 1_000_000, "degrees": 1_000_000, "groups": 1_000_000, "triangles": 10_000}
TRIALS = {"edges": 200, "degrees": 200, "groups": 200, "triangles": 100}
SHOWN = ["edges", "degree 16 to 31", "between a and b", "triangles", "clustering"]
LEAST_COVERAGE = 0.87


def halves(nodes: int) -> dict[str, list[str]]:
    """For a graph whose nodes are named by number."""
    names = list(map(str, range(nodes)))
    return {"a": names[: nodes // 2], "b": names[nodes // 2 :]}


def cost(source: list[object], nodes: int, statistic: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        options: list[object] = ["--ask", statistic, "--epsilon", EPSILON]
        for group, members in halves(nodes).items() if statistic == "groups" else []:
            Path(folder, group).write_text("\n".join(members))
            options += ["--group", Path(folder, group)]
        usage = usage_of(*simulator("query", *source, *options))
    return [f"{usage.cpu:.1f}", f"{usage.mebibytes:,.0f}"]


def show_costs(path: Path, graph: Graph) -> None:
    show_heading("query", "Facebook, CPU s", "MiB", "nodes", "CPU s", "MiB")
    for statistic, nodes in LARGE.items():
        cost(generated(100), 100, statistic)  # a first use may compile
        small, large = (
            cost([path], graph.nodes, statistic),
            cost(generated(nodes), nodes, statistic),
        )
        show_row(f"`{statistic}`", *small, f"{nodes:,}", *large)


def true_value(graph: Graph, name: str) -> float:
    degrees = degrees_of(graph.edges, graph.nodes)
    if name.startswith("degree"):
        least, most = (int(name.split()[word]) for word in (1, -1))
        return np.count_nonzero((least <= degrees) & (degrees <= most))
    matrix = adjacency(graph.edges, graph.nodes).astype(int)
    triangles = (matrix @ matrix * matrix).sum() // 6
    ends_in_b = np.isin(graph.names, halves(graph.nodes)["b"])[graph.edges].sum(1)
    counts = zip(["within a", "between a and b", "within b"], np.bincount(ends_in_b), strict=True)
    clustering = 6 * triangles / (degrees @ (degrees - 1))
    return dict(counts, edges=len(graph.edges), triangles=triangles, clustering=clustering)[name]


def intervals(graph: Graph, dropout: float) -> dict[str, Floats]:
    """For each figure, its low ends and its high ends."""
    found = defaultdict(list)
    for statistic, trials in TRIALS.items():
        groups = halves(graph.nodes) if statistic == "groups" else {}
        for seed in range(trials):
            settings = RunOptions(seed=seed, transport="memory", dropout=dropout)
            answer = QuerySession(graph, settings, EPSILON, 0).ask(statistic, EPSILON, 0, groups)
            for name, _, low, high in answer.estimates:
                found[name].append((low, high))
    return {name: np.transpose(rows) for name, rows in found.items()}


def shown(number: float) -> str:
    return f"{number:,.0f}" if number > 1 else f"{number:.3f}"


def show_coverage(graph: Graph) -> float:
    """Returns the worst."""
    columns = [intervals(graph, dropout) for dropout in DROPOUTS]
    truths = {name: true_value(graph, name) for name in columns[0]}

    def coverage(column: dict[str, Floats], name: str) -> float:
        low, high = column[name]
        return float(np.mean((low <= truths[name]) & (truths[name] <= high)))

    show_heading("figure", "true value", "all report", f"{DROPOUTS[1]:.0%} silent at random")
    for name in SHOWN:
        cells = [
            f"± {shown(np.median(np.ptp(column[name], axis=0)) / 2)}, {coverage(column, name):.0%}"
            for column in columns
        ]
        show_row(name, shown(truths[name]), *cells)
    worst = [min(coverage(column, name) for name in column) for column in columns]
    show_row(f"the worst of all {len(truths)} figures", "", *(f"{share:.0%}" for share in worst))
    return min(worst)


def main() -> None:
    path = parser_for(__doc__).parse_args().data / "facebook.edges.gz"
    graph = load_input_graph(Source(str(path)), None).graph
    show_costs(path, graph)
    worst = show_coverage(graph)
    finish([f"an interval held {worst:.0%} of the time"] if worst < LEAST_COVERAGE else [])


if __name__ == "__main__":
    main()
