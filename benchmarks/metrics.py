"""Time the metrics, and check the edge guess against outputs whose risk is known.

    python benchmarks/metrics.py DATA [--tasks] [--million]

DATA holds facebook.edges.gz and, for --tasks, lastfm.edges.gz and lastfm.labels.gz: two integers
a line. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ldp_client.arrays import Ints
from ldp_server.graphs.edges import adjacency, simple_edges
from simulator.metrics import Evaluator, Profile, profile
from simulator.metrics.risk import EdgeGuessing, guess_bound
from simulator.social import social_graph

missed: list[str] = []


@contextmanager
def timed(title: str, target: float = math.inf) -> Iterator[None]:
    cpu, wall = time.process_time(), time.perf_counter()
    yield
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    print(f"{title}: {cpu:.2f} CPU s (target {target:g}), {wall:.2f} s elapsed")
    if cpu > target:
        missed.append(title)


def show(title: str, scores: dict[str, float]) -> None:
    print(f"  {title}:", ", ".join(f"{name} {value:.3f}" for name, value in scores.items()))


def read_graph(path: Path) -> tuple[Ints, int]:
    edges = simple_edges(*np.loadtxt(path, np.int64).T)
    return edges, int(edges.max()) + 1


def known_risks(edges: Ints, original: Profile) -> None:
    rng, nodes = np.random.default_rng(0), original.nodes
    flips = rng.random((nodes, nodes)) > guess_bound(2)
    noisy = np.argwhere(np.triu(adjacency(edges, nodes).toarray().astype(bool) ^ flips, 1))
    blocks = original.communities[edges] @ [nodes, 1]
    shuffled = np.lexsort((rng.random(len(edges)), blocks))
    rewired = simple_edges(edges[np.argsort(blocks), 0], edges[shuffled, 1])
    guessing = EdgeGuessing(edges, original)
    for title, output, epsilon in [
        ("a copy", edges, math.inf),
        ("randomised response", noisy, 2),
        ("rewired within communities", rewired, math.inf),
    ]:
        show(title, guessing.scores(output, profile(output, nodes), epsilon))


def tasks(data: Path) -> None:
    with timed("Facebook, all metrics", target=30):
        show("original", Evaluator(*read_graph(data / "facebook.edges.gz"), "all").baseline)
    edges, nodes = read_graph(data / "lastfm.edges.gz")
    labelled, classes = np.loadtxt(data / "lastfm.labels.gz", np.int64).T
    labels = np.full(nodes, -1)
    labels[labelled] = classes
    with timed("LastFM, all metrics with labels"):
        show("original", Evaluator(edges, nodes, "all", labels).baseline)


def million() -> None:
    nodes = 1_000_000
    with timed("generate a million nodes", target=5):
        edges = social_graph(nodes, 0, mean_degree=10).edges
    # A graph with no communities is the slowest kind for Louvain's method.
    random = simple_edges(*np.random.default_rng(0).integers(nodes, size=(2, len(edges))))
    with timed("two graphs of a million nodes, structure", target=120):
        Evaluator(edges, nodes).evaluate(random, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the metrics.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--tasks", action="store_true", help="also the task metrics")
    parser.add_argument("--million", action="store_true", help="also graphs of a million nodes")
    options = parser.parse_args()
    edges, nodes = read_graph(options.data / "facebook.edges.gz")
    with timed("load the libraries"):
        profile(edges[:1], nodes)
    with timed("Facebook, structure", target=1):
        original = profile(edges, nodes)
    known_risks(edges, original)
    if options.tasks:
        tasks(options.data)
    if options.million:
        million()
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
