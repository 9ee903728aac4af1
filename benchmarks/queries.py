"""How wide the queries' intervals are, and how often they hold the truth.

python benchmarks/queries.py GRAPH [--trials 200] [--ask edges,degrees] [--epsilon 2]
"""

from __future__ import annotations

import argparse
import time

import networkx as nx
import numpy as np

import ldpgraph


def true_values(graph: nx.Graph, first: list[str], second: list[str]) -> dict[str, float]:
    return {
        "edges": graph.size(),
        "triangles": sum(nx.triangles(graph).values()) // 3,
        "clustering": nx.transitivity(graph),
        "within a": graph.subgraph(first).size(),
        "within b": graph.subgraph(second).size(),
        "between a and b": nx.cut_size(graph, first, second),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph")
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--ask", default="edges,degrees,groups,triangles")
    parser.add_argument("--epsilon", type=float, default=2)
    parser.add_argument("--dropout", type=float, default=0)
    args = parser.parse_args()
    graph = ldpgraph.read_graph(args.graph)
    nodes, degrees = list(graph), np.array([degree for _, degree in graph.degree])
    groups = {"a": nodes[: len(nodes) // 2], "b": nodes[len(nodes) // 2 :]}
    truths, answers = true_values(graph, *groups.values()), {}
    for seed in range(args.trials):
        analyst = ldpgraph.Analyst(graph, 10_000, seed=seed, dropout=args.dropout)
        for statistic in args.ask.split(","):
            started = time.process_time()
            answer = analyst.ask(
                statistic, args.epsilon, 0, groups if statistic == "groups" else {}
            )
            for name, _, low, high in answer.estimates:
                answers.setdefault(name, []).append((low, high, time.process_time() - started))
    for name, rows in answers.items():
        if name not in truths:
            least, most = (int(name.split()[word]) for word in (1, -1))
            truths[name] = np.count_nonzero((least <= degrees) & (degrees <= most))
        (low, high, seconds), truth = np.transpose(rows), truths[name]
        print(
            f"{name:20} true {truth:<12,.7g} ± {np.median(high - low) / 2:<10,.3g} covered "
            f"{np.mean((low <= truth) & (truth <= high)):.1%}, {np.median(seconds):.2f} CPU s"
        )


if __name__ == "__main__":
    main()
