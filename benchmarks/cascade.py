"""Measure cascade against its targets and other methods, for the tables of docs/results.md.

    python benchmarks/cascade.py DATA [SECTION ...] [--large] [--chart FILE.svg] [--keep DIR]

DATA holds NAME.edges.gz for facebook, lastfm, email-eu-core, cora, github, brightkite, enron and
web-notredame. Node names are shuffled, and each figure is the median of three seeds, or of one
above 100,000 nodes. Exits with 1 on a miss.
"""

from __future__ import annotations

import functools
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
from common import (
    finish,
    parser_for,
    show_row,
)

from ldp_server.graphs.edges import simple_edges
from simulator.files import from_networkx, read_graph, write_edges
from simulator.graph import Graph
from simulator.metrics import Evaluator
from simulator.runs.options import RunOptions
from simulator.runs.synthesis import synthesise
from simulator.social import social_graph

SEEDS = (1, 2, 3)
EPSILONS = (1, 2, 4)
ONE_SEED_ABOVE = 100_000
COSTS = ("synthesis_cpu_seconds", "upload_bytes_mean", "download_bytes_mean", "rounds")
# The least overall error of any public implementation, local or central, at each epsilon.
BEST_PUBLIC = {
    "facebook": (0.321, 0.299, 0.218),
    "lastfm": (0.229, 0.224, 0.208),
    "email-eu-core": (0.234, 0.207, 0.120),
}
LEAST_ARI = {"facebook": (0.50, 0.75, 0.90), "lastfm": (0, 0.25, 0.55)}
CHARTED = {
    "cascade": ("cascade (local)", "#0072B2", "-"),
    "ldpgen": ("LDPGen (local)", "#E69F00", "-"),
    "dprr": ("DPRR (local)", "#CC79A7", "-"),
    "privgraph": ("PrivGraph (central)", "#009E73", "--"),
    "tmf": ("TmF (central)", "#D55E00", "--"),
    "curator": ("our curator (central)", "#555555", "--"),
}


@dataclass(frozen=True)
class Bench:
    data: Path
    chart: Path | None
    keep: Path | None
    large: bool

    @functools.cache  # noqa: B019 (there is one bench, for the life of the program)
    def input_graph(self, name: str | int) -> tuple[Graph, Evaluator]:
        """A number names a generated graph of that many nodes."""
        if isinstance(name, int):
            graph = social_graph(name, 0, mean_degree=10)
        elif name == "random":
            graph = from_networkx(nx.gnm_random_graph(3000, 30_000, seed=0)).graph
        else:
            graph = read_graph(self.data / f"{name}.edges.gz").graph
        return graph, Evaluator(graph.edges, graph.nodes)

    def median(
        self, name: str | int, epsilon: float, method: str = "cascade", **options: Any
    ) -> dict[str, float]:
        settings = RunOptions(method, epsilon, transport="memory", **options)
        seeds = SEEDS[: 1 if self.input_graph(name)[0].nodes > ONE_SEED_ABOVE else None]
        trials = [self._trial(name, replace(settings, seed=seed)) for seed in seeds]
        return {key: statistics.median(trial[key] for trial in trials) for key in trials[0]}

    @functools.cache  # noqa: B019
    def _trial(self, name: str | int, settings: RunOptions) -> dict[str, float]:
        graph, evaluator = self.input_graph(name)
        shuffle = np.random.default_rng(settings.seed).permutation(graph.nodes)
        result = synthesise(Graph(graph.names, simple_edges(*shuffle[graph.edges].T)), settings)
        edges = simple_edges(*np.argsort(shuffle)[result.release.edges].T)
        if self.keep:
            run = f"{name}_{settings.method}_{settings.epsilon}_{settings.dropout}_{settings.seed}"
            write_edges(
                self.keep / f"{run}_{settings.max_download}.edges", Graph(graph.names, edges)
            )
        either = len(simple_edges(*np.vstack([edges, graph.edges]).T))
        figures, rounds = result.figures, result.figures.get("per_round", [])
        return evaluator.evaluate(edges, settings.epsilon).scores | {
            **{key: figures.get(key, 0) for key in (*COSTS, "download_bytes_max")},
            "wrong": (2 * either - len(edges) - len(graph.edges)) / len(graph.edges),
            # A round's mean is over the roster, so this is what one who was asked pays a member.
            "heaviest": max((r["download_bytes_mean"] / r["asked"] for r in rounds), default=0),
        }

    def series(
        self, name: str, key: str, method: str = "cascade", dropout: float = 0
    ) -> list[float]:
        return [self.median(name, epsilon, method, dropout=dropout)[key] for epsilon in EPSILONS]


def show(label: str, *columns: list[float]) -> None:
    cells = [" / ".join(f"{value:.3f}" for value in column) for column in columns]
    show_row(label, *cells)


def peers(bench: Bench) -> Iterator[str]:
    """overall error | the best public code's, over ours | ARI"""
    gains = []
    for name, best in BEST_PUBLIC.items():
        overall, ari = bench.series(name, "overall"), bench.series(name, "ari")
        gains += np.divide(best, overall).tolist()
        show(name, overall, gains[-len(EPSILONS) :], ari)
        for epsilon, got, least in zip(EPSILONS, ari, LEAST_ARI.get(name, ()), strict=False):
            if got < least:
                yield f"ARI on {name} at epsilon {epsilon} is {got:.2f}, under {least}"
    mean = statistics.geometric_mean(gains)
    print(f"geometric mean {mean:.2f}, least {min(gains):.2f}")
    if mean < 2.5 or min(gains) < 1.5:
        yield "the lead over public code is too small"


