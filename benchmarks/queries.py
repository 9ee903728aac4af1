"""What queries cost, how far off they are and how often their intervals hold: docs/queries.md.

    python benchmarks/queries.py DATA [TABLE ...]

DATA holds NAME.edges.gz for cora, facebook, lastfm, enron, github and brightkite. The tables are
costs, coverage, triangles and liars. Exits with 1 if a target is missed.
"""

import functools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from common import finish, generated, parser_for, show_heading, show_row, simulator, usage_of

from ldp_common.arrays import Floats
from ldp_server.graphs.edges import degrees_of
from ldp_server.graphs.triangles import count_triangles
from simulator.fleets.liars import ATTACKS
from simulator.graph import Graph
from simulator.runs.input_graph import InputGraph, load_input_graph
from simulator.runs.options import RunOptions
from simulator.runs.query_session import QuerySession
from simulator.runs.source import Source

EPSILON, FIRST_SEED = 2, 1000
MILLION = 1_000_000
TRIALS = {"edges": 200, "degrees": 200, "groups": 200, "two-stars": 200, "assortativity": 200}
TRIALS |= {"triangles": 60}
SHOWN = ["edges", "degree 16 to 31", "between a and b", "two-stars", "assortativity"]
SHOWN += ["triangles", "clustering"]
LEAST_COVERAGE, MOST_LASTFM_ERROR = 0.87, 0.15
TRIANGLE_TRIALS = {"cora": 60, "facebook": 60, "lastfm": 60}
TRIANGLE_TRIALS |= {"enron": 15, "github": 15, "brightkite": 15, "generated": 15}


class Figure(NamedTuple):
    """One figure of a query, over several seeds."""

    truth: float
    value: Floats
    low: Floats
    high: Floats
    download: int  # the most for any device, in bytes

    @property
    def coverage(self) -> float:
        return float(np.mean((self.low <= self.truth) & (self.truth <= self.high)))

    @property
    def error(self) -> float:
        return float(np.abs(self.value - self.truth).mean())

    @property
    def reach(self) -> float:
        return float(np.median(self.high - self.low)) / 2


