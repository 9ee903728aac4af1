"""Measure cascade against its targets and other methods, for the tables of docs/results.md.

    python benchmarks/cascade.py DATA [SECTION ...] [--large] [--chart FILE.svg] [--keep DIR]

DATA holds NAME.edges.gz for facebook, lastfm, email-eu-core, cora, github, brightkite, enron,
wiki-vote, collegemsg, tiled and lfr. Node names are shuffled, and each figure is the median of
three seeds, or of one above 200,000 nodes. Exits with 1 on a miss.
"""

import functools
import itertools
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import scipy.sparse as sp
from common import (
    finish,
    parser_for,
    show_row,
)

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import RandomStream
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Release
from ldp_server.graphs.edges import degrees_of, simple_edges
from ldp_server.graphs.louvain import louvain
from simulator.central.curator.study import run_study
from simulator.files import from_networkx, read_graph, write_edges
from simulator.fleets.liars import ATTACKS
from simulator.graph import Graph
from simulator.metrics import Evaluator
from simulator.runs.input_graph import InputGraph
from simulator.runs.options import RunOptions
from simulator.runs.synthesis import run_method
from simulator.social import social_graph

Name = str | tuple[int, int]

SEEDS = (101, 102, 103)
EPSILONS = (1, 2, 4)
ONE_SEED_ABOVE = 200_000
COSTS = ("synthesis_cpu_seconds", "upload_bytes_mean", "download_bytes_mean", "visits_mean")
# The least overall error of any public implementation, local or central, at each epsilon.
BEST_PUBLIC = {
    "facebook": (0.321, 0.299, 0.218),
    "lastfm": (0.229, 0.224, 0.208),
    "email-eu-core": (0.234, 0.207, 0.120),
}
LEAST_ARI = {"facebook": (0.5, 0.8, 0.9)}
# At epsilon 2 and 4. A pair stands for a generated graph of so many nodes and that mean degree.
LEAST_ARI_AT_SIZE: dict[Name, tuple[float, float]] = {
    (10_000, 20): (0.6, 0.95),
    (100_000, 40): (0.6, 0.9),
    "lfr": (0.85, 0.95),
    "tiled": (0.45, 0.7),
}
SMALL = ("wiki-vote", "collegemsg", "cora")
RIVALS = ("ldpgen", "dgg", "dprr", "privgraph", "tmf", "dk2")
# The rest of the published methods that protect an edge. They run only on the small graphs.
SLOW_RIVALS = [
    "rr",
    "blink",
    "entropy",
    "der",
    "tricycle",
    "cagmdp",
    "dk",
    "hrg",
    "kronecker",
    "dpgvae",
    "dpggan",
]
SPARSE = ("lastfm", "github", "enron", "brightkite")
CHARTED = {
    "cascade": ("cascade (local)", "#0072B2", "-"),
    "ldpgen": ("LDPGen (local)", "#E69F00", "-"),
    "privgraph": ("PrivGraph (central)", "#009E73", "--"),
}


