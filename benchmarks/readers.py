"""CPU seconds to read a graph in each format, beside the fastest of the peers that are installed.

    python benchmarks/readers.py DATA [--large]

DATA holds web-notredame.edges.gz. The peers are networkx, NetworKit, SciPy, and igraph and pandas
if they are there. Exits with 1 if a generated file does not read back as the same number of edges.
"""

import csv
import gzip
import json
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import networkit as nk
import networkx as nx
import scipy.io
from common import (
    cpu_seconds,
    finish,
    parser_for,
    show_heading,
)

from ldp_server.graphs.edges import adjacency, simple_edges
from simulator.files import read_graph, to_networkx, write_edges
from simulator.graph import Graph
from simulator.social import social_graph

REPEATS = 3


def by_igraph(reader: str, path: str, **options: Any) -> None:
    getattr(import_module("igraph").Graph, reader)(path, **options).simplify()


def by_pandas(path: str, **options: Any) -> None:
    pandas = import_module("pandas")
    ends, _ = pandas.factorize(pandas.read_csv(path, **options).to_numpy().ravel())
    simple_edges(ends[::2], ends[1::2])


# Each goes as far as a graph without repeats, if it can. Some take numbers as indices, not names.
PEERS: dict[str, dict[str, Callable[[str], Any]]] = {
    ".txt": {
        "igraph": partial(by_igraph, "Read_Edgelist", directed=False),
        "networkit": lambda path: nk.graphio.EdgeListReader("\t", 0).read(path),
        "pandas": partial(by_pandas, sep="\t", header=None),
    },
    ".csv": {"pandas": by_pandas},
    ".tsv": {"pandas": partial(by_pandas, sep="\t", header=None)},
    ".json": {"networkx": lambda path: nx.node_link_graph(json.loads(Path(path).read_text()))},
    ".adjlist": {"networkx": nx.read_adjlist},
    ".mtx": {"scipy": lambda path: scipy.io.mmread(path).tocsr()},
    ".net": {"igraph": partial(by_igraph, "Read_Pajek")},
    ".gml": {
        "igraph": partial(by_igraph, "Read_GML"),
        "networkit": lambda path: nk.graphio.GMLGraphReader().read(path),
    },
    ".graphml": {"igraph": partial(by_igraph, "Read_GraphML")},
    ".gexf": {"networkx": nx.read_gexf},
}


def least_seconds(work: Callable[[], Any]) -> float:
    """The least of a few tries, so that imports do not count. Slow work is tried once."""
    times: list[float] = []
    while len(times) < REPEATS and sum(times) < 3:
        times.append(cpu_seconds(work))
    return min(times)


def files_of(graph: Graph, folder: Path) -> Iterator[tuple[str, Path]]:
    write_edges(path := folder / "graph.txt", graph)
    yield "edge list, numbers", path
    for title, quoting in ("CSV, words", csv.QUOTE_MINIMAL), ("CSV, quoted", csv.QUOTE_ALL):
        with (path := folder / "graph.csv").open("w", newline="") as file:
            rows = ((f"user{u}", f"user{v}") for u, v in graph.edges.tolist())
            csv.writer(file, quoting=quoting).writerows([("source", "target"), *rows])
        yield title, path
    matrix = adjacency(graph.edges, graph.nodes)
    scipy.io.mmwrite(path := folder / "graph.mtx", matrix, field="pattern", symmetry="symmetric")
    yield "mtx", path
    g = to_networkx(graph)
    for name in "adjlist", "pajek", "gml", "graphml", "gexf":
        getattr(nx, f"write_{name}")(g, path := folder / f"graph.{name.replace('pajek', 'net')}")
        yield name, path
    (path := folder / "graph.json").write_text(json.dumps(nx.node_link_data(g)))
    yield "json", path


def time_reading(title: str, path: Path) -> int:
    """Print a row, and give the number of edges read."""
    edges, ours = len(read_graph(path).graph.edges), least_seconds(partial(read_graph, path))
    peers = {
        name: least_seconds(partial(read, str(path)))
        for name, read in PEERS[path.suffix].items()
        if find_spec(name)
    }
    best = min(peers, key=peers.__getitem__, default=None)
    peer = f"{peers[best]:.2f} ({best})" if best else ""
    print(f"| {title} | {edges:,} | {ours:.2f} | {peer} |", flush=True)
    return edges


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--large", action="store_true", help="also a list of a million nodes")
    options = parser.parse_args()
    graph = social_graph(50_000, 0, 20)
    show_heading("file", "edges", "CPU s", "the fastest peer")
    with tempfile.TemporaryDirectory() as folder:
        files = files_of(graph, Path(folder))
        wrong = [title for title, path in files if time_reading(title, path) != len(graph.edges)]
        path = Path(folder, "graph.txt")
        listed = gzip.decompress((options.data / "web-notredame.edges.gz").read_bytes())
        path.write_bytes(listed.replace(b" ", b"\t"))
        time_reading("edge list, web-notredame", path)
        if options.large:
            graph = social_graph(1_000_000, 0, 10)
            write_edges(path, graph)
            time_reading("edge list, a million nodes", path)
            worded = Graph([f"user{name}" for name in graph.names], graph.edges)
            write_edges(path := Path(folder, "graph.tsv"), worded)
            time_reading("edge list, a million words", path)
        writing = least_seconds(partial(write_edges, path, graph))
        print(f"| writing an edge list | {len(graph.edges):,} | {writing:.2f} | |")
    finish(f"{title} was read wrongly" for title in wrong)


if __name__ == "__main__":
    main()
