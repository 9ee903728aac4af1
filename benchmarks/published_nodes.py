"""Score the node-level methods: their tables in docs/methods.md and docs/papers.md.

    python benchmarks/published_nodes.py DATA [--trials T]

DATA holds the edges of facebook, github, enron and lastfm, and the labels of github and lastfm.
`privdpr` needs the extra `learn`. Exits with 1 if a target is missed.
"""

from pathlib import Path

import numpy as np
from common import finish, parser_for, show_heading, show_row
from published_utility import Scorer, series

from ldp_common.arrays import Floats, Ints
from simulator.runs.input_graph import load_input_graph
from simulator.runs.options import RunOptions
from simulator.runs.source import Source
from simulator.runs.synthesis import run_method

EPSILON, BASELINE_EPSILONS = 2, [1, 20]
MOST_EDGE_ERROR, MOST_DEGREE_ERROR = 0.15, 0.25
FIRST_SEED = 100  # the constants were chosen on lower ones


def show_node_curator(name: str, scorer: Scorer) -> list[str]:
    """Returns the targets that any seed misses."""
    rows = scorer.scores("node-curator", EPSILON)
    chance = scorer.evaluator.structure_scores(scorer.edges("random", EPSILON, 0))
    limits = {"density": MOST_EDGE_ERROR, "degree": MOST_DEGREE_ERROR, "overall": chance["overall"]}
    errors = {score: [row[score] for row in rows] for score in limits}
    errors["clustering"] = [row["clustering"] for row in rows]
    cells = (f"{np.mean(values):.2f} ({max(values):.2f})" for values in errors.values())
    show_row(name, *cells, f"{chance['overall']:.2f} / {chance['clustering']:.2f}")
    return [f"{score} on {name}" for score in limits if max(errors[score]) > limits[score]]


def show_mixing(name: str, data: Path, trials: int) -> None:
    stem = data / name.lower()
    source = Source(f"{stem}.edges.gz", public_labels=Path(f"{stem}.labels.gz"))
    labelled = load_input_graph(source, None)
    labels, count = labelled.public_labels, len(labelled.public_label_names)

    def shares(edges: Ints) -> Floats:
        return np.bincount(np.sort(labels[edges]) @ [count, 1], minlength=count**2) / len(edges)

    def distance(method: str, seed: int) -> float:
        edges = run_method(labelled, RunOptions(method, EPSILON, seed=seed)).release.edges
        return abs(shares(edges) - shares(labelled.graph.edges)).sum() / 2

    mean = np.mean([distance("node-curator", FIRST_SEED + trial) for trial in range(trials)])
    show_row(name, count, f"{mean:.2f}", f"{distance('random', 0):.2f}")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--trials", type=int, default=5)
    options = parser.parse_args()

    missed = []
    show_heading("graph", "edges", "degree", "overall", "clustering", "`random`")
    for name in "Facebook", "GitHub", "Enron":
        scorer = Scorer(options.data / f"{name.lower()}.edges.gz", options.trials, FIRST_SEED)
        missed += show_node_curator(name, scorer)

    show_heading("graph", "labels", "`node-curator`", "`random`")
    for name in "GitHub", "LastFM":
        show_mixing(name, options.data, options.trials)

    facebook = Scorer(options.data / "facebook.edges.gz", 1)
    show_heading("method", "edges", "modularity", "overall")
    for method in "jian", "privdpr", "privcom":
        rows = [facebook.mean_scores(method, epsilon) for epsilon in BASELINE_EPSILONS]
        edges = " / ".join(f"{row['size'] * len(facebook.graph.edges):,.0f}" for row in rows)
        show_row(f"`{method}`", edges, series(rows, "own modularity"), series(rows, "overall"))
    finish(missed)


if __name__ == "__main__":
    main()
