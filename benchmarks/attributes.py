"""What labels, direction and two sides keep at epsilon 2, and the time that each option adds."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from common import cpu_seconds, finish, parser_for, show_heading, show_row

from ldp_server.graphs.edges import simple_arcs
from ldp_server.graphs.louvain import louvain
from simulator.graph import Graph
from simulator.metrics.prediction import NodeClassification
from simulator.runs.input_graph import InputGraph, load_input_graph
from simulator.runs.options import RunOptions
from simulator.runs.results import Scorer
from simulator.runs.source import Source
from simulator.runs.synthesis import run_method

SEEDS, METHODS, LABEL_EPSILON = range(1000, 1010), ("cascade", "curator"), 3
LABELLED = "cora", "lastfm", "email-eu-core"
MOST_TIME, LEAST_F1 = 1.5, 0.7


def options(method: str = "cascade", seed: int = SEEDS[0], **more: Any) -> RunOptions:
    return RunOptions(method, seed=seed, transport="memory", **more)


def scores(graph: InputGraph, method: str, seeds: range = SEEDS, **more: Any) -> dict[str, Any]:
    scorer, runs = Scorer(graph, "structure"), [options(method, seed, **more) for seed in seeds]
    trials = [scorer.score(run, run_method(graph, run))["metrics"] for run in runs]
    return {name: np.array([trial[name] for trial in trials]) for name in trials[0]}


def spread(values: Any) -> str:
    return f"{values.mean():.3f} ({values.max():.3f})"


def as_public(graph: InputGraph, labels: Any) -> InputGraph:
    return replace(graph, labels=None, public_labels=labels, public_label_names=graph.label_names)


def labels(data: Path) -> Iterator[str]:
    show_heading("Graph", "Method", "Labels", "Homophily error", "Mixing", "ARI", "Overall")
    for name in LABELLED:
        graph = load_input_graph(
            Source(str(data / f"{name}.edges.gz"), labels=data / f"{name}.labels.gz"), None
        )
        assert graph.labels is not None
        public, private = as_public(graph, graph.labels), {"label_epsilon": LABEL_EPSILON}
        shuffled = as_public(graph, np.random.default_rng(0).permutation(graph.labels))
        for method, kind, given, more, target in [
            ("cascade", "not kept", graph, {}, 1),
            ("cascade", "public, shuffled", shuffled, {}, 0.04),
            *((method, "public", public, {}, 0.04) for method in METHODS),
            *((method, "private", graph, private, 0.08) for method in METHODS),
            *(
                (method, "private", graph, private | {"seeds": SEEDS[:3]}, 1)
                for method in ("tricycle", "cagmdp")
            ),
        ]:
            found = scores(given, method, **more)
            means = (f"{found[score].mean():.2f}" for score in ("label_mixing", "ari", "overall"))
            show_row(name, method, kind, spread(found["homophily_error"]), *means)
            if found["homophily_error"].mean() > target:
                yield f"homophily of {kind} labels on {name} by {method}"
        if name == "cora":
            task = NodeClassification(graph.labels)
            f1 = [task.f1(run_method(public, options(seed=s)).release.edges) for s in SEEDS[:5]]
    print(f"\nNode F1 on Cora with public labels: {np.mean(f1):.2f}, at least {min(f1):.2f}")
    yield from ["node F1"] * (float(np.mean(f1)) < LEAST_F1)


def shapes(data: Path) -> Iterator[str]:
    directed = {"out_degree": 0.2, "in_degree": 0.2, "reciprocity_error": 0.04}
    two_mode = {"first_side_degree": 0.25, "second_side_degree": 0.25, "inside_side": 0.0}
    for source, targets in [
        (Source(str(data / "wiki-vote.edges.gz"), directed=True), directed),
        (Source(str(data / "author-venue.pairs.gz"), two_mode=True), two_mode),
    ]:
        graph = load_input_graph(source, None)
        show_heading(graph.name.split(".")[0], *targets)
        for method in METHODS:
            found = scores(graph, method)
            show_row(method, *(spread(found[name]) for name in targets))
            yield from (f"{n} by {method}" for n in targets if found[n].mean() > targets[n])


def times(nodes: int) -> Iterator[str]:
    """The labels follow the graph's communities, so that there is much to rewire."""
    graph, rng = (
        load_input_graph(Source(nodes=nodes, mean_degree=20), None),
        np.random.default_rng(0),
    )
    edges, items = graph.graph.edges, np.arange(nodes) % 5 == 0
    graph = replace(
        graph, labels=louvain(edges, np.ones(len(edges)), nodes) % 16, label_names=range(16)
    )
    arcs = simple_arcs(*np.concatenate([rng.permuted(edges, axis=1), edges[::5]]).T)
    across = replace(graph, graph=Graph(graph.graph.names, edges[np.not_equal(*items[edges].T)]))
    plain = min(cpu_seconds(run_method, graph, options()) for _ in range(2))
    show_heading(f"{nodes:,} nodes", "CPU seconds", "Times a plain run")
    for name, given, more, base in [
        ("public labels", as_public(graph, graph.labels), {}, plain),
        ("private labels", graph, {"label_epsilon": LABEL_EPSILON}, plain),
        ("direction", replace(graph, arcs=arcs), {}, plain),
        ("two sides", replace(across, items=items), {}, cpu_seconds(run_method, across, options())),
    ]:
        seconds = cpu_seconds(run_method, given, options(**more))
        show_row(name, f"{seconds:.1f}", f"{seconds / base:.2f}")
        yield from [f"time of {name} at {nodes:,} nodes"] * (seconds > MOST_TIME * base)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--large", action="store_true", help="time 100,000 nodes too")
    given = parser.parse_args()
    sizes = [10_000, 100_000][: 1 + given.large]
    finish([*labels(given.data), *shapes(given.data), *(m for n in sizes for m in times(n))])


if __name__ == "__main__":
    main()
