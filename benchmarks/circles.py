"""Score `entropy` and the three baselines of Wu's paper on Facebook's circles.

    python benchmarks/circles.py DATA [--trials T]

DATA holds facebook.edges.gz and facebook.circles.gz, whose lines are a circle's name and then
its members. The GCN needs the extra `learn`.

A member's class is its largest circle. Seven tenths of each class are known: they name each
community after its commonest class, or teach the GCN. The rest are scored.
"""

import gzip
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import networkx as nx
import numpy as np
from common import (
    parser_for,
    show_heading,
    show_row,
)

from ldp_common.arrays import Floats, Ints
from ldp_server.graphs.louvain import louvain
from simulator.graph import Graph
from simulator.metrics.agreement import macro_f1
from simulator.metrics.gcn import class_scores
from simulator.runs.input_graph import InputGraph, load_input_graph
from simulator.runs.options import RunOptions
from simulator.runs.source import Source
from simulator.runs.synthesis import run_method

EPSILONS = [1, 2, 4, 8]
KNOWN = 0.7


def read_classes(path: Path, graph: Graph) -> Ints:
    """Each node's largest circle, or -1 if it is in none."""
    with gzip.open(path, "rt") as lines:
        circles = sorted((line.split()[1:] for line in lines), key=len)
    largest = {member: number for number, circle in enumerate(circles) for member in circle}
    return np.array([largest.get(name, -1) for name in graph.names])


def stratified(classes: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The known nodes, and the scored ones."""
    groups = (np.flatnonzero(classes == each) for each in np.unique(classes[classes >= 0]))
    splits = [np.split(rng.permutation(group), [round(KNOWN * len(group))]) for group in groups]
    known, scored = map(np.concatenate, zip(*splits, strict=True))
    return known, scored


def named(communities: Ints, classes: Ints, known: Ints) -> Ints:
    """Each node's guessed class. A community with no known node gets the commonest of all."""
    votes = np.zeros((communities.max() + 1, classes.max() + 1))
    np.add.at(votes, (communities[known], classes[known]), 1)
    return (votes + votes.sum(0) / (len(known) + 1)).argmax(1)[communities]


def partitions(graph: Graph, seed: int) -> Iterator[tuple[tuple[str, float], Ints]]:
    """Communities, with the name and epsilon of the method that found them."""

    def louvain_on(edges: Ints) -> Ints:
        return louvain(edges, np.ones(len(edges)), graph.nodes)

    for method in "entropy", "rr":
        for epsilon in EPSILONS:
            settings = RunOptions(method, epsilon, seed=seed, transport="memory")
            release = run_method(InputGraph("circles", graph), settings).release
            found = release.communities if method == "entropy" else louvain_on(release.edges)
            yield (f"`{method}`", epsilon), found
    yield ("Louvain, no privacy", math.inf), louvain_on(graph.edges)


def gcn_guesses(graph: Graph, classes: Ints, known: Ints, rng: np.random.Generator) -> Ints:
    validating, taught = np.split(rng.permutation(known), [len(known) // 7])

    def quality(scores: Floats) -> float:
        return np.mean(scores[validating].argmax(1) == classes[validating])

    return class_scores(graph.edges, classes, taught, quality).argmax(1)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--trials", type=int, default=3)
    options = parser.parse_args()
    graph = load_input_graph(Source(str(options.data / "facebook.edges.gz")), None).graph
    classes = read_classes(options.data / "facebook.circles.gz", graph)
    network = nx.Graph(graph.edges.tolist())

    rows = defaultdict(lambda: defaultdict(list))
    for seed in range(options.trials):
        rng = np.random.default_rng(seed)
        known, scored = stratified(classes, rng)
        found = [(row, of, named(of, classes, known)) for row, of in partitions(graph, seed)]
        guesses = gcn_guesses(graph, classes, known, rng)
        found.append((("GCN, no privacy", math.inf), guesses, guesses))
        for (name, epsilon), communities, guessed in found:
            groups = nx.utils.groups(dict(enumerate(communities.tolist()))).values()
            truth, guess = classes[scored], guessed[scored]
            modularity = nx.community.modularity(network, groups)
            rows[name][epsilon].append(
                [np.mean(truth == guess), macro_f1(truth, guess), modularity]
            )

    print(f"{(classes >= 0).sum():,} members in {len(set(classes) - {-1})} classes")
    show_heading("method", "accuracy", "macro F1", "modularity")
    for name, by_epsilon in rows.items():
        means = np.mean(list(by_epsilon.values()), axis=1).T
        show_row(name, *(" / ".join(f"{mean:z.2f}" for mean in figure) for figure in means))


if __name__ == "__main__":
    main()
