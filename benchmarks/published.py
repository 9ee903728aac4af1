"""Measure the published methods: their utility, cost and speed, with the tables of docs/methods.md.

    python benchmarks/published.py DATA [--trials T] [--million] [--methods NAME ...]

DATA holds facebook.edges.gz, lastfm.edges.gz, email-eu-core.edges.gz and brightkite.edges.gz.
Exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import numpy as np

from simulator.graph import Graph
from simulator.metrics import Evaluator
from simulator.runs.settings import Settings, Source
from simulator.runs.subject import load_subject
from simulator.runs.synthesis import Synthesis, synthesise

METHODS = [
    *["ldpgen", "rr", "dgg", "dprr", "blink", "entropy", "tmf", "privgraph", "der", "tricycle"],
    *["cagmdp", "dpgvae", "dpggan", "dk", "hrg", "kronecker", "random"],
]
IN_THE_SURVEY = {"ldpgen", "privgraph", "tmf", "der", "tricycle", "cagmdp", "dpgvae", "dpggan"}
EPSILONS = [1, 2, 4]
SURVEY_EPSILONS = [0.5, 1, 2, 4.5]
# On Facebook. Those of tmf and privgraph are a tenth of what the public code takes.
MOST_CPU_SECONDS = {"ldpgen": 0.4, "tmf": 0.66, "privgraph": 0.3}
MOST_CPU_SECONDS_OF_ANY = 60
MOST_EDGE_ERROR = 0.1
EDGE_COUNT_SEEDS = 20


def run(graph: Graph, method: str, epsilon: float, seed: int = 0, **options: str) -> Synthesis:
    return synthesise(graph, Settings(method, epsilon, seed=seed, transport="memory", **options))


def mean_scores(
    graph: Graph, evaluator: Evaluator, method: str, epsilon: float, trials: int, **options: str
) -> dict[str, float]:
    rows = []
    for seed in range(trials):
        edges = run(graph, method, epsilon, seed, **options).release.edges
        evaluation = evaluator.evaluate(edges, epsilon)
        values = {"edges": len(edges), "own modularity": evaluation.profile.modularity}
        rows.append(evaluation.scores | values)
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def series(rows: list[dict[str, float]], name: str, scale: float = 1) -> str:
    return " / ".join(f"{row[name] * scale:.3f}" for row in rows)


def show_utility(name: str, graph: Graph, methods: list[str], trials: int) -> None:
    print(f"\n{name}, at epsilon {EPSILONS} an edge: overall error | ARI")
    evaluator = Evaluator(graph.edges, graph.nodes)
    for method in methods:
        rows = [mean_scores(graph, evaluator, method, epsilon, trials) for epsilon in EPSILONS]
        print(f"{method:<10}", series(rows, "overall"), "|", series(rows, "ari"), flush=True)


def show_as_in_the_survey(graph: Graph, methods: list[str], trials: int) -> None:
    print(f"\nfacebook, at epsilon {SURVEY_EPSILONS} a device: edges over true | modularity | ARI")
    evaluator = Evaluator(graph.edges, graph.nodes)
    for method in filter(IN_THE_SURVEY.__contains__, methods):
        rows = [
            mean_scores(graph, evaluator, method, epsilon, trials, accounting="device")
            for epsilon in SURVEY_EPSILONS
        ]
        columns = series(rows, "edges", 1 / len(graph.edges)), series(rows, "own modularity")
        print(f"{method:<10}", " | ".join([*columns, series(rows, "ari")]), flush=True)


def show_cost(name: str, graph: Graph, method: str, epsilon: float = 2) -> float:
    figures = run(graph, method, epsilon).figures
    seconds, upload = figures["synthesis_cpu_seconds"], figures["upload_bytes_mean"]
    print(f"{name:<12}{method:<10} epsilon {epsilon}{seconds:>7.2f} CPU s{upload:>7.0f} bytes up")
    return seconds


def missed_targets(facebook: Graph, methods: list[str]) -> list[str]:
    missed = []
    for method in methods:
        slowest = max(show_cost("facebook", facebook, method, epsilon) for epsilon in EPSILONS)
        if slowest > MOST_CPU_SECONDS.get(method, MOST_CPU_SECONDS_OF_ANY):
            missed.append(f"{method} took {slowest:.2f} CPU s")
    if "ldpgen" not in methods:
        return missed
    worst = max(
        abs(len(run(facebook, "ldpgen", epsilon, seed).release.edges) / len(facebook.edges) - 1)
        for epsilon in EPSILONS
        for seed in range(EDGE_COUNT_SEEDS)
    )
    print(f"ldpgen's worst edge count over {EDGE_COUNT_SEEDS} seeds an epsilon: {worst:.1%} off")
    return missed + ([f"ldpgen's edge count was {worst:.1%} off"] * (worst > MOST_EDGE_ERROR))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--trials", type=int, default=3, help="for utility; 0 skips it")
    parser.add_argument("--million", action="store_true", help="also run ldpgen on 10^6 nodes")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS, metavar="NAME")
    options = parser.parse_args()

    def read(name: str) -> Graph:
        return load_subject(Source(str(options.data / f"{name}.edges.gz")), None).graph

    facebook, brightkite = read("facebook"), read("brightkite")
    missed = missed_targets(facebook, options.methods)
    for method in options.methods:
        if method not in ("rr", "blink", "entropy"):  # whose work is quadratic
            show_cost("brightkite", brightkite, method)
    for nodes in [10**4, 10**5, 10**6][: (2 + options.million) * ("ldpgen" in options.methods)]:
        show_cost(f"{nodes:,}", load_subject(Source(nodes=nodes), 0).graph, "ldpgen")
    if options.trials:
        for name in "facebook", "lastfm", "email-eu-core":
            show_utility(name, read(name), options.methods, options.trials)
        show_as_in_the_survey(facebook, options.methods, options.trials)
    sys.exit(f"missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
