"""CPU seconds to read and write edge lists: generated ones, and any in a data folder."""

from __future__ import annotations

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from ldp_server.graphs.edges import simple_edges
from simulator.files import read_graph, write_edges
from simulator.graph import Graph


def time_reading(label: str, path: Path) -> None:
    start = time.process_time()
    graph = read_graph(path).graph
    report(f"read {label}", graph, start)


def report(task: str, graph: Graph, start: float) -> None:
    print(f"{task:<34}{len(graph.edges):>10,} edges{time.process_time() - start:>7.2f} CPU s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="a folder of *.edges.gz files")
    parser.add_argument("--edges", type=int, default=5_000_000, help="size of the generated lists")
    options = parser.parse_args()
    for path in sorted(options.data.glob("*.edges.gz")) if options.data else []:
        time_reading(path.name, path)
    nodes = options.edges // 10
    edges = simple_edges(*np.random.default_rng(0).integers(nodes, size=(2, options.edges)))
    with tempfile.TemporaryDirectory() as folder:
        for label, prefix in ("numbered nodes", ""), ("worded nodes", "user"):
            graph = Graph([f"{prefix}{node}" for node in range(nodes)], edges)
            path = Path(folder, "edges.tsv")
            start = time.process_time()
            write_edges(path, graph)
            report(f"write {label}", graph, start)
            time_reading(label, path)


if __name__ == "__main__":
    main()
