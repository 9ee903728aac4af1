"""Time the metrics beside their peers, and run the attacks on releases of the default method.

    python benchmarks/metrics.py DATA [--large]

DATA holds NAME.edges.gz for facebook, lastfm, github and web-notredame, and lastfm.labels.gz.
NetworKit and igraph are timed if installed. Exits with 1 if a target is missed.
"""

import importlib
import math
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
from common import (
    cpu_seconds,
    finish,
    parser_for,
    show_heading,
    show_row,
)

from ldp_common.arrays import Ints
from ldp_server.graphs.edges import simple_edges
from simulator.files import read_graph, read_labels
from simulator.graph import Graph
from simulator.metrics import Evaluator, profile
from simulator.metrics.paths import sample_sources
from simulator.runs.input_graph import InputGraph, in_roster_order
from simulator.runs.options import RunOptions
from simulator.runs.synthesis import run_method
from simulator.social import social_graph

ATTACKED, SEED = (2, 6), 1000
LEAD = 2  # over the faster peer
TASK_SECONDS = 30  # for Facebook


def by_igraph(edges: Ints, nodes: int) -> None:
    graph = importlib.import_module("igraph").Graph(n=nodes, edges=edges)
    sources = sample_sources(nodes).tolist()
    graph.transitivity_local_undirected(mode="zero")
    graph.harmonic_centrality(sources)
    graph.betweenness(sources=sources)
    graph.pagerank()
    graph.community_multilevel()
    graph.assortativity_degree()


def by_networkit(edges: Ints, nodes: int) -> None:
    nk, sources = importlib.import_module("networkit"), sample_sources(nodes).tolist()
    nk.setNumberOfThreads(1)
    graph = nk.GraphFromCoo(tuple(np.ascontiguousarray(edges.T, np.uint64)), n=nodes)
    nk.centrality.LocalClusteringCoefficient(graph, turbo=True).run()
    for source in sources:
        nk.distance.BFS(graph, source, storePaths=False).run()
    nk.centrality.EstimateBetweenness(graph, len(sources)).run()
    nk.centrality.PageRank(graph).run()
    nk.community.PLM(graph, par="none randomized", maxIter=8).run()
    nk.correlation.Assortativity(graph, nk.centrality.DegreeCentrality(graph).run().scores()).run()


def structure(graphs: dict[str, Graph]) -> Iterator[str]:
    """Print the table, and yield each miss."""
    peers = {"NetworKit": by_networkit, "igraph": by_igraph}
    peers = {name: work for name, work in peers.items() if find_spec(name.lower())}
    for work in profile, *peers.values():  # loads the libraries
        work(social_graph(300, 0).edges, 300)
    show_heading("structure, CPU s", "nodes", "ldpgraph", *peers, "lead")
    for name, graph in graphs.items():
        times = [cpu_seconds(work, graph.edges, graph.nodes) for work in (profile, *peers.values())]
        lead, figures = (
            min(times[1:], default=math.nan) / times[0],
            " | ".join(f"{each:.2f}" for each in times),
        )
        print(f"| {name} | {graph.nodes:,} | {figures} | {lead:.1f} |", flush=True)
        if lead < LEAD:
            yield f"a lead of {lead:.1f} on {name}"


def tasks(facebook: Graph, lastfm: Graph, labels: Ints) -> Iterator[str]:
    few = social_graph(100, 0)
    Evaluator(few.edges, few.nodes, "all")  # loads PyTorch
    plain = cpu_seconds(Evaluator, facebook.edges, facebook.nodes, "all")
    labelled = cpu_seconds(Evaluator, lastfm.edges, lastfm.nodes, "all", labels)
    show_heading("job", "CPU s")
    print(f"| all metrics, facebook | {plain:.0f} |")
    print(f"| all metrics, lastfm with labels | {labelled:.0f} |")
    if plain > TASK_SECONDS:
        yield f"{plain:.0f} s for the tasks on facebook"


def million() -> None:
    """Without the peers, which take many minutes. A random graph is the slowest for Louvain."""
    nodes = 1_000_000
    social = social_graph(nodes, 0, 10).edges
    random = simple_edges(*np.random.default_rng(0).integers(nodes, size=(2, len(social))))
    print(f"| generating a million nodes | {cpu_seconds(social_graph, nodes, 0, 10):.0f} |")
    print(f"| structure of that graph | {cpu_seconds(profile, social, nodes):.0f} |")
    print(f"| structure of a random one as large | {cpu_seconds(profile, random, nodes):.0f} |")


def attacks(name: str, graph: Graph, labels: Ints | None) -> None:
    """On releases of the default method, beside chance and the true graph."""

    def released(epsilon: float, edges: Ints) -> Ints:
        options = RunOptions(epsilon=epsilon, seed=SEED, transport="memory")
        return run_method(InputGraph(name, Graph(graph.names, edges)), options).release.edges

    evaluator, columns = Evaluator(graph.edges, graph.nodes, "risk", labels), []
    for epsilon in ATTACKED:
        method = partial(released, epsilon)
        columns.append(evaluator.evaluate(method(graph.edges), epsilon, rerun=method).scores)
    show_heading(name, "chance", *(f"ε = {epsilon}" for epsilon in ATTACKED), "true graph")
    for attack, true in evaluator.baseline.items():
        if (chance := evaluator.baseline.get(f"{attack}_chance")) is not None:
            figures = chance, *(scores[attack] for scores in columns), true
            show_row(f"`{attack}`", *(f"{figure:.3f}" for figure in figures))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--large", action="store_true", help="also a million nodes")
    options = parser.parse_args()
    names = "facebook", "lastfm", "github", "web-notredame"
    graphs = {name: read_graph(options.data / f"{name}.edges.gz").graph for name in names}
    graphs = {name: in_roster_order(graph) for name, graph in graphs.items()}
    missed, lastfm = list(structure(graphs)), graphs["lastfm"]
    labels = read_labels(options.data / "lastfm.labels.gz", lastfm.names)
    missed += tasks(graphs["facebook"], lastfm, labels)
    if options.large:
        million()
    attacks("LastFM", lastfm, labels)
    finish(missed)


if __name__ == "__main__":
    main()
