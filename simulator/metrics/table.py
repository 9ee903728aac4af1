"""What each score means, for summaries and reports."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    title: str
    better: Literal["lower", "higher", "neither"]
    group: Literal["structure", "task", "risk"]
    description: str


def _error(title: str, description: str) -> Metric:
    return Metric(title, "lower", "structure", description)


METRICS: dict[str, Metric] = {
    "overall": _error(
        "Overall error", "Geometric mean of the ten structural errors, each with 0.02 added."
    ),
    "density": _error("Density error", "Relative error of the number of edges."),
    "degree": _error("Degree error", "Wasserstein distance of degrees, over the true mean."),
    "clustering": _error("Clustering error", "Wasserstein distance of clustering coefficients."),
    "closeness": _error(
        "Closeness error", "Wasserstein distance of harmonic closeness, over the true mean."
    ),
    "betweenness": _error(
        "Betweenness error", "Wasserstein distance of betweenness, over the true mean."
    ),
    "diameter": _error("Diameter error", "Relative error of the harmonic mean distance."),
    "assortativity": _error("Assortativity error", "Absolute error of degree assortativity."),
    "modularity": _error("Modularity error", "Absolute error of Louvain modularity."),
    "ari": Metric(
        "Community ARI", "higher", "structure", "Adjusted Rand index of the Louvain communities."
    ),
    "ndcg": Metric(
        "PageRank NDCG", "higher", "structure", "How well the top 1% by PageRank is kept."
    ),
    "modularity_kept": Metric(
        "Modularity kept",
        "higher",
        "structure",
        "Modularity of the copy's communities on the original, over that of the original's own.",
    ),
    "label_ari": Metric(
        "Label ARI", "higher", "task", "Adjusted Rand index of communities and known labels."
    ),
    "spread": Metric(
        "Influence spread", "neither", "task", "Share of the nodes that the best 1% reach."
    ),
    "spread_error": Metric("Spread error", "lower", "task", "Absolute error of influence spread."),
    "seed_quality": Metric(
        "Seed quality", "higher", "task", "True spread of its seeds, over that of the original's."
    ),
    "link_auroc": Metric(
        "Link AUROC", "higher", "task", "AUROC of a GCN on held-out pairs of the original."
    ),
    "link_auroc_error": Metric(
        "Link AUROC error", "lower", "task", "Absolute error of link AUROC."
    ),
    "node_f1": Metric("Node F1", "higher", "task", "Macro F1 of a GCN on held-out labels."),
    "node_f1_error": Metric("Node F1 error", "lower", "task", "Absolute error of node F1."),
    "edge_guess": Metric(
        "Edge guess", "lower", "risk", "Accuracy in telling edges from look-alike non-edges."
    ),
    "edge_guess_bound": Metric(
        "Edge guess bound", "neither", "risk", "The highest such accuracy that epsilon allows."
    ),
    "edge_inference": Metric(
        "Edge inference",
        "lower",
        "risk",
        "Accuracy in telling edges from random non-edges, which epsilon does not bound.",
    ),
}
