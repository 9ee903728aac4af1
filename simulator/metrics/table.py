"""What each built-in score means, for summaries and reports."""

import math
from dataclasses import dataclass
from typing import Literal

type Better = Literal["lower", "higher", "neither"]
type Bounds = tuple[float, float]

_SHARE, _POSITIVE, _RAND_INDEX = (0.0, 1.0), (0.0, math.inf), (-0.5, 1.0)


@dataclass(frozen=True)
class Metric:
    title: str
    better: Better
    group: Literal["structure", "task", "risk"]
    description: str
    bounds: Bounds = (-math.inf, math.inf)  # the values that it can take


def _error(title: str, description: str) -> Metric:
    return Metric(title, "lower", "structure", description, _POSITIVE)


def _distance(title: str, values: str) -> Metric:
    return _error(title, f"Wasserstein distance of {values}, over the true mean.")


def _task(title: str, better: Better, description: str, bounds: Bounds = _SHARE) -> Metric:
    return Metric(title, better, "task", description, bounds)


def _attack(title: str, description: str) -> Metric:
    return Metric(title, "lower", "risk", description, _SHARE)


METRICS: dict[str, Metric] = {
    "overall": Metric(
        "Overall error",
        "lower",
        "structure",
        "Geometric mean of the ten structural errors, each with 0.02 added.",
        (0.02, math.inf),
    ),
    "density": _error("Density error", "Relative error of the number of edges."),
    "degree": _distance("Degree error", "degrees"),
    "clustering": _error("Clustering error", "Wasserstein distance of clustering coefficients."),
    "closeness": _distance("Closeness error", "harmonic closeness"),
    "betweenness": _distance("Betweenness error", "betweenness"),
    "diameter": _error("Diameter error", "Relative error of the harmonic mean distance."),
    "assortativity": _error("Assortativity error", "Absolute error of degree assortativity."),
    "modularity": _error("Modularity error", "Absolute error of Louvain modularity."),
    "ari": Metric(
        "Community ARI",
        "higher",
        "structure",
        "Adjusted Rand index of the Louvain communities.",
        _RAND_INDEX,
    ),
    "ndcg": Metric(
        "PageRank NDCG", "higher", "structure", "How well the top 1% by PageRank is kept.", _SHARE
    ),
    "modularity_kept": Metric(
        "Modularity kept",
        "higher",
        "structure",
        "Modularity of the copy's communities on the original, over that of the original's own.",
    ),
    "out_degree": _distance("Out-degree error", "out-degrees"),
    "in_degree": _distance("In-degree error", "in-degrees"),
    "reciprocity": Metric(
        "Reciprocity", "neither", "structure", "Share of arcs whose reverse is an arc.", _SHARE
    ),
    "reciprocity_error": _error("Reciprocity error", "Absolute error of reciprocity."),
    "directed_ndcg": Metric(
        "Directed PageRank NDCG",
        "higher",
        "structure",
        "How well the top 1% by PageRank along the arcs is kept.",
        _SHARE,
    ),
    "first_side_degree": _distance("First side's degree error", "the first side's degrees"),
    "second_side_degree": _distance("Second side's degree error", "the second side's degrees"),
    "inside_side": _error("Edges inside a side", "Share of edges with both ends on one side."),
    "label_ari": _task(
        "Label ARI", "higher", "Adjusted Rand index of communities and labels.", _RAND_INDEX
    ),
    "homophily": _task("Homophily", "neither", "Share of edges that join equal labels."),
    "homophily_error": _task("Homophily error", "lower", "Absolute error of homophily."),
    "label_mixing": _task(
        "Label mixing error", "lower", "Hellinger distance of the pairs of labels on edges."
    ),
    "label_shares": _task(
        "Label share error", "lower", "Hellinger distance of the released and the true labels."
    ),
    "spread": _task("Influence spread", "neither", "Share of the nodes that the best 1% reach."),
    "spread_error": _task("Spread error", "lower", "Absolute error of influence spread."),
    "seed_quality": _task(
        "Seed quality", "higher", "True spread of its seeds, over the original's.", _POSITIVE
    ),
    "link_auroc": _task("Link AUROC", "higher", "AUROC of a GCN on held-out true pairs."),
    "link_auroc_error": _task("Link AUROC error", "lower", "Absolute error of link AUROC."),
    "node_f1": _task("Node F1", "higher", "Macro F1 of a GCN on held-out labels."),
    "node_f1_error": _task("Node F1 error", "lower", "Absolute error of node F1."),
    "edge_guess": _attack("Edge guess", "Accuracy in telling edges from look-alike non-edges."),
    "edge_guess_bound": Metric(
        "Edge guess bound", "neither", "risk", "The best edge guess that epsilon allows.", _SHARE
    ),
    "edge_inference": _attack("Edge inference", "Accuracy in telling edges from random non-edges."),
    "edge_reconstruction": _attack(
        "Edge reconstruction", "Share of true edges among as many of the likeliest pairs."
    ),
    "reconstruction_error": Metric(
        "Reconstruction error",
        "higher",
        "risk",
        "Frobenius distance between the adjacency matrices, over the norm of the true one.",
        _POSITIVE,
    ),
    "reidentification": _attack(
        "Re-identification",
        "Share of the best-connected members that the true graph finds in a copy without names.",
    ),
    "label_inference": _attack(
        "Label inference", "Accuracy in guessing a hidden label from the copy and other labels."
    ),
    "participation": _attack(
        "Participation", "AUROC in telling from a member's released degree that it has edges."
    ),
    "participation_low": _attack(
        "Participation, few contacts", "The same, for the third of members with fewest contacts."
    ),
    "participation_high": _attack(
        "Participation, many contacts", "The same, for the third of members with most contacts."
    ),
}