@dataclass(frozen=True)
class Bench:
    data: Path
    keep: Path | None
    large: bool

    @functools.cache  # noqa: B019 (there is one bench, for the life of the program)
    def input_graph(self, name: Name) -> tuple[Graph, Evaluator]:
        if isinstance(name, tuple):
            graph = social_graph(name[0], 7, mean_degree=name[1])
        elif name == "random":
            graph = from_networkx(nx.gnm_random_graph(3000, 30_000, seed=0)).graph
        else:
            graph = read_graph(self.data / f"{name}.edges.gz").graph
        return graph, Evaluator(graph.edges, graph.nodes)

    def median(
        self, name: Name, epsilon: float, method: str = "cascade", **options: Any
    ) -> dict[str, float]:
        trials = self.trials(name, epsilon, method, **options)
        return {key: statistics.median(trial[key] for trial in trials) for key in trials[0]}

    def trials(
        self, name: Name, epsilon: float, method: str = "cascade", **options: Any
    ) -> list[dict[str, float]]:
        seeds = SEEDS[: 1 if self.input_graph(name)[0].nodes > ONE_SEED_ABOVE else None]
        return [self._trial(name, method, epsilon, seed, **options) for seed in seeds]

    @functools.cache  # noqa: B019
    def _trial(
        self, name: Name, method: str, epsilon: float, seed: int, **options: Any
    ) -> dict[str, float]:
        graph, evaluator = self.input_graph(name)
        shuffle = np.random.default_rng(seed).permutation(graph.nodes)
        shuffled = Graph(graph.names, simple_edges(*shuffle[graph.edges].T))
        settings = RunOptions(method, epsilon, seed=seed, transport="memory", **options)
        result = run_method(InputGraph(str(name), shuffled), settings)
        edges, truth = simple_edges(*np.argsort(shuffle)[result.release.edges].T), graph.edges
        if self.keep:
            run = "_".join(map(str, [name, method, epsilon, seed, *options.values()]))
            write_edges(self.keep / f"{run}.edges", Graph(graph.names, edges))
        if result.joined is not None:  # a study covers those who joined it
            joined = result.joined[shuffle]
            edges, truth = ((joined.cumsum() - 1)[e[joined[e].all(axis=1)]] for e in (edges, truth))
            evaluator = Evaluator(truth, int(joined.sum()))
        either = len(simple_edges(*np.vstack([edges, truth]).T))
        keys = *COSTS, "download_bytes_max", "study_hours", "turnout"
        return evaluator.evaluate(edges, epsilon).scores | {
            **{key: result.figures.get(key) or 0 for key in keys},
            "wrong": (2 * either - len(edges) - len(truth)) / len(truth),
        }

    def series(self, name: Name, key: str, method: str = "cascade", **options: Any) -> list[float]:
        return [self.median(name, epsilon, method, **options)[key] for epsilon in EPSILONS]


def estimates(graph: Graph, epsilon: float, rng: np.random.Generator) -> Release:
    setting = Setting(graph.nodes, round(epsilon * UNIT), rng)
    return run_study(setting, graph.edges, RandomStream(rng.bytes(32))).estimates


def coverage(graph: Graph, epsilon: float, rng: np.random.Generator) -> dict[str, float]:
    """Whether a study's intervals hold the truth, and the width of that on modularity."""
    release = estimates(graph, epsilon, rng)
    degrees, size = degrees_of(graph.edges, graph.nodes), len(graph.edges)
    inside = np.equal(*release.communities[graph.edges].T).mean()
    modularity = inside - np.square(np.bincount(release.communities, degrees) / (2 * size)).sum()
    low, high = release.degree_intervals.T
    return {
        "holds_edges": float(release.edge_count[1] <= size <= release.edge_count[2]),
        "holds_modularity": float(release.modularity[1] <= modularity <= release.modularity[2]),
        "holds_degrees": float(np.mean((low <= degrees) & (degrees <= high))),
        "width": release.modularity[2] - release.modularity[1],
    }


def show(label: str, *columns: list[float]) -> None:
    cells = [" / ".join(f"{value:.3f}" for value in column) for column in columns]
    show_row(label, *cells)


def peers(bench: Bench) -> Iterator[str]:
    """overall error | the best public code's, over ours | ARI | modularity kept"""
    gains = []
    for name, best in BEST_PUBLIC.items():
        overall, ari = bench.series(name, "overall"), bench.series(name, "ari")
        gains += np.divide(best, overall).tolist()
        show(name, overall, gains[-len(EPSILONS) :], ari, bench.series(name, "modularity_kept"))
        for epsilon, got, least in zip(EPSILONS, ari, LEAST_ARI.get(name, ()), strict=False):
            if got < least:
                yield f"ARI on {name} at epsilon {epsilon} is {got:.2f}, under {least}"
    mean = statistics.geometric_mean(gains)
    print(f"geometric mean {mean:.2f}, least {min(gains):.2f}")
    if mean < 3 or min(gains) < 1.5:
        yield "the lead over public code is too small"


def curator(bench: Bench) -> Iterator[str]:
    """overall error | ARI, for the curator"""
    gains = []
    for name in BEST_PUBLIC:
        overall = bench.series(name, "overall", "curator")
        gains += np.divide(bench.series(name, "overall"), overall).tolist()
        show(name, overall, bench.series(name, "ari", "curator"))
    if statistics.geometric_mean(gains) < 1:
        yield "the curator is worse than cascade"