def halves(nodes: int) -> dict[str, list[str]]:
    """For a graph whose nodes are named by number."""
    names = list(map(str, range(nodes)))
    return {"a": names[: nodes // 2], "b": names[nodes // 2 :]}


def true_value(graph: Graph, name: str) -> float:
    degrees = degrees_of(graph.edges, graph.nodes)
    if name.startswith("degree"):
        least, most = (int(name.split()[word]) for word in (1, -1))
        return np.count_nonzero((least <= degrees) & (degrees <= most))
    ends, two_stars = degrees[graph.edges], degrees @ (degrees - 1) // 2
    ends_in_b = np.isin(graph.names, halves(graph.nodes)["b"])[graph.edges].sum(1)
    triangles = count_triangles(graph.edges, graph.nodes)
    return {
        **dict(
            zip(["within a", "between a and b", "within b"], np.bincount(ends_in_b), strict=True)
        ),
        "edges": len(graph.edges),
        "two-stars": two_stars,
        "assortativity": np.corrcoef(ends.ravel(), ends[:, ::-1].ravel())[0, 1],
        "triangles": triangles,
        "clustering": 3 * triangles / two_stars,
    }[name]


@functools.cache
def loaded(data: Path, name: str) -> InputGraph:
    path = data / f"{name}.edges.gz"
    return load_input_graph(Source(nodes=100_000) if name == "generated" else Source(str(path)), 0)


@functools.cache
def figures(data: Path, name: str, statistic: str, trials: int, **faults: Any) -> dict[str, Figure]:
    input_graph, rows, download = loaded(data, name), [], 0
    groups = halves(input_graph.graph.nodes) if statistic == "groups" else {}
    for seed in range(FIRST_SEED, FIRST_SEED + trials):
        settings = RunOptions(seed=seed, transport="memory", **faults)
        session = QuerySession(input_graph, settings, EPSILON, 0)
        rows.append(session.ask(statistic, EPSILON, 0, groups).estimates)
        download = max(download, session.last_cost.download_bytes_max)
    return {
        each[0].name: Figure(
            true_value(input_graph.graph, each[0].name),
            *np.array([e[1:] for e in each]).T,
            download,
        )
        for each in zip(*rows, strict=True)
    }


def shown(number: float) -> str:
    return f"{number:,.0f}" if number > 1 else f"{number:.3f}"


def costs(data: Path) -> Iterator[str]:
    def cost(source: list[object], nodes: int, statistic: str) -> list[str]:
        with tempfile.TemporaryDirectory() as folder:
            options: list[object] = ["--ask", statistic, "--epsilon", EPSILON]
            for group, members in halves(nodes).items() if statistic == "groups" else []:
                Path(folder, group).write_text("\n".join(members))
                options += ["--group", Path(folder, group)]
            usage = usage_of(*simulator("query", *source, *options))
        return [f"{usage.cpu:.1f}", f"{usage.mebibytes:,.0f}"]

    cost(generated(1000), 1000, "triangles")  # a first use may compile
    show_heading("query", "Facebook, CPU s", "MiB", "a million nodes, CPU s", "MiB")
    for statistic in TRIALS:
        small = cost([data / "facebook.edges.gz"], loaded(data, "facebook").graph.nodes, statistic)
        show_row(f"`{statistic}`", *small, *cost(generated(MILLION), MILLION, statistic))
    seconds, mebibytes = cost(["--nodes", 100_000], 100_000, "triangles")
    print(f"\n`triangles` on 100,000 nodes of mean degree 40: {seconds} s and {mebibytes} MiB")
    if float(seconds) > 60 or int(mebibytes.replace(",", "")) > 4096:
        yield "triangles on 100,000 nodes takes over a minute or 4 GiB"


def coverage(data: Path) -> Iterator[str]:
    columns: list[dict[str, Figure]] = [{}, {}]
    for statistic, trials in TRIALS.items():
        columns[0] |= figures(data, "facebook", statistic, trials)
        columns[1] |= figures(data, "facebook", statistic, trials, dropout=0.2)
    show_heading("figure", "true value", "all report", "20% silent at random")
    for name in SHOWN:
        cells = (f"± {shown(each[name].reach)}, {each[name].coverage:.0%}" for each in columns)
        show_row(name, shown(columns[0][name].truth), *cells)
    worst = [min(figure.coverage for figure in column.values()) for column in columns]
    show_row(
        f"the worst of all {len(columns[0])} figures", "", *(f"{share:.0%}" for share in worst)
    )
    if min(worst) < LEAST_COVERAGE:
        yield f"an interval held {min(worst):.0%} of the time"


def triangles(data: Path) -> Iterator[str]:
    show_heading(
        "graph", "nodes", "triangles", "error, interval, held", "clustering", "the same", "MB"
    )
    for name, trials in TRIANGLE_TRIALS.items():
        found, cells = figures(data, name, "triangles", trials), []
        for figure in found.values():
            error, reach = figure.error / figure.truth, figure.reach / figure.truth
            cells += [shown(figure.truth), f"{error:.1%}, ± {reach:.0%}, {figure.coverage:.0%}"]
            if figure.coverage < LEAST_COVERAGE or (name == "lastfm" and error > MOST_LASTFM_ERROR):
                yield f"triangles on {name}: {cells[-1]}"
        nodes, download = loaded(data, name).graph.nodes, found["triangles"].download
        show_row(name, f"{nodes:,}", *cells, f"{download / 1e6:.2f}")


def liars(data: Path) -> Iterator[str]:
    show_heading("mean error", "no liars", *(f"`{attack}`" for attack in ATTACKS))
    for name in "edges", "two-stars", "assortativity", "triangles":
        faults = [{}, *({"liars": 0.01, "attack": attack} for attack in ATTACKS)]
        row = [figures(data, "facebook", name, 12, **each)[name] for each in faults]
        cells = (f"{f.error / f.truth:.2%}" if f.truth > 1 else f"{f.error:.3f}" for f in row)
        show_row(name, *cells)
    yield from ()


def main() -> None:
    tables: dict[str, Callable[[Path], Iterator[str]]]
    tables = {table.__name__: table for table in (costs, coverage, triangles, liars)}
    parser = parser_for(__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="(default: all)")
    options = parser.parse_args()
    finish([miss for name in options.tables or tables for miss in tables[name](options.data)])


if __name__ == "__main__":
    main()
