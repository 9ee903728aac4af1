"""Score the published methods: our rows in docs/methods.md and docs/papers.md.

    python benchmarks/published_utility.py DATA [--trials T] [--methods NAME ...]

DATA holds facebook.edges.gz, lastfm.edges.gz and email-eu-core.edges.gz. Exits with 1 if a target
is missed.
"""

from pathlib import Path

import numpy as np
from common import (
    finish,
    parser_for,
    show_heading,
    show_row,
)
from published import NODE_LEVEL, SIZES

from ldp_common.arrays import Ints
from simulator.metrics import Evaluator
from simulator.runs.input_graph import load_input_graph
from simulator.runs.options import RunOptions
from simulator.runs.source import Source
from simulator.runs.synthesis import run_method

GRAPHS = ["Facebook", "LastFM", "email-Eu-core"]
METHODS = [*(name for name in SIZES if name not in NODE_LEVEL), "random"]
ONE_SEED = {"entropy", "hrg", "tricycle", "cagmdp", "dpgvae", "dpggan"}
IN_THE_SURVEY = {"ldpgen", "privgraph", "tmf", "der", "tricycle", "cagmdp", "dpgvae", "dpggan"}
EPSILONS = [1, 2, 4]
SURVEY_EPSILONS = [0.5, 1, 2, 4.5]
MOST_EDGE_ERROR = 0.1
EDGE_COUNT_SEEDS = 20

Scores = dict[str, float]


class Scorer:
    def __init__(self, path: Path, trials: int, first_seed: int = 0) -> None:
        self.input_graph = load_input_graph(Source(str(path)), None)
        self.graph, self.seeds = self.input_graph.graph, range(first_seed, first_seed + trials)
        self.evaluator = Evaluator(self.graph.edges, self.graph.nodes)

    def edges(self, method: str, epsilon: float, seed: int, accounting: str = "edge") -> Ints:
        settings = RunOptions(method, epsilon, accounting, seed, transport="memory")
        return run_method(self.input_graph, settings).release.edges

    def scores(self, method: str, epsilon: float, accounting: str = "edge") -> list[Scores]:
        rows = []
        for seed in self.seeds[: 1 if method in ONE_SEED else None]:
            edges = self.edges(method, epsilon, seed, accounting)
            evaluation = self.evaluator.evaluate(edges, epsilon)
            size, modularity = len(edges) / len(self.graph.edges), evaluation.profile.modularity
            rows.append(evaluation.scores | {"size": size, "own modularity": modularity})
        return rows

    def mean_scores(self, method: str, epsilon: float, accounting: str = "edge") -> Scores:
        rows = self.scores(method, epsilon, accounting)
        return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def series(rows: list[Scores], name: str) -> str:
    return " / ".join(f"{row[name]:z.2f}" for row in rows)


def label(method: str) -> str:
    return f"`{method}`" + " *" * (method in ONE_SEED)


def show_errors(scorers: list[Scorer], methods: list[str]) -> None:
    show_heading("method", *GRAPHS, "ARI")
    for method in methods:
        graphs = [[scorer.mean_scores(method, e) for e in EPSILONS] for scorer in scorers]
        errors = [series(rows, "overall") for rows in graphs]
        show_row(label(method), *errors, series(graphs[0][-1:], "ari"))


def show_as_in_the_survey(facebook: Scorer, methods: list[str]) -> None:
    show_heading("method", "edges over the true count", "modularity", "ARI")
    for method in filter(IN_THE_SURVEY.__contains__, methods):
        rows = [facebook.mean_scores(method, epsilon, "device") for epsilon in SURVEY_EPSILONS]
        show_row(label(method), *(series(rows, name) for name in ("size", "own modularity", "ari")))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS, metavar="NAME")
    options = parser.parse_args()
    scorers = [Scorer(options.data / f"{name.lower()}.edges.gz", options.trials) for name in GRAPHS]
    facebook = scorers[0]
    show_errors(scorers, options.methods)
    show_as_in_the_survey(facebook, options.methods)
    worst = max(
        abs(len(facebook.edges("ldpgen", epsilon, seed)) / len(facebook.graph.edges) - 1)
        for epsilon in EPSILONS
        for seed in range(EDGE_COUNT_SEEDS)
    )
    print(f"\nldpgen's edge count is within {worst:.1%} on each of {EDGE_COUNT_SEEDS} seeds.")
    finish(["ldpgen's edge count"] if worst > MOST_EDGE_ERROR else [])


if __name__ == "__main__":
    main()