def rivals(bench: Bench) -> Iterator[str]:
    """at epsilon 2, overall error | ARI | modularity kept, for cascade and its best rival"""
    gains, keys = [], ("overall", "ari", "modularity_kept")
    for name in *SPARSE[1:], *SMALL:
        methods = [*RIVALS, *SLOW_RIVALS * (name in SMALL)]
        scores = {method: bench.median(name, 2, method) for method in methods}
        best, ours = (
            min(scores, key=lambda method: scores[method]["overall"]),
            bench.median(name, 2),
        )
        show(f"{name}, {best}", *([ours[key], scores[best][key]] for key in keys))
        gains += [scores[best]["overall"] / ours["overall"]] * (name in SMALL)
    print(f"against all methods, geometric mean {statistics.geometric_mean(gains):.2f}")
    if (ari := statistics.mean(bench.median(name, 2)["ari"] for name in SPARSE)) < 0.2:
        yield f"the mean ARI on sparse graphs is {ari:.2f}, under 0.2"


def sizes(bench: Bench) -> Iterator[str]:
    """ARI | modularity kept | overall error | visits, at epsilon 2 and 4"""
    for name, targets in LEAST_ARI_AT_SIZE.items():
        runs = [bench.median(name, epsilon) for epsilon in (2, 4)]
        keys = "ari", "modularity_kept", "overall", "visits_mean"
        show(str(name), *([run[key] for run in runs] for key in keys))
        if any(np.less([run["ari"] for run in runs], targets)):
            yield f"ARI on {name} is under {targets}"


def liars(bench: Bench) -> Iterator[str]:
    """overall error | ARI on Facebook at epsilon 2, with no liars, 1% and 5%"""
    for attack in ATTACKS:
        runs = [bench.median("facebook", 2)]
        runs += [bench.median("facebook", 2, liars=share, attack=attack) for share in (0.01, 0.05)]
        overall, ari = ([run[key] for run in runs] for key in ("overall", "ari"))
        show(attack, overall, ari)
        if overall[1] > 1.4 * overall[0] or ari[1] < ari[0] - 0.08 or ari[2] < 0.55:
            yield f"liars who {attack} cost too much"


def intervals(bench: Bench) -> Iterator[str]:
    """how often intervals hold edges, modularity, degrees | the median width on modularity"""
    keys, everything = ("holds_edges", "holds_modularity", "holds_degrees"), []
    rng = np.random.default_rng(SEEDS)  # one seed for all cells would give them the same noise
    for name in *BEST_PUBLIC, *SPARSE[1:], *SMALL, "all":
        trials = everything
        if name != "all":
            graph = bench.input_graph(name)[0]
            trials = [coverage(graph, epsilon, rng) for epsilon in EPSILONS * 4]
        held = [statistics.mean(trial[key] for trial in trials) for key in keys]
        # A release with no communities has a modularity of exactly 0.
        width = statistics.median([trial["width"] for trial in trials if trial["width"]] or [0])
        show(name, held, [width])
        everything = everything + trials
    if min(held) < 0.9 or width > 0.2:
        yield "the intervals are too narrow or too wide"


def confidence(bench: Bench) -> Iterator[str]:
    """members | their mean confidence | how many are rightly placed, in each band of confidence"""
    rng, stated, right = np.random.default_rng(SEEDS), [], []
    for name, epsilon in itertools.product([*BEST_PUBLIC, *SPARSE[1:], *SMALL], EPSILONS):
        graph = bench.input_graph(name)[0]
        release = estimates(graph, epsilon, rng)
        if release.communities.any():
            true, found = (
                louvain(graph.edges, np.ones(len(graph.edges)), graph.nodes),
                release.communities,
            )
            shared = sp.csr_array((np.ones(graph.nodes), (true, found)))
            right += [
                (shared.argmax(axis=1)[true] == found) | (shared.argmax(axis=0)[found] == true)
            ]
            stated += [release.confidence]
    stated, right = np.concatenate(stated), np.concatenate(right)
    for low, high in itertools.pairwise([0, 0.25, 0.5, 0.75, 0.9, 1]):
        band = (low <= stated) & (stated <= high)
        show(f"{low} to {high}", [band.mean()], [stated[band].mean()], [right[band].mean()])
        if right[band].mean() < stated[band].mean() - 0.1:
            yield f"a confidence of {low} to {high} promises too much"


