"""What each score means, for summaries and reports."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    title: str
    better: Literal["lower", "higher"]
    group: Literal["structure", "task", "risk"]
    description: str


def _error(title: str, description: str) -> Metric:
    return Metric(title, "lower", "structure", description)


METRICS: dict[str, Metric] = {
    "overall": _error("Overall error", "Geometric mean of the ten structural errors."),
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
    "label_ari": Metric(
        "Label ARI", "higher", "task", "Adjusted Rand index of communities and known labels."
    ),
}
