"""Run the grid of Wu's paper on Facebook's circles: the last table of docs/papers.md.

    python benchmarks/published_wu.py DATA [--trials T]

DATA holds facebook.edges.gz and facebook.circles.gz. Members are classed and scored as in
circles.py, on samples that keep the graph's clustering.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from circles import named, read_classes, stratified
from common import parser_for, show_heading, show_row

from ldp_common.arrays import Ints
from ldp_server.graphs.louvain import louvain
from simulator.experiments.sampling import sample_of
from simulator.metrics.agreement import macro_f1
from simulator.runs.input_graph import InputGraph, load_input_graph
from simulator.runs.options import RunOptions
from simulator.runs.source import Source
from simulator.runs.synthesis import run_method

EPSILONS = [0.2, 0.6, 1, 1.2]
SIZES = [100, 200, 400, 800]


def macro_precision(truth: Ints, guess: Ints) -> float:
    """The mean over the classes that occur in either. One that is never guessed scores 0."""
    classes = np.union1d(truth, guess)
    return float(np.mean([np.mean(truth[guess == c] == c) if c in guess else 0 for c in classes]))


def partitions(sample: InputGraph, seed: int) -> Iterator[tuple[str, Ints]]:
    nodes = sample.graph.nodes

    def louvain_on(edges: Ints) -> Ints:
        return louvain(edges, np.ones(len(edges)), nodes)

    for method in "entropy", "rr":
        for epsilon in EPSILONS:
            options = RunOptions(method, epsilon, seed=seed, transport="memory")
            release = run_method(sample, options).release
            found = release.communities if method == "entropy" else louvain_on(release.edges)
            yield f"`{method}`", found
    yield "Louvain, no privacy", louvain_on(sample.graph.edges)
    yield "the commonest class", np.zeros(nodes, np.int64)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--trials", type=int, default=5)
    options = parser.parse_args()
    whole = load_input_graph(Source(str(options.data / "facebook.edges.gz")), None)

    show_heading("nodes", "method", "accuracy", "macro precision", "macro F1")
    for size in SIZES:
        rows = defaultdict(list)
        for seed in range(options.trials):
            sample = sample_of(whole, size, seed)
            classes = read_classes(options.data / "facebook.circles.gz", sample.graph)
            known, scored = stratified(classes, np.random.default_rng(seed))
            for name, communities in partitions(sample, seed):
                truth, guess = classes[scored], named(communities, classes, known)[scored]
                scores = macro_precision(truth, guess), macro_f1(truth, guess)
                rows[name].append([np.mean(truth == guess), *scores])
        for name, scores in rows.items():
            means = np.reshape(scores, (options.trials, -1, 3)).mean(0).T
            show_row(size, name, *(" / ".join(f"{mean:.2f}" for mean in each) for each in means))


if __name__ == "__main__":
    main()