def waking(bench: Bench) -> Iterator[str]:
    """overall error | ARI | days | turnout at epsilon 2: always on, daily, missing a third"""
    for name in *BEST_PUBLIC, *list(LEAST_ARI_AT_SIZE)[1:] * bench.large:
        fleets = {}, {"wake_every": 24}, {"wake_every": 24, "missed_wakes": 1 / 3}
        runs = [bench.median(name, 2, **fleet) for fleet in fleets]
        overall, ari, hours, turnout = (
            [run[key] for run in runs] for key in ("overall", "ari", "study_hours", "turnout")
        )
        show(str(name), overall, ari, np.divide(hours, 24).tolist(), turnout)
        if hours[1] > 6 * 24 or overall[1] > 1.25 * overall[0] or ari[1] < ari[0] - 0.1:
            yield f"waking daily costs too much on {name}"


def noise(bench: Bench) -> Iterator[str]:
    """clustering error | modularity error, on a random graph"""
    errors = bench.series("random", "clustering"), bench.series("random", "modularity")
    show("random", *errors)
    if np.max(errors) > 0.03:
        yield "structure was invented"


def budget(bench: Bench) -> Iterator[str]:
    """overall error at epsilon 0.5, 1, 2, 4, 8 and 20 | share of edges wrong at 20"""
    for name in "facebook", "lastfm":
        scores = [bench.median(name, epsilon) for epsilon in (0.5, 1, 2, 4, 8, 20)]
        overall = [score["overall"] for score in scores]
        show(name, overall, [scores[-1]["wrong"]])
        if any(np.divide(overall[1:], overall[:-1]) > 1.15) or scores[-1]["wrong"] > 0.01:
            yield f"more budget hurts on {name}"


def cost(bench: Bench) -> Iterator[str]:
    """CPU s | bytes up | down | visits, at epsilon 2"""
    for name in *BEST_PUBLIC, *list(LEAST_ARI_AT_SIZE)[: 1 + bench.large]:
        figures = bench.median(name, 2)
        show(str(name), *([figures[key]] for key in COSTS))
        if figures["visits_mean"] > 5:
            yield f"a device makes {figures['visits_mean']:.1f} visits on {name}"


def cap(bench: Bench) -> Iterator[str]:
    """the largest download in kB | overall error | ARI, at epsilon 2, with no cap and under each"""
    for name, *caps in [
        ("facebook", 8_000),
        ("github", 32_000),
        *[((10**6, 10), 256_000)] * bench.large,
    ]:
        runs = [bench.median(name, 2, max_download=size) for size in (None, *caps)]
        most = [run["download_bytes_max"] for run in runs]
        scores = ([run[key] for run in runs] for key in ("overall", "ari"))
        show(f"{name} {caps}", np.divide(most, 1000).tolist(), *scores)
        if any(np.greater(most[1:], caps)):
            yield f"a cap is broken on {name}"


def draw_chart(bench: Bench, path: Path) -> None:
    """Communities against size, on generated graphs of mean degree 40 at epsilon 2."""
    plt.rcParams.update({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "ldpgraph"})
    figure, axis = plt.subplots(figsize=(6.4, 2.8), layout="constrained")
    nodes = [1000, 3000, 10_000, 30_000, 100_000]
    for method, (label, colour, dashes) in CHARTED.items():
        values = [bench.median((size, 40), 2, method)["ari"] for size in nodes]
        show(method, values)
        width = 2.6 if method == "cascade" else 1.2
        axis.plot(nodes, values, dashes, c=colour, lw=width, marker=".", label=label)
    axis.set(xscale="log", xlabel="nodes", ylabel="communities kept (ARI)", ylim=(-0.02, 1.02))
    axis.set_xticks(nodes, [f"{size:,}" for size in nodes])
    axis.minorticks_off()
    axis.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


SECTIONS = {
    section.__name__: section
    for section in (
        peers,
        curator,
        rivals,
        sizes,
        liars,
        intervals,
        confidence,
        waking,
        noise,
        budget,
        cost,
        cap,
    )
}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--chart", type=Path, help="where to draw the README's chart")
    parser.add_argument("--keep", type=Path, help="a folder for the synthetic graphs")
    parser.add_argument("--large", action="store_true", help="also up to a million nodes")
    options = parser.parse_intermixed_args()
    bench, missed = Bench(options.data, options.keep, options.large), []
    for name in options.sections or SECTIONS:
        print(f"\n{name}: {SECTIONS[name].__doc__}")
        missed += SECTIONS[name](bench)
    if options.chart:
        draw_chart(bench, options.chart)
    finish(missed)


if __name__ == "__main__":
    main()