def rivals(bench: Bench) -> Iterator[str]:
    """overall error | ARI, for this project's other methods"""
    for name in BEST_PUBLIC:
        for method in list(CHARTED)[1:]:
            overall = bench.series(name, "overall", method)
            show(f"{name}, {method}", overall, bench.series(name, "ari", method))
            if method != "curator" and any(np.less(overall, bench.series(name, "overall"))):
                yield f"{method} wins on {name}"
    if bench.chart:
        draw_chart(bench, bench.chart)


def unseen(bench: Bench) -> Iterator[str]:
    """overall error and ARI at epsilon 2, on four other graphs"""
    for name in "cora", "github", "brightkite", "enron":
        methods = ["cascade", "ldpgen", "dgg", "dprr"]
        scores = [bench.median(name, 2, method) for method in methods]
        show(f"{name} {methods}", [s["overall"] for s in scores], [s["ari"] for s in scores])
        if min(scores, key=lambda score: score["overall"]) is not scores[0]:
            yield f"another local method wins on {name}"


def noise(bench: Bench) -> Iterator[str]:
    """clustering error | modularity error, on a random graph"""
    errors = bench.series("random", "clustering"), bench.series("random", "modularity")
    show("random", *errors)
    if np.max(errors) > 0.03:
        yield "structure was invented"


def budget(bench: Bench) -> Iterator[str]:
    """overall error at epsilon 0.5, 1, 2, 4, 6, 8, 12 and 20 | share of edges wrong at 20"""
    for name in "facebook", "lastfm":
        scores = [bench.median(name, epsilon) for epsilon in (0.5, 1, 2, 4, 6, 8, 12, 20)]
        overall = [score["overall"] for score in scores]
        show(name, overall, [scores[-1]["wrong"]])
        if any(np.divide(overall[1:], overall[:-1]) > 1.15) or scores[-1]["wrong"] > 0.01:
            yield f"more budget hurts on {name}"


def dropouts(bench: Bench) -> Iterator[str]:
    """overall error with a fifth of the clients gone, over that with none"""
    for name in BEST_PUBLIC:
        rises = np.divide(bench.series(name, "overall", dropout=0.2), bench.series(name, "overall"))
        show(name, rises.tolist())
        if rises.max() > 1.25:
            yield f"dropouts raise the error on {name} by {rises.max() - 1:.0%}"


def cost(bench: Bench) -> Iterator[str]:
    """CPU s | bytes up | down | rounds | bytes a member in the heaviest round, at epsilon 2"""
    for name in "email-eu-core", "facebook", 10**4, 10**5, *[10**6] * bench.large:
        figures = bench.median(name, 2)
        show(str(name), *([figures[key]] for key in (*COSTS, "heaviest")))
        if name == "facebook" and any(
            np.greater([figures[k] for k in COSTS], [3, 300, np.inf, 16])
        ):
            yield "Facebook costs too much"
        if figures["heaviest"] > 1:
            yield f"a round on {name} downloads {figures['heaviest']:.2f} bytes a member"


def cap(bench: Bench) -> Iterator[str]:
    """the largest download in kB | overall error | ARI, at epsilon 2, with no cap and under each"""
    for name, *caps in [
        ("facebook", 16_000, 8_000),
        ("github", 32_000, 16_000, 8_000),
        ("brightkite", 64_000, 32_000, 16_000),
        *[("web-notredame", 256_000), (10**6, 256_000)] * bench.large,
    ]:
        runs = [bench.median(name, 2, max_download=size) for size in (None, *caps)]
        most = [run["download_bytes_max"] for run in runs]
        scores = ([run[key] for run in runs] for key in ("overall", "ari"))
        show(f"{name} {caps}", np.divide(most, 1000).tolist(), *scores)
        if any(np.greater(most[1:], caps)):
            yield f"a cap is broken on {name}"


def draw_chart(bench: Bench, path: Path) -> None:
    plt.rcParams.update({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "ldpgraph"})
    panels = [(name, "overall", "error, lower is better") for name in BEST_PUBLIC]
    panels.append(("facebook", "ari", "communities (ARI)"))
    figure, axes = plt.subplots(1, len(panels), figsize=(10, 2.9), layout="constrained")
    for axis, (name, key, title) in zip(axes, panels, strict=True):
        for method, (label, colour, dashes) in CHARTED.items():
            width = 2.6 if method == "cascade" else 1.2
            values = bench.series(name, key, method)
            axis.plot(EPSILONS, values, dashes, c=colour, lw=width, marker=".", label=label)
        axis.set(title=f"{name}\n{title}", xscale="log", xlabel="ε per edge")
        axis.set_ylim(0, 1 if key == "ari" else 0.42)
        axis.set_xticks(EPSILONS, map(str, EPSILONS))
        axis.minorticks_off()
        axis.spines[["top", "right"]].set_visible(False)
    handles = axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=len(CHARTED), frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


SECTIONS = {f.__name__: f for f in (peers, rivals, unseen, noise, budget, dropouts, cost, cap)}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--chart", type=Path, help="where `rivals` draws the README's chart")
    parser.add_argument("--keep", type=Path, help="a folder for the synthetic graphs")
    parser.add_argument("--large", action="store_true", help="also up to a million nodes")
    options = parser.parse_intermixed_args()
    bench, missed = Bench(options.data, options.chart, options.keep, options.large), []
    for name in options.sections or SECTIONS:
        print(f"\n{name}: {SECTIONS[name].__doc__}")
        missed += SECTIONS[name](bench)
    finish(missed)


if __name__ == "__main__":
    main()
